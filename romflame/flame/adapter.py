"""Run a kernel that has a step of its own at any other step, fixed or varying, without delay.

Times are counted in the inner kernel's steps. The inner kernel is given u by cubic interpolation
at every point of its grid that has been passed. It is then tried on its next point, with a u that
continues through the present sample, and q is interpolated back to the present.
"""

from math import isclose

import numpy as np

from romflame.arrays import Reals
from romflame.compiled import jit
from romflame.flame.calls import call_advance, call_output
from romflame.flame.kernel import Kernel

STEP = 0
"""The place in the state for the length of the coming outer step, in s, where it varies."""

_PHASE = 1  # from the last inner point to the last outer sample
_GAPS = 2  # the last two outer steps
_OUTER_U = 4  # the last three outer samples, newest first
_INNER_U = 7  # the last four inner points
_INNER_Q = 11  # the last three inner points
_SIZE = 14


def at_step(kernel: Kernel, dt: float) -> Kernel:
    """The kernel itself if it takes steps of `dt`, or else an adapter around it."""
    if kernel.dt is None or isclose(kernel.dt, dt, rel_tol=1e-9):
        return kernel
    return adapted(kernel, kernel.dt, dt)


def adapted(kernel: Kernel, inner_dt: float, outer_dt: float) -> Kernel:
    # The state has room to put aside the inner kernel's while a value is tried.
    size = 2 * _SIZE + kernel._total_size
    parameters = np.array([inner_dt, outer_dt, kernel._total_size])
    return Kernel(_output, _advance, parameters, size, parts=(kernel,))


@jit
def _cubic(at: float, times: tuple[float, ...], first: float, others: Reals) -> float:
    """The cubic through `first` at times[0] and three `others` at the remaining times."""
    total = 0.0
    for i in range(4):
        term = first if i == 0 else others[i - 1]
        for j in range(4):
            if j != i:
                term *= (at - times[j]) / (times[i] - times[j])
        total += term
    return total


@jit
def _push(history: Reals, value: float) -> None:
    for i in range(len(history) - 1, 0, -1):
        history[i] = history[i - 1]
    history[0] = value


@jit
def _outer_step(parameters: Reals, state: Reals) -> float:
    return float((state[STEP] or parameters[2]) / parameters[1])


@jit
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    inner, step = int(parameters[0]), _outer_step(parameters, state)
    last_gap, gap_before = state[_GAPS] or step, state[_GAPS + 1] or step
    times = (0.0, -step, -step - last_gap, -step - last_gap - gap_before)
    phase = state[_PHASE] + step
    while phase >= 1:
        phase -= 1
        passed = _cubic(-phase, times, u, state[_OUTER_U:_INNER_U])
        _push(state[_INNER_Q:_SIZE], call_output(inner, passed))
        _push(state[_INNER_U:_INNER_Q], passed)
        call_advance(inner, passed)
    state[_PHASE] = phase
    _push(state[_GAPS:_OUTER_U], step)
    _push(state[_OUTER_U:_INNER_U], u)


@jit
def _present(parameters: Reals, state: Reals, phase: float, u: float) -> float:
    # An inner point just behind the present sample would make the continuation ill-conditioned.
    skip = 1 if phase < 0.25 else 0
    times = (phase, 0.0 - skip, -1.0 - skip, -2.0 - skip)
    coming = _cubic(1.0, times, u, state[_INNER_U + skip :])
    tried = call_output(int(parameters[0]), coming)
    return _cubic(phase, (1.0, 0.0, -1.0, -2.0), tried, state[_INNER_Q:])


@jit
def _output(parameters: Reals, state: Reals, u: float) -> float:
    phase = state[_PHASE] + _outer_step(parameters, state)
    if phase < 1:
        return _present(parameters, state, phase, u)
    inner_size = int(parameters[3])
    inner = len(state) - inner_size
    _copy(state, 0, _SIZE, _SIZE)
    _copy(state, inner, 2 * _SIZE, inner_size)
    _advance(parameters, state, u)
    q = _present(parameters, state, state[_PHASE], u)
    _copy(state, _SIZE, 0, _SIZE)
    _copy(state, 2 * _SIZE, inner, inner_size)
    return q


@jit
def _copy(state: Reals, source: int, target: int, size: int) -> None:
    values, copies = state[source:], state[target:]
    for i in range(size):
        copies[i] = values[i]
