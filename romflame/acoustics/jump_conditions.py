"""Compact joints: what area changes and heat addition conserve, in the mean and in fluctuations.

Every relation stays finite without mean flow, because entropy is carried as ū ρ'ₛ, the mass flux
of the density that the pressure does not account for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.gas import Flow, Gas
from romflame.errors import InputError


@dataclass(frozen=True)
class Section:
    """The mean flow and the fluctuations at one cross-section."""

    flow: Flow
    """The mean flow."""
    pressure: Fluctuation
    """p' in Pa."""
    velocity: Fluctuation
    """u' in m/s."""
    entropy: Fluctuation = field(default_factory=Fluctuation)
    """ū ρ'ₛ in kg/(m² s), where ρ'ₛ is the density that the pressure does not account for."""

    @property
    def sound_mass(self) -> Fluctuation:
        """ṁ' without the part that entropy carries."""
        flow = self.flow
        compression = self.pressure * (flow.velocity / flow.sound_speed**2)
        return (self.velocity * flow.density + compression) * flow.area

    @property
    def head(self) -> Fluctuation:
        """p'/ρ̄ + ū u'. Its product with `sound_mass` is the flux of acoustic energy."""
        return self.pressure / self.flow.density + self.velocity * self.flow.velocity

    @property
    def mass(self) -> Fluctuation:
        """ṁ'"""
        return self.sound_mass + self.entropy * self.flow.area

    @property
    def momentum(self) -> Fluctuation:
        """(ṁ u)'"""
        return self.mass * self.flow.velocity + self.velocity * self.flow.mass_flow

    @property
    def enthalpy(self) -> Fluctuation:
        """ṁ h₀', with h' = cp T'"""
        flow = self.flow
        return self.head * flow.mass_flow - self.entropy * (flow.area * flow.cp * flow.temperature)

    def combined(self, weights: Sequence[float]) -> Fluctuation:
        """Return the weighted sum of `pressure`, `velocity` and `entropy`."""
        return self.pressure * weights[0] + self.velocity * weights[1] + self.entropy * weights[2]


Conserved = Callable[[Section], tuple[Fluctuation, Fluctuation, Fluctuation]]


def solved(flow: Flow, conserved: Conserved, values: Sequence[Fluctuation]) -> Section:
    """The section with this mean flow whose three `conserved` quantities have these values."""
    trial = Section(flow, *(Fluctuation({i: 1.0}) for i in range(3)))
    matrix = np.array([[row.terms.get(i, 0.0) for i in range(3)] for row in conserved(trial)])
    given = Section(flow, *values)
    return Section(flow, *map(given.combined, np.linalg.inv(matrix).tolist()))


def _settled(start: Flow, improve: Callable[[Flow], Flow]) -> Flow:
    """The subsonic fixed point of a joint's mean-flow relations."""
    flow = start
    for _ in range(2000):
        previous, flow = flow, improve(flow)
        if not (flow.temperature > 0 and flow.pressure > 0 and flow.mach < 1):
            break
        change = abs(flow.temperature / previous.temperature - 1)
        if change + abs(flow.velocity - previous.velocity) / flow.sound_speed < 1e-14:
            return flow
    raise InputError("the mean flow would choke here; expected it to stay subsonic")


def _carrying(mass_flow: float, flow: Flow, pressure: float, temperature: float) -> Flow:
    volume_flow = mass_flow * flow.gas.gas_constant * temperature / pressure
    return Flow(flow.gas, flow.area, pressure, temperature, volume_flow / flow.area)


def _cooled(first: Flow, velocity: float) -> float:
    """The temperature at another velocity, with total enthalpy kept."""
    return first.temperature + (first.velocity**2 - velocity**2) / (2 * first.cp)


def smooth_flow(
    first: Flow, area: float, loss: float = 0.0, mass_flow: float | None = None
) -> Flow:
    """Return the mean flow at another area, with the same total enthalpy.

    Parameters
    ----------
    first
        The flow that arrives.
    area
        In m².
    loss
        A loss of pressure in Pa. Without it the change is isentropic.
    mass_flow
        The part of the flow that goes on, in kg/s; by default all of it.
    """
    carried_on = first.mass_flow if mass_flow is None else mass_flow

    def improve(flow: Flow) -> Flow:
        temperature = _cooled(first, flow.velocity)
        ratio = max(temperature / first.temperature, 1e-6) ** (first.cp / first.gas.gas_constant)
        return _carrying(carried_on, flow, (first.pressure - loss) * ratio, temperature)

    return _settled(replace(first, area=area, velocity=0.0), improve)


def at_rest(flow: Flow) -> Flow:
    """The gas at its total pressure and temperature."""
    return smooth_flow(flow, flow.area, mass_flow=0.0)


def widens(flow: Flow, area: float) -> bool:
    return area > flow.area * (1 + 1e-12)


def stepped_flow(first: Flow, area: float | None, sudden: bool) -> Flow:
    """The mean flow after a step. A `sudden` expansion keeps momentum, and all else is smooth."""
    if not area or abs(area / first.area - 1) < 1e-12:
        return first
    if not (sudden and widens(first, area)):
        return smooth_flow(first, area)

    def improve(flow: Flow) -> Flow:
        pressure = first.pressure + first.mass_flow * (first.velocity - flow.velocity) / area
        return _carrying(first.mass_flow, flow, pressure, _cooled(first, flow.velocity))

    return _settled(replace(first, area=area, velocity=0.0), improve)


def carried(flow: Flow, mass: Fluctuation, head: Fluctuation, entropy: Fluctuation) -> Section:
    """Return the section that carries the two factors of a flux of acoustic energy.

    An element that changes only one factor, by an impedance that absorbs, is passive at any Mach
    number.

    Parameters
    ----------
    flow
        The section's mean flow.
    mass
        Its `sound_mass`, in kg/s.
    head
        Its `head`, in J/kg.
    entropy
        The mass flow that entropy waves carry, A ū ρ'ₛ, in kg/s.
    """
    pressure = (head * flow.density - mass * (flow.velocity / flow.area)) / (1 - flow.mach**2)
    velocity = mass / flow.area - pressure * (flow.velocity / flow.sound_speed**2)
    return Section(flow, pressure, velocity / flow.density, entropy / flow.area)


def smooth_change(before: Section, area: float) -> Section:
    """An isentropic change of area, which keeps mass, entropy and total enthalpy."""
    first = before.flow
    if abs(area / first.area - 1) < 1e-12:
        return before
    after, entropy = smooth_flow(first, area), before.entropy * first.area
    # With entropy kept, so is Bernoulli's sum, which unlike ṁ h₀' has a limit without flow.
    cooling = first.cp * (after.temperature - first.temperature) / (first.mass_flow or 1.0)
    return carried(after, before.sound_mass, before.head + entropy * cooling, entropy)


def sudden_expansion(before: Section, area: float) -> Section:
    """Mass, total enthalpy and momentum are kept, with the upstream pressure on the step."""

    def conserved(at: Section) -> tuple[Fluctuation, Fluctuation, Fluctuation]:
        return at.mass, at.enthalpy, at.pressure * area + at.momentum

    return solved(stepped_flow(before.flow, area, True), conserved, conserved(before))


def heated_flow(first: Flow, gas: Gas, temperature: float) -> Flow:
    """The mean flow after heating to `temperature` at constant area, keeping momentum."""
    flux = first.density * first.velocity
    impulse = first.pressure + flux * first.velocity
    discriminant = impulse**2 - 4 * flux**2 * gas.gas_constant * temperature
    pressure = (impulse + sqrt(max(discriminant, 0))) / 2
    flow = _carrying(first.mass_flow, replace(first, gas=gas), pressure, temperature)
    if discriminant < 0 or flow.mach >= 1:
        raise InputError(f"heating to {temperature:g} K would choke the flow")
    return flow


def enthalpy_rise(first: Flow, second: Flow) -> float:
    """In J/kg, kinetic energy included. If the gas changes, it is the mean over the two gases."""
    thermal = sum(
        gas.enthalpy(second.temperature) - gas.enthalpy(first.temperature)
        for gas in (first.gas, second.gas)
    )
    return (thermal + second.velocity**2 - first.velocity**2) / 2


def heat_addition(before: Section, after: Flow, rise: float, heat: Fluctuation) -> Section:
    """Mass and momentum are conserved, and ṁ (h₀₂' - h₀₁') + ṁ' `rise` = Q', the `heat` in W."""

    def conserved(at: Section) -> tuple[Fluctuation, Fluctuation, Fluctuation]:
        return at.mass, at.pressure * after.area + at.momentum, at.enthalpy

    mass, momentum, enthalpy = conserved(before)
    return solved(after, conserved, (mass, momentum, enthalpy - mass * rise + heat))
