"""The ONNX graph of linear filters and tanh networks, for trainers to export with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from romflame.arrays import Reals
from romflame.io.graph_builder import GraphBuilder

if TYPE_CHECKING:
    from onnx import GraphProto


class Weights(NamedTuple):
    """One layer of every member: outputs = inputs @ matrix + bias."""

    matrix: Reals
    """[members, inputs, outputs]"""
    bias: Reals
    """[members, 1, outputs]"""


def network_graph(
    taps: Reals, layers: Sequence[Weights] = (), features: Reals | None = None
) -> "GraphProto":
    """The graph of q = u_history @ taps + network(u_history @ features), for every member.

    Parameters
    ----------
    taps
        The linear filters, [taps, members], with the newest tap first.
    layers
        The layers of the networks. Each ends in tanh, except the last, which has one output.
        Without layers, the graph is linear.
    features
        The matrix [taps, features] from the history to the networks' inputs, such as that of
        `band_features`. By default the networks see every tap.

    Returns
    -------
    GraphProto
        From `u_history` [batch, taps] to `q` [batch, members].
    """
    graph = GraphBuilder("u_history", ["batch", len(taps)])
    q = graph.add("MatMul", "u_history", taps)
    if layers:
        value = "u_history" if features is None else graph.add("MatMul", "u_history", features)
        for depth, (matrix, bias) in enumerate(layers):
            value = graph.add("Tanh", value) if depth else value
            value = graph.add("Add", graph.add("MatMul", value, matrix), bias)
        q = graph.add("Add", q, graph.add("Transpose", graph.add("Flatten", value, axis=1)))
    return graph.finished(q, "q", ["batch", taps.shape[1]])
