"""Ducts as runs of uniform pieces, with the probes on them.

A duct whose area or temperature varies is cut into slices, each made of two uniform pieces. Their
inertia and compliance are mixed from the slice's two Gauss points as in the commutator-free Magnus
method (Blanes and Moan), so the error falls with the fourth power of the slice's length.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, pi, sqrt

import numpy as np

from romflame.acoustics.chain import Chain
from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import heat_addition, heated_flow, smooth_change
from romflame.acoustics.waves import equal_pieces
from romflame.arrays import Reals

_MOST_PHASE = 2.0  # rad along a slice, at the highest frequency
_MOST_CHANGE = 0.35  # of the logarithm of the impedance along a slice
_MOST_SLICES = 64  # for the phase: enough for twenty wavelengths
_GAUSS = 0.5 + np.array([-1, 1]) * sqrt(3) / 6
_MIX = 0.5 + np.array([[1, -1], [-1, 1]]) * sqrt(3) / 3


def add_uniform(chain: Chain, length: float, wall_loss: float | None) -> None:
    start = chain.x
    waiting = sorted(chain.probes_within(length), key=lambda found: -found[1])
    for piece in equal_pieces(length, chain.walls(chain.section.flow, wall_loss)):
        behind = chain.x - start
        waves = chain.add_duct(piece, wall_loss)
        while waiting and waiting[-1][1] <= behind + piece + 1e-9:
            probe, distance = waiting.pop()
            inside = distance < behind + piece - 1e-9
            there = waves.at(max(distance - behind, 0)) if inside else chain.section
            chain.sense(probe, there, start + distance)


@dataclass(frozen=True)
class _Profile:
    """Radius and temperature go linearly from those of `start`."""

    start: Flow
    length: float
    end_area: float
    end_temperature: float

    def at(self, x: Reals) -> tuple[Reals, Reals]:
        """The area and the temperature."""
        ends = 0, self.length
        area = np.interp(x, ends, np.sqrt([self.start.area, self.end_area])) ** 2
        return area, np.interp(x, ends, [self.start.temperature, self.end_temperature])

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


def add_graded(
    chain: Chain, length: float, area: float, temperature: float | None, wall_loss: float | None
) -> None:
    """A duct that goes from the present section to this `area` and `temperature`, if given."""
    start, flow, probes = chain.x, chain.section.flow, chain.probes_within(length)
    profile = _Profile(flow, length, area, temperature or flow.temperature)
    walls = chain.walls(replace(flow, area=min(flow.area, area)), wall_loss)
    longest = 2 * walls.longest if walls else length

    def go_to(area: float, target: float) -> None:
        # As in any duct, entropy is dispersed: both what arrives and what is made on the way.
        section = smooth_change(replace(chain.section, entropy=Fluctuation()), area)
        if temperature:
            before = section.flow
            after = heated_flow(before, before.gas, target)
            kinetic = (after.velocity**2 - before.velocity**2) / 2
            rise = after.cp * (target - before.temperature) + kinetic
            section = heat_addition(section, after, rise, Fluctuation())
        chain.section = replace(section, entropy=Fluctuation())

    # Slices end at the probes, where the true section is restored.
    for begin, end in pairwise([0.0, *sorted({length, *(distance for _, distance in probes)})]):
        if end > begin:
            edges = profile.edges(begin, end, chain.resolution(), longest)
            for piece, piece_area, piece_temperature, stretch in profile.pieces(edges):
                go_to(piece_area, piece_temperature)
                chain.add_duct(piece, wall_loss, stretch)
            go_to(*map(float, profile.at(np.array(end))))
        for probe in (probe for probe, distance in probes if distance == end):
            chain.sense(probe, chain.section, start + end)
    chain.cut_on = min(chain.cut_on, flow.cut_on, chain.section.flow.cut_on)
