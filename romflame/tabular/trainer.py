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
    """One least-squares problem for each member, all at the same points."""

    inputs: Reals
    """[points, columns], scaled to between -1 and 1."""
    targets: Reals
    """[members, points], scaled likewise."""
    weights: Reals
    """[members, points], of the squared errors. About 1, and 0 where a point is held out."""


class TableTrainer(Settings, ABC):
    """The `[model]` of a training file. A trainer adds its own keys to these."""

    members: Annotated[int, Field(ge=2, le=10_000)] = 100
    resample: Literal["mean", "repeat"] = "mean"
    """Each member sees a new mean of every point's repeats, or else one of the repeats.

    Only the first gives calibrated 95% intervals; the second gives ±1 standard deviation.
    """
    folds: Annotated[int, Field(ge=2, le=100)] = 10
    logarithms: bool = True
    """Whether an input that is spread evenly over decades enters by its logarithm."""
    seed: Annotated[int, Field(ge=0)] = 0

    @abstractmethod
    def fit(self, batch: Batch, rng: np.random.Generator) -> "GraphProto":
        """A graph in opset 17, from `inputs` [batch, columns] to `outputs` [batch, members].

        Both are float32 and scaled. There are as many members as `batch.targets` has rows.
        """
