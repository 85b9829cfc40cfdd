"""Ducts and cones, as runs of uniform pieces.

A duct whose area or temperature varies is cut into slices, each made of two uniform pieces. Their
inertia and compliance are mixed from the slice's two Gauss points as in the commutator-free Magnus
method (Blanes and Moan), so the error falls with the fourth power of the slice's length.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, pi, sqrt
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.elements.interface import Bore, area_of
from romflame.acoustics.elements.site import Place, Site
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import (
    Section,
    heat_addition,
    heated_flow,
    smooth_change,
    stepped_flow,
)
from romflame.acoustics.rig import Expansion
from romflame.acoustics.waves import equal_pieces
from romflame.arrays import Reals
from romflame.settings import Positive

_MOST_PHASE = 2.0  # rad along a slice, at the highest frequency
_MOST_CHANGE = 0.35  # of the logarithm of the impedance along a slice
_MOST_SLICES = 64  # for the phase: enough for twenty wavelengths
_MEAN_STEPS = 8  # of the mean flow, where area and temperature both vary
_GAUSS = 0.5 + np.array([-1, 1]) * sqrt(3) / 6
_MIX = 0.5 + np.array([[1, -1], [-1, 1]]) * sqrt(3) / 3


class _Pipe(Bore):
    length: Positive
    """In m."""
    end_temperature: Positive | None = None
    """In K. The temperature goes linearly from what arrives to this, as when walls cool the gas."""
    expansion: Expansion | None = None
    """That of the step into this duct, in place of `acoustics.expansion`."""

    @property
    def inlet_area(self) -> float:
        return self.bore

    @property
    def outlet_area(self) -> float:
        """In m²."""
        return self.bore

    @property
    def extent(self) -> float:
        return self.length

    def _profile(self, start: Flow, place: Place) -> "_Profile | None":
        temperature = None if place.switches.cold else self.end_temperature
        if not temperature and self.outlet_area == self.inlet_area:
            return None
        return _Profile(start, self.length, self.outlet_area, temperature)

    def mean_flow(self, before: Flow, place: Place) -> Flow:
        start = flow = stepped_flow(before, self.inlet_area, place.is_sudden(self.expansion))
        if profile := self._profile(start, place):
            flow = profile.end_flow()
        place.holds_up_to(min(start.cut_on, flow.cut_on))
        return flow

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        start = site.step(before, self.inlet_area, self.expansion)
        if profile := self._profile(start.flow, site):
            return replace(_graded(start, profile, self.wall_loss, site), flow=after)
        return _uniform(start, self.length, self.wall_loss, site)


class Duct(_Pipe):
    """A straight duct, in which plane waves travel at c ± ū."""

    type: Literal["duct"] = "duct"


class Cone(_Pipe):
    """A duct whose radius goes linearly to `end_radius`. The flow does not separate in it."""

    type: Literal["cone"] = "cone"
    end_radius: Positive | None = None
    """In m."""
    end_area: Positive | None = None
    """In m², in place of `end_radius`."""

    @model_validator(mode="after")
    def _one_end_size(self) -> Self:
        area_of(self.end_radius, self.end_area, "end_")
        return self

    @property
    def outlet_area(self) -> float:
        return area_of(self.end_radius, self.end_area, "end_")


def _uniform(section: Section, length: float, wall_loss: float | None, site: Site) -> Section:
    start, waiting = site.x, sorted(site.points, key=lambda found: -found[1])
    for piece in equal_pieces(length, site.walls(section.flow, wall_loss)):
        behind = site.x - start
        waves = site.waves(section, piece, wall_loss, 1.0)
        section = waves.at(piece)
        while waiting and waiting[-1][1] <= behind + piece + 1e-9:
            point, distance = waiting.pop()
            inside = distance < behind + piece - 1e-9
            there = waves.at(max(distance - behind, 0)) if inside else section
            site.sense(point, there, start + distance)
    return section


@dataclass(frozen=True)
class _Profile:
    """Radius and temperature go linearly from those of `start`."""

    start: Flow
    length: float
    end_area: float
    end_temperature: float | None

    def at(self, x: Reals) -> tuple[Reals, Reals]:
        """The area and the temperature."""
        ends = 0, self.length
        area = np.interp(x, ends, np.sqrt([self.start.area, self.end_area])) ** 2
        first = self.start.temperature
        return area, np.interp(x, ends, [first, self.end_temperature or first])

    def end_flow(self) -> Flow:
        flow = self.start
        if not self.end_temperature:
            return stepped_flow(flow, self.end_area, False)
        # Heat is added at constant area, so the two changes take turns.
        areas, temperatures = self.at(np.linspace(0, self.length, 2 * _MEAN_STEPS + 1))
        for area, temperature in zip(
            areas[1::2].tolist(), temperatures[2::2].tolist(), strict=True
        ):
            flow = heated_flow(stepped_flow(flow, area, False), flow.gas, temperature)
        return heated_flow(stepped_flow(flow, self.end_area, False), flow.gas, self.end_temperature)

    def edges(self, begin: float, end: float, max_frequency: float, longest: float) -> Reals:
        """The ends of slices that each take an equal share of the phase and of the change."""
        x = np.linspace(begin, end, 257)
        area, temperature = self.at(x)
        speed = self.start.sound_speed * np.sqrt(temperature[1:] / self.start.temperature)
        per_metre = np.maximum(2 * pi * max_frequency / speed / _MOST_PHASE, 1 / longest)
        along = np.diff(x) * np.minimum(per_metre, _MOST_SLICES / self.length)
        change = abs(np.diff(np.log(area))) + abs(np.diff(np.log(temperature)))
        slices = np.cumsum([0, *np.hypot(along, change / _MOST_CHANGE)])
        return np.interp(np.linspace(0, slices[-1], ceil(slices[-1]) + 1), slices, x)

    def pieces(self, edges: Reals) -> list[list[float]]:
        """The length, area, temperature and stretch of each uniform piece."""
        widths = np.diff(edges)
        area, temperature = self.at(edges[:-1, None] + widths[:, None] * _GAUSS)
        compliance, inertia = area @ _MIX, 1 / (area * temperature) @ _MIX
        mean_temperature = 1 / (1 / temperature @ _MIX)
        stretch = np.sqrt(compliance * inertia * mean_temperature)
        table = np.repeat(widths / 2, 2), compliance / stretch, mean_temperature, stretch
        return list(np.transpose([column.ravel() for column in table]).tolist())


def _graded(section: Section, profile: _Profile, wall_loss: float | None, site: Site) -> Section:
    start, flow = site.x, section.flow
    walls = site.walls(replace(flow, area=min(flow.area, profile.end_area)), wall_loss)
    longest = 2 * walls.longest if walls else profile.length

    def changed(section: Section, area: float, temperature: float) -> Section:
        # As in any duct, entropy is dispersed: both what arrives and what is made on the way.
        section = smooth_change(replace(section, entropy=Fluctuation()), area)
        if profile.end_temperature:
            before = section.flow
            after = heated_flow(before, before.gas, temperature)
            kinetic = (after.velocity**2 - before.velocity**2) / 2
            rise = after.cp * (temperature - before.temperature) + kinetic
            section = heat_addition(section, after, rise, Fluctuation())
        return replace(section, entropy=Fluctuation())

    # Slices end at the probes, where the true section is restored.
    stops = sorted({profile.length, *(distance for _, distance in site.points)})
    for begin, end in pairwise([0.0, *stops]):
        if end > begin:
            edges = profile.edges(begin, end, site.max_frequency, longest)
            for piece, area, temperature, stretch in profile.pieces(edges):
                waves = site.waves(changed(section, area, temperature), piece, wall_loss, stretch)
                section = waves.at(waves.length)
            section = changed(section, *map(float, profile.at(np.array(end))))
        for point in (point for point, distance in site.points if distance == end):
            site.sense(point, section, start + end)
    return section
