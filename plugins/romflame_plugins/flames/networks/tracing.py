"""Recognise a dense network in an ONNX graph, however its exporter chose to write it.

The graph is cut open at its activations. What remains is linear, so onnxruntime itself can read
off its matrix, one input at a time, whatever scalers, reshapes and transposes it is made of.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from romflame import Reals
from romflame.flame import DenseNetwork, Layer
from romflame.io import new_session
from romflame_plugins.flames.networks.graph import Graph

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

_MOST_UNITS = 50_000
_PROBE = 2.0**16  # so large that the biases take none of a float32 weight's digits

# fmt: off
_LINEAR = {
    "Add", "Sub", "Neg", "Sum", "Mean", "ReduceSum", "ReduceMean", "Scaler", "BatchNormalization",
    "LinearRegressor", "Cast", "CastLike", "Identity", "Dropout", "Reshape", "Flatten", "Squeeze",
    "Unsqueeze", "Transpose", "Concat", "Split", "Slice", "Gather", "Expand", "Tile",
}
# fmt: on
_LINEAR_IN_ONE_OPERAND = {"MatMul", "Gemm", "Mul", "Einsum"}
_ACTIVATIONS: dict[str, tuple[Any, float]] = {
    "Tanh": ("tanh", 0.0),
    "Sigmoid": ("sigmoid", 0.0),
    "Relu": ("relu", 0.0),
    "LeakyRelu": ("relu", 0.01),
    "Elu": ("elu", 1.0),
    "Softplus": ("softplus", 0.0),
    "Erf": ("erf", 0.0),
    "Gelu": ("gelu", 0.0),
}


class _Cut(NamedTuple):
    """An activation, or a product of two values, that the graph is opened at."""

    operands: list[str]
    result: str
    activation: Any
    alpha: float


def dense_networks(graph: Graph) -> list[DenseNetwork] | None:
    """One network for each output, or None if the graph is of another kind."""
    model = graph.model()
    cuts = _cuts(list(model.graph.node), graph.input)
    if cuts is None or (graph.cases or 1) > 1 or graph.dtype == np.float16:
        return None
    at_rest = graph.feed(np.zeros((1, graph.taps)))
    results = [cut.result for cut in cuts]
    examples = _session_with(model, results).run(results, at_rest) if cuts else []
    if sum(example.size for example in examples) > _MOST_UNITS:
        return None
    feed = at_rest | {name: 0 * example for name, example in zip(results, examples, strict=True)}
    operands = [*(name for cut in cuts for name in cut.operands), graph.output]
    shapes = [feed[cut.result].shape for cut in cuts for _ in cut.operands]
    matrix, bias = _read_matrix(_session_with(model, operands, feed), feed, operands, shapes)
    if not np.isfinite(matrix.data).all():  # float16 inside, which the probe overflows
        return None
    sizes = [example.size for example in examples]
    matrix, bias, layers = _with_products_as_squares(matrix, bias, cuts, sizes, graph.taps)
    units = sum(layer.size for layer in layers)
    return [_one_output(matrix, bias, layers, row) for row in range(units, len(bias))]


def _cuts(nodes: list["NodeProto"], history: str) -> list[_Cut] | None:
    varying, cuts = {history}, []
    for node in nodes:
        operands = [name for name in node.input if name in varying]
        kind = node.op_type
        if not operands or kind == "Shape":
            continue
        if kind in _ACTIVATIONS:
            activation, alpha = _ACTIVATIONS[kind]
            alpha = next((given.f for given in node.attribute if given.name == "alpha"), alpha)
            cuts.append(_Cut(operands, node.output[0], activation, alpha))
        elif kind == "Mul" and len(operands) == 2:
            cuts.append(_Cut(operands, node.output[0], "square", 0.0))
        elif not (
            kind in _LINEAR
            or (kind in _LINEAR_IN_ONE_OPERAND and len(operands) == 1)
            or (kind == "Div" and node.input[1] not in varying)
        ):
            return None
        varying.update(node.output)
    return cuts


def _session_with(
    model: "ModelProto", outputs: list[str], inputs: dict[str, Any] | None = None
) -> Any:
    """A session that gives inner values, and takes others in place of the nodes that make them."""
    import onnx

    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    graph = opened.graph
    made = {node.output[0]: node for node in graph.node}
    for name, example in (inputs or {}).items():
        if name in made:
            graph.node.remove(made[name])
            kind = onnx.helper.np_dtype_to_tensor_dtype(example.dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, kind, example.shape))
    del graph.output[:], graph.value_info[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(outputs))
    return new_session(opened.SerializeToString(), optimised=False)


def _read_matrix(
    session: Any, feed: dict[str, Any], outputs: list[str], shapes: list[tuple[int, ...]]
) -> tuple[Any, Reals]:
    """The sparse matrix and the bias that map all of `feed` to all of `outputs`."""
    from scipy.sparse import csc_array

    def values() -> Reals:
        *operands, output = session.run(outputs, feed)
        whole = [
            operand if operand.shape == shape else np.broadcast_to(operand, shape)
            for operand, shape in zip(operands, shapes, strict=True)
        ]
        return np.concatenate([*whole, output], axis=None)

    bias, rows, weights = values(), [], []
    for array in feed.values():
        for i in range(array.size):
            array.flat[i] = _PROBE
            answer = values()
            array.flat[i] = 0
            rows.append(np.flatnonzero(answer != bias))
            weights.append((answer[rows[-1]].astype(float) - bias[rows[-1]]) / _PROBE)
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.concatenate(weights), np.concatenate(rows), starts
    return csc_array(entries, shape=(len(bias), len(rows))).tocsr(), bias.astype(float)


def _with_products_as_squares(
    matrix: Any, bias: Reals, cuts: list[_Cut], sizes: list[int], taps: int
) -> tuple[Any, Reals, list[Layer]]:
    """a b = ((a + b)² - (a - b)²) / 4, so that every unit has one operand."""
    from scipy.sparse import block_diag, eye_array, kron

    on_rows, on_columns, layers = [], [eye_array(taps)], []
    for cut, size in zip(cuts, sizes, strict=True):
        product = len(cut.operands) == 2
        on_rows.append(kron([[1, 1], [1, -1]] if product else [[1]], eye_array(size), "csr"))
        on_columns.append(kron([[0.25, -0.25]] if product else [[1]], eye_array(size), "csr"))
        layers.append(Layer(cut.activation, size * len(cut.operands), cut.alpha))
    on_rows.append(eye_array(len(bias) - sum(layer.size for layer in layers)))
    left = block_diag(on_rows, "csr")
    return left @ matrix @ block_diag(on_columns, "csr"), left @ bias, layers


def _one_output(matrix: Any, bias: Reals, layers: list[Layer], row: int) -> DenseNetwork:
    """The network of one output, without the units that it does not depend on."""
    ends = np.cumsum([layer.size for layer in layers], dtype=int)
    taps = matrix.shape[1] - sum(layer.size for layer in layers)
    needed = np.zeros(matrix.shape[1], bool)
    needed[matrix[[row]].indices] = True
    kept: list[Layer] = []
    for layer, end in zip(layers[::-1], ends[::-1], strict=True):
        units = end - layer.size + np.flatnonzero(needed[taps + end - layer.size : taps + end])
        needed[matrix[units].indices] = True
        if len(units):
            kept.insert(0, layer._replace(size=len(units)))
    units = np.flatnonzero(needed[taps:])
    rows = matrix[[*units, row]]
    links = rows[:, taps + units].toarray()
    return DenseNetwork(rows[:, :taps].toarray(), links, bias[[*units, row]], tuple(kept))
