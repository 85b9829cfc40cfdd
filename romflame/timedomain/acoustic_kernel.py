"""A combustor as a kernel, so that the rate adapter can step it like a flame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from romflame._jit.calls import call_advance, call_output
from romflame._jit.compile import jit
from romflame.acoustics.model import Acoustics
from romflame.arrays import Reals
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.timedomain.coupling import (
    GOT,
    ROWS,
    TRIED,
    commit,
    coupling_at_rest,
    kernels_of,
    predict,
    run_sums,
    settle,
)
from romflame.timedomain.step_program import compile_step

# The parameters hold the handles of the ports, these arrays, and at their end where each array
# begins, where the last ends, and the size of the memory.
_FREE, _COUPLED, _INPUTS, _OUTPUTS, _SILENT, _PORTS, _AT_REST, _ARRAYS = 0, 4, 8, 9, 10, 11, 12, 13


def acoustic_kernel(
    acoustics: Acoustics, models: Sequence[FlameModel], inputs: Sequence[int], dt: float
) -> Kernel:
    """Its further inputs are these signals, and its further outputs the sensors.

    The state holds those, then the steps taken, the ports' coupling as it was committed and as it
    was last tried, and the program's memory. `models` are those of the ports.
    """
    program = compile_step(acoustics, dt, [*acoustics.disturbances, *inputs])
    given, silent = (
        np.array([program.histories[signal][0] for signal in signals], np.uint64)
        for signals in (inputs, acoustics.disturbances)
    )
    outputs = program.outputs[2 * len(acoustics.flames) :]
    at_rest = coupling_at_rest(program.feedthrough, models, acoustics.flames).ravel()
    arrays = [
        *program.free,
        *program.coupled,
        given,
        outputs,
        silent,
        program.ports.ravel(),
        at_rest,
    ]
    starts = np.cumsum([len(models), *map(len, arrays)], dtype=float)
    parameters = np.concatenate([*(array.view(float) for array in arrays), starts, [program.size]])
    size = len(given) + len(outputs) + 1 + 2 * len(at_rest) + program.size
    return Kernel(_output, _advance, parameters, size, parts=tuple(kernels_of(models, dt)))


@jit
def _array(parameters: Reals, index: int) -> Reals:
    at = len(parameters) - _ARRAYS - 2 + index
    return parameters[int(parameters[at]) : int(parameters[at + 1])]


@jit
def _places(parameters: Reals, index: int) -> Any:
    return _array(parameters, index).view(np.uint64)


@jit
def _sums(parameters: Reals, first: int) -> Any:
    targets, ends = _places(parameters, first), _places(parameters, first + 1)
    return targets, ends, _places(parameters, first + 2), _array(parameters, first + 3)


@jit
def _parts(parameters: Reals, state: Reals) -> tuple[int, Reals, Reals, Reals]:
    """The place of the count of steps, the two couplings, and the memory."""
    count = len(_array(parameters, _INPUTS)) + len(_array(parameters, _OUTPUTS))
    size = len(_array(parameters, _AT_REST))
    tried, memory = count + 1 + size, count + 1 + 2 * size
    return (
        count,
        state[count + 1 : tried],
        state[tried:memory],
        state[memory : memory + int(parameters[-1])],
    )


@jit
def _output(parameters: Reals, state: Reals, unused: float) -> float:
    count, committed, tried, memory = _parts(parameters, state)
    inputs, outputs, step = (
        _places(parameters, _INPUTS),
        _places(parameters, _OUTPUTS),
        int(state[count]),
    )
    position, mask = np.uint64(-step - 1), np.uint64(len(memory) - 1)
    for k in range(len(inputs)):
        memory[(position + inputs[k]) & mask] = state[k]
    for place in _places(parameters, _SILENT):
        memory[(position + place) & mask] = 0
    run_sums(_sums(parameters, _FREE), memory, position, mask)
    before = committed if step else _array(parameters, _AT_REST)
    for k in range(len(tried)):
        tried[k] = before[k]
    coupling = tried.reshape(ROWS, len(tried) // ROWS)
    ports = _places(parameters, _PORTS).reshape(coupling.shape[1], 3)
    predict(coupling, ports, memory, position, mask)
    for i in range(len(ports)):
        coupling[GOT, i] = call_output(int(parameters[i]), coupling[TRIED, i])
    settle(coupling, ports, parameters, _sums(parameters, _COUPLED), memory, position, mask, step)
    commit(coupling, ports, memory, position, mask)
    for k in range(len(outputs)):
        state[len(inputs) + k] = memory[(position + outputs[k]) & mask]
    return 0.0


@jit
def _advance(parameters: Reals, state: Reals, unused: float) -> None:
    """The adapter has just asked for the output with these inputs, which left the step in place."""
    count, committed, tried, _ = _parts(parameters, state)
    for k in range(len(tried)):
        committed[k] = tried[k]
    ports = len(tried) // ROWS
    for i in range(ports):
        call_advance(int(parameters[i]), tried[TRIED * ports + i])
    state[count] += 1
