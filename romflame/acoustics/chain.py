"""A chain of elements under construction, from the inlet to the outlet."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field

from romflame.acoustics.joints import Section, area_change
from romflame.acoustics.model import FlamePort, Segment, Sensor, Tone
from romflame.acoustics.system import Fluctuation, SystemBuilder
from romflame.settings import NonNegative, Settings

# Names become keys of --set, and variables in HDF5, so dots and slashes are left out.
Name = Annotated[str, Field(pattern=r"^[^./]+$")]


class Probe(Settings):
    """Records p' in Pa or u' in m/s, `x` metres from the inlet or from the start of `element`."""

    name: Name
    x: NonNegative
    element: str | None = None
    quantity: Literal["pressure", "velocity"] = "pressure"


@dataclass
class Chain:
    """Each element takes `section`, adds its equations to `builder`, and leaves a new section."""

    builder: SystemBuilder
    section: Section
    mass_flow: float
    """The mean mass flow that u and q are relative to. Without flow it is that of 1 m/s."""
    probes: Sequence[Probe]
    cold: bool = False
    """Whether heat addition is switched off."""
    element: str = ""
    """The name of the element being added."""
    next_area: float | None = None
    """The area at the start of the next duct."""
    x: float = 0.0
    entropy_made: tuple[Fluctuation, float] = field(default_factory=lambda: (Fluctuation(), 0.0))
    """The entropy that left the last joint, as A ū ρ'ₛ, and the time it has travelled since."""
    flames: list[FlamePort] = field(default_factory=list)
    sensors: dict[str, Sensor] = field(default_factory=dict)
    disturbances: list[int] = field(default_factory=list)
    tones: list[Tone] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def mean_velocity(self) -> float:
        flow = self.section.flow
        return self.mass_flow / (flow.density * flow.area)

    def change_area(self, area: float | None) -> None:
        self.section = area_change(self.section, area or self.section.flow.area)

    def add_duct(self, length: float) -> None:
        """Plane waves along a uniform duct of the present area. Entropy is dispersed in it."""
        start, builder = self.section, self.builder
        flow = start.flow
        down, up = flow.sound_speed + flow.velocity, flow.sound_speed - flow.velocity
        forward = builder.held((start.pressure + start.velocity * flow.impedance) / 2)
        backward = builder.unknown(flow.impedance * self.mean_velocity)
        returning = builder.delayed(backward, length / up)
        builder.require((start.pressure - start.velocity * flow.impedance) / 2 - returning)

        def section_at(distance: float) -> Section:
            f = builder.delayed(forward, distance / down)
            g = builder.delayed(backward, (length - distance) / up)
            return Section(flow, f + g, (f - g) / flow.impedance)

        self.segments.append(Segment(self.element, self.x, length, flow, forward, backward))
        for probe, distance in self._probes_within(length):
            there = section_at(distance)
            self.sense(probe.name, probe.quantity, there, self.x + distance)
        if start.entropy.terms:
            self.entropy_made = start.entropy * flow.area, 0.0
        if flow.velocity:
            self.entropy_made = self.entropy_made[0], self.entropy_made[1] + length / flow.velocity
        self.section = section_at(length)
        self.x += length

    def _probes_within(self, length: float) -> list[tuple[Probe, float]]:
        element_start = next(piece.x for piece in self.segments if piece.element == self.element)
        found = []
        for probe in self.probes:
            if probe.name not in self.sensors and probe.element in (None, self.element):
                distance = probe.x + (element_start if probe.element else 0) - self.x
                if distance <= length + 1e-9:
                    found.append((probe, min(max(distance, 0), length)))
        return found

    def sense(self, name: str, quantity: str, section: Section, x: float) -> None:
        pressure = Sensor(name, section.pressure, "Pa", x)
        velocity = replace(pressure, signal=section.velocity, units="m/s")
        self.sensors[name] = pressure if quantity == "pressure" else velocity
