"""The exporter behind `romflame.export` for torch modules. It can be listed without torch."""

from typing import TYPE_CHECKING, Any

from romflame import Reals

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(
    network: Any, u: Reals, oldest_first: bool, shape: tuple[int, ...], state: Any = None
) -> tuple["ModelProto", Reals]:
    """A torch module as a graph, and its own answer to u.

    Without a `state`, u is [cases, taps] and the graph maps `u_history` to `q`. With one, u is a
    signal, and the graph maps `u` and each state NAME to `q` and each NAME_next.
    """
    from romflame_plugins.flames.networks.torch_graphs import graph_of_step, graph_of_window

    if state is None:
        return graph_of_window(network, u, oldest_first, shape)
    return graph_of_step(network, u, shape, state)
