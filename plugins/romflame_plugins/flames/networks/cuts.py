"""The nodes at which an ONNX graph has to be cut open for the rest to be linear."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from romflame_plugins.flames.networks.rewriting import attributes_of, names_read_by

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto

# fmt: off
_LINEAR = {
    "Add", "Sub", "Neg", "Sum", "Mean", "ReduceSum", "ReduceMean", "Scaler", "BatchNormalization",
    "LinearRegressor", "Cast", "CastLike", "Identity", "Dropout", "Reshape", "Flatten", "Squeeze",
    "Unsqueeze", "Transpose", "Concat", "Split", "Slice", "Gather", "Expand", "Tile",
}
# fmt: on
_MATRIX_PRODUCTS = {"MatMul", "Gemm", "Einsum"}
_TAKING_A_PART = {"Slice", "Gather", "Shape"}
_ACTIVATIONS: dict[str, tuple[Any, float]] = {
    "Tanh": ("tanh", 0.0),
    "Sigmoid": ("sigmoid", 0.0),
    "Relu": ("relu", 0.0),
    "LeakyRelu": ("relu", 0.01),
    "Abs": ("relu", -1.0),
    "Elu": ("elu", 1.0),
    "Softplus": ("softplus", 0.0),
    "Erf": ("erf", 0.0),
    "Gelu": ("gelu", 0.0),
}


class Cut(NamedTuple):
    """An activation, or a product of two values, that the graph is opened at."""

    operands: list[str]
    result: str
    activation: Any
    alpha: float = 0.0


def cuts_of(graph: "GraphProto", inputs: list[str]) -> list[Cut] | None:
    """In the order of the graph, or None if it does anything else that is not linear.

    Where products use a matrix product several times, as SiLU does, that is cut out too, so that it
    is computed once. The graph is given an Identity node to be opened at there.
    """
    cuts = _cuts(graph, inputs, shared=set())
    if not cuts or all(cut.activation != "product" for cut in cuts):
        return cuts
    whole = (node for node in graph.node if node.op_type not in _TAKING_A_PART)
    readers = Counter(name for node in whole for name in set(node.input))
    return _cuts(graph, inputs, shared={name for name, count in readers.items() if count > 1})


def _cuts(graph: "GraphProto", inputs: list[str], shared: set[str]) -> list[Cut] | None:
    import onnx

    varying, costly, cuts = set(inputs), set[str](), list[Cut]()
    for node in list(graph.node):
        operands = [name for name in names_read_by(node) if name in varying]
        if not operands or node.op_type == "Shape":
            continue
        varying.update(node.output)
        if cut := _cut_at(node, operands, {cut.result for cut in cuts}):
            cuts.append(cut)
        elif not _is_linear(node, operands):
            return None
        elif node.op_type in _MATRIX_PRODUCTS or costly.intersection(operands):
            costly.update(set(node.output) - shared)
            for name in [name for name in node.output if name in shared]:
                node.output[list(node.output).index(name)] = f"{name}/sum"
                graph.node.append(onnx.helper.make_node("Identity", [f"{name}/sum"], [name]))
                cuts.append(Cut([f"{name}/sum"], name, "linear"))
    return cuts


def _cut_at(node: "NodeProto", operands: list[str], results: set[str]) -> Cut | None:
    if node.op_type in _ACTIVATIONS:
        (activation, alpha), keys = _ACTIVATIONS[node.op_type], attributes_of(node)
        activation = "gelu_tanh" if keys.get("approximate") == b"tanh" else activation
        return Cut(operands, node.output[0], activation, keys.get("alpha", alpha))
    if node.op_type != "Mul" or len(operands) != 2:
        return None
    if operands[0] == operands[1]:
        return Cut(operands[:1], node.output[0], "square")
    # The first factor costs nothing if it is a layer already.
    return Cut(sorted(operands, key=lambda name: name not in results), node.output[0], "product")


def _is_linear(node: "NodeProto", operands: list[str]) -> bool:
    if node.op_type == "Div":
        return node.input[1] not in operands
    return node.op_type in _LINEAR or (
        node.op_type in {"Mul", *_MATRIX_PRODUCTS} and len(operands) == 1
    )
