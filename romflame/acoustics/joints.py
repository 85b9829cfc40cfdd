"""Compact joints: what area changes and heat addition conserve, in the mean and in fluctuations.

Every relation stays finite without mean flow, because entropy is carried as ū ρ'ₛ, the mass flux
of the density that the pressure does not account for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np

from romflame.acoustics.gas import Flow, Gas
from romflame.acoustics.system import Fluctuation
from romflame.errors import InputError


@dataclass(frozen=True)
class Section:
    """The mean flow and the fluctuations p' (Pa), u' (m/s) and ū ρ'ₛ at one cross-section."""

    flow: Flow
    pressure: Fluctuation
    velocity: Fluctuation
    entropy: Fluctuation = field(default_factory=Fluctuation)

    @property
    def mass(self) -> Fluctuation:
        """ṁ'"""
        flow = self.flow
        compression = self.pressure * (flow.velocity / flow.sound_speed**2)
        return (self.velocity * flow.density + compression + self.entropy) * flow.area

    @property
    def momentum(self) -> Fluctuation:
        """(ṁ u)'"""
        return self.mass * self.flow.velocity + self.velocity * self.flow.mass_flow

    @property
    def enthalpy(self) -> Fluctuation:
        """ṁ h₀', with h' = cp T'"""
        flow = self.flow
        acoustic = self.pressure / flow.density + self.velocity * flow.velocity
        return acoustic * flow.mass_flow - self.entropy * (flow.area * flow.cp * flow.temperature)

    def combined(self, weights: Sequence[float]) -> Fluctuation:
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


def area_change(before: Section, area: float) -> Section:
    """Mass and total enthalpy are conserved. A contraction is isentropic, and an expansion
    keeps momentum, with the upstream pressure acting on the step."""
    first = before.flow
    if abs(area / first.area - 1) < 1e-12:
        return before
    contracts, mass_flow, cp = area < first.area, first.mass_flow, first.cp

    def improve(flow: Flow) -> Flow:
        temperature = first.temperature + (first.velocity**2 - flow.velocity**2) / (2 * cp)
        if contracts:
            ratio = max(temperature / first.temperature, 1e-6)
            pressure = first.pressure * ratio ** (cp / first.gas.gas_constant)
        else:
            pressure = first.pressure + mass_flow * (first.velocity - flow.velocity) / area
        return _carrying(mass_flow, flow, pressure, temperature)

    def conserved(at: Section) -> tuple[Fluctuation, Fluctuation, Fluctuation]:
        if not contracts:
            return at.mass, at.enthalpy, at.pressure * area + at.momentum
        # With entropy kept, so is Bernoulli's sum, which unlike ṁ h₀' has a limit without flow.
        flow = at.flow
        entropy = at.entropy * flow.area
        bernoulli = at.pressure / flow.density + at.velocity * flow.velocity
        cooling = cp * (flow.temperature - first.temperature) / mass_flow if mass_flow else 0
        return at.mass, entropy, bernoulli - entropy * cooling

    after = _settled(replace(first, area=area, velocity=0.0), improve)
    return solved(after, conserved, conserved(before))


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
