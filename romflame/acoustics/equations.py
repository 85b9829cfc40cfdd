"""The second step in building a combustor: its equations, about the mean flow."""

from collections import Counter, defaultdict
from typing import Any

from romflame.acoustics.delay_system import DelaySystem, Fluctuation, SystemBuilder
from romflame.acoustics.elements.boundary import Inlet
from romflame.acoustics.elements.heat import Flame
from romflame.acoustics.elements.junction import Node
from romflame.acoustics.elements.site import EntropyWave, Parts, Place, Reading, Site
from romflame.acoustics.graph import Graph, Passage, Vertex
from romflame.acoustics.jump_conditions import Section
from romflame.acoustics.mean_flow import MeanFlow, Stream, end_key
from romflame.acoustics.model import Acoustics, Layout, Link, Sensor, in_sector
from romflame.acoustics.probes import Point
from romflame.errors import InputError, located


def acoustics_of(graph: Graph, mean: MeanFlow, max_frequency: float | None) -> Acoustics:
    """Up to `max_frequency` in Hz, or else as far as all the elements hold."""
    limit = max_frequency or min(frequency for frequency, _ in mean.notes.limits)
    return _Assembler(graph, mean, limit).finished()


class _Assembler:
    def __init__(self, graph: Graph, mean: MeanFlow, max_frequency: float) -> None:
        self.graph, self.mean, self.max_frequency = graph, mean, max_frequency
        self.builder, self.parts = SystemBuilder(), Parts()
        found = {sector: sector.points() for sector in dict.fromkeys(graph.sectors)}
        self.points = [found[sector] for sector in graph.sectors]
        # A controller looks for its probe among these keys before all the values are known.
        self.readings: list[dict[Point, Any]] = [dict.fromkeys(each) for each in self.points]
        self.fittings: dict[str, float] = {}
        self.nodes: dict[Vertex, Node] = {}
        self.last_flame: str | None = None
        self.burns = any(
            isinstance(element, Flame)
            for passage in mean.streams
            for _, element in passage.elements
        )

    def finished(self) -> Acoustics:
        builder, parts, graph = self.builder, self.parts, self.graph
        for vertex, rest in sorted(self.mean.junctions.items()):
            builder.sector = vertex.sector
            self.nodes[vertex] = Node(rest, builder.unknown(rest.impedance))
        flames = {}
        for passage in self._downstream():
            builder.sector, parts.flames = passage.sector, []
            self._add(passage, self.mean.streams[passage])
            flames[passage] = parts.flames
        for vertex, node in self.nodes.items():
            builder.sector = vertex.sector
            node.close(builder)
        system = builder.finished()
        return Acoustics(
            system=system,
            flames=tuple(make() for passage in self.mean.streams for make in flames[passage]),
            devices=tuple(sorted((make() for make in parts.devices), key=_sector)),
            sensors=(*self._probes(), *sorted(parts.monitors, key=_sector)),
            disturbances=tuple(parts.disturbances),
            max_frequency=self.max_frequency,
            slowest_period=self._slowest_period(system),
            tones=tuple(parts.tones),
            controls=parts.controls,
            segments=tuple(sorted(parts.segments, key=lambda s: (s.sector, s.line, s.x))),
            warnings=tuple(dict.fromkeys(self._warnings())),
            layout=self._layout(),
            sectors=len(graph.sectors) if graph.is_ring else None,
            periodic=graph.is_ring and len(set(graph.sectors)) == 1 and _all_alike(system),
            min_frequency=parts.min_frequency,
            facts=self.mean.notes.facts,
        )

    def _downstream(self) -> list[Passage]:
        """Entropy must reach a junction before it leaves. All sectors keep one order."""
        depth = {vertex.name: i for i, vertex in enumerate(self.mean.junctions)}
        return sorted(
            self.mean.streams,
            key=lambda p: depth[p.start.name] if isinstance(p.start, Vertex) else -1,
        )

    def _site(
        self, place: Place, passage: Passage, x: float, entropy: tuple[EntropyWave, ...]
    ) -> Site:
        points = self.points[passage.sector]
        return Site(
            **vars(place),
            builder=self.builder,
            max_frequency=self.max_frequency,
            sector=passage.sector if self.graph.is_ring else None,
            line=passage.line.name,
            x=x,
            entropy=entropy,
            points=[(point, at) for point, (duct, at) in points.items() if duct == place.name],
            readings=self.readings[passage.sector],
            parts=self.parts,
        )

    def _add(self, passage: Passage, stream: Stream) -> None:
        site = self._site(stream.places[-1], passage, passage.x, ())
        section = self._start(passage, stream, site)
        steps = zip(passage.elements, stream.places, stream.flows[1:], strict=False)
        for (name, element), place, after in steps:
            site = self._site(place, passage, site.x, site.entropy)
            with located(f"{passage.line.key}.{name}"):
                surplus = self.builder.surplus
                section = element.equations(section, after, site)
                if self.builder.surplus != surplus:
                    raise InputError(
                        "expected as many equations as new unknowns from this element, found "
                        f"{self.builder.surplus - surplus:+d}"
                    )
            if isinstance(element, Flame):
                self.last_flame = name
            elif not (element.extent or passage.sector):
                self.fittings[name] = site.x
        site = self._site(stream.places[-1], passage, site.x, site.entropy)
        if isinstance(passage.end, Vertex):
            self.nodes[passage.end].arrive(section, stream.jet_area, site)
        else:
            with located(end_key(passage)):
                passage.end.close(section, site, self.last_flame)

    def _start(self, passage: Passage, stream: Stream, site: Site) -> Section:
        flow = stream.flows[0]
        if isinstance(passage.start, Inlet):
            kicks = [] if self.burns and not site.switches.cold else [self.builder.input()]
            self.parts.disturbances += kicks
            source = Fluctuation(dict.fromkeys(kicks, flow.impedance * (flow.velocity or 1.0)))
            site.name = "inlet"
            with located("inlet"):
                return passage.start.section(flow, source, site)
        node = self.nodes[passage.start]
        if stream.share:
            site.entropy = tuple(w._replace(flux=w.flux * stream.share) for w in node.entropy)
        return node.leave(flow, site)

    def _probes(self) -> list[Sensor]:
        sensors = []
        for number, sector in enumerate(self.graph.sectors):
            for probe in sector.probes:
                reading: Reading = self.readings[number][probe]
                name = in_sector(probe.name, number if self.graph.is_ring else None)
                units = "Pa" if probe.quantity == "pressure" else "m/s"
                sensors.append(Sensor(name, reading.absolute(probe), units, reading.x, number))
        return sensors

    def _slowest_period(self, system: DelaySystem) -> float:
        """That of a quarter wave along all ducts of a sector, or of a wave around the ring."""
        sectors, arcs = defaultdict[int, float](float), defaultdict[str, float](float)
        for equation in system.equations:
            sectors[equation.sector] += 2 * equation.delay
        around = {name for name, link in self._links().items() if link.next_sector}
        for segment in self.parts.segments:
            if segment.line in around:
                arcs[segment.line] += segment.length / segment.flow.sound_speed
        return max([*sectors.values(), *arcs.values(), *self.parts.periods])

    def _links(self) -> dict[str, Link]:
        branches = [line.branch for line in self.graph.sectors[0].lines if line.branch]
        return {b.name: Link(b.from_, b.to, b.next_sector) for b in branches}

    def _layout(self) -> Layout:
        sector = self.graph.sectors[0]
        lines = {name: line.name for line in sector.lines[1:] for name, _ in line.elements}
        return Layout(
            fittings=self.fittings,
            junctions={
                p.start.name: p.x
                for p in self.mean.streams
                if isinstance(p.start, Vertex) and not (p.branch or p.sector)
            },
            branches=self._links(),
            lines=lines,
            probe_lines={p.name: lines[p.element] for p in sector.probes if p.element in lines},
        )

    def _warnings(self) -> list[str]:
        notes, flow = self.mean.notes, next(iter(self.mean.streams.values())).flows[0]
        warnings = []
        if not flow.velocity:
            scaled = "probes and dampers" if self.parts.devices else "probes"
            warnings.append(f"There is no mean flow, so {scaled} are scaled as if it were 1 m/s.")
        warnings += notes.warnings
        length = sum(segment.length for segment in self.parts.segments if not segment.sector)
        if flow.temperature < 70 or flow.pressure < 1000 or length > 50:
            warnings.append(
                f"The inlet is at {flow.temperature:g} K and {flow.pressure:g} Pa, and the rig is "
                f"{length:.4g} m long. Check the units."
            )
        return warnings + [text for top, text in notes.limits if text and top < self.max_frequency]


def _sector(part: Any) -> int:
    return int(part.sector)


def _all_alike(system: DelaySystem) -> bool:
    """Equal tables give equal equations, unless rounding tips a count of pieces in one sector."""
    return len(set(Counter(system.sectors).values())) == 1
