"""An ONNX file as a function from histories to outputs, run by onnxruntime."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame import InputError, Reals
from romflame.errors import choices
from romflame.io import new_session

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

_Layout = tuple[tuple[int, ...], int | None, int]
"""The shape of one case, the number of cases if it is fixed, and the axis that they lie along."""

_FROM_TORCH = (
    "load it in Python with its own class, then call romflame.export(module, 'model.onnx', dt=..., "
    "taps=..., order=..., band=...)"
)
_FROM_KERAS = "load it in Keras 3, then call model.export('model.onnx', format='onnx')"
_FROM_SKLEARN = "load it in Python, then convert it with skl2onnx.to_onnx(pipeline, one_history)"
_RECIPES = {
    **dict.fromkeys((".pt", ".pth", ".ckpt"), _FROM_TORCH),
    **dict.fromkeys((".h5", ".hdf5", ".keras"), _FROM_KERAS),
    **dict.fromkeys((".pkl", ".joblib"), _FROM_SKLEARN),
}


def read_model(path: Path) -> tuple["ModelProto", list[Path]]:
    """The model with all its weights in memory, and the files they came from."""
    if recipe := _RECIPES.get(path.suffix.lower()):
        raise InputError(f"expected an ONNX file, found a {path.suffix} file; {recipe}")
    import onnx

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        entries = [entry for tensor in model.graph.initializer for entry in tensor.external_data]
        beside = {path.parent / entry.value for entry in entries if entry.key == "location"}
        if missing := [file.name for file in beside if not file.is_file()]:
            raise InputError(f"its weights are in {missing[0]}, which is not beside it")
        onnx.load_external_data_for_model(model, str(path.parent))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot be read as ONNX: {error}") from None
    if not model.graph.node:
        raise InputError("expected an ONNX graph, found none")
    return model, [path, *sorted(beside)]


@dataclass(frozen=True, eq=False)
class Graph:
    content: bytes
    input: str
    output: str
    shape: tuple[int, ...]
    """Of the input for one case."""
    dtype: Any
    cases: int | None
    """How many cases a call must hold, or None for any number."""
    batch_axis: int = 0

    @classmethod
    def of(cls, model: "ModelProto", taps: int | None, output: str | None) -> "Graph":
        import onnx

        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in weights]
        outputs = [value.name for value in model.graph.output]
        if len(inputs) != 1:
            raise InputError(
                f"expected one input, the history of u, found {len(inputs)}: "
                f"{', '.join(value.name for value in inputs)}. If the others are a recurrent "
                "network's state, export it as a function of a whole window, with the state "
                "starting at zero inside. If they come from a Keras Normalization layer, export "
                "the model without it, and give its mean and deviation as input_offset and "
                "input_scale"
            )
        if output not in outputs and (output or len(outputs) > 1):
            raise InputError(f"output: name the one that is q; {choices(output or '', outputs)}")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type or 1)
        content, problems = model.SerializeToString(), []
        for shape, cases, batch_axis in _layouts(inputs[0], taps):
            names = inputs[0].name, output or outputs[0]
            graph = cls(content, *names, shape, dtype, cases, batch_axis)
            if not (problem := graph._problem_with_batches()):
                return graph._for_one_case() if (cases or 1) > 1 else graph
            problems.append(problem)
        raise InputError(problems[0])

    def _problem_with_batches(self) -> str | None:
        """A history's answer must not depend on the others that it is evaluated with."""
        histories = np.random.default_rng(0).uniform(-0.5, 0.5, (5, self.taps))
        try:
            first, second = self(histories[:3])[1], self(histories[[3, 1, 4]])[1]
        except InputError:
            raise
        except Exception as error:  # onnxruntime has a class of its own for each cause
            return f"onnxruntime cannot run it: {error}"
        rounding = 100 * np.finfo(np.result_type(first, np.float16)).eps * abs(first).max()
        if (abs(first - second) > rounding + 1e-4 * abs(first)).any():
            return (
                "its answer to one history depends on the others in the batch. Export it in "
                "evaluation mode; a recurrent layer of torch needs batch_first=True for an input "
                "of [batch, time, 1]"
            )
        return None

    def _for_one_case(self) -> "Graph":
        """Exporters fix the batch at their example's, which few graphs really depend on."""
        model = self.model()
        del model.graph.value_info[:]
        for value in model.graph.output:
            value.type.tensor_type.ClearField("shape")
        for value in model.graph.input:
            if value.name == self.input:
                value.type.tensor_type.shape.dim[self.batch_axis].dim_value = 1
        single = replace(self, content=model.SerializeToString(), cases=1)
        probe = np.linspace(-0.1, 0.1, self.taps)[None]
        with suppress(Exception):
            if np.allclose(single(probe), self(probe), rtol=1e-4, atol=1e-6):
                return single
        return self

    def model(self) -> "ModelProto":
        import onnx

        return onnx.load_from_string(self.content)

    @property
    def taps(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def _session(self) -> Any:
        return new_session(self.content)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def feed(self, histories: Reals) -> dict[str, Any]:
        values = histories.astype(self.dtype)
        shape = list(self.shape)
        shape[self.batch_axis] *= len(values)
        return {self.input: (values.T if self.batch_axis else values).reshape(shape)}

    def __call__(self, histories: Reals) -> Reals:
        """[cases, taps] to [cases, outputs]."""
        count, size = len(histories), self.cases or len(histories)
        if count == size:
            q = np.asarray(self._session.run([self.output], self.feed(histories))[0])
            by_time = self.batch_axis and q.shape[:2] == (self.taps, count)
            return (q.swapaxes(0, 1) if by_time else q).reshape(count, -1)
        whole_calls = np.resize(histories, (-(-count // size), size, self.taps))
        return np.concatenate(list(map(self, whole_calls)))[:count]


def _layouts(value: "ValueInfoProto", taps: int | None) -> list[_Layout]:
    """The ways to lay histories into the input: batch first, or time first as torch's RNNs do."""
    given = [axis.dim_value for axis in value.type.tensor_type.shape.dim] or [0, 0]
    layouts, problems = [], []
    for batch_axis in _batch_axes(given):
        try:
            layouts.append(_layout(given, batch_axis, taps))
        except InputError as error:
            problems.append(error)
    if not layouts:
        raise problems[0]
    return layouts


def _batch_axes(given: list[int]) -> list[int | None]:
    """The likeliest first; None for an input without one. Free axes have the size 0."""
    if len(given) == 1:
        return [0] if given == [1] else [None]
    if given[0] > 1 and all(size <= 1 for size in given[1:]) and (len(given) > 2 or given[1]):
        return [1]
    return [0, 1] if len(given) > 2 and given[0] != 1 and given[2] <= 1 else [0]


def _layout(given: list[int], batch_axis: int | None, taps: int | None) -> _Layout:
    shown = f"[{', '.join(str(size or 'any') for size in given)}]"
    shape = [1 if axis == batch_axis else size for axis, size in enumerate(given)]
    free = [axis for axis, size in enumerate(shape) if not size]
    if free and not taps:
        raise InputError(
            f"taps: the input {shown} takes any length; give the one it was trained on"
        )
    for axis in free:
        shape[axis] = (taps or 1) if axis == free[0 if batch_axis else -1] else 1
    if sum(size > 1 for size in shape) > 1:
        raise InputError(f"expected the history of u as the only input feature, found {shown}")
    if taps and taps != math.prod(shape):
        raise InputError(f"taps: found {taps}, but the graph's input is {shown}")
    return tuple(shape), 1 if batch_axis is None else given[batch_axis] or None, batch_axis or 0
