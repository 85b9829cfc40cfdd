"""The two ends. Reflection is the reflected over the incident pressure wave: closed +1, open -1."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from romflame.acoustics.chain import Chain
from romflame.acoustics.gas import Flow, Gas
from romflame.acoustics.joints import Section
from romflame.acoustics.system import Fluctuation, SystemBuilder
from romflame.errors import InputError
from romflame.settings import NonNegative, Positive, Settings
from romflame.signals.rational import Rational

Reflection = Literal["closed", "open", "anechoic", "choked"] | float | Rational
_CONSTANTS = {"closed": 1.0, "open": -1.0, "anechoic": 0.0}


def _reflected(builder: SystemBuilder, wave: Fluctuation, reflection: Reflection) -> Fluctuation:
    if isinstance(reflection, Rational):
        return builder.filtered(wave, reflection)
    return wave * (_CONSTANTS[reflection] if isinstance(reflection, str) else reflection)


class Inlet(Settings):
    """The mean flow in the first duct, by its `velocity` or `mach` number, and the reflection."""

    temperature: Positive
    pressure: Positive = 101325.0
    velocity: NonNegative | None = None
    mach: Annotated[float, Field(ge=0, lt=1)] | None = None
    reflection: Reflection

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

    def section(self, builder: SystemBuilder, flow: Flow, source: Fluctuation) -> Section:
        """The start of the first duct, with `source` added to the wave that sets out from it."""
        reflection = self.reflection
        if reflection == "choked":  # mass flow and total temperature are both held
            share = flow.gamma * flow.mach / (1 + (flow.gamma - 1) * flow.mach**2)
            reflection = (1 - share) / (1 + share)
        incident = builder.unknown(flow.impedance * (flow.velocity or 1.0))
        outgoing = _reflected(builder, incident, reflection) + source
        return Section(flow, outgoing + incident, (outgoing - incident) / flow.impedance)


class Outlet(Settings):
    reflection: Reflection
    entropy: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of the last joint's entropy wave that reaches a choked outlet."""

    @model_validator(mode="after")
    def _entropy_needs_a_nozzle(self) -> Self:
        if self.entropy and self.reflection != "choked":
            raise ValueError("entropy makes sound only where reflection is 'choked'")
        return self

    def close(self, chain: Chain) -> None:
        end, builder = chain.section, chain.builder
        flow = end.flow
        if self.reflection != "choked":
            incident = (end.pressure + end.velocity * flow.impedance) / 2
            builder.require(
                end.pressure - incident - _reflected(builder, incident, self.reflection)
            )
            return
        if self.entropy and not flow.velocity:
            raise InputError("entropy needs a mean flow to carry it, found inlet velocity 0")
        made, travel_time = chain.entropy_made
        entropy = builder.delayed(made * (self.entropy / flow.area), travel_time)
        # u'/ū + ρ'/2ρ̄ - p'/2p̄ = 0, times ū
        compression = flow.velocity * (1 / flow.gamma - 1) / flow.pressure
        builder.require(end.velocity + (end.pressure * compression + entropy / flow.density) / 2)
