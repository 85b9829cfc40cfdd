"""What an element is told of its surroundings, in each of the two steps that build a combustor."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from romflame.acoustics.delay_system import Fluctuation, SystemBuilder
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section, smooth_change, sudden_expansion, widens
from romflame.acoustics.model import DevicePort, FlamePort, Segment, Sensor, Tone, in_sector
from romflame.acoustics.probes import Point
from romflame.acoustics.rig import Ducts, Expansion
from romflame.acoustics.waves import Walls, Waves, lowest_frequency
from romflame.flame.interface import FlameModel, Loader

T = TypeVar("T")


@dataclass
class Notes:
    """What the elements have to say, and what they have worked out already."""

    warnings: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    limits: list[tuple[float, str | None]] = field(default_factory=list)
    known: dict[Hashable, Any] = field(default_factory=dict)


@dataclass
class Place:
    """Where an element stands, as far as that is known before the mean flow is."""

    name: str
    """The element's name."""
    next_area: float | None
    """The area in m² at the start of the next duct, unless a junction or an end comes first."""
    mass_flow: float
    """The mean mass flow in kg/s that u and q are relative to. In a rig without flow it is that of
    1 m/s at the inlet, and in a dead end it is 0."""
    switches: Ducts
    """The `[acoustics]` table."""
    loader: Loader
    """Reads data files, which results then record."""
    notes: Notes = field(repr=False)

    def warn(self, text: str) -> None:
        """Add a sentence to the warnings of every result."""
        self.notes.warnings.append(text)

    def report(self, facts: Mapping[str, Any]) -> None:
        """Show figures, as JSON values, with every result. They are listed as NAME_key."""
        self.notes.facts |= {f"{self.name}_{key}": value for key, value in facts.items()}

    def holds_up_to(self, frequency: float, warning: str | None = None) -> None:
        """Bound the default of `run.max_frequency`, in Hz, and warn if the case asks for more."""
        self.notes.limits.append((frequency, warning))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return what `compute` gives, which is kept for both steps and all sectors of a ring."""
        if key not in self.notes.known:
            self.notes.known[key] = compute()
        return cast(T, self.notes.known[key])

    def mean_velocity(self, flow: Flow) -> float:
        """Return ū in m/s, which u is relative to. Where nothing flows it is 1 m/s."""
        return self.mass_flow / (flow.density * flow.area) or 1.0

    def is_sudden(self, own: Expansion | None = None) -> bool:
        """Return whether an expansion loses pressure; `own` goes before `acoustics.expansion`."""
        return (own or self.switches.expansion) == "sudden"


class EntropyWave(NamedTuple):
    """What left a joint that makes entropy, as A ū ρ'ₛ, and the time it has travelled since."""

    flux: Fluctuation
    maker: str
    age: float = 0.0


@dataclass
class Parts:
    """What the elements add to a combustor beside their equations.

    Ports are made last, since they may read places that lie further downstream.
    """

    flames: list[Callable[[], FlamePort]] = field(default_factory=list)
    devices: list[Callable[[], DevicePort]] = field(default_factory=list)
    monitors: list[Sensor] = field(default_factory=list)
    disturbances: list[int] = field(default_factory=list)
    tones: list[Tone] = field(default_factory=list)
    controls: dict[str, int] = field(default_factory=dict)
    segments: list[Segment] = field(default_factory=list)
    periods: list[float] = field(default_factory=list)
    """Those of the resonators, in s, which no delay accounts for."""
    min_frequency: float = 0.0


class Reading(NamedTuple):
    """The section at a `Point`, its ū in m/s, and its distance along its line."""

    section: Section
    mean_velocity: float
    x: float

    def absolute(self, point: Point) -> Fluctuation:
        return self.section.pressure if point.quantity == "pressure" else self.section.velocity

    def relative(self, point: Point) -> Fluctuation:
        mean = self.section.flow.pressure if point.quantity == "pressure" else self.mean_velocity
        return self.absolute(point) / mean


@dataclass
class Site(Place):
    """Where an element stands, with the system of equations that is under construction."""

    builder: SystemBuilder
    """Takes the element's unknowns, equations, delays and states."""
    max_frequency: float
    """The frequency in Hz up to which the element's approximations must hold."""
    sector: int | None = field(repr=False)
    line: str = field(repr=False)
    x: float = field(repr=False)
    entropy: tuple[EntropyWave, ...] = field(repr=False)
    points: list[tuple[Point, float]] = field(repr=False)
    readings: dict[Point, Reading] = field(repr=False)
    parts: Parts = field(repr=False)

    def port(self, law: FlameModel, u: Fluctuation | Callable[[], Fluctuation]) -> Fluctuation:
        """Return the output q of a nonlinear block, for use in the element's equations.

        Parameters
        ----------
        law
            Maps u to q, under the contract of a flame model. Scale both to be of order one.
        u
            Its input, or a function that returns it once all elements have their equations.
        """
        q, name, sector = self.builder.input(), in_sector(self.name, self.sector), self.sector or 0
        law = law.within(self.max_frequency)
        self.parts.devices.append(
            lambda: DevicePort(name, q, u() if callable(u) else u, sector=sector, law=law)
        )
        return Fluctuation({q: 1.0})

    def record(self, quantity: str, value: Fluctuation, units: str) -> None:
        """Record a signal beside those of the probes, under the name NAME.quantity."""
        name = f"{in_sector(self.name, self.sector)}.{quantity}"
        self.parts.monitors.append(Sensor(name, value, units, None, self.sector or 0, False))

    def step(self, before: Section, area: float | None, own: Expansion | None = None) -> Section:
        """Return the section after a step to this `area`, as between two ducts."""
        if area and widens(before.flow, area) and self.is_sudden(own):
            return self.making_entropy(sudden_expansion(before, area))
        return smooth_change(before, area or before.flow.area)

    def making_entropy(self, after: Section) -> Section:
        """Return the section, whose entropy wave is the one that travels on from here."""
        self.entropy = (EntropyWave(after.entropy * after.flow.area, self.name),)
        return after

    def wall_factor(self, own: float | None) -> float:
        """Return the factor on the loss at walls; `own` goes before `acoustics.wall_loss`."""
        return float(self.switches.wall_loss if own is None else own)

    def walls(self, flow: Flow, own: float | None) -> Walls | None:
        """Return the boundary layers of a duct with this flow, if its walls have loss."""
        if not (factor := self.wall_factor(own)):
            return None
        self.parts.min_frequency = lowest_frequency(self.max_frequency)
        return Walls(flow, factor, self.max_frequency)

    def waves(self, start: Section, length: float, loss: float | None, stretch: float) -> Waves:
        """Add a uniform piece of duct, which its waves take `stretch` times as long to cross."""
        flow = start.flow
        waves = Waves(self.builder, start, length * stretch, self.walls(flow, loss))
        where = self.name, self.x, length, flow, waves.forward, waves.backward
        self.parts.segments.append(Segment(*where, self.line, self.sector or 0))
        if flow.velocity:
            time = length / flow.velocity
            self.entropy = tuple(wave._replace(age=wave.age + time) for wave in self.entropy)
        self.x += length
        return waves

    def sense(self, point: Point, section: Section, x: float) -> None:
        """Note the section at one of the `points` on this element, `x` m along the line."""
        self.readings[point] = Reading(section, self.mean_velocity(section.flow), x)
