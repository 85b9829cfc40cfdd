"""The model file: one ONNX file that onnxruntime runs alone, and that describes itself.

A flame model takes `u_history` [batch, taps], newest first, and gives `q` [batch, members].
One with a state takes `u` and its state, and gives `q` and its next state.
A table model takes `inputs` [batch, columns] and gives `outputs` [batch, members, targets].
Both are float32, with all scaling inside the graph.
"""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from romflame.errors import InputError, located
from romflame.io.limits import refusing
from romflame.io.onnx_session import BoundedSession
from romflame.settings import Positive, Settings, validated
from romflame.version import __version__

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

FORMAT = 2
"""The newest format. Only a model with a state needs it, so all others are written in the first."""
_KEY = "romflame"


class ModelInfo(Settings):
    """What a model file says about itself, as JSON under the metadata key `romflame`."""

    format: int = 1
    """The version of the file's format."""
    kind: Literal["flame", "table"] = "flame"
    """What it is a model of."""
    version: str = __version__
    """The version of romflame that wrote it."""
    dt: Positive | None = None
    """The time between two samples of u, in s."""
    band: Positive | None = None
    """The highest frequency that it was trained on, in Hz."""
    band_limited: bool = True
    """Whether the graph limits its input to the band by itself, as trained models do."""
    amplitude_range: tuple[float, float] | None = None
    """The lowest and the highest peak of u that it was trained on."""
    state: dict[str, str] | None = None
    """Each input that holds a part of the state, with the output that gives its next value."""
    inputs: tuple[str, ...] = ()
    """The columns that a table model takes."""
    targets: tuple[str, ...] = ()
    """The columns that it predicts."""
    warnings: tuple[str, ...] = ()
    """Repeated with every result that uses the model, such as a failed leakage check."""
    provenance: dict[str, Any] = Field(default_factory=dict)
    """The settings and the files that it was made from."""
    details: dict[str, Any] = Field(default_factory=dict)
    """Whatever else its user needs, such as the calibration of a table model."""


def model_bytes(model: "GraphProto | ModelProto", info: ModelInfo) -> bytes:
    """Make the content of a model file.

    Parameters
    ----------
    model
        An ONNX model, or a bare graph. That must keep to opset 17, which every onnxruntime reads.
    info
        What the file is to say about itself.
    """
    import onnx

    if isinstance(model, onnx.GraphProto):
        opset = onnx.helper.make_opsetid("", 17)
        model = onnx.helper.make_model(model, ir_version=8, opset_imports=[opset])
    model.producer_name, model.producer_version = "romflame", __version__
    if info.state:
        text = info.model_copy(update={"format": FORMAT}).model_dump_json()
    else:
        text = info.model_dump_json(exclude={"state"})
    onnx.helper.set_model_props(model, {_KEY: text})
    with refusing("a valid ONNX model"):
        onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def read_model_info(model: "ModelProto") -> ModelInfo | None:
    """Return what an ONNX model says about itself, or None if romflame did not write it.

    Parameters
    ----------
    model
        The model, as `onnx.load` gives it.
    """
    return info_in({entry.key: entry.value for entry in model.metadata_props})


def info_in(metadata: Mapping[str, str]) -> ModelInfo | None:
    """Return the `ModelInfo` in a model's metadata, or None if romflame did not write the file.

    Parameters
    ----------
    metadata
        The model's properties, such as `get_modelmeta().custom_metadata_map` of a session.
    """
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
    """Open an ONNX model in onnxruntime, on one thread, with bounds on its time and memory.

    Parameters
    ----------
    content
        The bytes of a model that holds all its weights itself.
    optimised
        Whether onnxruntime may merge nodes.

    Returns
    -------
    Any
        An object like onnxruntime's `InferenceSession`, whose `run` fails with an `InputError`.
    """
    if b"location" in content:  # every reference to another file has this key
        import onnx

        with refusing("ONNX"):
            _refuse_external_data(onnx.load_from_string(content))
    return BoundedSession(content, optimised)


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
