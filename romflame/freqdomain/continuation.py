"""Following a mode from rest to large amplitudes, with all its harmonics.

At each amplitude, some factor on the flames' response would hold the mode on a cycle. That branch
is followed by pseudo-arclength continuation, round its folds, and the rig's own cycles lie where
the factor is 1. This finds cycles that exist only through their harmonics.
"""

from collections.abc import Callable, Iterator

import numpy as np

from romflame.arrays import Reals
from romflame.freqdomain.harmonic_balance import Balance, Orbit
from romflame.freqdomain.newton import newton

_MOST_STEPS = 60


def cycles_of_mode(balance: Balance, largest: float) -> Iterator[Orbit]:
    """Roughly, the cycles up to an amplitude on the branch through the faint `balance.start`."""
    x, nudges, scale = balance.unknowns()

    def residuals(points: Reals) -> Reals:
        return balance.residuals(points[:, :-1], scale, np.exp(-points[:, -1].clip(-5, 10)))

    upwards = np.eye(len(x) + 1)[1]
    first, last = np.append(x, 0.5), None
    for point in branch(residuals, first, upwards, np.append(nudges.clip(1e-4), 1e-4)):
        if last is not None and last[-1] * point[-1] <= 0:
            between = last + (point - last) * last[-1] / (last[-1] - point[-1])
            yield balance.orbit(between[:-1])
        if not np.log(balance.start.amplitude) - 1 < point[1] < np.log(largest) or point[-1] < -1.5:
            return
        last = point


def branch(
    residuals: Callable[[Reals], Reals], start: Reals, direction: Reals, nudges: Reals
) -> Iterator[Reals]:
    """Points on the curve where n equations in n + 1 unknowns hold, from near `start` on.

    `residuals` takes [points, unknowns], and `nudges` are the steps of its finite differences.
    """

    def corrected(
        guess: Reals, normal: Reals, matrix: Reals | None
    ) -> tuple[Reals | None, Reals | None]:
        def residual(y: Reals) -> Reals:
            return np.append(residuals(y[None])[0], normal @ (y - guess))

        def jacobian(y: Reals) -> Reals:
            here, *nudged = residuals(np.vstack([y, y + np.diag(nudges)]))
            return np.vstack([(np.array(nudged) - here).T / nudges, normal])

        if matrix is not None:
            matrix = np.vstack([matrix[:-1], normal])
        y, size, matrix = newton(guess, residual, jacobian, 1e-3, matrix, 20)
        return (y, matrix) if size < 1e-2 else (None, None)

    point, matrix = corrected(start, direction, None)
    length = 0.5
    for _ in range(_MOST_STEPS):
        if point is None or length < 0.01:
            return
        yield point
        following, matrix = corrected(point + length * direction, direction, matrix)
        if following is None or np.linalg.norm(following - point) > 2 * length:
            length /= 3
            continue
        turned = (following - point) / np.linalg.norm(following - point)
        length = min(length * (1.5 if turned @ direction > 0.95 else 0.7), 0.5)
        point, direction = following, turned
