"""Skipping the linear growth of a run, where that cannot change its outcome."""

import numpy as np

from romflame.case.schema import Start
from romflame.flame.describing_function import rough_gains
from romflame.freqdomain.eigenproblem import motions
from romflame.freqdomain.linear_stability import LinearStability

_AMPLITUDES = np.array([0.005, 0.01, 0.02, *np.geomspace(0.04, 0.8, 17)])
_LARGEST_LOSS, _LARGEST_SHIFT = 0.85, 2.0
"""How far saturation may have lowered the growth rate, and moved the eigenvalue in any direction,
as shares of the growth rate."""


def head_start(rest: LinearStability) -> Start | None:
    """The only growing mode, at the largest amplitude up to which it surely keeps growing.

    A run from rest must pass through that state: all other modes die away, and no cycle lies
    below it. Several growing modes race each other, so they get no head start.
    """
    combustor, settings = rest.combustor, rest.combustor.case.run
    scripted = settings.duration or settings.start or settings.ramps or combustor.disturbed
    if scripted or not 0 < settings.kick <= 0.1 or combustor.linear or not combustor.flames:
        return None
    if len(rest.growing) != 1 or not rest.growing[0].imag:
        return None
    loop, s, flames = rest.loop, rest.growing, len(combustor.flames)
    frequency, u, q = s.imag / (2 * np.pi), np.ones(1), np.ones(1, complex)
    if len(loop.models) > 1:
        motion = motions(loop, s)[0]
        u, q = abs(loop.acoustics.u_reading @ motion), motion[loop.acoustics.size :][:flames]
    shares = np.maximum(u / (u[:flames].max() or np.inf), 1e-3)
    gains = [
        rough_gains(model, frequency, share * _AMPLITUDES)[0] - model.transfer(1j * s.imag)
        for model, share in zip(loop.models, shares, strict=True)
    ]
    # One Newton step: the determinant with saturated gains, over its slope at the root.
    beside = s + 1e-3 * s.real
    transfers = loop.transfers(np.r_[s.repeat(len(_AMPLITUDES)), beside])
    transfers[:-1] += np.transpose(gains)
    with np.errstate(divide="ignore"):
        logs = loop.acoustics.log_determinant(np.r_[s.repeat(len(_AMPLITUDES)), beside], transfers)
    shifts = -1e-3 * np.exp(logs[:-1] - logs[-1])
    used = np.maximum(-shifts.real / _LARGEST_LOSS, abs(shifts) / _LARGEST_SHIFT)
    if not (count := int(np.cumprod(used < 1).sum())):
        return None
    around = slice(count - 1, count + 1)
    amplitude, shift = (np.interp(1, used[around], each[around]) for each in (_AMPLITUDES, shifts))
    pairs = tuple((z.real, z.imag) for z in q.tolist())
    frequency += shift.imag * s.real / (2 * np.pi)
    return Start(frequency=frequency[0], amplitude=amplitude, q=pairs)
