"""What every kind of acoustics hands to the solvers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from romflame.acoustics.delay_system import DelaySystem, Fluctuation
from romflame.acoustics.gas import Flow
from romflame.arrays import Reals


@dataclass(frozen=True)
class FlamePort:
    """Where a flame model plugs in: it reads `u`, and drives the input signal `q`."""

    name: str
    model: str
    q: int
    u: Fluctuation
    x: float | None = None
    velocity: float | None = None
    """ū in m/s where u is taken, if the acoustics know it."""


@dataclass(frozen=True)
class Sensor:
    name: str
    signal: Fluctuation
    units: str
    x: float | None = None


@dataclass(frozen=True)
class Tone:
    """The input `signal` is amplitude × sin(2π frequency t) between `start` and `stop`."""

    signal: int
    frequency: float
    amplitude: float
    start: float
    stop: float | None

    def at(self, time: Reals, fade: float) -> Reals:
        """It sets in and dies away over `fade` seconds, since a sudden start would be broadband."""
        gate = np.minimum(time - self.start, (self.stop or np.inf) - time) / fade
        envelope = self.amplitude * np.sin(np.pi / 2 * np.clip(gate, 0, 1)) ** 2
        return np.asarray(envelope * np.sin(2 * np.pi * self.frequency * time))


@dataclass(frozen=True)
class Segment:
    """A uniform piece of duct, with the pressure waves that set out from its two ends."""

    element: str
    x: float
    length: float
    flow: Flow
    forward: Fluctuation
    backward: Fluctuation


@dataclass(frozen=True)
class Acoustics:
    system: DelaySystem
    flames: tuple[FlamePort, ...]
    sensors: tuple[Sensor, ...]
    disturbances: tuple[int, ...]
    """The inputs for the kick and for noise: beside each flame's q, or else at the inlet."""
    max_frequency: float
    """Where the description ends, in Hz, unless the case says otherwise."""
    slowest_period: float
    """About the period of the lowest mode, in s."""
    tones: tuple[Tone, ...] = ()
    segments: tuple[Segment, ...] = ()
    warnings: tuple[str, ...] = ()
    fittings: Mapping[str, float] = field(default_factory=dict)
    """The places of the elements that have no length, other than flames."""
    min_frequency: float = 0.0
    """Where the description begins, in Hz. Its roots below are no modes of the combustor."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Figures worth showing with every result, such as the error of a fit, as JSON values."""
