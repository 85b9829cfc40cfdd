"""The geometry and mean flow of a combustor, as results keep it."""

from romflame.acoustics.model import Acoustics
from romflame.results.result import Record


class Geometry(Record):
    """One entry per uniform piece of duct, and the places of compact parts, in SI units."""

    element: tuple[str, ...]
    x: tuple[float, ...]
    length: tuple[float, ...]
    radius: tuple[float, ...]
    temperature: tuple[float, ...]
    velocity: tuple[float, ...]
    flames: dict[str, float | None]
    probes: dict[str, float | None]
    fittings: dict[str, float]


def geometry_of(acoustics: Acoustics) -> Geometry | None:
    """None for acoustics that have no geometry, such as an imported state space."""
    segments = acoustics.segments
    if not segments:
        return None
    return Geometry(
        element=tuple(segment.element for segment in segments),
        x=tuple(segment.x for segment in segments),
        length=tuple(segment.length for segment in segments),
        radius=tuple(segment.flow.radius for segment in segments),
        temperature=tuple(segment.flow.temperature for segment in segments),
        velocity=tuple(segment.flow.velocity for segment in segments),
        fittings=dict(acoustics.fittings),
        flames={port.name: port.x for port in acoustics.flames},
        probes={sensor.name: sensor.x for sensor in acoustics.sensors},
    )
