"""The geometry and mean flow of a combustor, as results keep it."""

from pydantic import Field

from romflame.acoustics.model import Acoustics
from romflame.results.result import Record


class Connection(Record):
    """The junctions that a branch joins. One that leads to an end has no second."""

    start: str
    end: str | None
    next_sector: bool


class Geometry(Record):
    """One entry per uniform piece of duct, and the places of compact parts, in SI units.

    Of a ring it holds the first sector. Places count from the start of their own line.
    """

    element: tuple[str, ...]
    x: tuple[float, ...]
    length: tuple[float, ...]
    radius: tuple[float, ...]
    temperature: tuple[float, ...]
    velocity: tuple[float, ...]
    flames: dict[str, float | None]
    probes: dict[str, float | None]
    fittings: dict[str, float]
    junctions: dict[str, float] = Field(default_factory=dict)
    branches: dict[str, Connection] = Field(default_factory=dict)
    lines: dict[str, str] = Field(default_factory=dict)
    """The branch of each element that is not in the main line."""
    probe_lines: dict[str, str] = Field(default_factory=dict)
    """The same for probes."""
    sectors: int | None = None

    def starts(self) -> dict[str, float]:
        """Return how far from the inlet each branch starts, and 0 for the main line, ""."""
        starts = dict.fromkeys(("", *self.branches), 0.0)
        for _ in self.branches:  # a branch may start in one that is listed after it
            for name, link in self.branches.items():
                starts[name] = starts[self.lines.get(link.start, "")] + self.junctions[link.start]
        return starts


def geometry_of(acoustics: Acoustics) -> Geometry | None:
    """None for acoustics that have no geometry, such as an imported state space."""
    segments, layout = [s for s in acoustics.segments if not s.sector], acoustics.layout
    if not segments:
        return None
    ending = "[0]" if acoustics.sectors else ""
    probes = [each for each in acoustics.sensors if each.probe and not each.sector]
    return Geometry(
        element=tuple(segment.element for segment in segments),
        x=tuple(segment.x for segment in segments),
        length=tuple(segment.length for segment in segments),
        radius=tuple(segment.flow.radius for segment in segments),
        temperature=tuple(segment.flow.temperature for segment in segments),
        velocity=tuple(segment.flow.velocity for segment in segments),
        fittings=dict(layout.fittings),
        flames={p.names[-1]: p.x for p in acoustics.flames if not (p.sector or p.term)},
        probes={probe.name.removesuffix(ending): probe.x for probe in probes},
        junctions=dict(layout.junctions),
        branches={name: Connection(**link._asdict()) for name, link in layout.branches.items()},
        lines=dict(layout.lines),
        probe_lines=dict(layout.probe_lines),
        sectors=acoustics.sectors,
    )
