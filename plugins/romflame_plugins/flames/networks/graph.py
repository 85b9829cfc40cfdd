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
    """Of the input, with one case on its first axis."""
    dtype: Any
    cases: int | None
    """How many cases a call must hold, or None for any number."""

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
        shape, cases = _input_shape(inputs[0], taps)
        content = model.SerializeToString()
        graph = cls(content, inputs[0].name, output or outputs[0], shape, dtype, cases)
        return graph._for_one_case() if (cases or 1) > 1 else graph

    def _for_one_case(self) -> "Graph":
        """Exporters fix the batch at their example's, which few graphs really depend on."""
        model = self.model()
        del model.graph.value_info[:]
        for value in model.graph.output:
            value.type.tensor_type.ClearField("shape")
        for value in model.graph.input:
            if value.name == self.input:
                value.type.tensor_type.shape.dim[0].dim_value = 1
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
        return {self.input: histories.astype(self.dtype).reshape(-1, *self.shape[1:])}

    def __call__(self, histories: Reals) -> Reals:
        """[cases, taps] to [cases, outputs]."""
        count, size = len(histories), self.cases or len(histories)
        if count == size:
            q = self._session.run([self.output], self.feed(histories))[0]
            return np.asarray(q).reshape(count, -1)
        whole_calls = np.resize(histories, (-(-count // size), size, self.taps))
        return np.concatenate(list(map(self, whole_calls)))[:count]


def _input_shape(value: "ValueInfoProto", taps: int | None) -> tuple[tuple[int, ...], int | None]:
    """The shape of one case, and the number of cases if it is fixed. Free axes are 0 here."""
    given = [axis.dim_value for axis in value.type.tensor_type.shape.dim] or [0, 0]
    shown = f"[{', '.join(str(size or 'any') for size in given)}]"
    shape, cases = [1, *given[1:]], given[0] or None
    if all(size == 1 for size in given[1:]) and given[0] != 1 and (given[0] or len(given) == 1):
        shape, cases = given, 1  # the first axis is the history itself
    free = [axis for axis, size in enumerate(shape) if not size]
    if free and not taps:
        raise InputError(
            f"taps: the input {shown} takes any length; give the one it was trained on"
        )
    for axis in free:
        shape[axis] = (taps or 1) if axis == free[-1] else 1
    if sum(size > 1 for size in shape) > 1:
        raise InputError(f"expected the history of u as the only input feature, found {shown}")
    if taps and taps != math.prod(shape):
        raise InputError(f"taps: found {taps}, but the graph's input is {shown}")
    return tuple(shape), cases
