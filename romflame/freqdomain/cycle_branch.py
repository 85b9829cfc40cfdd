"""A branch of limit cycles, followed as a parameter runs from 0 to 1, with its special points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from romflame.arrays import Reals
from romflame.freqdomain.arclength import Arc, arc_lengths, traced, unit
from romflame.freqdomain.cycle_curve import (
    FREQUENCY_WEIGHT,
    CycleEquations,
    amplitude_of,
    frequency_of,
)
from romflame.freqdomain.cycle_search import CycleSearch, Found
from romflame.freqdomain.first_guesses import SMALLEST, from_modes
from romflame.freqdomain.hopf import HopfPoint

_LONGEST_STEP = 0.35
TOLERANCE = 5e-4
"""Of an interpolated amplitude, relative to itself. That of a frequency is a tenth of this."""
_SHALLOWEST_FOLD = 1e-3
"""A branch that turns back by less than this is taken to be vertical, within its noise."""
_TIP = 4e-3
"""The nodes on both sides of a fold lie this close to it in the parameter."""
_CLEAR_OF_A_FOLD = 0.04
"""The arc length from a fold at which the stability of a cycle can be told."""
_FINEST_BRACKET = 1 / 48
"""Of the parameter, around a change of stability."""


@dataclass(eq=False)
class SolvedPoint:
    """A point of the curve that was solved for."""

    point: Reals
    found: Found | None = None
    """Its cycle, if the stability of that was tested."""
    kind: str | None = None
    """The bifurcation that it is, if any."""
    rival: complex | None = None
    """The mode that starts to grow on top of the cycle here."""
    hopf: HopfPoint | None = None

    @property
    def parameter(self) -> float:
        return float(self.point[-1])


@dataclass
class CycleBranch:
    """It ends at 0 or 1, at a Hopf point, at the edge of the search, or where it is lost."""

    equations: CycleEquations
    nodes: list[SolvedPoint]
    losses: list[tuple[float, float]] = field(default_factory=list)
    """The parameter at each end where it was lost, and the direction that this was moving in."""

    @classmethod
    def through(
        cls, variant: Callable[[float], CycleSearch], found: Found, parameter: float
    ) -> Self:
        """Return the start of the branch through a cycle."""
        equations = CycleEquations(variant, found.orbit, found.order)
        return cls(equations, [SolvedPoint(equations.point(found.orbit, parameter), found)])

    @classmethod
    def born_at(cls, variant: Callable[[float], CycleSearch], hopf: HopfPoint) -> Self | None:
        """Return the start of the branch of a Hopf point, if a flame takes part in its mode."""
        search = variant(hopf.parameter).of_order(hopf.order)
        for faint in from_modes(search.loop, np.array([2j * np.pi * hopf.frequency]), SMALLEST)[:1]:
            start = search.balance(faint.with_harmonics(search.count(faint))).start
            equations = CycleEquations(variant, start, hopf.order)
            return cls(equations, [_at_rest(equations.point(start, hopf.parameter), hopf)])
        return None

    @property
    def points(self) -> Reals:
        return np.array([node.point for node in self.nodes])

    def follow(self, stops: Sequence[float], hopfs: Sequence[HopfPoint]) -> None:
        """Extend it both ways from its start, landing on the `stops`, among which are 0 and 1."""
        start = self.nodes[0]
        if start.hopf:
            faint = self.equations.point(self.equations.start, start.parameter)
            self._extend(unit(np.r_[0, faint[1:-1], 0]), stops, hopfs)
            return
        tangent = self.equations.tangent(start.point)
        for direction, end in ((-tangent, 0), (tangent, 1)):
            if start.parameter != end and not self.is_closed:
                self.nodes.reverse()
                self._extend(direction, stops, hopfs)

    @property
    def is_closed(self) -> bool:
        first, last = self.nodes[0].point, self.nodes[-1].point
        return len(self.nodes) > 3 and first[-1] == last[-1] and abs(first - last).max() < 0.01

    def _extend(self, direction: Reals, stops: Sequence[float], hopfs: Sequence[HopfPoint]) -> None:
        def short_of_rest(point: Reals, heading: Reals) -> float:
            return float(-0.75 * point[1] / heading[1]) if heading[1] < 0 else np.inf

        last = self.nodes[-1].point
        stops = [*stops, last[-1]] if self.nodes[-1].found else stops
        for point in traced(
            self.equations.corrected, last, direction, _LONGEST_STEP, stops, short_of_rest, pivot=1
        ):
            self.nodes.append(SolvedPoint(point))
            direction, last = point - last, point
            if point[-1] in (0, 1) or self.is_closed:
                return
            if not self.equations.search(point[-1]).is_inside(self.equations.orbit(point)):
                return
            if direction[1] < 0 and amplitude_of(point) < 4 * SMALLEST and self._ends_at(hopfs):
                return
            if direction[1] < 0 and amplitude_of(point) < SMALLEST:
                return
        self.losses.append((float(last[-1]), float(np.sign(direction[-1]))))

    def _ends_at(self, hopfs: Sequence[HopfPoint]) -> bool:
        last = self.nodes[-1].point
        for hopf in sorted(hopfs, key=lambda each: abs(each.parameter - last[-1])):
            rest = _at_rest(last, hopf)
            if abs(rest.point - last).max() < 0.06 and self.equations.order in (None, hopf.order):
                self.nodes.append(rest)
                return True
        return False

    def _inserted(
        self, after: int, guess: Reals, normal: Reals | None = None
    ) -> SolvedPoint | None:
        """Solve near a guess between two nodes, and add what is found between them."""
        point = self.equations.corrected(guess, normal)
        first, second = self.nodes[after].point, self.nodes[after + 1].point
        if point is None:
            return None
        # Round a corner, only the direction that was held runs on.
        along = np.eye(len(point)) if normal is None else normal[None]
        if (along @ (point - first)) @ (along @ (second - point)) <= 0:
            return None
        self.nodes.insert(after + 1, node := SolvedPoint(point))
        return node

    def find_folds(self) -> None:
        """Mark each node at which the parameter turns back, after moving it to the very tip."""
        tips, tip, heading = [], self.nodes[0], 0.0
        for node in self.nodes[1:]:
            change = node.parameter - tip.parameter
            if change * heading > 0:
                tip = node
            elif abs(change) > _SHALLOWEST_FOLD:
                tips += [(tip, heading)] if heading else []
                tip, heading = node, np.sign(change)
        for tip, heading in tips:
            self._sharpened(tip, heading).kind = "fold"

    def _sharpened(self, tip: SolvedPoint, heading: float) -> SolvedPoint:
        shares = np.linspace(0, 1, 201)
        for _ in range(16):
            place, points = self.nodes.index(tip), self.points
            around = np.array([Arc.after(points, first).at(shares) for first in (place - 1, place)])
            side, step = np.unravel_index(np.argmax(heading * around[..., -1]), around.shape[:2])
            if heading * (around[side, step, -1] - tip.parameter) < 1e-5:
                drops = abs(points[[place - 1, place + 1], -1] - tip.parameter)
                if drops.max() < _TIP:
                    break
                side, step = drops.argmax(), np.intp(100)  # no polynomial finds a corner
            before, after = np.diff(points[place - 1 : place + 2], axis=0)
            normal = unit(np.append((before + after)[:-1], 0))
            if before[1] * after[1] > 0:
                normal = np.eye(len(normal))[1]
            if not (node := self._inserted(place - 1 + int(side), around[side, step], normal)):
                break
            tip = max(tip, node, key=lambda each: heading * each.parameter)
        return tip

    def _passed(self, place: int, wanted: Reals) -> Reals:
        """Those that lie strictly between the parameters of a node and the next."""
        ends = self.nodes[place].parameter, self.nodes[place + 1].parameter
        return np.asarray(wanted[(wanted > min(ends)) & (wanted < max(ends))])

    def solve_at(self, parameters: Reals) -> None:
        """Add a node wherever it passes one of these."""
        place = 0
        while place + 1 < len(self.nodes):
            inside = self._passed(place, parameters)
            if not (len(inside) and self._solved_at(place, inside[0])):
                place += 1

    def _solved_at(self, place: int, parameter: float) -> SolvedPoint | None:
        guess = Arc.after(self.points, place).crossings(np.array([parameter]))[0]
        return self._inserted(place, guess)

    def refine(self, wanted: Reals) -> None:
        """Solve at some of the `wanted` parameters, until the rest can be interpolated."""
        place = 0
        while place + 1 < len(self.nodes):
            if len(inside := self._passed(place, wanted)):
                arc = Arc.after(self.points, place)
                is_rough = len(inside) == 1 or not _error(arc, inside) < TOLERANCE
                if is_rough and self._solved_at(place, inside[len(inside) // 2]):
                    continue
            place += 1

    def _between_folds(self) -> list[list[SolvedPoint]]:
        """The stretches between its folds, each with its two ends."""
        folds = [place for place, node in enumerate(self.nodes) if node.kind == "fold"]
        return [self.nodes[a : b + 1] for a, b in pairwise([0, *folds, len(self.nodes) - 1])]

    def _test(self, node: SolvedPoint) -> Found:
        if node.found is None:
            search = replace(self.equations.search(node.parameter), thorough=False)
            tested = (other for other in self.nodes if other.found)
            nearest = min(tested, key=lambda n: abs(n.point - node.point).max(), default=node).found
            orbit = self.equations.orbit(node.point)
            node.found = search.tested(orbit, nearest.rivals if nearest else ())
        return node.found

    def test_stability(self, stops: Sequence[float], wanted: Reals) -> None:
        """Test at the `stops` and beside every fold and end, and locate each change in between."""
        for arc in self._between_folds():
            lengths = arc_lengths(np.array([node.point for node in arc]))
            first, last = (_CLEAR_OF_A_FOLD * bool(end.kind) for end in (arc[0], arc[-1]))
            clear = (lengths >= first) & (lengths <= lengths[-1] - last)
            nodes = [node for node, is_clear in zip(arc, clear, strict=True) if is_clear]
            nodes = nodes or [max(arc[1:-1] or arc, key=lambda node: node.point[1])]
            nodes = [n for n in nodes if n.parameter in stops or n in (nodes[0], nodes[-1])]
            for node in nodes:
                self._test(node)
            for pair in pairwise(nodes):
                self._locate_change(*pair, wanted)

    def _locate_change(self, first: SolvedPoint, second: SolvedPoint, wanted: Reals) -> None:
        if self._test(first).stable == self._test(second).stable:
            return
        while True:
            low, high = sorted((first.parameter, second.parameter))
            inside = wanted[(wanted > low) & (wanted < high)]
            middle = float(inside[len(inside) // 2]) if len(inside) else (low + high) / 2
            is_fine = not len(inside) and high - low < _FINEST_BRACKET
            if (node := self._node_at(middle, first, second)) is None or is_fine:
                break
            is_as_first = self._test(node).stable == self._test(first).stable
            first, second = (node, second) if is_as_first else (first, node)
        unstable = second if self._test(first).stable else first
        if rivals := self._test(unstable).rivals:
            node = node or unstable
            node.rival, node.kind = rivals[0], _kind(rivals[0], frequency_of(unstable.point))

    def _node_at(
        self, parameter: float, first: SolvedPoint, second: SolvedPoint
    ) -> SolvedPoint | None:
        for place in range(self.nodes.index(first), self.nodes.index(second)):
            if self.nodes[place].parameter == parameter and self.nodes[place] is not first:
                return self.nodes[place]
            if len(self._passed(place, np.array([parameter]))):
                return self._solved_at(place, parameter)
        return None

    def cycles(self, wanted: Reals) -> list[tuple[Reals, Found, int, SolvedPoint | None]]:
        """Along the branch, every node and every crossing of a `wanted` parameter.

        Each comes with its cycle, whose stability is that of the nearest test on the same side of
        every bifurcation, and with the number of the stretch between bifurcations that it lies on.
        """
        points, listed = self.points, list[tuple[Reals, Found, int, SolvedPoint | None]]()
        stretches = np.cumsum([bool(node.kind) and not node.hopf for node in self.nodes])
        lengths, tests = arc_lengths(points), [i for i, n in enumerate(self.nodes) if n.found]
        for place, node in enumerate(self.nodes):
            further: Reals = np.empty((0, points.shape[1]))
            if place + 1 < len(points) and len(inside := self._passed(place, wanted)):
                rising = points[place + 1, -1] > points[place, -1]
                further = Arc.after(points, place).crossings(inside if rising else inside[::-1])
            elif place + 1 < len(points):  # to draw a smooth line
                further = Arc.after(points, place).at(np.array([1, 2]) / 3)
                further[:, -1] = further[:, -1].clip(1e-9, 1 - 1e-9)
            for point, own in ((node.point, node), *((each, None) for each in further)):
                here = lengths[place] + np.linalg.norm(point - node.point)
                nearest = min(
                    tests, key=lambda i: (stretches[i] != stretches[place], abs(lengths[i] - here))
                )
                found = self._test(self.nodes[nearest])
                if own is not self.nodes[nearest]:
                    found = replace(found, orbit=self.equations.orbit(point), one_harmonic=None)
                listed.append((point, found, int(stretches[place]), own))
        return listed


def _error(arc: Arc, parameters: Reals) -> float:
    """Estimated as the difference between two polynomials of successive degrees."""
    if len(arc.points) < 4:
        return np.inf
    fine = arc.crossings(parameters)
    apart = abs(fine - arc.coarser.crossings(parameters)).T
    return float(np.maximum(10 * apart[0] / FREQUENCY_WEIGHT, apart[1] / np.tanh(fine[:, 1])).max())


def _at_rest(near: Reals, hopf: HopfPoint) -> SolvedPoint:
    point = np.zeros(len(near))
    point[0], point[-1] = FREQUENCY_WEIGHT * np.log(hopf.frequency), hopf.parameter
    return SolvedPoint(point, kind="hopf", hopf=hopf)


def _kind(rival: complex, frequency: float) -> str:
    """By where the Floquet multiplier leaves the unit circle: at -1, at 1, or elsewhere."""
    turns = rival.imag / (2 * np.pi * frequency) % 1
    if abs(turns - 0.5) < 3e-3:
        return "period_doubling"
    return "branch_point" if min(turns, 1 - turns) < 3e-3 else "torus"
