"""Telling chaos from noise: a return map predicts chaos far better than any linear filter does.

The test is that of Sugihara and May (Nature 344, 1990), with a linear predictor as the yardstick,
since tones and noise-driven modes leave nothing for a map to add.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from romflame.arrays import Reals
from romflame.signals.resample import resampled

_PER_PERIOD = 8
_MOST_PERIODS = 600
_NEIGHBOURS = 16


def is_chaotic(signal: Reals, dt: float, frequency: float) -> bool:
    """Whether the map cuts the error a period ahead by a quarter. It needs 40 periods."""
    from scipy.spatial import KDTree

    step = max(dt, 1 / (_PER_PERIOD * frequency))
    recent = signal[-round(_MOST_PERIODS / (frequency * dt)) :]
    count, period = int((len(recent) - 1) * dt / step), round(1 / (frequency * step))
    if count < 40 * period + 24:
        return False
    recent = recent - np.median(recent)
    bound = 2 * np.quantile(abs(recent), 0.99)  # one glitch would spoil the linear filter
    values = resampled(recent.clip(-bound, bound), dt, step, 0.0, count)[12:-12]
    windows = sliding_window_view((values - values.mean()) / values.std(), 5 * period)
    past, future = windows[:, : 4 * period], windows[:, -1]
    linear_error = future - past @ np.linalg.lstsq(past, future)[0]

    states = past[:, : -period - 1 : -max(1, period // 4)][:, :4]
    # Each half is predicted from the other, so that no point is its own neighbour.
    half, map_error = len(states) // 2, []
    for known, asked in ((slice(half), slice(half, None)), (slice(half, None), slice(half))):
        queries, wanted = states[asked][::3], future[asked][::3]
        nearest = KDTree(states[known]).query(queries, _NEIGHBOURS)[1]
        offsets = states[known][nearest] - queries[:, None]
        design = np.concatenate([np.ones((*nearest.shape, 1)), offsets], axis=2)
        gram = design.mT @ design
        gram[:, 1:, 1:] += 1e-3 * np.eye(offsets.shape[2]) * (offsets**2).sum((1, 2))[:, None, None]
        planes = np.linalg.solve(
            gram + 1e-12 * np.eye(gram.shape[1]), design.mT @ future[known][nearest, None]
        )
        map_error.append(wanted - planes[:, 0, 0])
    typical = np.median(abs(linear_error))
    return bool(typical > 0.005 and np.median(abs(np.concatenate(map_error))) < 0.75 * typical)
