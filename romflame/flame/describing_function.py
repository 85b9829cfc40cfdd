"""The describing function (FDF) of any flame model, and its higher harmonics."""

from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Complexes, Progress, Reals
from romflame.errors import InputError
from romflame.flame.interface import FlameModel

if TYPE_CHECKING:
    pass


def forced_harmonics(
    model: FlameModel,
    frequency: Reals,
    amplitude: Reals,
    count: int,
    progress: Progress | None = None,
) -> Complexes:
    """q's first `count` harmonics for u = amplitude × cos: [amplitudes, frequencies, count]."""
    q = np.empty((len(frequency), len(amplitude), count), complex)
    step = max(1, 64 // len(amplitude))
    for start in range(0, len(frequency), step):
        some = frequency[start : start + step]
        u = np.zeros((len(some) * len(amplitude), count + 1), complex)
        u[:, 1] = np.tile(amplitude, len(some))
        answer = model.periodic(np.repeat(some, len(amplitude)), u, max(128, 16 * count))
        q[start : start + step] = answer[:, 1:].reshape(len(some), len(amplitude), count)
        if progress:
            progress(start + len(some), len(frequency))
    if not np.isfinite(q).all():
        i, j, _ = np.argwhere(~np.isfinite(q))[0]
        raise InputError(
            f"the flame model gives NaN or infinity at {frequency[i]:g} Hz and amplitude "
            f"{amplitude[j]:g}"
        )
    return q.swapaxes(0, 1)


def rough_gains(model: FlameModel, frequency: Reals, amplitude: Reals) -> Complexes:
    """q/u at the fundamental, good enough to search or to draw: [frequencies, amplitudes]."""
    u = np.zeros((len(frequency) * len(amplitude), 2), complex)
    u[:, 1] = np.tile(amplitude, len(frequency))
    q = model.periodic(np.repeat(frequency, len(amplitude)), u, 24)[:, 1]
    return np.asarray(q.reshape(len(frequency), -1) / amplitude)
