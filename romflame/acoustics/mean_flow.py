"""The first step in building a combustor: its mean flow, from the inlet through every passage.

Each branch takes the `share` of the flow that the case gives it. The shares are not solved for,
because a loop without loss has no unique mean flow.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from romflame.acoustics.elements.boundary import Inlet
from romflame.acoustics.elements.heat import Flame
from romflame.acoustics.elements.junction import Junction, mixed
from romflame.acoustics.elements.site import Notes, Place
from romflame.acoustics.gas import Flow
from romflame.acoustics.graph import Graph, Passage, Vertex
from romflame.acoustics.jump_conditions import at_rest, smooth_flow, stepped_flow, widens
from romflame.acoustics.rig import Ducts
from romflame.errors import InputError, located
from romflame.flame.interface import Loader

_UNEQUAL_PRESSURES = 0.02  # of the total pressure, between streams that merge


@dataclass
class Stream:
    """The mean flow in one passage."""

    mass_flow: float
    """In kg/s. In a rig without flow, it is what 1 m/s at the inlet would give."""
    share: float
    """Of the mass flow at its start."""
    flows: list[Flow]
    """At its start, and after each element."""
    places: list[Place] = field(default_factory=list)
    """One for each element, and one for its end."""
    jet_area: float | None = None
    """What it widens to in the junction at its end, if it slows down there."""


@dataclass
class MeanFlow:
    streams: dict[Passage, Stream]
    """In the order of the graph."""
    junctions: dict[Vertex, Flow]
    """The gas at rest in each, from upstream to downstream."""
    notes: Notes


def mean_flow(graph: Graph, switches: Ducts, loader: Loader) -> MeanFlow:
    return _Solver(graph, switches, loader).solved()


class _Solver:
    def __init__(self, graph: Graph, switches: Ducts, loader: Loader) -> None:
        self.graph, self.switches, self.loader, self.notes = graph, switches, loader, Notes()
        self.passages = graph.passages()
        self.streams: dict[Passage, Stream] = {}
        self.flowing = any(sector.inlet.velocity or sector.inlet.mach for sector in graph.sectors)
        self.leaving, self.feeding = (defaultdict[Vertex, list[Passage]](list) for _ in range(2))
        for passage in self.passages:
            if isinstance(passage.start, Vertex):
                self.leaving[passage.start].append(passage)
        # A junction takes its state from its own line, and from the branches that carry flow.
        carrying = self._carrying()
        for passage in self.passages:
            if isinstance(passage.end, Vertex) and (passage in carrying or not passage.last):
                self.feeding[passage.end].append(passage)

    def _carrying(self) -> set[Passage]:
        waiting = [passage for passage in self.passages if isinstance(passage.start, Inlet)]
        carrying = set(waiting)
        while waiting:
            if isinstance(vertex := waiting.pop().end, Vertex):
                shares = _shares(vertex, self.leaving[vertex])
                reached = [p for p, share in shares.items() if share and p not in carrying]
                carrying.update(reached)
                waiting += reached
        return carrying

    def solved(self) -> MeanFlow:
        for passage in self.passages:
            if isinstance(passage.start, Inlet):
                self._from_inlet(passage, passage.start)
        junctions = {vertex: self._through(vertex) for vertex in self._downstream()}
        return MeanFlow({p: self.streams[p] for p in self.passages}, junctions, self.notes)

    def _downstream(self) -> list[Vertex]:
        upstream = {
            vertex: [p.start for p in passages if isinstance(p.start, Vertex)]
            for vertex, passages in self.feeding.items()
        }
        try:
            return list(TopologicalSorter(upstream).static_order())
        except CycleError as error:
            circle = set(error.args[1])
            inside = (p for vertex in circle for p in self.feeding[vertex] if p.start in circle)
            branch = min(p.line.name for p in inside if p.line.branch)
            raise InputError(
                f"branches.{branch}: the flow does not add up: it would return to "
                f"{min(circle).name}, which it has passed. Only a branch that leads downstream "
                "can have a share, and every branch must be reached from the inlet"
            ) from None

    def _from_inlet(self, passage: Passage, inlet: Inlet) -> None:
        with located("inlet"):
            flow = inlet.flow(self.graph.sectors[passage.sector].gas, passage.area)
            inlet.limit_frequency(self._place("inlet", None, 0.0))
        if self.flowing and not flow.velocity:
            raise InputError("inlet: expected a mean flow in every sector or in none")
        self._along(passage, Stream(flow.density * (flow.velocity or 1.0) * flow.area, 1.0, [flow]))

    def _place(self, name: str, next_area: float | None, mass_flow: float) -> Place:
        return Place(name, next_area, mass_flow, self.switches, self.loader, self.notes)

    def _along(self, passage: Passage, stream: Stream) -> None:
        areas: list[float | None] = [None]
        for _, element in reversed(passage.elements):
            areas.append(element.inlet_area or areas[-1])
        for (name, element), next_area in zip(passage.elements, areas[-2::-1], strict=True):
            stream.places.append(self._place(name, next_area, stream.mass_flow))
            with located(f"{passage.line.key}.{name}"):
                if isinstance(element, Flame) and self.flowing and not stream.mass_flow:
                    raise InputError("a flame needs a share of the mean flow, found none here")
                stream.flows.append(element.mean_flow(stream.flows[-1], stream.places[-1]))
        if isinstance(passage.end, Vertex):
            stream.places.append(self._place(passage.end.name, None, stream.mass_flow))
        else:
            stream.places.append(self._place(passage.line.name or "outlet", None, stream.mass_flow))
            with located(end_key(passage)):
                passage.end.limit_frequency(stream.places[-1])
        self.streams[passage] = stream

    def _through(self, vertex: Vertex) -> Flow:
        """Mix what arrives at a junction, and follow each passage that leaves it."""
        shares = _shares(vertex, self.leaving[vertex])
        arriving = [self.streams[passage] for passage in self.feeding[vertex]]
        mass_flow = sum(stream.mass_flow for stream in arriving)
        own = next(p for p in self.feeding[vertex] if not p.last)
        rest = at_rest(self.streams[own].flows[-1])
        if mass_flow:
            junction = dict(own.line.elements)[vertex.name]
            assert isinstance(junction, Junction)
            rest = self._merged([s for s in arriving if s.mass_flow], shares, junction)
        for passage, share in shares.items():
            gas, branch = rest, passage.branch
            if branch and branch.share and not mass_flow:
                raise InputError(
                    f"branches.{branch.name}.share: the flow does not add up: none reaches "
                    f"{vertex.name}"
                )
            if branch and branch.temperature and not self.switches.cold:
                gas = replace(rest, temperature=branch.temperature)
            with located(f"branches.{branch.name}" if branch else f"junction {vertex.name}"):
                flow = smooth_flow(gas, passage.area, mass_flow=share * mass_flow * self.flowing)
            self._along(passage, Stream(share * mass_flow, share, [flow]))
        return rest

    def _merged(
        self, streams: list[Stream], leaving: dict[Passage, float], junction: Junction
    ) -> Flow:
        # The area of one duct whose velocity is the mean, by mass, of those that leave.
        area = 1 / sum(share**2 / passage.area for passage, share in leaving.items())
        volumes = [stream.mass_flow / stream.flows[-1].density for stream in streams]
        slowed = []
        for stream, volume in zip(streams, volumes, strict=True):
            flow, room = stream.flows[-1], area * volume / sum(volumes)
            if widens(flow, room) and stream.places[-1].is_sudden(junction.expansion):
                stream.jet_area = room
            slowed.append(stepped_flow(flow, stream.jet_area, True))
        mass_flow = sum(stream.mass_flow for stream in streams)
        rest = mixed(slowed, [stream.mass_flow / mass_flow for stream in streams])
        pressures = [at_rest(flow).pressure for flow in slowed]
        if (gap := max(pressures) - min(pressures)) > _UNEQUAL_PRESSURES * rest.pressure:
            streams[0].places[-1].warn(
                f"The streams that merge at {junction.name} differ by {gap:.3g} Pa in total "
                "pressure, so their shares do not match their losses."
            )
        return rest


def end_key(passage: Passage) -> str:
    return f"branches.{passage.line.name}" if passage.line.branch else "outlet"


def _shares(vertex: Vertex, leaving: list[Passage]) -> dict[Passage, float]:
    """The junction's own line takes what its branches leave."""
    taken = {p.branch.name: p.branch.share for p in leaving if p.branch and p.branch.share}
    left = 1 - sum(taken.values())
    if left < -1e-9:
        raise InputError(
            f"branches: the flow does not add up at {vertex.name}: expected shares of at most 1 "
            f"in all, found {1 - left:.6g} for {', '.join(taken)}"
        )
    return {p: p.branch.share if p.branch else left * (left > 1e-9) for p in leaving}
