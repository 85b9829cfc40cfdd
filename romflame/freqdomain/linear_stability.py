"""A combustor at rest: its leading mode, and whether its inputs can decide that it is stable."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes
from romflame.case.combustor import Combustor
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop
from romflame.freqdomain.limits import check_size
from romflame.freqdomain.undetermined import other_velocities, uncovered_modes, unstated_entropy

NEUTRAL = 1e-5
"""A growth rate below this, per period, is rounding in a rig without loss."""
_DEEPEST = 300.0
"""The decay in 1/s down to which modes are looked for, unless there is none."""


@dataclass(frozen=True)
class LinearStability:
    combustor: Combustor

    @cached_property
    def loop(self) -> LinearLoop:
        return LinearLoop.of(self.combustor)

    @cached_property
    def growing_spectrum(self) -> Eigenvalues:
        check_size(self.combustor, self.combustor.acoustics.max_frequency)
        found = self.loop.growing_spectrum(self.combustor.acoustics.max_frequency)
        rounding = np.maximum(NEUTRAL * found.roots.imag / (2 * np.pi), 1e-4)
        return found.where(found.roots.real > rounding)

    @property
    def growing(self) -> Complexes:
        return self.growing_spectrum.roots

    @cached_property
    def spectrum(self) -> Eigenvalues:
        """The modes that grow, and those that oscillate and are not strongly damped."""
        return self.spectrum_below(self.combustor.acoustics.max_frequency)

    def spectrum_below(self, top: float) -> Eigenvalues:
        """The same without the damped modes above `top`, in Hz."""
        loop, growing = self.loop, self.growing
        for depth in np.minimum(_DEEPEST * np.array([1, 4, 16]), 30 / loop.sector_delay):
            found = loop.spectrum((0, top), (-depth, 1 + NEUTRAL * top))
            found = found.where(loop.is_of_the_rig(found.roots))
            known = abs(found.roots[:, None] - growing).min(axis=1, initial=np.inf) < 1e-3
            others = found.where((found.roots.imag > 0) & ~known)
            if len(others.roots) or len(growing):
                break
        return Eigenvalues.joined(others, self.growing_spectrum)

    @property
    def modes(self) -> Complexes:
        return self.spectrum.roots

    @property
    def leader(self) -> complex | None:
        """The fastest growing or least damped mode; of equals, the lowest."""
        roots = self.growing if len(self.growing) else self.modes
        return (
            complex(roots[np.argmax(roots.real > roots.real.max() - 1e-6)]) if len(roots) else None
        )

    def doubts(self, stable: bool) -> list[str]:
        """Why the verdict is undetermined. Only `stable` is a claim about every mode."""
        found = list(dict.fromkeys(other_velocities(self.combustor)))
        if (acoustics := self.combustor.with_entropy) is not None:
            other = LinearStability(replace(self.combustor, acoustics=acoustics))
            found += unstated_entropy(bool(len(self.growing)), bool(len(other.growing)))
        return found or (list(uncovered_modes(self.combustor, self.loop)) if stable else [])
