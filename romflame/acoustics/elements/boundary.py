"""Ends. Reflection is the reflected over the incident pressure wave: closed is +1, and open -1."""

import cmath
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.elements.site import Place, Site
from romflame.acoustics.gas import Flow, Gas
from romflame.acoustics.jump_conditions import Section
from romflame.acoustics.measured import Measurement, ReflectionTable
from romflame.errors import InputError, located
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
    """The magnitude of the reflection."""
    phase: float
    """In rad. A lag is negative."""

    @property
    def value(self) -> complex:
        """The reflection as a complex number."""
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
    """The reflected over the incident pressure wave: a name, a number, a `Rational`, a
    `ConstantReflection` or a `ReflectionTable`."""
    radius: Positive | None = None
    """The radius that a radiating end's reflection is worked out for; by default the duct's."""

    @model_validator(mode="after")
    def _radius_needs_radiation(self) -> Self:
        if self.radius and not (isinstance(self.reflection, str) and self.reflection in _RADIATION):
            raise ValueError("radius applies only where reflection is 'unflanged' or 'flanged'")
        return self

    def _measurement(self, table: ReflectionTable, place: Place) -> Measurement:
        with located("reflection"):
            return place.once(id(table), lambda: Measurement.of(table, place.loader.read(table)))

    def limit_frequency(self, place: Place) -> None:
        """Let the description end where a measured reflection does."""
        if isinstance(self.reflection, ReflectionTable):
            top = float(self._measurement(self.reflection, place).frequency[-1])
            place.holds_up_to(
                top,
                f"The {place.name}'s table ends at {top:.5g} Hz, below run.max_frequency, and is "
                "extrapolated from there.",
            )

    def _reflected(self, wave: Fluctuation, flow: Flow, site: Site) -> Fluctuation:
        reflection, builder = self.reflection, site.builder
        if isinstance(reflection, ReflectionTable):
            measured = self._measurement(reflection, site)
            fit = site.once((id(reflection), flow), lambda: measured.fit(flow))
            site.report(measured.facts)
            site.notes.warnings += measured.warnings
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
    """The `[inlet]` table: the mean flow in the first duct, and the reflection there."""

    temperature: Positive
    """Static, in K."""
    pressure: Positive = 101325.0
    """Static, in Pa."""
    velocity: NonNegative | None = None
    """In m/s."""
    mach: Annotated[float, Field(ge=0, lt=1)] | None = None
    """In place of `velocity`."""

    @model_validator(mode="after")
    def _one_speed(self) -> Self:
        if (self.velocity is None) == (self.mach is None):
            found = "neither" if self.mach is None else "both"
            raise ValueError(f"expected one of velocity and mach, found {found}")
        return self

    def flow(self, gas: Gas, area: float) -> Flow:
        """Return the mean flow in a first duct of this `area`, in m²."""
        sound_speed = Flow(gas, area, self.pressure, self.temperature, 0.0).sound_speed
        velocity = self.velocity or (self.mach or 0) * sound_speed
        if velocity >= sound_speed:
            raise InputError(
                f"velocity: expected less than the speed of sound, {sound_speed:.4g} m/s, "
                f"found {velocity:g}"
            )
        return Flow(gas, area, self.pressure, self.temperature, velocity)

    def section(self, flow: Flow, source: Fluctuation, site: Site) -> Section:
        """Return the start of the first duct, with `source` added to the wave that sets out."""
        builder = site.builder
        incident = builder.unknown(flow.impedance * (flow.velocity or 1.0))
        if self.reflection == "choked":  # mass flow and total temperature are both held
            share = flow.gamma * flow.mach / (1 + (flow.gamma - 1) * flow.mach**2)
            reflected = incident * ((1 - share) / (1 + share))
        else:
            reflected = builder.held(self._reflected(incident, flow, site))
        outgoing = reflected + source
        return Section(flow, outgoing + incident, (outgoing - incident) / flow.impedance)


class Outlet(End):
    """The `[outlet]` table: the reflection at the end of the last duct."""

    entropy: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of the last joint's entropy wave that reaches a choked outlet."""

    @model_validator(mode="after")
    def _entropy_needs_a_nozzle(self) -> Self:
        if self.entropy and self.reflection != "choked":
            raise ValueError("entropy makes sound only where reflection is 'choked'")
        return self

    def close(self, end: Section, site: Site, last_flame: str | None) -> None:
        """Add the equation that holds at the `end` of the last duct."""
        flow, builder = end.flow, site.builder
        if self.reflection != "choked":
            incident = (end.pressure + end.velocity * flow.impedance) / 2
            reflected = self._reflected(incident, flow, site)
            builder.require(end.pressure - incident - reflected)
            return
        if self.entropy and not flow.velocity:
            raise InputError("entropy needs a mean flow to carry it, found inlet velocity 0")
        makers = [wave.maker for wave in site.entropy]
        if self.entropy and last_flame and makers and last_flame not in makers:
            site.warn(
                f"The entropy that reaches the {site.name} is made at {makers[-1]}, the last "
                f"joint; that of the flame {last_flame} is dispersed before it."
            )
        share = self.entropy / flow.area
        entropy = Fluctuation().plus(builder.delayed(w.flux * share, w.age) for w in site.entropy)
        # u'/ū + ρ'/2ρ̄ - p'/2p̄ = 0, times ū
        compression = flow.velocity * (1 / flow.gamma - 1) / flow.pressure
        builder.require(end.velocity + (end.pressure * compression + entropy / flow.density) / 2)
