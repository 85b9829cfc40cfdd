"""Newton's method for equations whose Jacobian is dear."""

from collections.abc import Callable

import numpy as np

from romflame.arrays import Reals

_MOST_STALLS = 4
"""Steps in a row that gain next to nothing, even with a new Jacobian."""


def differences(residuals: Callable[[Reals], Reals], x: Reals, nudges: Reals) -> Reals:
    """The Jacobian, from one call of `residuals` with [points, unknowns]."""
    values = residuals(np.vstack([x, x + np.diag(nudges)]))
    return np.asarray((values[1:] - values[0]).T / nudges)


def least_squares(matrix: Reals, right: Reals, cutoff: float) -> Reals:
    if len(right) < 100:
        return np.linalg.lstsq(matrix, right, rcond=cutoff)[0]
    from scipy.linalg import lstsq

    # For a whole ring, QR with pivoting takes a fraction of the time of singular values.
    return np.asarray(lstsq(matrix, right, cutoff, lapack_driver="gelsy", check_finite=False)[0])


def newton(
    x: Reals,
    residual: Callable[[Reals], Reals],
    jacobian: Callable[[Reals], Reals],
    goal: float,
    matrix: Reals | None = None,
    most_steps: int = 60,
) -> tuple[Reals, float, Reals | None]:
    """Damped Newton steps, with Broyden's updates for as long as they serve.

    Returns the solution, the norm of its residual, and the last estimate of the Jacobian.
    """
    error, fresh, stalls = residual(x), False, 0
    for _ in range(most_steps):
        size = float(np.linalg.norm(error))
        if not size > goal or stalls == _MOST_STALLS:
            break
        if matrix is None:
            matrix, fresh = jacobian(x), True
            if not np.isfinite(matrix).all():
                break
        # Least squares, since a symmetric rig has whole families of solutions.
        step = least_squares(matrix, -error, 1e-7)
        step /= max(1, abs(step[0]) / 0.05, abs(step[1:]).max() / 0.7)
        for _ in range(6 if fresh else 1):
            following = residual(x + step)
            if np.linalg.norm(following) < size:
                break
            step /= 3
        else:
            if fresh:
                break
            matrix = None
            continue
        matrix = matrix + np.outer(following - error - matrix @ step, step) / (step @ step)
        stalls = stalls + fresh if np.linalg.norm(following) > 0.95 * size else 0
        x, error, fresh = x + step, following, False
        if np.linalg.norm(error) > 0.7 * size:
            matrix = None
    return x, float(np.linalg.norm(error)), matrix
