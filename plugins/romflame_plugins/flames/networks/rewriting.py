"""Replace nodes of an ONNX graph by simpler ones that do the same.

`make_runnable` mends what exporters write and onnxruntime refuses. `lowered` leaves only linear
operations, activations and products, where it can, for `tracing` to recognise.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame_plugins.flames.networks.cells import cell_as_text

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto

_Rule = Callable[["NodeProto"], Sequence["NodeProto"] | None]
_HARMLESS_THRESHOLD = 15.0  # above this, softplus(x) and x agree to the last digit of float32


def attributes_of(node: "NodeProto") -> dict[str, Any]:
    import onnx

    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def subgraphs_of(node: "NodeProto") -> list["GraphProto"]:
    return [each.g for each in node.attribute if each.HasField("g")]


def names_read_by(node: "NodeProto") -> Iterator[str]:
    """Its inputs, and the values that the bodies of a Loop or an If take from around them."""
    yield from node.input
    for graph in subgraphs_of(node):
        yield from (value.name for value in graph.output)
        for inner in graph.node:
            yield from names_read_by(inner)


def make_runnable(model: "ModelProto") -> None:
    """Keras's GELU has an Erfc, which ONNX lacks, and "same" padding fails with dilation."""

    def rule(node: "NodeProto") -> Sequence["NodeProto"] | None:
        if node.op_type == "Erfc":
            return _expanded(
                node, "(x) => (y) <float one = {1}> { erf = Erf(x)  y = Sub(one, erf) }"
            )
        if node.op_type == "Conv":
            _pad_explicitly(node)
        return None

    _rewrite(model.graph, rule)


def _pad_explicitly(conv: "NodeProto") -> None:
    import onnx

    keys = attributes_of(conv)
    same = keys.get("auto_pad") in (b"SAME_UPPER", b"SAME_LOWER") and "kernel_shape" in keys
    if same and max(keys.get("dilations", [1])) > 1 == max(keys.get("strides", [1])):
        total = (np.array(keys["kernel_shape"]) - 1) * keys["dilations"]
        before = (total + (keys.pop("auto_pad") == b"SAME_LOWER")) // 2
        keys["pads"] = [*before.tolist(), *(total - before).tolist()]
        del conv.attribute[:]
        conv.attribute.extend(onnx.helper.make_attribute(*each) for each in keys.items())


def lowered(model: "ModelProto", outputs: Sequence[str], one_step: bool) -> "ModelProto":
    """A copy in simpler operations, without the nodes that the `outputs` do not depend on.

    With `one_step`, recurrent layers and loops are taken to run once. The compiled network is
    compared with the original afterwards, which shows if they do not.
    """
    import onnx

    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph = copy.graph
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    if one_step:
        _rewrite(graph, lambda node: _one_step(node, opset))
    makers = {node.output[0]: node for node in graph.node}
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for name, node in makers.items():
        if node.op_type == "Constant" and "value" in (keys := attributes_of(node)):
            tensors[name] = keys["value"]
    small = {name: tensor for name, tensor in tensors.items() if np.prod(tensor.dims) == 1}
    numbers = {name: onnx.numpy_helper.to_array(tensor).item() for name, tensor in small.items()}
    _rewrite(graph, lambda node: _plain_activation(node, makers, numbers))

    needed, kept = set(outputs), []
    for node in reversed(graph.node):
        if needed.intersection(filter(None, node.output)):
            needed.update(names_read_by(node))
            kept.append(node)
    _set_nodes(graph, kept[::-1])
    return copy


def _one_step(node: "NodeProto", opset: int) -> Sequence["NodeProto"] | None:
    if node.op_type in ("RNN", "GRU", "LSTM"):
        text = cell_as_text(node.op_type, attributes_of(node), list(node.input))
        return _expanded(node, text) if text else None
    if node.op_type != "Loop":
        return None
    (body,), carried, place = subgraphs_of(node), len(node.input) - 2, node.name or node.output[-1]
    first, going, *last = (f"{place}/loop/{count}" for count in range(len(body.output) + 2))
    start = "() => (i, c) <int64 zero = {0}> { i = Identity(zero)  c = Equal(zero, zero) }"
    nodes = _inlined(_parsed(start), [], [first, going], f"{place}/start")
    nodes += _inlined(body, [first, going, *node.input[2:]], last, place)
    stacked = "<int64[1] axes = {0}> { y = Unsqueeze(x, axes) }"
    stacked = stacked if opset >= 13 else "{ y = Unsqueeze <axes = [0]> (x) }"
    for count, (value, result) in enumerate(zip(last[1:], node.output, strict=False)):
        text = "{ y = Identity(x) }" if count < carried else stacked
        nodes += _inlined(_parsed(f"(x) => (y) {text}"), [value], [result], value)
    return nodes


def _plain_activation(
    node: "NodeProto", makers: dict[str, "NodeProto"], numbers: dict[str, float]
) -> Sequence["NodeProto"] | None:
    def made_by(name: str, kind: str) -> "NodeProto | None":
        return makers[name] if name in makers and makers[name].op_type == kind else None

    if node.op_type == "Mish":
        return _expanded(node, "(x) => (y) { soft = Softplus(x)  t = Tanh(soft)  y = Mul(x, t) }")
    if node.op_type == "Selu":
        keys = {"alpha": 1.67326319, "gamma": 1.05070102} | attributes_of(node)
        steps = f"elu = Elu <alpha = {keys['alpha']:e}> (x)  y = Mul(elu, gamma)"
        return _expanded(node, f"(x) => (y) <float gamma = {{{keys['gamma']:e}}}> {{ {steps} }}")
    if node.op_type == "PRelu":
        steps = (
            "high = Relu(x)  low = Sub(x, high)  scaled = Mul(low, slope)  y = Add(high, scaled)"
        )
        return _expanded(node, f"(x, slope) => (y) {{ {steps} }}")
    if node.op_type == "Clip" and len(node.input) == 3 and all(node.input):
        steps = "a = Sub(x, low)  b = Sub(x, high)  c = Relu(a)  d = Relu(b)  rise = Sub(c, d)"
        return _expanded(node, f"(x, low, high) => (y) {{ {steps}  y = Add(rise, low) }}")
    if node.op_type == "Pow" and (power := numbers.get(node.input[1])) in (2, 3):
        steps = "y = Mul(x, x)" if power == 2 else "square = Mul(x, x)  y = Mul(x, square)"
        return _expanded(node, f"(x) => (y) {{ {steps} }}")
    # torch writes its softplus as Where(x > 20, x, softplus(x)), against an overflow.
    if node.op_type == "Where" and (test := made_by(node.input[0], "Greater")):
        scaled = made_by(node.input[2], "Div")
        softplus = made_by(scaled.input[0] if scaled else node.input[2], "Softplus")
        harmless = numbers.get(test.input[1], 0) >= _HARMLESS_THRESHOLD
        if softplus and harmless and softplus.input[0] == test.input[0]:
            return _expanded(node, "(above, x, softplus) => (y) { y = Identity(softplus) }")
    return None


def _rewrite(graph: "GraphProto", rule: _Rule) -> None:
    """Apply a rule to every node, inside loops too. Where it returns None, the node stays."""
    nodes: list[NodeProto] = []
    for node in graph.node:
        for inner in subgraphs_of(node):
            _rewrite(inner, rule)
        nodes += rule(node) or [node]
    _set_nodes(graph, nodes)


def _set_nodes(graph: "GraphProto", nodes: list["NodeProto"]) -> None:
    old = len(graph.node)
    graph.node.extend(nodes)
    del graph.node[:old]


def _parsed(text: str) -> "GraphProto":
    import onnx.parser

    return onnx.parser.parse_graph(f"replacement {text}")


def _expanded(node: "NodeProto", text: str) -> list["NodeProto"]:
    """The nodes of a graph in ONNX's text form, on the inputs and outputs of `node`."""
    return _inlined(_parsed(text), node.input, node.output, max(node.output))


def _inlined(
    graph: "GraphProto", inputs: Sequence[str], outputs: Sequence[str], prefix: str
) -> list["NodeProto"]:
    import onnx

    make = onnx.helper.make_node
    nodes = [make("Constant", [], [tensor.name], value=tensor) for tensor in graph.initializer]
    nodes += [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
    names = {name: f"{prefix}/{name}" for node in nodes for name in node.output if name}
    names |= {value.name: name for value, name in zip(graph.input, inputs, strict=False)}
    for node in nodes:
        node.name = ""
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    results = zip(graph.output, outputs, strict=False)
    return nodes + [
        make("Identity", [names.get(v.name, v.name)], [name]) for v, name in results if name
    ]
