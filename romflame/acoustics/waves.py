"""Plane waves in a uniform piece of duct, with or without loss at its walls."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, log, pi, sqrt

import numpy as np

from romflame.acoustics.delay_system import Fluctuation, SystemBuilder
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section
from romflame.arrays import Reals
from romflame.signals.rational import StateSpace

_PRANDTL = 0.71


def lowest_frequency(max_frequency: float) -> float:
    """Where the model of the walls begins, in Hz. Its own slow relaxations lie below."""
    return min(5.0, max_frequency / 400)


@lru_cache(maxsize=8)
def _root(max_frequency: float) -> tuple[Reals, Reals]:
    """Corners in 1/s and weights, for √(s/ω) ≈ Σ weight s/(s + corner) up to the highest ω.

    The weights are all positive, so the sum can only absorb.
    """
    lowest = lowest_frequency(max_frequency) / max_frequency
    corners = np.geomspace(lowest / 10, 12, 1 + ceil(log(120 / lowest, 5.4)))
    x = 1j * np.geomspace(lowest, 1, 200)[:, None]
    relative = np.sqrt(x) / (x + corners)
    wanted = np.repeat([1.0, 0.0], len(x))
    weights = np.linalg.lstsq(np.vstack([relative.real, relative.imag]), wanted)[0]
    return corners * 2 * pi * max_frequency, weights


def _first_orders(rates: Reals, gains: Reals, direct: float) -> StateSpace:
    """direct + Σ gains × rates/(s + rates)"""
    return StateSpace(np.diag(-rates), rates[:, None], gains[None], np.array([[direct]]))


@dataclass(frozen=True)
class Walls:
    """Kirchhoff's boundary layers, times a `factor`, with v = √(ν s)/a c and t = v (γ - 1)/√Pr:

    a wave goes as exp(-(s/c + v + t) x), and its impedance is ρ c (1 + (v - t) c/s).
    """

    flow: Flow
    factor: float
    max_frequency: float

    @property
    def _thermal_share(self) -> float:
        return (self.flow.gamma - 1) / sqrt(_PRANDTL)

    @property
    def _viscous(self) -> float:
        """|v| at the highest frequency, in 1/m."""
        root = sqrt(self.flow.kinematic_viscosity * 2 * pi * self.max_frequency)
        return self.factor * root / (self.flow.radius * self.flow.sound_speed)

    @property
    def longest(self) -> float:
        """The length in m that one filter can stand for."""
        return 0.6 * (1 - self.flow.mach) / (self._viscous * (1 + self._thermal_share))

    def passage(self, time: float) -> StateSpace:
        """What is left of a wave that has travelled for this time."""
        distance = time * self.flow.sound_speed
        corners, weights = _root(self.max_frequency)
        depths = weights * self._viscous * (1 + self._thermal_share) * distance
        # exp(-depth s/(s + corner)) is a shelf: a pole and a zero on either side of the corner.
        poles, zeros = corners * -np.expm1(-depths) / depths, corners * np.expm1(depths) / depths
        apart = poles - poles[:, None] + np.diag(poles)
        direct = float(np.exp(-depths.sum()))
        return _first_orders(poles, direct * ((zeros - poles[:, None]) / apart).prod(1), direct)

    def impedance(self) -> StateSpace:
        """The impedance of a wave over ρ c."""
        corners, weights = _root(self.max_frequency)
        excess = self._viscous * (1 - self._thermal_share) * self.flow.sound_speed
        return _first_orders(corners, excess * weights / corners, 1.0)


class Waves:
    """The `forward` wave that sets out from `start`, and the `backward` one from the far end."""

    def __init__(
        self, builder: SystemBuilder, start: Section, length: float, walls: Walls | None
    ) -> None:
        self._builder, self._walls, self._flow, self.length = builder, walls, start.flow, length
        flow, pressure = start.flow, start.pressure
        size = flow.impedance * (flow.velocity or 1.0)
        if walls:
            pressure = builder.unknown(size)
            builder.require(self._pressure(pressure) - start.pressure)
        self.forward = builder.held((pressure + start.velocity * flow.impedance) / 2)
        self.backward = builder.unknown(size)
        returning = self._travelled(self.backward, length / (flow.sound_speed - flow.velocity))
        builder.require((pressure - start.velocity * flow.impedance) / 2 - returning)

    def at(self, distance: float) -> Section:
        flow = self._flow
        f = self._travelled(self.forward, distance / (flow.sound_speed + flow.velocity))
        left = self.length - distance
        g = self._travelled(self.backward, left / (flow.sound_speed - flow.velocity))
        return Section(flow, self._pressure(f + g), (f - g) / flow.impedance)

    def _travelled(self, wave: Fluctuation, time: float) -> Fluctuation:
        builder = self._builder
        if not (self._walls and time > 0):
            return builder.delayed(wave, time)
        return builder.held(builder.filtered(wave, self._walls.passage(time), time))

    def _pressure(self, waves: Fluctuation) -> Fluctuation:
        if not self._walls:
            return waves
        return self._builder.held(self._builder.filtered(waves, self._walls.impedance()))


def equal_pieces(length: float, walls: Walls | None) -> list[float]:
    """The length, cut as finely as the walls need."""
    count = min(1 + int(length / walls.longest), 100) if walls else 1
    return [length / count] * count
