"""Writing an ONNX graph one operation at a time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from onnx import GraphProto

Shape = Sequence[int | str]


class GraphBuilder:
    """An ONNX graph in opset 17, with one float32 input and one float32 output.

    Parameters
    ----------
    name
        The name of the graph's input.
    shape
        Its shape. A string stands for a length that is free, such as "batch".

    Examples
    --------
    >>> graph = GraphBuilder("inputs", ["batch", 2])
    >>> sums = graph.add("MatMul", "inputs", np.ones((2, 1)))
    >>> onnx_graph = graph.finished(graph.add("Tanh", sums), "outputs", ["batch", 1])
    """

    def __init__(self, name: str, shape: Shape) -> None:
        self._input = name, shape
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operation: str, *operands: str | ArrayLike, **attributes: Any) -> str:
        """Append an ONNX operation, and return the name of its value.

        An operand is the name of an earlier value, or else a constant. Floats become float32.
        """
        from onnx import helper

        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        value = f"value_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, names, [value], **attributes))
        return value

    def include(self, graph: "GraphProto", operand: str) -> str:
        """Append another graph with `operand` as its input, and return the name of its output."""
        from onnx import compose, helper

        renamed = compose.add_prefix_graph(graph, f"part_{len(self._nodes)}/")
        feed = helper.make_node("Identity", [operand], [renamed.input[0].name])
        self._nodes += [feed, *renamed.node]
        self._constants += renamed.initializer
        return str(renamed.output[0].name)

    def finished(self, value: str, name: str, shape: Shape) -> "GraphProto":
        """The graph whose output, with this `name` and `shape`, is the last operation's `value`."""
        from onnx import TensorProto, helper

        outputs = self._nodes[-1].output
        outputs[list(outputs).index(value)] = name
        given, made = (
            helper.make_tensor_value_info(label, TensorProto.FLOAT, lengths)
            for label, lengths in (self._input, (name, shape))
        )
        return helper.make_graph(self._nodes, "romflame", [given], [made], self._constants)

    def _constant(self, values: ArrayLike) -> str:
        from onnx import numpy_helper

        array, name = np.asarray(values), f"constant_{len(self._constants)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else array.dtype)
        self._constants.append(numpy_helper.from_array(array, name))
        return name
