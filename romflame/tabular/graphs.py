"""Running trainers' graphs, and joining them with their scaling into the graph of a model file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.arrays import Reals
from romflame.io import ModelInfo, model_bytes, new_session
from romflame.tabular.columns import TINY, Column

if TYPE_CHECKING:
    from onnx import GraphProto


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
    from onnx import TensorProto, compose, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []

    def step(operation: str, *operands: Any, output: str | None = None, **keys: int) -> str:
        """Add a node. An operand is the name of a value, or else a constant."""
        names = [each if isinstance(each, str) else constant(each) for each in operands]
        output = output or f"value_{len(nodes)}"
        nodes.append(helper.make_node(operation, names, [output], **keys))  # type: ignore[arg-type]
        return output

    def constant(values: Any) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        constants.append(numpy_helper.from_array(array, f"constant_{len(constants)}"))
        return str(constants[-1].name)

    targets = []
    for index, (graph, columns, target) in enumerate(parts):
        prefix, values = f"target_{index}/", "inputs"
        if any(logarithmic := [column.logarithmic for column in columns]):
            values = step("Where", logarithmic, step("Log", step("Max", values, TINY)), values)
        values = step("Sub", values, [column.centre for column in columns])
        step("Mul", values, [1 / column.half_span for column in columns], output=f"{prefix}inputs")
        renamed = compose.add_prefix_graph(graph, prefix)
        nodes.extend(renamed.node)
        constants.extend(renamed.initializer)
        values = step("Add", step("Mul", f"{prefix}outputs", target.half_span), target.centre)
        targets.append(step("Unsqueeze", values, np.array([2], np.int64)))
    step("Concat", *targets, output="outputs", axis=2)
    shapes = {"inputs": ["batch", len(parts[0][1])], "outputs": ["batch", members, len(parts)]}
    given, made = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)  # type: ignore[arg-type]
        for name, shape in shapes.items()
    )
    return helper.make_graph(nodes, "table", [given], [made], constants)
