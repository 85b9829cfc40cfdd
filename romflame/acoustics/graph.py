"""A combustor as a graph: passages of elements, between junctions and ends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from romflame.acoustics.elements.boundary import Inlet, Outlet, Reflection
from romflame.acoustics.elements.damper import Orifice
from romflame.acoustics.elements.heat import Flame
from romflame.acoustics.elements.interface import AnyElement, Element
from romflame.acoustics.elements.junction import Junction
from romflame.acoustics.gas import Gas
from romflame.acoustics.probes import Point, Probe
from romflame.acoustics.rig import Name, with_from_key
from romflame.errors import InputError, choices
from romflame.settings import Positive, Settings


class Branch(Settings):
    """One item of `[[branches]]`: a line of elements from a junction to another, or to an end."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: Name
    """What overrides and results call it."""
    elements: tuple[AnyElement, ...]
    """As in the main line, with at least one duct."""
    from_: str = Field(alias="from")
    """The junction that it starts at. In a file the key is `from`."""
    to: str | None = None
    """The junction that it leads to."""
    next_sector: bool = False
    """Whether that junction is the one in the next sector of a ring."""
    reflection: Reflection | None = None
    """That of its end, as for the outlet, if it leads to no junction."""
    radius: Positive | None = None
    """Of that end, as for the outlet."""
    entropy: Annotated[float, Field(ge=0, le=1)] | None = None
    """Of that end, as for the outlet."""
    share: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Its part of the mass flow that reaches the junction that it starts at."""
    temperature: Positive | None = None
    """Of the gas in a branch without flow, in K. By default it is that at its start."""

    @model_validator(mode="before")
    @classmethod
    def _from_python(cls, table: Any) -> Any:
        return with_from_key(table)

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if (self.to is None) == (self.reflection is None):
            found = "neither, which leaves a loose end" if self.to is None else "both"
            raise ValueError(f"expected one of to and reflection, found {found}")
        if self.to is None and self.next_sector:
            raise ValueError("next_sector needs `to`, the junction in the next sector")
        if self.to is not None and (self.radius or self.entropy):
            raise ValueError("radius and entropy are keys of an end, found `to`")
        if self.share and self.temperature:
            raise ValueError(
                "temperature is for a branch without flow, found a share; to heat or cool a "
                "flow, give the branch a `heat` element"
            )
        if self.share and self.reflection == "closed":
            raise ValueError(
                f"the flow does not add up: a share of {self.share:g} cannot leave by a closed "
                'end. An outlet that reflects like one has reflection = 1.0 or "choked"'
            )
        self.end()
        return self

    def end(self) -> Outlet | None:
        """Return the end that it leads to, if any."""
        keys = {"reflection": self.reflection, "radius": self.radius, "entropy": self.entropy}
        given: dict[str, Any] = {key: value for key, value in keys.items() if value is not None}
        return None if self.reflection is None else Outlet(**given)


def element_names(elements: Sequence[Any], line: str = "") -> list[str]:
    """Each element's name, or else its type and position, after the name of its branch."""
    prefix = f"{line}_" if line else ""
    return [element.name or f"{prefix}{element.type}{i}" for i, element in enumerate(elements)]


class Line(NamedTuple):
    """The main line or a branch, with its elements by name."""

    branch: Branch | None
    elements: Sequence[tuple[str, Element]]

    @property
    def name(self) -> str:
        return self.branch.name if self.branch else ""

    @property
    def key(self) -> str:
        return f"branches.{self.name}.elements" if self.branch else "elements"


@dataclass(frozen=True, eq=False)
class Sector:
    """The tables of a case that describe its ducts, or those of one sector of a ring."""

    gas: Gas
    inlet: Inlet
    outlet: Outlet
    lines: Sequence[Line]
    given_probes: Sequence[Probe]

    def check(self, in_ring: bool) -> None:
        named = [pair for line in self.lines for pair in line.elements]
        for key, used in (
            ("elements", [name for name, _ in named]),
            ("branches", [line.name for line in self.lines]),
            ("probes", [probe.name for probe in self.given_probes]),
        ):
            if repeated := [name for name, count in Counter(used).items() if count > 1]:
                raise InputError(f"{key}: expected different names, found {repeated[0]!r} twice")
        junctions = [name for name, element in named if isinstance(element, Junction)]
        for line in self.lines:
            if not any(element.inlet_area for _, element in line.elements):
                raise InputError(f"{line.key}: expected at least one duct, found none")
            if line.branch:
                _check_branch(line.branch, junctions, in_ring)
        elements = [element for _, element in self.lines[0].elements]
        first = next(e for e in elements if e.inlet_area or isinstance(e, Orifice | Junction))
        if self.inlet.reflection in ("closed", 1.0) and isinstance(first, Orifice):
            raise InputError("elements: expected a duct between a closed inlet and an orifice")

    @property
    def probes(self) -> Sequence[Probe]:
        """By default, the pressure at the first flame, or else at no node of any low mode."""
        if self.given_probes:
            return self.given_probes
        names, elements = zip(*self.lines[0].elements, strict=True)
        lengths = [element.extent for element in elements]
        if flames := [i for i, element in enumerate(elements) if isinstance(element, Flame)]:
            return [Probe(name="p", x=sum(lengths[: flames[0]]))]
        longest = lengths.index(max(lengths))
        return [Probe(name="p", element=names[longest], x=0.382 * lengths[longest])]

    def points(self) -> dict[Point, tuple[str, float]]:
        """Every place that is read: the name of its duct, and its distance along that."""
        wanted: dict[str, Point] = {f"probes.{probe.name}": probe for probe in self.probes}
        for line in self.lines:
            for name, element in line.elements:
                wanted |= {f"{line.key}.{name}.{k}": at for k, at in element.points.items()}
        return {point: self._located(point, key) for key, point in wanted.items()}

    def _located(self, point: Point, key: str) -> tuple[str, float]:
        lines = self.lines[:1] if point.element is None else self.lines
        ducts = {name: e.extent for line in lines for name, e in line.elements if e.extent}
        if point.element is not None:
            if point.element not in ducts:
                found = f"no duct is named {point.element!r}; {choices(point.element, ducts)}"
                raise InputError(f"{key}.element: {found}")
            ducts = {point.element: ducts[point.element]}
        behind = 0.0
        for name, length in ducts.items():
            if point.x - behind <= length + 1e-9:
                return name, min(max(point.x - behind, 0), length)
            behind += length
        raise InputError(
            f"{key}.x: expected at most {behind:g} m, the length of "
            f"{point.element or 'the combustor'}, found {point.x:g}"
        )


def _check_branch(branch: Branch, junctions: list[str], in_ring: bool) -> None:
    for key, name in (("from", branch.from_), ("to", branch.to)):
        if name is not None and name not in junctions:
            found = f"no junction is named {name!r}; {choices(name, junctions)}"
            raise InputError(f"branches.{branch.name}.{key}: {found}")
    if branch.next_sector and not in_ring:
        raise InputError(f"branches.{branch.name}.next_sector: expected a [ring], found none")


class Vertex(NamedTuple):
    """A junction in one sector."""

    sector: int
    name: str


@dataclass(frozen=True, eq=False)
class Passage:
    """The part of a line between two junctions or ends."""

    sector: int
    line: Line
    elements: Sequence[tuple[str, Element]]
    start: Inlet | Vertex
    end: Outlet | Vertex
    x: float
    """Of its start, along its line."""
    area: float
    """At its start."""
    branch: Branch | None
    """The branch that it is the first passage of. Other passages take the flow that is left."""
    last: bool


@dataclass(frozen=True)
class Graph:
    sectors: Sequence[Sector]
    """Those that are alike are one object."""
    is_ring: bool

    def passages(self) -> list[Passage]:
        for sector in dict.fromkeys(self.sectors):
            sector.check(self.is_ring)
        return [
            passage
            for number, sector in enumerate(self.sectors)
            for line in sector.lines
            for passage in self._cut(line, number)
        ]

    def _cut(self, line: Line, number: int) -> Iterator[Passage]:
        sector, branch, elements = self.sectors[number], line.branch, line.elements
        start: Inlet | Vertex = Vertex(number, branch.from_) if branch else sector.inlet
        end: Outlet | Vertex = sector.outlet
        if branch:
            further = (number + branch.next_sector) % len(self.sectors)
            end = branch.end() or Vertex(further, branch.to or "")
        cuts = [i for i, (_, element) in enumerate(elements) if isinstance(element, Junction)]
        areas, first, x = [element.inlet_area for _, element in elements], 0, 0.0
        for cut in (*cuts, len(elements)):
            last, part = cut == len(elements), elements[first:cut]
            stop = end if last else Vertex(number, elements[cut][0])
            # A passage without a duct has the area of the next one, or else of the one before.
            area = next(filter(None, [*areas[first:], *areas[::-1]]))
            own = None if first else branch
            yield Passage(number, line, part, start, stop, x, area, own, last)
            if isinstance(stop, Vertex):
                start, first, x = stop, cut + 1, x + sum(element.extent for _, element in part)
