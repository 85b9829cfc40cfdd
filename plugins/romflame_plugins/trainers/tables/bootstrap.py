"""The trainer `bootstrap`: small sigmoid networks, one for each resampled table."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from romflame import Positive, Reals
from romflame.tabular import Batch, TableTrainer

if TYPE_CHECKING:
    from onnx import GraphProto

_PAPER = {
    "members": 100,
    "nodes": 8,
    "epochs": 15,
    "damping": 1e-3,
    "weight_mean": 0.5,
    "weight_std": 1.0,
    "regularised": False,
    "resample": "repeat",
    "logarithms": False,
}


class Bootstrap(TableTrainer):
    """Networks with one hidden layer of sigmoid units, trained by Levenberg-Marquardt."""

    preset: Literal["paper"] | None = None
    """Other defaults for the keys that are not given."""
    nodes: Annotated[int, Field(ge=1, le=200)] = 10
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 150
    damping: Positive = 1.0
    """At the first step. It falls tenfold after a step that helps, and else rises tenfold."""
    regularised: bool = True
    weight_mean: float = 0.0
    weight_std: Positive | None = None
    """Of the first weights. By default, such that each unit turns within the inputs' range."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, keys: Any) -> Any:
        return _PAPER | keys if isinstance(keys, dict) and keys.get("preset") == "paper" else keys

    def fit(self, batch: Batch, rng: np.random.Generator) -> "GraphProto":
        return _graph(self.fitted(batch, self.first_weights(batch, rng)), self.nodes)

    def first_weights(self, batch: Batch, rng: np.random.Generator) -> Reals:
        """[members, parameters]"""
        levels = np.array([len(np.unique(column)) for column in batch.inputs.T])
        # A unit that turned between two levels of an input would do so unseen.
        unit = np.r_[np.minimum((levels - 1) / 3, 1), 1] * 2.5 / len(levels) ** 0.5
        spread = np.r_[np.tile(unit, self.nodes), np.full(self.nodes + 1, 0.5)]
        shape = len(batch.targets), len(spread)
        return rng.normal(self.weight_mean, self.weight_std or spread, shape)

    def fitted(self, batch: Batch, first: Reals) -> Reals:
        """The weights after training. The members are shared out among the cores."""
        from romflame_plugins.trainers.tables.marquardt import fit_members

        inputs = np.vstack([batch.inputs.T, np.ones(len(batch.inputs))]).copy("C")
        parameters, roots = first.copy(), np.sqrt(batch.weights, order="C")
        settings = self.epochs, self.damping, self.regularised

        def fit(part: Reals, targets: Reals, roots: Reals) -> None:
            fit_members(part, inputs, targets, roots, *settings)

        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        cores = len(usable) or os.cpu_count() or 1
        arrays = parameters, np.ascontiguousarray(batch.targets), roots
        with ThreadPoolExecutor(cores) as pool:
            # In small parts, which even out the load and let an interrupt through.
            list(pool.map(fit, *(np.array_split(array, 8 * cores) for array in arrays)))
        return parameters


def _graph(parameters: Reals, nodes: int) -> "GraphProto":
    """All first layers side by side in one matrix, then each member's own sum."""
    from onnx import TensorProto, helper, numpy_helper

    members = len(parameters)
    first = parameters[:, : -nodes - 1].reshape(members * nodes, -1).astype(np.float32)
    second = parameters[:, -nodes - 1 :].astype(np.float32)
    constants: dict[str, Any] = {
        "inner": first[:, :-1].T,
        "inner_bias": first[:, -1],
        "by_member": np.array([-1, members, nodes], np.int64),
        "outer": second[:, :-1],
        "last_axis": np.array([2], np.int64),
        "outer_bias": second[:, -1],
    }
    steps = [
        helper.make_node("Gemm", ["inputs", "inner", "inner_bias"], ["sums"]),
        helper.make_node("Sigmoid", ["sums"], ["units"]),
        helper.make_node("Reshape", ["units", "by_member"], ["hidden"]),
        helper.make_node("Mul", ["hidden", "outer"], ["terms"]),
        helper.make_node("ReduceSum", ["terms", "last_axis"], ["total"], keepdims=0),
        helper.make_node("Add", ["total", "outer_bias"], ["outputs"]),
    ]
    return helper.make_graph(
        steps,
        "bootstrap",
        [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, ["batch", first.shape[1] - 1])],
        [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, ["batch", members])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
