"""A flame model in discrete time, and the memory it runs in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from romflame._jit import calls
from romflame._jit.calls import address_of
from romflame._jit.compile import jit
from romflame.arrays import Reals

_LINE = 8  # float64 values in a cache line; vector loads that straddle two are half as fast


@dataclass(frozen=True, eq=False)
class Kernel:
    """Two functions of (parameters, state, u), with u the value at the new time step.

    `output` returns q at that step. The time loop may try several values of u, so it must not
    change what later calls return. `advance` then commits the step. The state is a flat float64
    array, all zeros at rest.

    If both functions are compiled with `romflame.jit`, `parameters` is a flat float64 array and
    the loop never leaves machine code. For plain Python functions it may be anything.
    """

    output: Callable[[Any, Reals, float], float]
    advance: Callable[[Any, Reals, float], None]
    parameters: Any
    state_size: int
    dt: float | None = None
    """The step it takes, if that is not the one it was asked for."""
    parts: tuple["Kernel", ...] = ()
    """Kernels it calls. Their handles are put before its parameters, their states after its own."""

    @property
    def compiled(self) -> bool:
        return self._jitted and all(part.compiled for part in self.parts)

    @property
    def _jitted(self) -> bool:
        return calls.is_compiled(self.output) and calls.is_compiled(self.advance)

    @property
    def _total_size(self) -> int:
        return _whole_lines(self.state_size) + sum(part._total_size for part in self.parts)


def _whole_lines(size: int) -> int:
    return -(-size // _LINE) * _LINE


def aligned(values: Reals) -> Reals:
    """A float64 copy that starts on a cache line."""
    room = np.empty(values.size + _LINE)
    copy = room[-room.ctypes.data // 8 % _LINE :][: values.size]
    copy[:] = values
    return copy


class Runner:
    """Kernels at rest, each with its part of one flat `state`, ready for compiled code to call."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.state = aligned(np.zeros(sum(kernel._total_size for kernel in kernels)))
        self._kept_alive: list[object] = []
        self.handles = np.array(self._link_all(kernels, self.state), dtype=np.int64)

    def _link_all(self, kernels: Sequence[Kernel], state: Reals) -> list[int]:
        ends = np.cumsum([kernel._total_size for kernel in kernels], dtype=int)
        return list(map(self._link, kernels, np.split(state, ends)))

    def _link(self, kernel: Kernel, state: Reals) -> int:
        parts = self._link_all(kernel.parts, state[_whole_lines(kernel.state_size) :])
        if not parts:
            state = state[: kernel.state_size]
        output, advance, parameters = kernel.output, kernel.advance, kernel.parameters
        if not kernel._jitted:
            bound = partial(output, parameters, state), partial(advance, parameters, state)
            self._kept_alive.append(bound)
            output, advance = calls.python_output, calls.python_advance
            parameters = [id(function) for function in bound]
        # Addresses have fewer than 53 bits, so float64 holds them exactly.
        parameters = aligned(np.concatenate([parts, parameters]))
        functions = address_of(output, calls.OUTPUT), address_of(advance, calls.ADVANCE)
        arrays = parameters.ctypes.data, parameters.size, state.ctypes.data, state.size
        handle = np.array([*functions, *arrays], dtype=np.int64)
        self._kept_alive += [kernel, parameters, handle]
        return int(handle.ctypes.data)

    def output(self, u: float) -> float:
        """The first kernel's q, were u the next value."""
        return calls.call_output(self.handles[0], float(u))

    def advance(self, u: float) -> None:
        calls.call_advance(self.handles[0], float(u))

    def drive(self, u: Reals, kernel: int = 0) -> Reals:
        """Step a kernel through the signal u, and return q."""
        u = np.array(u, dtype=float)
        q = np.empty(len(u))
        for start in range(0, len(u), 1 << 16):  # in pieces, so that Ctrl-C is heard
            _drive(self.handles[kernel], u[start : start + (1 << 16)], q[start:])
        return q


@jit
def _drive(handle: int, u: Reals, q: Reals) -> None:
    for step in range(len(u)):
        q[step] = calls.call_output(handle, u[step])
        calls.call_advance(handle, u[step])
