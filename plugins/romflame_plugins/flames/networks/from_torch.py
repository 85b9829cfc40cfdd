"""The exporter behind `romflame.export` for torch modules."""

import copy
import io
import warnings
from typing import TYPE_CHECKING, Any

from romflame import InputError, Reals

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(
    network: Any, histories: Reals, oldest_first: bool, shape: tuple[int, ...]
) -> tuple["ModelProto", Reals]:
    """A torch module as a graph from `u_history` to `q`, and its own answer to `histories`."""
    import onnx
    import torch

    class Flame(torch.nn.Module):
        def __init__(self, module: torch.nn.Module) -> None:
            super().__init__()
            self.module = module

        def forward(self, history: torch.Tensor) -> torch.Tensor:
            ordered = history.flip(1) if oldest_first else history
            return self.module(ordered.reshape(-1, *shape)).reshape(history.shape[0], -1)  # type: ignore[no-any-return]

    # The caller's module keeps its device, precision and training mode.
    flame, file = Flame(copy.deepcopy(network).cpu().float()).eval(), io.BytesIO()
    try:
        with torch.no_grad():
            expected = flame(torch.from_numpy(histories)).numpy()
    except (RuntimeError, TypeError, AttributeError) as error:
        raise InputError(
            f"expected a module that maps one tensor of shape [batch, {str(list(shape))[1:]} to "
            f"one tensor, q; wrap a recurrent one so that it returns its last step: {error}"
        ) from None
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            flame,
            (torch.from_numpy(histories[:1]),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=["u_history"],
            output_names=["q"],
            dynamic_axes={"u_history": {0: "batch"}, "q": {0: "batch"}},
        )
    return onnx.load_from_string(file.getvalue()), expected
