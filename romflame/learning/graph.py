"""The ONNX graph of linear filters and tanh networks, for trainers to export with."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from romflame.arrays import Reals

if TYPE_CHECKING:
    from onnx import GraphProto


class Weights(NamedTuple):
    """One layer of every member."""

    matrix: Reals
    """[members, inputs, outputs]"""
    bias: Reals
    """[members, 1, outputs]"""


def network_graph(
    taps: Reals, layers: Sequence[Weights] = (), features: Reals | None = None
) -> "GraphProto":
    """q = u_history @ taps + network(u_history @ features), for every member.

    `taps` is [taps, members]. Every layer but the last, which has one output, ends in tanh.
    """
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants = list[Any](), list[Any]()

    def apply(operation: str, value: str, constant: Reals) -> str:
        constants.append(numpy_helper.from_array(constant.astype(np.float32), f"w{len(nodes)}"))
        return add(operation, value, constants[-1].name)

    def add(operation: str, *operands: str, **keys: Any) -> str:
        nodes.append(helper.make_node(operation, operands, [f"x{len(nodes)}"], **keys))
        return str(nodes[-1].output[0])

    linear = apply("MatMul", "u_history", taps)
    if layers:
        value = "u_history" if features is None else apply("MatMul", "u_history", features)
        for depth, (matrix, bias) in enumerate(layers):
            value = add("Tanh", value) if depth else value
            value = apply("Add", apply("MatMul", value, matrix), bias)
        add("Add", linear, add("Transpose", add("Flatten", value, axis=1)))
    nodes[-1].output[0] = "q"
    given, made = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])
        for name, size in zip(("u_history", "q"), taps.shape, strict=True)
    )
    return helper.make_graph(nodes, "flame", [given], [made], constants)
