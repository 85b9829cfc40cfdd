"""A flame model in discrete time, and the memory it runs in."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from romflame._jit import calls
from romflame._jit.calls import BATCH, Handles, address_of
from romflame._jit.compile import inlined, without_allocation
from romflame.arrays import Integers, Reals

_LINE = 8  # float64 values in a cache line; vector loads that straddle two are half as fast
_POSITION, _HANDLE, _IN_BATCH = range(3)  # the columns of `Runner.batches`


@dataclass(frozen=True, eq=False)
class Kernel:
    """A flame model in discrete time: two functions of `(parameters, state, u)`.

    In both, u is the value at the new time step. The state is a flat float64 array, which is all
    zeros at rest. If both functions are compiled with `romflame.jit`, the time loop never leaves
    machine code.
    """

    output: Callable[[Any, Reals, float], float]
    """Returns q at the new step. The time loop may try several u, so it commits nothing."""
    advance: Callable[[Any, Reals, float], None]
    """Commits the step."""
    parameters: Any
    """A flat float64 array for compiled functions; anything for plain Python ones."""
    state_size: int
    """The length of the state."""
    dt: float | None = None
    """The step it takes, in s, if that is not the one it was asked for."""
    parts: tuple["Kernel", ...] = ()
    """Kernels it calls. Their handles are put before its parameters, their states after its own."""
    batched: tuple[Callable[..., Any], Callable[..., None]] | None = None
    """Compiled forms of `output` and `advance` that take the handles and the u of four copies."""
    aliases: bool = False
    """Whether its own step may be too coarse for the harmonics that it makes. At a finer step, it
    then runs as the mean of several copies whose steps are staggered."""

    @property
    def compiled(self) -> bool:
        """Whether it runs in machine code, with all its parts."""
        return self._jitted and all(part.compiled for part in self.parts)

    @property
    def _jitted(self) -> bool:
        return calls.is_compiled(self.output) and calls.is_compiled(self.advance)

    @property
    def _batches(self) -> bool:
        return bool(self.batched and self._jitted) and all(part._batches for part in self.parts)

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
    """Kernels at rest, each with its part of one flat `state`, ready for compiled code to call.

    `handles` reach one kernel each, and `batches` all of them, through `output_all` and
    `advance_all`. A kernel that is listed several times has a state for each, and one set of
    parameters.
    """

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.state = aligned(np.zeros(sum(kernel._total_size for kernel in kernels)))
        self._kept_alive: list[object] = []
        self._parameters: dict[Kernel, Reals] = {}
        copies = defaultdict[Kernel, list[int]](list)
        for position, kernel in enumerate(kernels):
            copies[kernel].append(position)
        # Functions for batches are compiled only where they will be called.
        self._batching = any(len(positions) >= BATCH for positions in copies.values())
        self.handles = np.array(self._link_all(kernels, self.state), dtype=np.int64)
        entries = [entry for each in copies.items() for entry in self._entries(*each)]
        self.batches = np.array(entries, np.int64).reshape(-1, 3)

    def _entries(self, kernel: Kernel, positions: list[int]) -> Iterator[tuple[int, int, bool]]:
        """Each copy's position and handle, and whether it is in a batch."""
        in_batches = len(positions) // BATCH * BATCH * kernel._batches
        for count, position in enumerate(positions):
            yield position, self.handles[position], count < in_batches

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
        if parts or not kernel._jitted or kernel not in self._parameters:
            # Addresses have fewer than 53 bits, so float64 holds them exactly.
            self._parameters[kernel] = aligned(np.concatenate([parts, parameters]))
        parameters = self._parameters[kernel]
        functions = address_of(output, calls.OUTPUT), address_of(advance, calls.ADVANCE)
        arrays = parameters.ctypes.data, parameters.size, state.ctypes.data, state.size
        batched = [0, 0]
        if self._batching and kernel.batched:
            batched = list(map(address_of, kernel.batched, (calls.OUTPUTS, calls.ADVANCES)))
        handle = np.array([*functions, *arrays, *batched], dtype=np.int64)
        self._kept_alive += [parameters, handle]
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


@without_allocation
def _drive(handle: int, u: Reals, q: Reals) -> None:
    for step in range(len(u)):
        q[step] = calls.call_output(handle, u[step])
        calls.call_advance(handle, u[step])


@inlined
def _batch_at(batches: Integers, row: int, column: int) -> Handles:
    first, second = batches[row, column], batches[row + 1, column]
    return first, second, batches[row + 2, column], batches[row + 3, column]


@inlined
def output_all(batches: Integers, u: Reals, q: Reals) -> None:
    """Fill q with the output of every kernel of a `Runner`, each at its own u."""
    row = 0
    while row < len(batches):
        if batches[row, _IN_BATCH]:
            a, b, c, d = _batch_at(batches, row, _POSITION)
            handles = _batch_at(batches, row, _HANDLE)
            q[a], q[b], q[c], q[d] = calls.call_outputs(handles, (u[a], u[b], u[c], u[d]))
            row += BATCH
        else:
            position = batches[row, _POSITION]
            q[position] = calls.call_output(batches[row, _HANDLE], u[position])
            row += 1


@inlined
def advance_all(batches: Integers, u: Reals) -> None:
    """Commit a step of every kernel of a `Runner`, each with its own u."""
    row = 0
    while row < len(batches):
        if batches[row, _IN_BATCH]:
            a, b, c, d = _batch_at(batches, row, _POSITION)
            calls.call_advances(_batch_at(batches, row, _HANDLE), (u[a], u[b], u[c], u[d]))
            row += BATCH
        else:
            calls.call_advance(batches[row, _HANDLE], u[batches[row, _POSITION]])
            row += 1
