"""The model file: one ONNX file that onnxruntime runs alone, and that describes itself.

A flame model takes `u_history` [batch, taps], newest first, and gives `q` [batch, members].
A table model takes `inputs` [batch, columns] and gives `outputs` [batch, members, targets].
Both are float32, with all scaling inside the graph.
"""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from romflame.errors import InputError, located
from romflame.settings import Positive, Settings, validated
from romflame.version import __version__

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

FORMAT = 1
_KEY = "romflame"


class ModelInfo(Settings):
    """What the metadata key `romflame` holds."""

    format: int = FORMAT
    kind: Literal["flame", "table"] = "flame"
    version: str = __version__
    dt: Positive | None = None
    band: Positive | None = None
    band_limited: bool = True
    """Whether the graph limits its input to the band by itself, as trained models do."""
    amplitude_range: tuple[float, float] | None = None
    inputs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Repeated with every result that uses the model, such as a failed leakage check."""
    provenance: dict[str, Any] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict)
    """Whatever else its user needs, such as the calibration of a table model."""


def model_bytes(model: "GraphProto | ModelProto", info: ModelInfo) -> bytes:
    """The file's content. A bare graph must keep to opset 17, which every onnxruntime reads."""
    import onnx

    if isinstance(model, onnx.GraphProto):
        opset = onnx.helper.make_opsetid("", 17)
        model = onnx.helper.make_model(model, ir_version=8, opset_imports=[opset])
    model.producer_name, model.producer_version = "romflame", __version__
    onnx.helper.set_model_props(model, {_KEY: info.model_dump_json()})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def read_model_info(model: "ModelProto") -> ModelInfo | None:
    """None for a file that romflame did not write."""
    return info_in({entry.key: entry.value for entry in model.metadata_props})


def info_in(metadata: Mapping[str, str]) -> ModelInfo | None:
    """The same from the metadata alone, which an onnxruntime session gives too."""
    text = metadata.get(_KEY)
    if text is None:
        return None
    with located(f"metadata {_KEY!r}"):
        try:
            table = json.loads(text)
        except ValueError as error:
            raise InputError(f"expected JSON: {error}") from None
        version = table.get("format") if isinstance(table, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"found format {version}, but this version reads up to {FORMAT}; upgrade romflame"
            )
        return validated(ModelInfo, table)


def new_session(content: bytes, optimised: bool = True) -> Any:
    """An onnxruntime session on one thread: more only slow calls this small."""
    import onnxruntime

    if b"location" in content:  # every reference to another file has this key
        import onnx

        _refuse_external_data(onnx.load_from_string(content))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _refuse_external_data(message: Any) -> None:
    """onnxruntime would fill such a tensor from a file in the working directory."""
    if message.DESCRIPTOR.name == "TensorProto" and message.external_data:
        place = next((each.value for each in message.external_data if each.key == "location"), "")
        raise InputError(
            f"the tensor {message.name!r} takes its values from another file, {place!r}; "
            "save the model with that tensor inside it"
        )
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                _refuse_external_data(part)
