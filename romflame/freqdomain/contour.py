"""The points of a rectangular contour, dense enough to follow the phase of a function."""

from math import ceil, exp, log, pi

import numpy as np

from romflame._jit.compile import inlined, jit
from romflame.arrays import Complexes, Integers

_PIECES = 4
_EVEN = 8
"""For so many steps from the imaginary axis, the points along a contour do not thin out."""


@jit
def outline(low: complex, high: complex, spacing: float) -> Complexes:
    """Anticlockwise from the corner `low` and back to it.

    Far to the right every long delay has died away, so there the points thin out.
    """
    first, last = _steps_to(low.real, spacing), _steps_to(high.real, spacing)
    height, across = high.imag - low.imag, max(6, ceil(last - first))
    up = max(6, ceil(height / max(spacing, high.real / _EVEN)))
    down = max(6, ceil(height / max(spacing, low.real / _EVEN)))
    z = np.empty(2 * across + up + down + 1, np.complex128)
    for i in range(across + 1):
        steps = first + (last - first) * i / across
        x = spacing * (steps if steps < _EVEN else _EVEN * exp(steps / _EVEN - 1))
        z[i], z[2 * across + up - i] = complex(x, low.imag), complex(x, high.imag)
    for i in range(up + 1):
        z[across + i] = complex(high.real, low.imag + height * i / up)
    for i in range(down + 1):
        z[len(z) - 1 - i] = complex(low.real, low.imag + height * i / down)
    z[0], z[across + up], z[2 * across + up] = low, high, complex(low.real, high.imag)
    return z


@jit
def with_known(z: Complexes, known: Complexes, logs: Complexes) -> tuple[Complexes, Complexes]:
    """An `outline` that takes the `known` points on it in place of its own, wherever it has some.

    Returns its points and their logs, which are NaN where they are still to be found.
    """
    low, left, right, bottom, top = z[0], z[0].real, z.real.max(), z[0].imag, z.imag.max()
    x, y = known.real, known.imag
    on = np.flatnonzero((x >= left) & (x <= right) & (y >= bottom) & (y <= top))
    points = np.concatenate((known[on], z[:-1]))
    values = np.concatenate((logs[on], np.full(len(z) - 1, np.nan + 0j)))
    # Anticlockwise from `low`: out along the bottom and the right side, and back along the others.
    out, half = (points - low).real + (points - low).imag, right - left + top - bottom
    around = np.where((points.imag == bottom) | (points.real == right), out, 2 * half - out)
    order = np.argsort(around, kind="mergesort")
    kept, size = np.empty(len(order) + 1, np.int64), 0
    for i, k in enumerate(order):
        corner = points[k].real in (left, right) and points[k].imag in (bottom, top)
        flanked = order[i - 1] < len(on) and order[(i + 1) % len(order)] < len(on)
        repeated = size > 0 and around[k] - around[kept[size - 1]] < 1e-13 * half
        if not repeated and (k < len(on) or corner or not flanked):
            kept[size], size = k, size + 1
    kept[size] = kept[0]
    return points[kept[: size + 1]], values[kept[: size + 1]]


@inlined
def _steps_to(x: float, spacing: float) -> float:
    return x / spacing if x < _EVEN * spacing else _EVEN * (1 + log(x / (_EVEN * spacing)))


@jit
def refined(z: Complexes, logs: Complexes) -> tuple[Complexes, Complexes, Complexes, Integers]:
    """Cut up every step over which log f changes by more than 1.

    Returns the changes over the given steps, the points and their logs with the new ones among
    them, and the places of those, whose logs are still to be found.
    """
    count = len(z) - 1
    changes, steps, rates = np.empty(count, np.complex128), np.empty(count), np.empty(count)
    for i in range(count):
        change = logs[i + 1] - logs[i]
        changes[i] = complex(change.real, change.imag - 2 * pi * np.rint(change.imag / (2 * pi)))
        steps[i] = abs(z[i + 1] - z[i])
        rates[i] = abs(changes[i]) / steps[i]
    points, values = np.empty((2, _PIECES * count + 1), np.complex128)
    new, size, added = np.empty(_PIECES * count, np.int64), 0, 0
    for i in range(count + 1):
        points[size], values[size] = z[i], logs[i]
        size += 1
        # A double zero can hide between two points, but not from the steps next to them.
        if i < count and max(rates[i], rates[i - 1] / 2, rates[(i + 1) % count] / 2) * steps[i] > 1:
            for piece in range(1, _PIECES):
                points[size], new[added] = z[i] + (z[i + 1] - z[i]) * (piece / _PIECES), size
                size, added = size + 1, added + 1
    return changes, points[:size], values[:size], new[:added]
