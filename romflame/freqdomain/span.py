"""Every branch of limit cycles between two values of a key, at which whole searches were made.

The parameter runs from 0 at the first value to 1 at the second.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from romflame.arrays import Reals
from romflame.freqdomain.cycle_branch import CycleBranch, SolvedPoint
from romflame.freqdomain.cycle_search import CycleSearch, Found
from romflame.freqdomain.harmonic_balance import Orbit
from romflame.freqdomain.hopf import HopfPoint, hopf_points, largest_growth
from romflame.freqdomain.linear_stability import LinearStability


def distance(first: Orbit, second: Orbit) -> float:
    """Below 1 for one cycle, even if it was solved with other numbers of harmonics."""
    if len(first.sizes) != len(second.sizes):
        return np.inf
    sizes = abs(np.sort(first.sizes) - np.sort(second.sizes)).max() / first.amplitude
    return float(max(sizes / 0.02, abs(first.frequency / second.frequency - 1) / 0.002))


@dataclass
class Span:
    variant: Callable[[float], CycleSearch]
    """The combustor at a value of the parameter. It should keep those that it has built."""
    wanted: Reals
    """The parameters of the sweep's points, rising from 0 to 1."""
    searched: dict[float, list[Found]]
    """The cycles at 0 and at 1, and wherever else a search had to be made."""
    branches: list[CycleBranch] = field(default_factory=list)

    def rest(self, parameter: float) -> LinearStability:
        return self.variant(parameter).rest

    @cached_property
    def checked(self) -> list[int]:
        """The points at which the modes at rest are counted.

        They lie so close that the largest growth rate cannot bend across 0 and back between two.
        """
        growth: dict[int, float] = {}

        def check(low: int, high: int) -> None:
            if high - low < 2:
                return
            three = [low, (low + high) // 2, high]
            for point in set(three) - growth.keys():
                growth[point] = largest_growth(self.rest(float(self.wanted[point])))
            rates, places = np.array([growth[point] for point in three]), self.wanted[three]
            bend = abs(rates[1] - np.interp(places[1], places[::2], rates[::2]))
            for half in (slice(2), slice(1, 3)):
                if abs(rates[half]).min() < bend:
                    check(*three[half])

        middle = (len(self.wanted) - 1) // 2
        check(0, middle)
        check(middle, len(self.wanted) - 1)
        return sorted({0, middle, len(self.wanted) - 1, *growth})

    @cached_property
    def hopfs(self) -> list[HopfPoint]:
        places = self.wanted[self.checked].tolist()
        top = self.variant(0.0).max_frequency
        return [hopf for pair in pairwise(places) for hopf in hopf_points(self.rest, *pair, top)]

    @cached_property
    def stops(self) -> list[float]:
        """The parameters at which the stability of every cycle is tested: about the quarters."""
        middle, last = (len(self.wanted) - 1) // 2, len(self.wanted) - 1
        return self.wanted[sorted({0, middle // 2, middle, (middle + last) // 2, last})].tolist()  # type: ignore[no-any-return]

    def follow(self) -> None:
        """Find the `branches`. Where one is lost, the next point gets a whole search."""
        while branch := next(self._starts(), None):
            branch.follow([*self.stops, *self.searched], self.hopfs)
            self.branches.append(branch)
            for parameter, direction in branch.losses:
                beyond = self.wanted[direction * (self.wanted - parameter) > 0].tolist()
                for point in {*beyond[:: -1 if direction < 0 else 1][:1]} - self.searched.keys():
                    self.searched[point] = self.variant(point).of_order(None).cycles()
            self._recognise()
        for branch in self.branches:
            branch.find_folds()
            branch.refine(self.wanted)
            branch.test_stability(self.stops, self.wanted)

    def _starts(self) -> Iterator[CycleBranch]:
        """Of the branches that have not been followed yet."""
        nodes = [node for branch in self.branches for node in branch.nodes]
        for hopf in self.hopfs:
            search = self.variant(hopf.parameter)
            is_new = not any(node.hopf is hopf for node in nodes) and not search.combustor.linear
            if (
                is_new
                and hopf.frequency <= search.max_frequency
                and (branch := CycleBranch.born_at(self.variant, hopf))
            ):
                yield branch
        for parameter, cycles in self.searched.items():
            for found in cycles:
                if not any(node.found is found for node in nodes):
                    yield CycleBranch.through(self.variant, found, parameter)

    def _recognise(self) -> None:
        """Give each node at a searched point the cycle of that search which it is."""
        for branch in self.branches:
            branch.solve_at(np.array(list(self.searched)))
            for node in branch.nodes:
                if node.found is None and node.parameter in self.searched:
                    node.found = self._known(branch, node)

    def _known(self, branch: CycleBranch, node: SolvedPoint) -> Found | None:
        equations = branch.equations
        known = [each for each in self.searched[node.parameter] if each.order == equations.order]

        def nearest(orbit: Orbit) -> Found | None:
            near = (each for each in known if distance(each.orbit, orbit) < 1)
            return min(near, key=lambda each: distance(each.orbit, orbit), default=None)

        orbit = equations.orbit(node.point)
        search = equations.search(node.parameter)
        return (nearest(orbit) or nearest(search.resolved(orbit))) if known else None
