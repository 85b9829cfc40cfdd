"""An ONNX file as a model in memory, in a form that onnxruntime runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame import InputError
from romflame_plugins.flames.networks.rewriting import make_runnable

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
_MOST_INPUT_VALUES = 10_000_000


def read_model(path: Path) -> tuple["ModelProto", list[Path]]:
    """The model with all its weights in memory, and the files beside it that they came from."""
    if recipe := _RECIPES.get(path.suffix.lower()):
        raise InputError(f"expected an ONNX file, found a {path.suffix} file; {recipe}")
    import onnx

    model = onnx.load(path, format="protobuf", load_external_data=False)
    entries = [entry for tensor in model.graph.initializer for entry in tensor.external_data]
    beside = {path.parent / entry.value for entry in entries if entry.key == "location"}
    if missing := [file.name for file in beside if not file.is_file()]:
        raise InputError(f"its weights are in {missing[0]}, which is not beside it")
    onnx.load_external_data_for_model(model, str(path.parent))
    if not model.graph.node:
        raise InputError("expected an ONNX graph, found none")
    for value in inputs_of(model):
        if (
            not 0
            <= np.prod([size or 1.0 for size in shape_of(value)], dtype=float)
            <= _MOST_INPUT_VALUES
        ):
            raise InputError(
                f"expected inputs of at most {_MOST_INPUT_VALUES:,} values, found {value.name} "
                f"with the shape {shape_of(value)}"
            )
    make_runnable(model)
    return model, sorted(beside)


def inputs_of(model: "ModelProto") -> list["ValueInfoProto"]:
    """The inputs that have to be fed. Older exporters list the weights as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def shape_of(value: "ValueInfoProto") -> list[int]:
    """An axis that takes any length has the size 0."""
    return [max(axis.dim_value, 0) for axis in value.type.tensor_type.shape.dim]


def dtype_of(value: "ValueInfoProto") -> Any:
    import onnx

    dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type or 1)
    if dtype not in (np.float16, np.float32, np.float64):
        raise InputError(
            f"expected inputs of floating-point numbers, found {value.name} of {dtype}"
        )
    return dtype
