"""Run a kernel that has a step of its own at any other step, fixed or varying, without delay.

Times are counted in the inner kernel's steps. The inner kernel is given u by cubic interpolation
at every point of its grid that has been passed. It is then tried on its next point, with a u that
continues through the present sample, and q is interpolated back to the present.

A kernel may have further inputs and outputs beside u and q. It keeps them in this order at the
start of its state, and the adapter keeps them from `PORTS` on in its own.
"""

from math import isclose

import numpy as np

from romflame._jit.calls import call_advance, call_output
from romflame._jit.compile import inlined, without_allocation
from romflame.arrays import Reals
from romflame.flame.kernel import Kernel
from romflame.flame.mean_kernel import mean_kernel

STEP = 0
"""The place in the state for the length of the coming outer step, in s, where it varies."""
PORTS = 1
_MOST_COPIES = 16

_HANDLE, _INNER_DT, _OUTER_DT, _INNER_SIZE, _INPUTS, _OUTPUTS, _FIRST_PHASE = range(7)
# After the ports come the way from the last inner point to the last outer sample, the last two
# outer steps, and then the histories, newest first. Each input has three outer samples and four
# inner points, and each output three inner points.
_PHASE, _GAPS, _HISTORIES = 0, 1, 3
_OUTER, _PER_INPUT, _PER_OUTPUT = 3, 7, 3

_Weights = tuple[float, float, float, float]


def at_step(kernel: Kernel, dt: float) -> Kernel:
    """The kernel itself if it takes steps of `dt`, or else adapters around it.

    A nonlinear kernel that is sampled at the rate F makes lines at mF ± kf from a tone f. In the
    mean of M copies whose steps are evenly staggered, all cancel but those where M divides m.
    """
    if kernel.dt is None or isclose(kernel.dt, dt, rel_tol=1e-9):
        return kernel
    copies = min(round(kernel.dt / dt), _MOST_COPIES) if kernel.aliases else 1
    if copies <= 1:
        return adapted(kernel, kernel.dt, dt)
    return mean_kernel([adapted(kernel, kernel.dt, dt, phase=k / copies) for k in range(copies)])


def adapted(
    kernel: Kernel,
    inner_dt: float,
    outer_dt: float,
    inputs: int = 0,
    outputs: int = 0,
    phase: float = 0.0,
) -> Kernel:
    """`inputs` and `outputs` count those beside u and q. Time 0 is `phase` into an inner step."""
    own = _HISTORIES + _PER_INPUT * (inputs + 1) + _PER_OUTPUT * (outputs + 1)
    # The state has room to put aside itself and the inner kernel's while a value is tried.
    size = PORTS + inputs + outputs + 2 * own + kernel._total_size
    parameters = np.array([inner_dt, outer_dt, kernel._total_size, inputs, outputs, phase], float)
    return Kernel(_output, _advance, parameters, size, parts=(kernel,))


@inlined
def _places(parameters: Reals, state: Reals) -> tuple[int, int, int, int, int]:
    """The further inputs and outputs, and where the clock, the outputs and the inner state are."""
    inputs, outputs = int(parameters[_INPUTS]), int(parameters[_OUTPUTS])
    clock = PORTS + inputs + outputs
    answers = clock + _HISTORIES + _PER_INPUT * (inputs + 1)
    return inputs, outputs, clock, answers, len(state) - int(parameters[_INNER_SIZE])


@inlined
def _cubic(at: float, a: float, b: float, c: float, d: float) -> _Weights:
    """The weights of the values at the times a, b, c and d in the cubic through them."""
    return (
        (at - b) * (at - c) * (at - d) / ((a - b) * (a - c) * (a - d)),
        (at - a) * (at - c) * (at - d) / ((b - a) * (b - c) * (b - d)),
        (at - a) * (at - b) * (at - d) / ((c - a) * (c - b) * (c - d)),
        (at - a) * (at - b) * (at - c) / ((d - a) * (d - b) * (d - c)),
    )


@inlined
def _mixed(weights: _Weights, first: float, state: Reals, others: int) -> float:
    older = weights[2] * state[others + 1] + weights[3] * state[others + 2]
    return float(weights[0] * first + weights[1] * state[others] + older)


@inlined
def _push(state: Reals, history: int, size: int, value: float) -> None:
    for i in range(history + size - 1, history, -1):
        state[i] = state[i - 1]
    state[history] = value


@inlined
def _outer_step(parameters: Reals, state: Reals) -> float:
    return float((state[STEP] or parameters[_OUTER_DT]) / parameters[_INNER_DT])


@inlined
def _phase(parameters: Reals, state: Reals, clock: int) -> float:
    return float(state[clock + _PHASE] if state[clock + _GAPS] else parameters[_FIRST_PHASE])


@without_allocation
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    inputs, outputs, clock, answers, inner = _places(parameters, state)
    handle, step = int(parameters[_HANDLE]), _outer_step(parameters, state)
    last_gap, gap_before = state[clock + _GAPS] or step, state[clock + _GAPS + 1] or step
    phase, first = _phase(parameters, state, clock) + step, clock + _HISTORIES
    while phase >= 1:
        phase -= 1
        # After a sliver of a step, a cubic would magnify the noise between two close samples.
        if min(last_gap, gap_before) < 0.02 * step:
            weights = (1 - phase / step, phase / step, 0.0, 0.0)
        else:
            weights = _cubic(phase, 0.0, step, step + last_gap, step + last_gap + gap_before)
        for i in range(inputs + 1):
            history = first + _PER_INPUT * i
            passed = _mixed(weights, state[PORTS + i - 1] if i else u, state, history)
            _push(state, history + _OUTER, _PER_INPUT - _OUTER, passed)
            if i:
                state[inner + i - 1] = passed
        _push(state, answers, _PER_OUTPUT, call_output(handle, state[first + _OUTER]))
        for i in range(outputs):
            _push(state, answers + _PER_OUTPUT * (i + 1), _PER_OUTPUT, state[inner + inputs + i])
        call_advance(handle, state[first + _OUTER])
    state[clock + _PHASE] = phase
    _push(state, clock + _GAPS, 2, step)
    for i in range(inputs + 1):
        _push(state, first + _PER_INPUT * i, _OUTER, state[PORTS + i - 1] if i else u)


@without_allocation
def _present(parameters: Reals, state: Reals, phase: float, u: float) -> float:
    inputs, outputs, clock, answers, inner = _places(parameters, state)
    # An inner point just behind the present sample would make the continuation ill-conditioned.
    skip = 1 if phase < 0.25 else 0
    weights = _cubic(1.0 + skip, phase + skip, 0.0, -1.0, -2.0)
    points = clock + _HISTORIES + _OUTER + skip
    for i in range(inputs):
        state[inner + i] = _mixed(weights, state[PORTS + i], state, points + _PER_INPUT * (i + 1))
    tried = call_output(int(parameters[_HANDLE]), _mixed(weights, u, state, points))
    weights = _cubic(phase, 1.0, 0.0, -1.0, -2.0)
    for i in range(outputs):
        history = answers + _PER_OUTPUT * (i + 1)
        state[PORTS + inputs + i] = _mixed(weights, state[inner + inputs + i], state, history)
    return _mixed(weights, tried, state, answers)


@without_allocation
def _output(parameters: Reals, state: Reals, u: float) -> float:
    _, outputs, clock, answers, inner = _places(parameters, state)
    phase = _phase(parameters, state, clock) + _outer_step(parameters, state)
    if phase < 1:
        return _present(parameters, state, phase, u)
    spare = answers + _PER_OUTPUT * (outputs + 1)
    own_size, inner_size = spare - clock, len(state) - inner
    _copy(state, clock, spare, own_size)
    _copy(state, inner, spare + own_size, inner_size)
    _advance(parameters, state, u)
    q = _present(parameters, state, state[clock + _PHASE], u)
    _copy(state, spare, clock, own_size)
    _copy(state, spare + own_size, inner, inner_size)
    return q


@without_allocation
def _copy(state: Reals, source: int, target: int, size: int) -> None:
    values, copies = state[source:], state[target:]
    for i in range(size):
        copies[i] = values[i]
