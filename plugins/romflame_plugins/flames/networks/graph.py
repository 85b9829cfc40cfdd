"""An ONNX graph as a function from histories to outputs, run by onnxruntime."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame import InputError, Reals
from romflame.io import new_session
from romflame_plugins.flames.networks.keys import MOST_TAPS
from romflame_plugins.flames.networks.reading import dtype_of, inputs_of, shape_of

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto

_Layout = tuple[tuple[int, ...], int | None, int]
"""The shape of one case, the number of cases if it is fixed, and the axis that they lie along."""


@dataclass(frozen=True, eq=False)
class OnnxGraph:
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
    def of(
        cls, model: "ModelProto", taps: int | None, name_of_q: Callable[[list[str]], str]
    ) -> "OnnxGraph":
        inputs, outputs = inputs_of(model), [value.name for value in model.graph.output]
        if len(inputs) != 1:
            raise InputError(
                f"expected one input, the history of u, found {len(inputs)}: "
                f"{', '.join(value.name for value in inputs)}. If the others are a recurrent "
                'network\'s state, pair each with its next value as state = { INPUT = "OUTPUT" }; '
                f"the outputs are {', '.join(outputs)}. If they come from a Keras Normalization "
                "layer, export the model without it, and give its mean and deviation as "
                "input_offset and input_scale"
            )
        names, dtype = (inputs[0].name, name_of_q(outputs)), dtype_of(inputs[0])
        content, problems = model.SerializeToString(), []
        for shape, cases, batch_axis in _layouts(inputs[0], taps):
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
        except ValueError as error:
            return str(error)
        rounding = 100 * np.finfo(np.result_type(first, np.float16)).eps * abs(first).max()
        if (abs(first - second) > rounding + 1e-4 * abs(first)).any():
            return (
                "its answer to one history depends on the others in the batch. Export it in "
                "evaluation mode; a recurrent layer of torch needs batch_first=True for an input "
                "of [batch, time, 1]"
            )
        return None

    def _for_one_case(self) -> "OnnxGraph":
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
    given = shape_of(value) or [0, 0]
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
    if math.prod(shape) > MOST_TAPS:
        raise InputError(f"expected a history of at most {MOST_TAPS:,} samples, found {shown}")
    return tuple(shape), 1 if batch_axis is None else given[batch_axis] or None, batch_axis or 0
