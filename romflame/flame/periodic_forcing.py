"""The harmonics of any kernel under periodic forcing, in one compiled loop."""

import math

import numpy as np

from romflame._jit.calls import call_advance, call_output
from romflame._jit.compile import inlined, jit
from romflame.arrays import Complexes, Integers, Reals
from romflame.errors import InputError
from romflame.flame.kernel import Kernel, Runner

_RAMP = 12  # steps
_MOST_STEPS = 1e7  # of one case


def settled_harmonics(
    kernel: Kernel, dt: float, frequency: Reals, u: Complexes, settling: float | Reals
) -> Complexes:
    """Force a kernel from rest with u(t) = Re Σₖ u[:, k] exp(2πi k f t), and analyse its q.

    This is `FlameModel.periodic` for a model that has no better way.

    Parameters
    ----------
    kernel
        The model, in steps of `dt`.
    dt
        The kernel's step, in s.
    frequency
        [cases]: the fundamental f, in Hz.
    u
        [cases, harmonics]: the complex amplitudes of u, from the mean on.
    settling
        The time from rest to the period that is analysed, in s: one value, or one for each case.

    Returns
    -------
    Complexes
        The harmonics of q, in the shape of `u`. Those above the Nyquist frequency are zero.
    """
    lowest = float(np.min(frequency))
    if not 1 / lowest + np.max(settling) <= _MOST_STEPS * dt:
        raise InputError(
            f"expected to force the flame for at most {_MOST_STEPS:.0e} steps of {dt:.3g} s, "
            f"found a frequency of {lowest:g} Hz and a memory of {np.max(settling):.3g} s"
        )
    runner, periods = Runner([kernel]), 1 / (np.asarray(frequency, float) * dt)
    leads = np.ceil(np.zeros(len(u)) + settling / dt).astype(np.int64)
    q = np.zeros(u.shape, complex)
    forcing = np.array(u[:, : np.flatnonzero(u.any(axis=0)).max(initial=0) + 1], complex, order="C")
    _force(runner.handles[0], runner.state, periods, leads, forcing, q)
    q[:, 1:] *= 2 * (2 * np.arange(1, u.shape[1]) < periods[:, None])
    return q


@inlined
def _ramp(step: float) -> float:
    x = min(max(step / _RAMP, 0.0), 1.0)
    return x * x * x * (10 - 15 * x + 6 * x * x)


@jit
def _force(
    handle: int, state: Reals, periods: Reals, leads: Integers, u: Complexes, q: Complexes
) -> None:
    """The ends of the period overlap in ramps, so that it need not be a whole number of steps."""
    for case in range(len(periods)):
        state[:] = 0
        period = periods[case]
        angle = math.tau / period
        turn = complex(math.cos(angle), math.sin(angle))
        phasor = complex(math.cos(angle * leads[case]), -math.sin(angle * leads[case]))
        for step in range(-leads[case], int(period) + _RAMP + 1):
            value = 0j
            for k in range(u.shape[1] - 1, -1, -1):
                value = value * phasor + u[case, k]
            answer = call_output(handle, value.real)
            call_advance(handle, value.real)
            if step > 0:
                share = complex(answer * (_ramp(step) - _ramp(step - period)) / period)
                for k in range(q.shape[1]):
                    q[case, k] += share
                    share *= phasor.conjugate()
            phasor *= turn
