"""The acoustics alone as a kernel, so that the rate adapter can step them like a flame."""

import numpy as np

from romflame._jit.compile import inlined, jit
from romflame.acoustics.model import Acoustics
from romflame.arrays import Reals
from romflame.flame.kernel import Kernel
from romflame.timedomain.loop import run_sums
from romflame.timedomain.step_program import compile_step

_ARRAYS = 11  # the parameters start with where each of so many arrays begins, and the last ends


def acoustic_kernel(acoustics: Acoustics, dt: float) -> Kernel:
    """Its further inputs are each q and each tone, and its further outputs each u and probe.

    The state holds those, then the steps taken, then the program's memory.
    """
    flames, tones = len(acoustics.flames), [tone.signal for tone in acoustics.tones]
    program = compile_step(acoustics, dt, [*acoustics.disturbances, *tones])
    u, q, probes = np.split(program.outputs, [flames, 2 * flames])
    inputs = np.array([*q, *(program.histories[signal][0] for signal in tones)], np.uint64)
    silent = np.array([program.histories[z][0] for z in acoustics.disturbances], np.uint64)
    outputs = np.concatenate([u, probes])
    arrays = [*program.free, *program.coupled, inputs, outputs, silent]
    starts = np.cumsum([_ARRAYS + 1, *map(len, arrays)], dtype=float)
    parameters = np.concatenate([starts, *(array.view(float) for array in arrays)])
    return Kernel(_output, _advance, parameters, len(inputs) + len(outputs) + 1 + program.size)


@inlined
def _array(parameters: Reals, index: int) -> Reals:
    return parameters[int(parameters[index]) : int(parameters[index + 1])]


@jit
def _output(parameters: Reals, state: Reals, unused: float) -> float:
    inputs, outputs = _array(parameters, 8).view(np.uint64), _array(parameters, 9).view(np.uint64)
    steps = len(inputs) + len(outputs)
    memory = state[steps + 1 :]
    position, mask = np.uint64(-int(state[steps]) - 1), np.uint64(len(memory) - 1)
    for k in range(len(inputs)):
        memory[(position + inputs[k]) & mask] = state[k]
    for place in _array(parameters, 10).view(np.uint64):
        memory[(position + place) & mask] = 0
    for first in (0, 4):
        targets = _array(parameters, first).view(np.uint64)
        ends = _array(parameters, first + 1).view(np.uint64)
        sources = _array(parameters, first + 2).view(np.uint64)
        sums = targets, ends, sources, _array(parameters, first + 3)
        run_sums(sums, memory, position, mask)  # type: ignore[arg-type]
    for k in range(len(outputs)):
        state[len(inputs) + k] = memory[(position + outputs[k]) & mask]
    return 0.0


@jit
def _advance(parameters: Reals, state: Reals, unused: float) -> None:
    """The adapter has just asked for the output with these inputs, which left the step in place."""
    state[len(_array(parameters, 8)) + len(_array(parameters, 9))] += 1
