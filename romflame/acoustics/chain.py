"""A chain of elements under construction, from the inlet to the outlet."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal

from romflame.acoustics.delay_system import Fluctuation, SystemBuilder
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section, smooth_change, sudden_expansion
from romflame.acoustics.model import FlamePort, Segment, Sensor, Tone
from romflame.acoustics.rig import Ducts, Name
from romflame.acoustics.waves import Walls, Waves, lowest_frequency
from romflame.settings import NonNegative, Settings


class Probe(Settings):
    """Records p' in Pa or u' in m/s, `x` metres from the inlet or from the start of `element`."""

    name: Name
    x: NonNegative
    element: str | None = None
    quantity: Literal["pressure", "velocity"] = "pressure"


@dataclass(frozen=True)
class Entropy:
    """What left the last joint that made any, as A ū ρ'ₛ, and the time it has travelled since."""

    flux: Fluctuation = field(default_factory=Fluctuation)
    maker: str = ""
    age: float = 0.0


@dataclass
class Chain:
    """Each element takes `section`, adds its equations to `builder`, and leaves a new section."""

    builder: SystemBuilder
    section: Section
    mass_flow: float
    """The mean mass flow that u and q are relative to. Without flow it is that of 1 m/s."""
    probes: Sequence[Probe]
    switches: Ducts
    max_frequency: float | None
    """None while the cut-on is still to be found, in which case the chain is a draft."""
    is_draft: bool = False
    cut_on: float = inf
    min_frequency: float = 0.0
    element: str = ""
    """The name of the element being added."""
    next_area: float | None = None
    """The area at the start of the next duct."""
    x: float = 0.0
    entropy: Entropy = field(default_factory=Entropy)
    periods: list[float] = field(default_factory=list)
    """Those of the resonators, in s, which no delay accounts for."""
    flames: list[FlamePort] = field(default_factory=list)
    sensors: dict[str, Sensor] = field(default_factory=dict)
    disturbances: list[int] = field(default_factory=list)
    tones: list[Tone] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    fittings: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def mean_velocity(self) -> float:
        flow = self.section.flow
        return self.mass_flow / (flow.density * flow.area)

    def resolution(self) -> float:
        """The frequency in Hz up to which an element's approximations must hold."""
        self.is_draft = self.max_frequency is None
        return self.max_frequency or 1.0

    def wall_factor(self, own: float | None) -> float:
        return float(self.switches.wall_loss if own is None else own)

    def walls(self, flow: Flow, own: float | None) -> Walls | None:
        factor = self.wall_factor(own)
        if not factor:
            return None
        self.min_frequency = lowest_frequency(self.resolution())
        return Walls(flow, factor, self.resolution())

    def change_area(self, area: float | None) -> None:
        """A step: a contraction is isentropic, and an expansion keeps momentum."""
        present = self.section.flow.area
        if area and area > present * (1 + 1e-12):
            self.make_entropy(sudden_expansion(self.section, area))
        else:
            self.section = smooth_change(self.section, area or present)

    def make_entropy(self, section: Section) -> None:
        """Go on to the section after a joint that makes entropy."""
        self.section = section
        self.entropy = Entropy(section.entropy * section.flow.area, self.element)

    def add_duct(self, length: float, wall_loss: float | None, stretch: float = 1.0) -> Waves:
        """Plane waves along a uniform duct of the present area. Entropy is dispersed in it.

        The waves take `stretch` times as long as the length implies.
        """
        flow = self.section.flow
        walls = self.walls(flow, wall_loss)
        waves = Waves(self.builder, self.section, length * stretch, walls)
        self.segments.append(
            Segment(self.element, self.x, length, flow, waves.forward, waves.backward)
        )
        if flow.velocity:
            self.entropy = replace(self.entropy, age=self.entropy.age + length / flow.velocity)
        self.cut_on = min(self.cut_on, flow.cut_on)
        self.section = waves.at(waves.length)
        self.x += length
        return waves

    def probes_within(self, length: float) -> list[tuple[Probe, float]]:
        """Those on an element of this length that starts here, with their distances along it."""
        found = []
        for probe in self.probes:
            if probe.name not in self.sensors and probe.element in (None, self.element):
                distance = probe.x - (0 if probe.element else self.x)
                if distance <= length + 1e-9:
                    found.append((probe, min(max(distance, 0), length)))
        return found

    def sense(self, probe: Probe, section: Section, x: float) -> None:
        pressure = Sensor(probe.name, section.pressure, "Pa", x)
        velocity = replace(pressure, signal=section.velocity, units="m/s")
        self.sensors[probe.name] = pressure if probe.quantity == "pressure" else velocity
