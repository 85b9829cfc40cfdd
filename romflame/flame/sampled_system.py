"""A linear system in discrete time, and its transfer function in continuous time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from romflame.arrays import Complexes, Reals

# exp(-x) is replaced by its (2, 3) Padé approximant. That is within x⁶/7200 of it, and falls off
# above the Nyquist frequency, where exp(-x) would repeat the gain and the poles without end.
_NUMERATOR = np.array([0, 1 / 20, -2 / 5, 1])
_DENOMINATOR = np.array([1 / 60, 3 / 20, 3 / 5, 1])


@dataclass(frozen=True, eq=False)
class SampledSystem:
    """x[k + 1] = a x[k] + b u[k] and q[k] = c x[k] + d u[k], with samples `dt` apart."""

    a: Reals
    b: Reals
    c: Reals
    d: float
    dt: float

    def reduced(self, steps: int, tolerance: float) -> Self:
        """Without the states that hardly matter to q within so many steps (balanced truncation).

        `tolerance` is the smallest Hankel singular value that is kept, as a share of the largest.
        """
        reached, seen, power = self.b[None], self.c[None], self.a
        for _ in range(steps.bit_length()):
            reached = np.linalg.qr(np.vstack([reached, reached @ power.T])).R
            seen = np.linalg.qr(np.vstack([seen, seen @ power])).R
            power = power @ power
        left, strengths, right = np.linalg.svd(seen @ reached.T, full_matrices=False)
        kept = strengths > tolerance * strengths[0]
        scale = strengths[kept] ** -0.5
        onto, back = (seen.T @ left[:, kept] * scale).T, reached.T @ right[kept].T * scale
        return type(self)(onto @ self.a @ back, onto @ self.b, self.c @ back, self.d, self.dt)

    def impulse_response(self, steps: int) -> Reals:
        states, power = self.b[None], self.a
        while len(states) < steps:
            states, power = np.vstack([states, states @ power.T]), power @ power
        return np.append(self.d, states[: steps - 1] @ self.c)

    @cached_property
    def _triangular(self) -> tuple[Complexes, Complexes, Complexes]:
        """a, b and c in Schur's form, which unlike a sum of modes survives repeated poles."""
        from scipy.linalg import schur

        triangle, basis = schur(self.a, "complex")
        return triangle, basis.conj().T @ self.b, self.c @ basis

    @cached_property
    def poles(self) -> Complexes:
        """Those of `transfer`, in 1/s: three for each state, of which two decay within a step."""
        each = [np.roots(_DENOMINATOR - z * _NUMERATOR) for z in self._triangular[0].diagonal()]
        return np.asarray(np.ravel(each) / self.dt, complex)

    def transfer(self, s: Complexes) -> Complexes:
        """q/u = d + c (z - a)⁻¹ b, with z ≈ exp(s dt)."""
        (a, b, c), x = self._triangular, np.ravel(s) * self.dt
        z = np.polyval(_DENOMINATOR, x) / np.polyval(_NUMERATOR, x)
        states = np.zeros((len(a), len(z)), complex)
        for row in reversed(range(len(a))):
            states[row] = (b[row] + a[row, row + 1 :] @ states[row + 1 :]) / (z - a[row, row])
        return np.asarray((self.d + c @ states).reshape(s.shape), complex)
