"""The fits that the core asks of a trainer: on all points, and with each fold held out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Integers, Reals
from romflame.errors import InputError
from romflame.tabular.graphs import evaluated
from romflame.tabular.measurements import Measurements
from romflame.tabular.trainer import Batch, TableTrainer

if TYPE_CHECKING:
    from onnx import GraphProto


@dataclass(frozen=True, eq=False)
class Fitter:
    """Targets and fitted values are [members, points], in the table's units."""

    trainer: TableTrainer
    data: Measurements
    weights: Reals
    rng: np.random.Generator

    def fit(self, targets: Reals, seen: Reals | float = 1.0) -> tuple["GraphProto", Reals]:
        target = self.data.target
        weights = self.weights * seen * np.ones_like(targets)
        graph = self.trainer.fit(Batch(self.data.places, target.scaled(targets), weights), self.rng)
        values = evaluated(graph, self.data.places)
        if values.shape != targets.shape or not np.isfinite(values).all():
            raise InputError(
                f"the trainer gave values of shape {values.shape}, {np.isfinite(values).mean():.0%}"
                f" of them finite; expected finite values of shape {targets.shape}"
            )
        return graph, values * target.half_span + target.centre

    def held_out(self, targets: Reals, fold: Integers) -> Reals:
        """What members with these targets give at each point if they never saw its fold.

        A point of fold -1 is never held out.
        """
        folds, (members, points) = fold.max() + 1, targets.shape
        seen = np.repeat(fold != np.arange(folds)[:, None], members, axis=0)
        _, values = self.fit(np.tile(targets, (folds, 1)), seen.astype(float))
        return values.reshape(folds, members, points)[fold, :, np.arange(points)].T


def assign_folds(data: Measurements, folds: int, rng: np.random.Generator) -> Integers:
    """The fold of each point. Runs that do not share their points are held out whole."""
    group = np.arange(len(data.mean))
    if data.readings.run is not None and not data.shows_scatter:
        group[data.point] = data.readings.run
    _, group = np.unique(group, return_inverse=True)
    return np.asarray(rng.permutation(group.max() + 1)[group] % folds)
