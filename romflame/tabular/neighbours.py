"""Local averages over a table's points: for what is known at the points, and needed between."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from romflame.arrays import Integers, Reals


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The nearest points of each query: [queries, neighbours], the nearest first."""

    index: Integers
    distance: Reals

    @classmethod
    def find(cls, points: Reals, queries: Reals, count: int) -> Self:
        from scipy.spatial import KDTree

        distance, index = KDTree(points).query(queries, np.arange(min(count, len(points))) + 1)
        return cls(index, distance)

    def only(self, ranks: slice) -> Self:
        return type(self)(self.index[:, ranks], self.distance[:, ranks])

    @cached_property
    def weights(self) -> Reals:
        """They reach zero at the farthest neighbour, so that an average has no jumps."""
        reach = self.distance[:, -1:] * (1 + 1e-4) + 1e-12
        return np.asarray((1 - (self.distance / reach) ** 2) ** 2)

    def total(self, values: Reals) -> Reals:
        return np.asarray((self.weights * values[self.index]).sum(axis=1))

    def average(self, values: Reals) -> Reals:
        return np.asarray(self.total(values) / self.weights.sum(axis=1))


def smoothed_variance(places: Reals, variance: Reals, freedom: Reals) -> tuple[Reals, Reals]:
    """Pool noisy variances with their neighbours'; returns them with their degrees of freedom.

    The neighbourhood is the one that best predicts each variance from the others.
    """
    known = freedom > 0
    points, freedom, variance = places[known], freedom[known], variance[known]
    floor = 1e-4 * np.average(variance, weights=freedom) + 1e-300
    around = Neighbours.find(points, points, 100)

    def pooled(near: Neighbours) -> Reals:
        return near.total(freedom * variance) / near.total(freedom)

    def deviance(count: int) -> float:
        guess = pooled(around.only(slice(1, count))) + floor
        return float(freedom @ (np.log(guess) + variance / guess))

    best = min((100, 50, 25, 12, 6, 4), key=deviance) if len(points) > 2 else 2
    near = Neighbours.find(points, places, best)
    squares = (near.weights**2 * freedom[near.index]).sum(axis=1)
    return pooled(near), near.total(freedom) ** 2 / squares
