"""The two ends. Reflection is the reflected over the incident pressure wave: closed +1, open -1."""

import cmath
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from romflame.acoustics.chain import Chain
from romflame.acoustics.delay_system import Fluctuation, SystemBuilder
from romflame.acoustics.gas import Flow, Gas
from romflame.acoustics.jump_conditions import Section
from romflame.acoustics.measured import Measurement, ReflectionTable
from romflame.errors import InputError
from romflame.settings import NonNegative, Positive, Settings
from romflame.signals.rational import Rational

_CONSTANTS = {"closed": 1.0, "open": -1.0, "anechoic": 0.0}
# Polynomials in s a/c, fitted up to ka = 2.5 to the exact solutions (Levine and Schwinger's, and a
# modal one for the flange), with their end corrections and radiated power as ka goes to 0.
_RADIATION = {
    "unflanged": ((-0.12613, -0.41868, -1.0), (0.26079, 0.88998, 1.64408, 1.0)),
    "flanged": ((-0.05538, -0.18795, -1.0), (0.107, 0.71455, 1.83131, 1.0)),
}


class ConstantReflection(Settings):
    """gain × exp(i phase) at every frequency, in rad. Only `modes` and `cycles` can take it."""

    gain: float
    phase: float

    @property
    def value(self) -> complex:
        value = cmath.rect(self.gain, self.phase)
        return value.real if abs(value.imag) < 1e-9 else value


def _from_complex(value: Any) -> Any:
    return (
        {"gain": abs(value), "phase": cmath.phase(value)} if isinstance(value, complex) else value
    )


def _form_of(value: Any) -> str:
    if not isinstance(value, Mapping | Settings):
        return "simple"
    keys = dict(value).keys()
    if keys & {"path", "quantity"}:
        return "measured"
    return "constant" if keys & {"gain", "phase"} else "rational"


_Named = Literal["closed", "open", "anechoic", "choked", "unflanged", "flanged"]
Reflection = Annotated[
    Annotated[_Named | float, Tag("simple")]
    | Annotated[Rational, Tag("rational")]
    | Annotated[ConstantReflection, Tag("constant")]
    | Annotated[ReflectionTable, Tag("measured")],
    Discriminator(_form_of),
    BeforeValidator(_from_complex),
]


class End(Settings):
    reflection: Reflection
    radius: Positive | None = None
    """The radius that a radiating end's reflection is worked out for; by default the duct's."""

    @model_validator(mode="after")
    def _radius_needs_radiation(self) -> Self:
        if self.radius and not (isinstance(self.reflection, str) and self.reflection in _RADIATION):
            raise ValueError("radius applies only where reflection is 'unflanged' or 'flanged'")
        return self

    def _reflected(
        self, builder: SystemBuilder, wave: Fluctuation, flow: Flow, measured: Measurement | None
    ) -> Fluctuation:
        reflection = self.reflection
        if isinstance(reflection, ReflectionTable):
            assert measured is not None
            fit = measured.fit(flow)
            return builder.filtered(wave, fit.state_space(), fit.delay, fit.resonance)
        if isinstance(reflection, Rational):
            return builder.filtered(wave, reflection.state_space(), reflection.delay)
        if isinstance(reflection, ConstantReflection):
            return wave * reflection.value
        if isinstance(reflection, str) and reflection in _RADIATION:
            numerator, denominator = _RADIATION[reflection]
            unit = Rational(numerator=numerator, denominator=denominator).state_space()
            rate = flow.sound_speed / (self.radius or flow.radius)
            return builder.filtered(wave, unit._replace(a=unit.a * rate, b=unit.b * rate))
        return wave * (_CONSTANTS[reflection] if isinstance(reflection, str) else reflection)


class Inlet(End):
    """The mean flow in the first duct, by its `velocity` or `mach` number, and the reflection."""

    temperature: Positive
    pressure: Positive = 101325.0
    velocity: NonNegative | None = None
    mach: Annotated[float, Field(ge=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _one_speed(self) -> Self:
        if (self.velocity is None) == (self.mach is None):
            found = "neither" if self.mach is None else "both"
            raise ValueError(f"expected one of velocity and mach, found {found}")
        return self

    def flow(self, gas: Gas, area: float) -> Flow:
        sound_speed = Flow(gas, area, self.pressure, self.temperature, 0.0).sound_speed
        velocity = self.velocity or (self.mach or 0) * sound_speed
        if velocity >= sound_speed:
            raise InputError(
                f"velocity: expected less than the speed of sound, {sound_speed:.4g} m/s, "
                f"found {velocity:g}"
            )
        return Flow(gas, area, self.pressure, self.temperature, velocity)

    def section(
        self, builder: SystemBuilder, flow: Flow, source: Fluctuation, measured: Measurement | None
    ) -> Section:
        """The start of the first duct, with `source` added to the wave that sets out from it."""
        incident = builder.unknown(flow.impedance * (flow.velocity or 1.0))
        if self.reflection == "choked":  # mass flow and total temperature are both held
            share = flow.gamma * flow.mach / (1 + (flow.gamma - 1) * flow.mach**2)
            reflected = incident * ((1 - share) / (1 + share))
        else:
            reflected = builder.held(self._reflected(builder, incident, flow, measured))
        outgoing = reflected + source
        return Section(flow, outgoing + incident, (outgoing - incident) / flow.impedance)


class Outlet(End):
    entropy: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of the last joint's entropy wave that reaches a choked outlet."""

    @model_validator(mode="after")
    def _entropy_needs_a_nozzle(self) -> Self:
        if self.entropy and self.reflection != "choked":
            raise ValueError("entropy makes sound only where reflection is 'choked'")
        return self

    def close(self, chain: Chain, measured: Measurement | None) -> None:
        end, builder = chain.section, chain.builder
        flow = end.flow
        if self.reflection != "choked":
            incident = (end.pressure + end.velocity * flow.impedance) / 2
            reflected = self._reflected(builder, incident, flow, measured)
            builder.require(end.pressure - incident - reflected)
            return
        if self.entropy and not flow.velocity:
            raise InputError("entropy needs a mean flow to carry it, found inlet velocity 0")
        made = chain.entropy
        if self.entropy and chain.flames and made.maker not in ("", chain.flames[-1].name):
            chain.warnings.append(
                f"The entropy that reaches the outlet is made at {made.maker}, the last joint; "
                f"that of the flame {chain.flames[-1].name} is dispersed before it."
            )
        entropy = builder.delayed(made.flux * (self.entropy / flow.area), made.age)
        # u'/ū + ρ'/2ρ̄ - p'/2p̄ = 0, times ū
        compression = flow.velocity * (1 / flow.gamma - 1) / flow.pressure
        builder.require(end.velocity + (end.pressure * compression + entropy / flow.density) / 2)
