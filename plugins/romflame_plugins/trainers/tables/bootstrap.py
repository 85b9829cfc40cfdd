"""The trainer `bootstrap`: small sigmoid networks, one for each resampled table."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from romflame import Positive, Reals
from romflame.tabular import Batch, GraphBuilder, TableTrainer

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


class TableBootstrap(TableTrainer):
    """Networks with one hidden layer of sigmoid units, trained by Levenberg-Marquardt."""

    preset: Literal["paper"] | None = None
    """Other defaults for the keys that are not given."""
    nodes: Annotated[int, Field(ge=1, le=200)] = 10
    """The units of the hidden layer."""
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 150
    """The most steps of Levenberg-Marquardt."""
    damping: Positive = 1.0
    """At the first step. It falls tenfold after a step that helps, and else rises tenfold."""
    regularised: bool = True
    """Whether weights decay, as strongly as MacKay's evidence rule says."""
    weight_mean: float = 0.0
    """The mean of the first weights."""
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
    members = len(parameters)
    first = parameters[:, : -nodes - 1].reshape(members * nodes, -1)
    second = parameters[:, -nodes - 1 :]
    graph = GraphBuilder("inputs", ["batch", first.shape[1] - 1])
    units = graph.add("Sigmoid", graph.add("Gemm", "inputs", first[:, :-1].T, first[:, -1]))
    units = graph.add("Reshape", units, np.array([-1, members, nodes], np.int64))
    terms = graph.add("Mul", units, second[:, :-1])
    total = graph.add("ReduceSum", terms, np.array([2], np.int64), keepdims=0)
    return graph.finished(graph.add("Add", total, second[:, -1]), "outputs", ["batch", members])
