"""The eigenvalues of acoustics that are coupled to linear flames."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from romflame.arrays import Complexes
from romflame.case.combustor import Combustor
from romflame.errors import InputError
from romflame.flame.interface import FlameModel
from romflame.freqdomain.contour_roots import Box, Roots
from romflame.freqdomain.system_matrix import AcousticResponse


@dataclass(frozen=True)
class LinearLoop:
    """Its eigenvalues are the zeros of det M(s) × det(I - H(s) F(s)) × Π (s - pole of F)."""

    acoustics: AcousticResponse
    flames: Sequence[FlameModel]

    @classmethod
    def of(cls, combustor: Combustor) -> Self:
        return cls(AcousticResponse(combustor.acoustics), combustor.flames)

    def transfers(self, s: Complexes) -> Complexes:
        """[*s.shape, flames]"""
        each = {id(model): model for model in self.flames}
        values = {key: model.transfer(s) for key, model in each.items()}
        columns = np.array([values[id(model)] for model in self.flames], complex)
        return np.moveaxis(columns.reshape(len(self.flames), *s.shape), 0, -1)

    def _roots(self, off_the_axis: bool = False) -> Roots:
        """Off the negative real axis, factors with zeros only there may be divided out. That
        saves following the phase of the hundreds that wall losses bring."""
        divisors = self.acoustics.relaxations if off_the_axis else np.zeros(0)
        poles = np.concatenate([[], *(model.poles for model in self.flames)])

        def log_determinant(s: Complexes) -> Complexes:
            log_det, answers = self.acoustics.at(s)
            with np.errstate(all="ignore"):
                loop = np.eye(len(self.flames)) - answers * self.transfers(s)[..., None, :]
                if len(self.flames) == 1:
                    log_det += np.log(loop[..., 0, 0])
                elif self.flames:
                    sign, size = np.linalg.slogdet(loop)
                    log_det += size + np.log(sign)
                log_det -= np.log(s[..., None] - divisors).sum(axis=-1)
                return np.asarray(log_det + np.log(s[..., None] - poles).sum(axis=-1))

        return Roots(log_determinant, 0.8 / self.longest_delay)

    @property
    def longest_delay(self) -> float:
        memories = sum(model.traits.delay or model.traits.memory for model in self.flames)
        return max(self.acoustics.total_delay + memories, 1e-3)

    def eigenvalues(
        self, frequencies: tuple[float, float], growth: tuple[float, float]
    ) -> Complexes:
        """Every s = growth rate + 2πi frequency in the window, by rising frequency."""
        if -growth[0] * self.longest_delay > 300 * max(len(self.flames), 1):
            raise InputError(
                f"max_growth: expected at most {300 / self.longest_delay:.4g} 1/s for the delays "
                f"of this case, found {-growth[0]:g}"
            )
        low, high = (2 * np.pi * frequency for frequency in frequencies)
        low = max(low, 2 * np.pi * self.acoustics.min_frequency)
        # The contour passes below the real axis, on which the modes that do not oscillate lie.
        bottom = low or -0.31 / self.longest_delay
        box = Box(complex(growth[0], bottom), complex(growth[1], high))
        roots = self._roots(off_the_axis=self.acoustics.min_frequency > 0).find(box)
        roots.imag[abs(roots.imag) < 1e-7 * high] = 0
        roots.real[abs(roots.real) < 1e-11 * high] = 0
        inside = (roots.imag >= low) & (roots.imag <= high)
        roots = roots[inside & (roots.real >= growth[0]) & (roots.real <= growth[1])]
        return np.asarray(roots[np.lexsort((roots.real, roots.imag))])

    def of_the_rig(self, roots: Complexes) -> Complexes:
        """Without the roots that the tail of a fitted flame adds: they go when it does.

        A growing one is always kept, since nothing has to be continued to find it.
        """
        rivals = [model.without_tail() for model in self.flames]
        if not len(roots) or all(map(operator.is_, rivals, self.flames)):
            return roots
        reach = 0.25 * abs(roots.real) + 0.3 / self.longest_delay
        lowest = roots.real.min() - reach.max()
        top = (roots.imag + reach).max() / (2 * np.pi)
        others = replace(self, flames=rivals).eigenvalues((0, top), (lowest, reach.max()))
        kept = roots.real >= 0
        for other in others:
            distances = np.where(kept & (roots.real < 0), np.inf, abs(roots - other))
            nearest = distances.argmin()
            kept[nearest] |= distances[nearest] < reach[nearest]
        return roots[kept]

    def polished(self, roots: Complexes) -> Complexes:
        """The eigenvalue next to each of these; one that has none stays as it is."""
        search, reach = self._roots(), (2 + 2j) / self.longest_delay
        found = [search.polished(np.array([s]), Box(s - 8 * reach, s + 8 * reach)) for s in roots]
        return np.array(
            [s if z is None else z[0] for s, z in zip(roots, found, strict=True)], complex
        )

    def growing(self, max_frequency: float, faster_than: float = 0.0) -> Complexes:
        """The eigenvalues with any growth rate above a bound."""
        fastest = faster_than + max(2 * np.pi * max_frequency / 4, 20 / self.longest_delay)
        roots = self.eigenvalues((0, max_frequency), (faster_than, fastest))
        return roots[roots.real > faster_than]


def motions(loop: LinearLoop, roots: Complexes) -> Complexes:
    """[modes, unknowns and q], with independent motions for the modes that coincide."""
    firsts = np.flatnonzero(abs(np.diff(roots, prepend=np.inf)) > 1e-3)
    counts = np.diff(firsts, append=len(roots))
    each = map(loop.acoustics.null_vectors, roots[firsts], loop.transfers(roots[firsts]), counts)
    return np.hstack(list(each)).T
