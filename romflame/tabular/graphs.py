"""Running trainers' graphs, and joining them with their scaling into the graph of a model file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.arrays import Reals
from romflame.io import ModelInfo, model_bytes, new_session
from romflame.io.graph_builder import GraphBuilder
from romflame.tabular.columns import TINY, Column

if TYPE_CHECKING:
    from onnx import GraphProto

__all__ = ["GraphBuilder", "evaluated", "joined", "outputs"]


def outputs(session: Any, inputs: Reals) -> Reals:
    return np.asarray(session.run(["outputs"], {"inputs": inputs.astype(np.float32)})[0], float)


def evaluated(graph: "GraphProto", places: Reals) -> Reals:
    """[members, points]"""
    session = new_session(model_bytes(graph, ModelInfo(kind="table")))
    parts = [outputs(session, places[at : at + 1000]) for at in range(0, len(places), 1000)]
    return np.concatenate(parts).T


def joined(
    parts: Sequence[tuple["GraphProto", Sequence[Column], Column]], members: int
) -> "GraphProto":
    """From each target's graph, inputs and target: `inputs` to `outputs`, in the table's units."""
    graph, targets = GraphBuilder("inputs", ["batch", len(parts[0][1])]), []
    for trained, columns, target in parts:
        values = "inputs"
        if any(logarithmic := [column.logarithmic for column in columns]):
            logarithms = graph.add("Log", graph.add("Max", values, TINY))
            values = graph.add("Where", logarithmic, logarithms, values)
        values = graph.add("Sub", values, [column.centre for column in columns])
        values = graph.add("Mul", values, [1 / column.half_span for column in columns])
        values = graph.include(trained, values)
        values = graph.add("Add", graph.add("Mul", values, target.half_span), target.centre)
        targets.append(graph.add("Unsqueeze", values, np.array([2], np.int64)))
    outputs = graph.add("Concat", *targets, axis=2)
    return graph.finished(outputs, "outputs", ["batch", members, len(parts)])
