"""The elements of a chain. Each is written once, as its part of the delay system."""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import pi
from typing import Literal, Self

from pydantic import model_validator

from romflame.acoustics.chain import Chain
from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.gas import Flow, Gamma, Gas
from romflame.acoustics.jump_conditions import enthalpy_rise, heat_addition, heated_flow
from romflame.acoustics.model import FlamePort, Tone
from romflame.acoustics.pipes import add_graded, add_uniform
from romflame.acoustics.rig import Name, WallLoss
from romflame.errors import InputError
from romflame.settings import NonNegative, Positive, Settings


class Element(Settings, ABC):
    name: Name | None = None

    @property
    def inlet_area(self) -> float | None:
        """The area at its upstream end, if the element has a length."""
        return None

    @abstractmethod
    def add_to(self, chain: Chain) -> None: ...


def _area(radius: float | None, area: float | None, prefix: str = "") -> float:
    if (radius is None) == (area is None):
        found = "neither" if area is None else "both"
        raise ValueError(f"expected one of {prefix}radius and {prefix}area, found {found}")
    return area or pi * (radius or 0) ** 2


class Bore(Element):
    """An element with a passage, given by its `radius` or its `area`."""

    radius: Positive | None = None
    area: Positive | None = None
    wall_loss: WallLoss | None = None
    """In place of `acoustics.wall_loss`."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        _area(self.radius, self.area)
        return self

    @property
    def bore(self) -> float:
        return _area(self.radius, self.area)


class _Pipe(Bore):
    length: Positive
    end_temperature: Positive | None = None
    """The temperature goes linearly from what arrives to this, as when walls cool the gas."""

    @property
    def inlet_area(self) -> float:
        return self.bore

    @property
    def outlet_area(self) -> float:
        return self.bore

    def add_to(self, chain: Chain) -> None:
        chain.change_area(self.inlet_area)
        temperature = None if chain.switches.cold else self.end_temperature
        if temperature or self.outlet_area != self.inlet_area:
            add_graded(chain, self.length, self.outlet_area, temperature, self.wall_loss)
        else:
            add_uniform(chain, self.length, self.wall_loss)


class Duct(_Pipe):
    """A straight duct with uniform mean flow."""

    type: Literal["duct"] = "duct"


class Cone(_Pipe):
    """A duct whose radius goes linearly to `end_radius`. The flow does not separate in it."""

    type: Literal["cone"] = "cone"
    end_radius: Positive | None = None
    end_area: Positive | None = None

    @model_validator(mode="after")
    def _one_end_size(self) -> Self:
        _area(self.end_radius, self.end_area, "end_")
        return self

    @property
    def outlet_area(self) -> float:
        return _area(self.end_radius, self.end_area, "end_")


class _Heating(Element):
    """The area changes to the next duct's, and then heat is added at constant area."""

    temperature: Positive | None = None
    temperature_ratio: Positive | None = None
    power: float | None = None
    """Q̄ in W, which scales the source Q' = q Q̄. By default it is ṁ Δh."""
    enthalpy_rise: float | None = None
    """Δh in J/kg, for the passive term ṁ' Δh. By default it is that of the gas itself."""
    gamma: Gamma | Literal["air"] | None = None
    gas_constant: Positive | None = None

    @model_validator(mode="after")
    def _one_temperature(self) -> Self:
        if self.temperature and self.temperature_ratio:
            raise ValueError("expected one of temperature and temperature_ratio, found both")
        if not (self.temperature or self.temperature_ratio or self.power or self.enthalpy_rise):
            raise ValueError(
                "expected temperature, temperature_ratio, power or enthalpy_rise, found none"
            )
        return self

    def _add_heat(self, chain: Chain, q: Fluctuation) -> float:
        """Returns a number that is positive if the gas is heated."""
        arriving_temperature = chain.section.flow.temperature
        chain.change_area(chain.next_area)
        if chain.switches.cold:
            return 0.0
        before = chain.section.flow
        if self.power and not before.velocity:
            raise InputError("power needs a mean flow to carry it away, found inlet velocity 0")
        gas = Gas(
            gamma=self.gamma or before.gas.gamma,
            gas_constant=self.gas_constant or before.gas.gas_constant,
        )
        temperature = self.temperature or (self.temperature_ratio or 0) * arriving_temperature
        if temperature:
            after = heated_flow(before, gas, temperature)
        else:
            wanted = self.enthalpy_rise or (self.power or 0) / before.mass_flow
            after = _flow_with_rise(before, gas, wanted)
        own_rise = enthalpy_rise(before, after)
        rise = self.enthalpy_rise or own_rise
        power, needed = self.power or rise * chain.mass_flow, own_rise * chain.mass_flow
        if needed and not 0.2 < power / needed < 5:
            chain.warnings.append(
                f"The power of {chain.element} is {power:g} W, but its rise in temperature "
                f"takes {needed:.3g} W."
            )
        chain.make_entropy(heat_addition(chain.section, after, rise, q * power))
        return min(own_rise, rise, power)


def _flow_with_rise(before: Flow, gas: Gas, rise: float) -> Flow:
    """The mean flow after its total enthalpy has risen by so many J/kg."""
    after = before
    for _ in range(100):
        temperature = after.temperature + (rise - enthalpy_rise(before, after)) / after.cp
        if temperature <= 0:
            raise InputError(f"a loss of {-rise:.4g} J/kg would cool the gas below 0 K")
        after = heated_flow(before, gas, temperature)
    return after


class Flame(_Heating):
    """A compact flame, whose `model` maps u at the end of the duct before it to q."""

    type: Literal["flame"] = "flame"
    model: str

    def add_to(self, chain: Chain) -> None:
        arriving = chain.section
        q, disturbance = chain.builder.input(), chain.builder.input()
        u = arriving.velocity / chain.mean_velocity
        chain.flames.append(
            FlamePort(chain.element, self.model, q, u, chain.x, arriving.flow.velocity)
        )
        if chain.switches.cold:
            self._add_heat(chain, Fluctuation())
            return
        chain.disturbances.append(disturbance)
        if self._add_heat(chain, Fluctuation({q: 1.0, disturbance: 1.0})) <= 0:
            raise InputError(
                f"expected the flame to heat the gas, which arrives at "
                f"{arriving.flow.temperature:.5g} K, found {chain.section.flow.temperature:.5g} K"
            )


class Heat(_Heating):
    """Steady heat addition or loss, with no flame model."""

    type: Literal["heat"] = "heat"

    def add_to(self, chain: Chain) -> None:
        self._add_heat(chain, Fluctuation())


class Loudspeaker(Element):
    """A compact source that adds a tone of `amplitude`, in m/s, to the acoustic velocity."""

    type: Literal["loudspeaker"] = "loudspeaker"
    frequency: Positive
    amplitude: NonNegative
    start: NonNegative = 0.0
    stop: Positive | None = None

    def add_to(self, chain: Chain) -> None:
        if self.stop is not None and self.stop <= self.start:
            raise InputError(f"stop: expected a time after start, found {self.stop:g}")
        signal = chain.builder.input()
        chain.tones.append(Tone(signal, self.frequency, self.amplitude, self.start, self.stop))
        velocity = chain.section.velocity + Fluctuation({signal: 1.0})
        chain.section = replace(chain.section, velocity=velocity)
