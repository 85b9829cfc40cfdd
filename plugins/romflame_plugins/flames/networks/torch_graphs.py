"""ONNX graphs of torch modules, each with the answer that the module itself gives."""

import copy
import inspect
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from romflame import InputError, Reals
from romflame_plugins.flames.networks.rewriting import make_runnable


def _copy_of(network: torch.nn.Module) -> torch.nn.Module:
    """The caller's module keeps its device, precision and training mode."""
    with _explained("the module cannot be copied to the processor in float32"):
        return copy.deepcopy(network).cpu().float()


def graph_of_window(
    network: torch.nn.Module, u: Reals, oldest_first: bool, shape: tuple[int, ...]
) -> tuple[onnx.ModelProto, Reals]:
    flame, histories = _Window(_copy_of(network), shape, oldest_first).eval(), torch.from_numpy(u)
    advice = (
        f"expected a module that maps one tensor of shape [batch, {str(list(shape))[1:]} to one "
        "tensor, q. Give `shape` for another input, such as (1, taps) for a convolution; or "
        "`state` for a module that takes a step at a time; or wrap a recurrent one so that it "
        "returns its last step"
    )
    with torch.no_grad(), _explained(advice):
        expected = flame(histories).numpy()
    batched = {"u_history": {0: "batch"}, "q": {0: "batch"}}
    return _graph(flame, (histories[:1],), ["u_history"], ["q"], batched), expected


def graph_of_step(
    network: torch.nn.Module, signal: Reals, shape: tuple[int, ...], example: Any
) -> tuple[onnx.ModelProto, Reals]:
    step, u = _Step(_copy_of(network), shape, example).eval(), torch.from_numpy(signal)
    state, expected = step.zeros, []
    advice = (
        f"expected a module that maps u, of shape {[1, *step.shape]}, and its state to q and the "
        "next state. `shape` is that of u without its batch, such as (1, 1) for a sequence of one"
    )
    with torch.no_grad(), _explained(advice):
        for sample in u.reshape(-1, 1, 1):
            q, *state = step(sample, *state)
            if [each.shape for each in state] != [each.shape for each in step.zeros]:
                raise ValueError(f"found a next state of {[list(each.shape) for each in state]}")
            expected.append(q.numpy()[0])
    names = ["h", "c"][: len(state)] if len(state) <= 2 else [f"h{k}" for k in range(len(state))]
    outputs = ["q", *(f"{name}_next" for name in names)]
    return _graph(step, (u[:1, None], *step.zeros), ["u", *names], outputs), np.array(expected)


class _Window(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, shape: tuple[int, ...], oldest_first: bool) -> None:
        super().__init__()
        self.module, self.shape, self.oldest_first = module, shape, oldest_first

    def forward(self, history: torch.Tensor) -> Any:
        ordered = history.flip(1) if self.oldest_first else history
        return self.module(ordered.reshape(-1, *self.shape)).reshape(history.shape[0], -1)


class _Step(torch.nn.Module):
    """The module with its state as separate tensors, however it nests them itself."""

    def __init__(self, module: torch.nn.Module, shape: tuple[int, ...], state: Any) -> None:
        super().__init__()
        self.module, self.shape, self.example = module, shape, state
        if not (examples := list(_leaves(state))) or not all(hasattr(x, "shape") for x in examples):
            raise InputError(
                "state: expected the state as the module takes it, such as torch.zeros(1, 16) or "
                f"a tuple of tensors, found {state!r:.80}"
            )
        self.zeros = [torch.zeros(each.shape) for each in examples]
        self.as_arguments = False
        if isinstance(state, tuple | list) and not isinstance(module, torch.jit.ScriptModule):
            self.as_arguments = len(inspect.signature(module.forward).parameters) > len(state) > 1

    def forward(self, u: torch.Tensor, *flat: torch.Tensor) -> tuple[torch.Tensor, ...]:
        state, u = _nested_like(self.example, iter(flat)), u.reshape(1, *self.shape)
        q, *following = _leaves(
            self.module(u, *state) if self.as_arguments else self.module(u, state)
        )
        return q.reshape(1, -1), *following


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, tuple | list):
        for each in nested:
            yield from _leaves(each)
    else:
        yield nested


def _nested_like(example: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(example, tuple | list):
        return tuple(_nested_like(each, leaves) for each in example)
    return next(leaves)


def _graph(
    module: torch.nn.Module,
    example: tuple[torch.Tensor, ...],
    inputs: list[str],
    outputs: list[str],
    free_axes: dict[str, dict[int, str]] | None = None,
) -> onnx.ModelProto:
    file = io.BytesIO()
    advice = (
        "torch cannot write this module as ONNX. Replace the operation that it names by an equal "
        "one, or export the module with torch.onnx.export(..., dynamo=True) and load that file"
    )
    with warnings.catch_warnings(action="ignore"), _PoolingAsSlices(), _explained(advice):
        # The exporter cannot enter a module from `torch.jit.load` that a plain one holds.
        if any(isinstance(each, torch.jit.ScriptModule) for each in module.modules()):
            module = torch.jit.trace(module, example, check_trace=False)  # type: ignore[no-untyped-call]
        torch.onnx.export(
            module,
            example,
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes=free_axes,
        )
    model = onnx.load_from_string(file.getvalue())
    make_runnable(model)
    return model


@contextmanager
def _explained(advice: str) -> Iterator[None]:
    """A user's module, and torch's exporter, may raise anything."""
    try:
        yield
    except Exception as error:
        cause = str(error).partition("[Caused by")[0].strip()
        raise InputError(f"{advice}. torch says: {type(error).__name__}: {cause:.400}") from None


_POOLINGS: dict[Any, tuple[Callable[..., torch.Tensor], int]] = {
    functional.adaptive_avg_pool1d: (torch.mean, 1),
    functional.adaptive_avg_pool2d: (torch.mean, 2),
    functional.adaptive_avg_pool3d: (torch.mean, 3),
    functional.adaptive_max_pool1d: (torch.amax, 1),
    functional.adaptive_max_pool2d: (torch.amax, 2),
    functional.adaptive_max_pool3d: (torch.amax, 3),
}


class _PoolingAsSlices(TorchFunctionMode):
    """ONNX has no adaptive pooling. A history has one length, so the windows can be spelled out."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in _POOLINGS:
            return func(*args, **kwargs)
        given = dict(zip(("input", "output_size"), args, strict=False)) | kwargs
        (reduce, axes), x = _POOLINGS[func], given["input"]
        for axis, count in enumerate(np.broadcast_to(given["output_size"], axes), -axes):
            if count is not None:
                length = int(x.shape[axis])
                ends = [(k * length // count, -(-(k + 1) * length // count)) for k in range(count)]
                x = torch.cat([reduce(x.narrow(axis, a, b - a), axis, True) for a, b in ends], axis)
        return x
