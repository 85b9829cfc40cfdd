"""What a trainer of tables has to do: fit members to the targets it is given, and export them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from romflame.arrays import Reals
from romflame.settings import Settings

if TYPE_CHECKING:
    from onnx import GraphProto


@dataclass(frozen=True, eq=False)
class Batch:
    """One least-squares problem for each member, all at the same points.

    Member m is to minimise Σᵢ weights[m, i] (f(inputs[i]) - targets[m, i])².
    """

    inputs: Reals
    """[points, columns], scaled to between -1 and 1."""
    targets: Reals
    """[members, points], also scaled to between -1 and 1."""
    weights: Reals
    """[members, points]. They are about 1, and 0 where a point is held out."""


class TableTrainer(Settings, ABC):
    """The base class of trainers for tables. Its fields are the keys of `[model]`.

    A trainer adds its own keys to these, and implements `fit`. Resampling, cross-validation and
    calibration are done for it.
    """

    members: Annotated[int, Field(ge=2, le=10_000)] = 100
    """The number of models in the ensemble."""
    resample: Literal["mean", "repeat"] = "mean"
    """Each member sees a new mean of every point's repeats, or else one of the repeats.

    Only the first gives calibrated 95% intervals; the second gives ±1 standard deviation.
    """
    folds: Annotated[int, Field(ge=2, le=100)] = 10
    """The number of folds in the cross-validation that calibrates the intervals."""
    logarithms: bool = True
    """Whether an input that is spread evenly over decades enters by its logarithm."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed of all random numbers. The same seed gives the same model."""

    @abstractmethod
    def fit(self, batch: Batch, rng: np.random.Generator) -> "GraphProto":
        """Fit one member to each row of `batch.targets`.

        Parameters
        ----------
        batch
            The scaled points, and each member's targets and weights.
        rng
            The source of all random numbers, such as the first weights.

        Returns
        -------
        GraphProto
            A graph in opset 17, from `inputs` [batch, columns] to `outputs` [batch, members].
            Both are float32, and scaled as the batch is. `GraphBuilder` writes such a graph.
        """
