"""Single points of a measured response that lie far from their neighbours."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from romflame.arrays import Complexes, Integers, Reals

_FEWEST_POINTS = 12
_REACH = 12  # points on either side, whose scatter is the yardstick


def find_outliers(frequency: Reals, values: Complexes, size: float) -> Integers:
    """Return the positions of the points that spoil an otherwise smooth response.

    Roughness is the distance of five points in a row from a cubic, once the mean delay is taken
    out. A point is an outlier if it makes that five times the median nearby and 5% of `size`,
    and if leaving it out takes 40% of that away. The first and last points always stay.

    Parameters
    ----------
    frequency
        Distinct and rising, in Hz.
    values
        The complex response at each.
    size
        What a value is small against, such as the rms gain.
    """
    if len(frequency) < _FEWEST_POINTS:
        return np.zeros(0, int)
    slope = np.median(np.angle(values[1:] * values[:-1].conj()) / np.diff(frequency))
    values = values * np.exp(-1j * slope * frequency)
    roughness = _roughness(frequency, values)
    floor = max(0.05 * size, 5 * float(np.median(roughness)))
    kept = np.ones(len(values), bool)
    for start in np.argsort(-roughness)[: np.count_nonzero(roughness > floor)]:
        nearby = np.median(roughness[max(start - _REACH, 0) : start + _REACH])
        around = np.arange(max(start - 4, 0), min(start + 9, len(values)))
        if roughness[start] < 5 * nearby or not kept[around].all():
            continue
        left = [around[around != point] for point in range(start, start + 5)]
        after = [_roughness(frequency[each], values[each]).max() for each in left]
        kept[start + np.argmin(after)] = min(after) > 0.6 * roughness[start]
    return np.flatnonzero(~kept[1:-1]) + 1


def outliers_named(frequency: Reals, where: str) -> str:
    """Return the warning about outliers at these frequencies in Hz."""
    listed = ", ".join(f"{each:.5g}" for each in frequency[:8]) + ", ..." * (len(frequency) > 8)
    found = f"point at {listed} Hz is an outlier, and is"
    if len(frequency) > 1:
        found = f"points at {listed} Hz are outliers, and are"
    return f'In {where}, the {found} left out. To keep such points, set outliers = "keep".'


def _roughness(frequency: Reals, values: Complexes) -> Reals:
    """Fourth divided differences, each scaled so that white noise keeps its size."""
    f = sliding_window_view(frequency, 5)
    gaps = (f[:, :, None] - f[:, None]) / np.ptp(f, axis=1)[:, None, None]
    weights = 1 / np.prod(gaps + np.eye(5), axis=2)
    sums = (weights * sliding_window_view(values, 5)).sum(axis=1)
    return np.asarray(abs(sums) / np.linalg.norm(weights, axis=1))
