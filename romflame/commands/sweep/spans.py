"""The jobs of a sweep that follows branches: whole searches, and the spans between two of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from romflame.case.combustor import Combustor
from romflame.commands.cycles.command import search_of
from romflame.commands.cycles.description import described, outlined
from romflame.commands.cycles.result import Cycle
from romflame.commands.cycles.verdict import AtRest, ranking, verdict
from romflame.commands.run.outcomes import reached_from_rest
from romflame.commands.sweep.analyses import cycles_outcome
from romflame.errors import located
from romflame.freqdomain.cycle_branch import SolvedPoint
from romflame.freqdomain.cycle_search import CycleSearch, Found
from romflame.freqdomain.harmonic_balance import Orbit
from romflame.freqdomain.hopf import HopfPoint
from romflame.freqdomain.span import Span, distance
from romflame.studies.parallel import Outcome

Place = tuple[int, int]
"""The numbers of a branch, and of one of its stretches between two bifurcations."""


def packed(found: Found) -> dict[str, Any]:
    """A cycle as JSON values, for another job to start from."""
    orbit = found.orbit
    return {
        "orbit": [orbit.frequency, orbit.u.real.tolist(), orbit.u.imag.tolist(), orbit.flames],
        "slope": found.slope,
        "rivals": [[s.real, s.imag] for s in found.rivals],
        "order": found.order,
    }


def unpacked(values: dict[str, Any]) -> Found:
    frequency, real, imaginary, flames = values["orbit"]
    orbit = Orbit(frequency, np.array(real) + 1j * np.array(imaginary), flames)
    rivals = [complex(*pair) for pair in values["rivals"]]
    return Found(orbit, values["slope"], rivals, None, values["order"])


def whole_search(combustor: Combustor, **options: Any) -> Outcome:
    search = search_of(combustor, **options)
    with located(combustor.case.source):
        return {"found": list(map(packed, search.cycles())), "omissions": search.omissions}


def followed_span(
    load: Callable[[float], Combustor],
    values: Sequence[float],
    ends: Sequence[Outcome],
    options: dict[str, Any],
) -> Outcome:
    """The points at these rising `values`, from the `whole_search` at each of their two `ends`.

    With them come the pieces of branches and the bifurcations that lie between.
    """
    wanted = (np.array(values, float) - values[0]) / (values[-1] - values[0])
    exact = dict(zip(wanted.tolist(), values, strict=True))

    def value_at(parameter: float) -> float:
        return exact.get(parameter, values[0] + parameter * (values[-1] - values[0]))

    @lru_cache(maxsize=256)
    def variant(parameter: float) -> CycleSearch:
        return search_of(load(value_at(parameter)), **options)

    searched = {float(end): list(map(unpacked, ends[end]["found"])) for end in (0, 1)}
    span = Span(variant, wanted, searched)
    span.follow()
    omissions = list(dict.fromkeys([*ends[0]["omissions"], *ends[1]["omissions"]]))
    return _Report(span, value_at, omissions).outcome()


class _Vertex(NamedTuple):
    """A cycle on a branch."""

    parameter: float
    found: Found
    cycle: Cycle
    warnings: list[str | None]
    place: Place
    node: SolvedPoint | None


class _Report:
    """Between two points that agree in some respect, the others are taken to agree with them."""

    def __init__(
        self, span: Span, value_at: Callable[[float], float], omissions: list[str]
    ) -> None:
        self.span, self.value_at, self.omissions = span, value_at, omissions
        self.wanted: list[float] = span.wanted.tolist()
        self._at_rest = cache(lambda point: AtRest.of(span.rest(self.wanted[point])))
        self._limits, self._reached = cache(self._limits_at), cache(self._reached_at)
        self.pieces = [list(self._vertices(number)) for number in range(len(span.branches))]
        self.at: dict[float, list[_Vertex]] = {parameter: [] for parameter in self.wanted}
        for vertex in (vertex for piece in self.pieces for vertex in piece):
            others = self.at.get(vertex.parameter)
            if others is not None and not any(_is_twin(vertex, other) for other in others):
                others.append(vertex)
        for vertices in self.at.values():
            vertices.sort(key=lambda vertex: ranking(vertex.cycle))

    def _stand_in(self, point: int, figure: Callable[[int], object]) -> int:
        """A point with the same figure as this one, found by bisection."""
        checked = self.span.checked
        after = min(int(np.searchsorted(checked, point)), len(checked) - 1)
        low, high = checked[max(after - 1, 0)], checked[after]
        while low < point < high:
            if figure(low) == figure(high):
                return low
            middle = (low + high) // 2
            low, high = (low, middle) if point <= middle else (middle, high)
        return point

    def _limits_at(self, point: int) -> object:
        combustor = self.span.variant(self.wanted[point]).combustor
        coverages = [model.traits.coverage for model in combustor.flames]
        return combustor.all_warnings, combustor.linear, coverages

    def _search(self, parameter: float) -> CycleSearch:
        """One whose warnings and coverage hold at this parameter."""
        point = min(int(self.span.wanted.searchsorted(parameter)), len(self.wanted) - 1)
        return self.span.variant(self.wanted[self._stand_in(point, self._limits)])

    def _vertices(self, number: int) -> Iterator[_Vertex]:
        for point, found, stretch, node in self.span.branches[number].cycles(self.span.wanted):
            search = self._search(parameter := float(point[-1]))
            if not search.is_inside(found.orbit):
                continue
            if search.combustor.flames:
                cycle, warnings = outlined(found, search)
            else:  # the amplitude is that of a probe, which only the acoustics can tell
                cycle, _, warnings = described(found, self.span.variant(parameter))
            yield _Vertex(parameter, found, cycle, warnings, (number, stretch), node)

    def _reached_at(self, point: int) -> tuple[list[Place], list[Place]]:
        """The place of the cycle that a run reaches, and those of all that are stable."""
        stable = [vertex for vertex in self.at[self.wanted[point]] if vertex.cycle.stable]
        places = sorted(vertex.place for vertex in stable)
        if len(stable) < 2 or self._at_rest(self._stand_in(point, self._at_rest)).stable:
            return [vertex.place for vertex in stable[:1]], places
        combustor = self.span.variant(self.wanted[point]).combustor
        cycle = reached_from_rest([vertex.cycle for vertex in stable], combustor)
        return [vertex.place for vertex in stable if vertex.cycle is cycle], places

    def _point(self, point: int) -> Outcome:
        vertices, search = self.at[self.wanted[point]], self._search(self.wanted[point])
        at_rest = self._at_rest(self._stand_in(point, self._at_rest))
        found = [(vertex.cycle, vertex.warnings) for vertex in vertices]
        result = verdict(replace(search, omissions=self.omissions), at_rest, found)
        stable = [vertex for vertex in vertices if vertex.cycle.stable]
        if len(stable) > 1:
            reached, places = self._reached(self._stand_in(point, self._reached))
            if places != sorted(vertex.place for vertex in stable):
                reached, _ = self._reached(point)
            stable = [vertex for vertex in stable if vertex.place in reached]
        outcome = cycles_outcome(result, stable[0].cycle if stable else None)
        for cycle, vertex in zip(outcome["cycles"], vertices, strict=True):
            cycle["branch"] = vertex.place[0]
        return outcome

    def _piece(self, vertices: list[_Vertex]) -> dict[str, Any]:
        cycles = [vertex.cycle for vertex in vertices]
        largest = max(cycles, key=lambda cycle: cycle.amplitude, default=None)
        return {
            "value": [self.value_at(vertex.parameter) for vertex in vertices],
            "frequency": [cycle.frequency for cycle in cycles],
            "amplitude": [0.0 if v.node and v.node.hopf else v.cycle.amplitude for v in vertices],
            "stable": [cycle.stable for cycle in cycles],
            "in_range": [cycle.in_range for cycle in cycles],
            "pattern": str(largest.pattern) if largest and largest.pattern else None,
            "ends": [packed(vertex.found) for vertex in vertices[:1] + vertices[1:][-1:]],
        }

    def _hopf(self, hopf: HopfPoint) -> dict[str, Any]:
        side = 1 if hopf.rising else -1
        before = self.span.rest(float(np.clip(hopf.parameter - 2e-3 * side, 0, 1)))
        mark = {
            "kind": "hopf",
            "value": self.value_at(hopf.parameter),
            "frequency": hopf.frequency,
            "amplitude": 0.0,
            "loses_stability": not len(before.growing),
        }
        for number, piece in enumerate(self.pieces):
            for along in (piece, piece[::-1]):
                if along and along[0].node and along[0].node.hopf is hopf:
                    moves = (side * (v.parameter - hopf.parameter) for v in along if v.node)
                    move = next((move for move in moves if abs(move) > 1e-3), None)
                    return mark | {"branch": number, "subcritical": move and move < 0}
        return mark

    def _bifurcations(self) -> Iterator[dict[str, Any]]:
        yield from map(self._hopf, self.span.hopfs)
        for piece in self.pieces:
            for earlier, vertex, later in zip(piece, piece[1:], piece[2:], strict=False):
                if (node := vertex.node) and node.kind:
                    yield {
                        "kind": node.kind,
                        "value": self.value_at(vertex.parameter),
                        "frequency": vertex.cycle.frequency,
                        "amplitude": vertex.cycle.amplitude,
                        "loses_stability": earlier.cycle.stable != later.cycle.stable,
                        "second_frequency": node.rival and node.rival.imag / (2 * np.pi),
                        "branch": vertex.place[0],
                    }

    def outcome(self) -> Outcome:
        return {
            "points": list(map(self._point, range(len(self.wanted)))),
            "pieces": list(map(self._piece, self.pieces)),
            "bifurcations": list(self._bifurcations()),
        }


def _is_twin(first: _Vertex, second: _Vertex) -> bool:
    """A branch that was lost is found again from its other side, and so may be there twice."""
    alike = first.found.order == second.found.order and first.found.stable == second.found.stable
    return alike and distance(first.found.orbit, second.found.orbit) < 0.1
