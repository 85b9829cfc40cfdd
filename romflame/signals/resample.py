"""A signal on another time grid, without aliasing and without delay."""

from math import ceil, isclose

import numpy as np

from romflame.arrays import Reals
from romflame.signals.interpolation import interpolate, lowpass_pulse

REACH = 12
"""How many of the coarser steps the filter spans on either side of a sample."""
PASS_BAND = 0.4
"""What `resampled` keeps, over the coarser rate. From 0.6 on it is 80 dB down."""

_CHUNK = 1 << 17


def resampled(values: Reals, step: float, dt: float, start: float, count: int) -> Reals:
    """`count` values `dt` apart, from `start` seconds after the first of `values` on."""
    from scipy.fft import irfft, next_fast_len, rfft

    first = round(start / step)
    if isclose(step, dt, rel_tol=1e-9) and abs(start / step - first) < 1e-3:
        return values[first : first + count]
    # The low-pass works on a grid so fine that local polynomials are exact between its points.
    coarse = max(step, dt)
    factor = ceil(4 * step / coarse)
    fine, margin = step / factor, ceil(REACH * coarse / step) + 4
    lags = np.arange(-margin * factor, margin * factor + 1) * fine
    pulse = lowpass_pulse(lags, 0.5 / coarse, REACH * coarse, 80)
    pulse *= factor / pulse.sum()
    # Continued through its end points, the signal has neither a jump nor a kink there.
    spread = np.zeros((len(values) + 2 * margin) * factor)
    spread[::factor] = np.pad(values - values.mean(), margin, "reflect", reflect_type="odd")
    size = next_fast_len(len(spread) + len(pulse), real=True)
    smooth = irfft(rfft(spread, size) * rfft(pulse, size), size)
    positions = (start + np.arange(count) * dt) / fine + 2 * margin * factor
    parts = np.split(positions, range(_CHUNK, count, _CHUNK))
    return np.asarray(np.concatenate([interpolate(smooth, part) for part in parts]) + values.mean())


def evenly_spaced(time: Reals, values: Reals) -> tuple[Reals, float]:
    """A signal with varying steps on an even grid that resolves most of them, and its step."""
    from scipy.interpolate import CubicSpline

    steps = np.diff(time)
    count = ceil((time[-1] - time[0]) / max(np.quantile(steps, 0.1), steps.mean() / 4))
    even, step = np.linspace(0, time[-1] - time[0], count + 1, retstep=True)
    return CubicSpline(time - time[0], values)(even), float(step)
