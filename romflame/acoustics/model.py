"""What every kind of acoustics hands to the solvers."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from romflame.acoustics.delay_system import DelaySystem, Fluctuation
from romflame.acoustics.gas import Flow
from romflame.arrays import Complexes, Integers, Reals
from romflame.flame.interface import FlameModel


def in_sector(name: str, sector: int | None) -> str:
    """The name of a part of a ring, in one of its sectors."""
    return name if sector is None else f"{name}[{sector}]"


@dataclass(frozen=True)
class Port:
    """Where a scalar nonlinear block plugs in: it reads `u`, and drives the input signal `q`."""

    name: str
    q: int
    u: Fluctuation
    _: KW_ONLY
    sector: int = 0


@dataclass(frozen=True, kw_only=True)
class FlamePort(Port):
    """The port of a flame. The case says which model it gets."""

    model: str
    x: float | None = None
    velocity: float | None = None
    """ū in m/s where u is taken, if the acoustics know it."""
    term: bool = False
    """Whether it is a further term of the flame before it."""
    strength: float = 1.0
    """A factor on its model's q, which a ramp has left it with."""

    @property
    def names(self) -> tuple[str, ...]:
        """All that it answers to: its own name, and that name in every sector of a ring."""
        return self.name, self.name.removesuffix(f"[{self.sector}]")


@dataclass(frozen=True, kw_only=True)
class DevicePort(Port):
    """The port of a damper, a controller or another element, which brings its own `law`."""

    law: FlameModel


@dataclass(frozen=True)
class Sensor:
    name: str
    signal: Fluctuation
    units: str
    x: float | None = None
    sector: int = 0
    probe: bool = True
    """Whether the case asked for it, and not an element."""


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
    line: str = ""
    """The name of its branch, from whose start `x` counts; empty in the main line."""
    sector: int = 0


class Link(NamedTuple):
    """The junctions that a branch joins. One that leads to an end has no second."""

    start: str
    end: str | None
    next_sector: bool


@dataclass(frozen=True)
class Layout:
    """Where the compact parts of the first sector are, for drawings. Places are in m."""

    fittings: Mapping[str, float] = field(default_factory=dict)
    """The elements that have no length, other than flames and junctions."""
    junctions: Mapping[str, float] = field(default_factory=dict)
    branches: Mapping[str, Link] = field(default_factory=dict)
    lines: Mapping[str, str] = field(default_factory=dict)
    """The branch of each element that is not in the main line."""
    probe_lines: Mapping[str, str] = field(default_factory=dict)
    """The same for probes."""


@dataclass(frozen=True, eq=False)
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
    devices: tuple[DevicePort, ...] = ()
    tones: tuple[Tone, ...] = ()
    controls: Mapping[str, int] = field(default_factory=dict)
    """The inputs that only a co-simulation drives, by name."""
    segments: tuple[Segment, ...] = ()
    warnings: tuple[str, ...] = ()
    layout: Layout = field(default_factory=Layout)
    sectors: int | None = None
    """How many there are, if the combustor is a ring."""
    periodic: bool = False
    """Whether the sectors' equations are all alike."""
    min_frequency: float = 0.0
    """Where the description begins, in Hz. Its roots below are no modes of the combustor."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Figures worth showing with every result, such as the error of a fit, as JSON values."""

    @property
    def ports(self) -> tuple[Port, ...]:
        """Every nonlinear block, the flames first."""
        return (*self.flames, *self.devices)

    @property
    def burners(self) -> Integers:
        """The position of each sector's first flame or, if there is none, of its first probe."""
        sectors = [part.sector for part in self.flames or self.sensors]
        return np.unique(np.array(sectors, int), return_index=True)[1]

    def at_burners(self, signals: Complexes) -> Complexes:
        """From a value for each recorded signal to one for each sector; 0 where none burns."""
        parts, around = self.flames or self.sensors, np.zeros(self.sectors or 1, complex)
        around[[parts[burner].sector for burner in self.burners]] = signals[self.burners]
        return around
