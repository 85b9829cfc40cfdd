"""How eigenvalues move when the combustor changes, from left and right null vectors.

At an eigenvalue s, the matrix T(s) of the acoustics and their ports has null vectors: T x = 0 and
yᴴ T = 0. A small change δT then moves it by

    δs = -yᴴ δT x / (yᴴ T′ x).

δT is the difference between the matrices of two combustors, so no element needs a derivative of
its own. For a multiple mode, x and y have several columns, and the shifts are the eigenvalues of
that quotient.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from romflame.arrays import Complexes, Integers
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.following import COINCIDENT


@dataclass(frozen=True, eq=False)
class NullSpace:
    """That of one mode, or of several that coincide, scaled so that left · T′ right = 1."""

    modes: Integers
    """Their positions among the roots."""
    right: Complexes
    """[unknowns, modes]"""
    left: Complexes
    """[modes, equations]. NaN at an exceptional point, where a shift has no derivative."""


@dataclass(frozen=True, eq=False)
class Adjoint:
    """The null spaces of a loop at some of its eigenvalues."""

    spaces: list[NullSpace]
    centres: Complexes
    """The eigenvalue of each space."""
    rows: Integers
    columns: Integers
    values: Complexes
    """[spaces, entries] of T."""

    @classmethod
    def of(cls, loop: LinearLoop, roots: Complexes) -> Self:
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        groups = list(_coincident(roots))
        centres = np.array([roots[group].mean() for group in groups], complex)
        step = 1e-8 * (abs(centres) + 1)
        rows, columns, values = loop.entries(np.concatenate([centres, centres + step]))
        values, beside = np.split(values, 2)
        spaces, size = [], int(rows.max()) + 1
        for group, here, there, ds in zip(groups, values, beside, step, strict=True):
            lu = splu(csc_array((there, (rows, columns)), shape=(size, size)))
            # Inverse iteration, from starts that no symmetry of the rig can be blind to.
            right = left = np.exp(1j * np.outer(np.arange(1, size + 1) ** 1.5, 1 + np.r_[group]))
            for _ in range(2):
                right = _orthonormal(lu.solve(right))
                left = _orthonormal(lu.solve(left, "T"))
            at_rows, at_columns = left[rows].T, right[columns]
            slope, residual = ((at_rows * v) @ at_columns for v in ((there - here) / ds, here))
            distance, scaled = np.hsplit(
                np.linalg.solve(slope, np.c_[residual, left.T]), [len(group)]
            )
            # Where two modes merge they share one vector, and the second one found is no solution.
            if abs(distance).max() > 1e3 * len(group) * ds:
                scaled *= np.nan
            spaces.append(NullSpace(group, right, scaled))
        return cls(spaces, centres, rows, columns, values)

    def derivatives(self, other: LinearLoop, step: float) -> Complexes | None:
        """ds/dp of each root, where `other` has p larger by `step`.

        A multiple mode splits, and the branch whose growth rate rises most comes first. Returns
        None if the step changed the form of the equations, or their scale, all at once.
        """
        rows, columns, values = other.entries(self.centres)
        if not (np.array_equal(rows, self.rows) and np.array_equal(columns, self.columns)):
            return None
        changes = values - self.values
        if (abs(changes) > 0.01 * (1 + abs(self.values))).any():
            return None
        found = np.empty(sum(len(space.modes) for space in self.spaces), complex)
        for space, change in zip(self.spaces, changes / step, strict=True):
            shifts = -(space.left[:, rows] * change) @ space.right[columns]
            if len(shifts) > 1 and np.isfinite(shifts).all():
                found[space.modes] = np.sort(np.linalg.eigvals(shifts))[::-1]
            else:
                found[space.modes] = shifts[0, 0]
        return found


def _coincident(roots: Complexes) -> Iterator[Integers]:
    left = np.arange(len(roots))
    while len(left):
        same = abs(roots[left] - roots[left[0]]) <= COINCIDENT * abs(roots[left[0]])
        yield left[same]
        left = left[~same]


def _orthonormal(vectors: Complexes) -> Complexes:
    if vectors.shape[1] == 1:
        return np.asarray(vectors / np.linalg.norm(vectors))
    return np.asarray(np.linalg.qr(vectors)[0])
