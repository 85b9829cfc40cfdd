"""Flames and steady heat: compact jumps in temperature."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, Self

from pydantic import model_validator

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.elements.interface import Element
from romflame.acoustics.elements.site import Place, Reading, Site
from romflame.acoustics.gas import Flow, Gamma, Gas
from romflame.acoustics.jump_conditions import (
    Section,
    enthalpy_rise,
    heat_addition,
    heated_flow,
    stepped_flow,
)
from romflame.acoustics.model import FlamePort, in_sector
from romflame.acoustics.probes import Point
from romflame.acoustics.rig import Expansion, Name
from romflame.errors import InputError
from romflame.settings import Positive, Settings


class _Heating(Element):
    """The area changes to the next duct's, and then heat is added at constant area."""

    temperature: Positive | None = None
    """After the element, in K."""
    temperature_ratio: Positive | None = None
    """The same, over that of the gas that arrives."""
    power: float | None = None
    """Q̄ in W, which scales the source Q' = q Q̄. By default it is ṁ Δh."""
    enthalpy_rise: float | None = None
    """Δh in J/kg, for the passive term ṁ' Δh. By default it is that of the gas itself."""
    gamma: Gamma | Literal["air"] | None = None
    """That of the gas from here on."""
    gas_constant: Positive | None = None
    """That of the gas from here on, in J/(kg K)."""
    expansion: Expansion | None = None
    """That of the step to the next duct, in place of `acoustics.expansion`."""

    @model_validator(mode="after")
    def _one_temperature(self) -> Self:
        if self.temperature and self.temperature_ratio:
            raise ValueError("expected one of temperature and temperature_ratio, found both")
        if not (self.temperature or self.temperature_ratio or self.power or self.enthalpy_rise):
            raise ValueError(
                "expected temperature, temperature_ratio, power or enthalpy_rise, found none"
            )
        return self

    def mean_flow(self, before: Flow, place: Place) -> Flow:
        unheated = stepped_flow(before, place.next_area, place.is_sudden(self.expansion))
        if place.switches.cold:
            return unheated
        if self.power and not before.velocity:
            found = "inlet velocity 0" if place.mass_flow else "a passage that has no share of it"
            raise InputError(f"power needs a mean flow to carry it away, found {found}")
        gas = Gas(
            gamma=self.gamma or before.gas.gamma,
            gas_constant=self.gas_constant or before.gas.gas_constant,
        )
        if temperature := self.temperature or (self.temperature_ratio or 0) * before.temperature:
            return heated_flow(unheated, gas, temperature)
        rise = self.enthalpy_rise or (self.power or 0) / before.mass_flow
        return _flow_with_rise(unheated, gas, rise)

    def _heated(
        self, before: Section, after: Flow, q: Fluctuation, site: Site
    ) -> tuple[Section, bool]:
        """The section after the element, and whether the gas is heated and not cooled."""
        unheated = site.step(before, site.next_area, self.expansion)
        if site.switches.cold:
            return unheated, True
        mass_flow = site.mean_velocity(before.flow) * before.flow.density * before.flow.area
        own_rise = enthalpy_rise(unheated.flow, after)
        rise = self.enthalpy_rise or own_rise
        power, needed = self.power or rise * mass_flow, own_rise * mass_flow
        if needed and not 0.2 < power / needed < 5:
            site.warn(
                f"The power of {site.name} is {power:g} W, but its rise in temperature "
                f"takes {needed:.3g} W."
            )
        heated = site.making_entropy(heat_addition(unheated, after, rise, q * power))
        return heated, min(own_rise, rise, power) > 0


def _flow_with_rise(before: Flow, gas: Gas, rise: float) -> Flow:
    """The mean flow after its total enthalpy has risen by so many J/kg."""
    after = before
    for _ in range(100):
        change = (rise - enthalpy_rise(before, after)) / after.cp
        if after.temperature + change <= 0:
            raise InputError(f"a loss of {-rise:.4g} J/kg would cool the gas below 0 K")
        after = heated_flow(before, gas, after.temperature + change)
        if abs(change) < 1e-14 * after.temperature:
            break
    return after


class Heat(_Heating):
    """Steady heat addition or loss, with no flame model.

    Mass and momentum are conserved, and ṁ (h₀₂' - h₀₁') + ṁ' Δh = 0.
    """

    type: Literal["heat"] = "heat"

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        return self._heated(before, after, Fluctuation(), site)[0]


class Term(Settings):
    """A further part of a flame's response, such as that to waves of equivalence ratio."""

    model: str
    """The name of its flame model in `[flames]`."""
    reference: Point | None = None
    """Where that model takes its input; by default at the end of the duct before the flame."""
    name: Name | None = None
    """Results call it FLAME+NAME. By default it is the name of its model."""


class Flame(_Heating):
    """A compact flame, whose `model` maps u = u'/ū to q = Q'/Q̄.

    Mass and momentum are conserved, and ṁ (h₀₂' - h₀₁') + ṁ' Δh = q Q̄.
    """

    type: Literal["flame"] = "flame"
    model: str
    """The name of its flame model in `[flames]`."""
    reference: Point | None = None
    """Where the model takes its input; by default at the end of the duct before the flame."""
    terms: tuple[Term, ...] = ()
    """Further models, each with its own input. q is the sum of all."""

    @model_validator(mode="after")
    def _terms_have_different_names(self) -> Self:
        names = [term.name or term.model for term in self.terms]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"expected terms with different names, found {repeated[0]!r} twice")
        return self

    @property
    def points(self) -> Mapping[str, Point]:
        each = {f"terms.{i}.reference": term.reference for i, term in enumerate(self.terms)}
        return {key: at for key, at in ({"reference": self.reference} | each).items() if at}

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        here, signals = Reading(before, site.mean_velocity(before.flow), site.x), []
        for term in (None, *self.terms):
            signals.append(site.builder.input())
            site.parts.flames.append(partial(self._port, term, signals[-1], here, site))
        if not site.switches.cold:
            signals.append(site.builder.input())
            site.parts.disturbances.append(signals[-1])
        heated, heats = self._heated(before, after, Fluctuation(dict.fromkeys(signals, 1.0)), site)
        if not heats:
            raise InputError(
                f"expected the flame to heat the gas, which arrives at "
                f"{before.flow.temperature:.5g} K, found {after.temperature:.5g} K"
            )
        return heated

    def _port(self, term: Term | None, q: int, here: Reading, site: Site) -> FlamePort:
        own = term or self
        point = own.reference or Point(x=0)
        there = site.readings[point] if own.reference else here
        name = site.name + (f"+{(term.name or term.model).replace('/', '_')}" if term else "")
        return FlamePort(
            in_sector(name, site.sector),
            q,
            there.relative(point),
            sector=site.sector or 0,
            model=own.model,
            x=here.x,
            velocity=there.section.flow.velocity,
            term=term is not None,
        )
