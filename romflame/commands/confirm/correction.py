"""The limit cycle of a corrected flame model, and how uncertain the records leave it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor
from romflame.commands.confirm.discrepancy import CorrectedFlame
from romflame.commands.confirm.observations import CONFIDENCE
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.freqdomain.harmonic_balance import Balance, Orbit
from romflame.freqdomain.linear_stability import LinearStability

NUMERICAL_ERROR = 0.002
"""What the time step and the finite number of harmonics may add to the amplitude's error."""
_FURTHEST_FREQUENCY, _FURTHEST_AMPLITUDE = 0.1, 1.0
"""A solution is another cycle if its frequency has moved by more than this share, or its amplitude
has risen by more than this much. The forcing would otherwise follow a runaway to any size."""


def search_with(combustor: Combustor, flame: CorrectedFlame) -> CycleSearch:
    return CycleSearch(LinearStability(combustor.with_flames([flame])), np.inf, np.inf)


def _is_near(found: Orbit, predicted: Orbit) -> bool:
    return (
        abs(found.frequency / predicted.frequency - 1) < _FURTHEST_FREQUENCY
        and found.amplitude < predicted.amplitude + _FURTHEST_AMPLITUDE
    )


@dataclass(frozen=True, eq=False)
class CorrectedCycle:
    combustor: Combustor
    flame: CorrectedFlame
    orbit: Orbit

    @classmethod
    def solve(
        cls, combustor: Combustor, flame: CorrectedFlame, predicted: Orbit, latest: Orbit
    ) -> "CorrectedCycle":
        """From the `latest` estimate, or else by switching the correction on gradually from the
        model's `predicted` cycle. If the cycle vanishes on the way, `exists` is false."""
        search = search_with(combustor, flame)

        def solved(share: float, start: Orbit) -> Orbit | None:
            balance = replace(search.balance(start), flames=[replace(flame, share=share).periodic])
            found = balance.solved()
            is_it = (
                found and _is_near(found, predicted) and replace(balance, start=found).slope() < 0
            )
            return found if is_it else None

        if orbit := solved(1.0, latest):
            return cls(combustor, flame, orbit)
        orbit, reached, stride = predicted, 0.0, 0.3
        while reached < 1 and stride > 0.02:
            if found := solved(trial := min(1.0, reached + stride), orbit):
                orbit, reached = found, trial
            else:
                stride /= 2
        return cls(combustor, replace(flame, share=reached), orbit)

    @property
    def exists(self) -> bool:
        return self.flame.share == 1

    @property
    def amplitude(self) -> float:
        return float(abs(self.orbit.u[0, 1]))

    @cached_property
    def _linearised(self) -> tuple[Balance, Reals, Reals]:
        """The balance, its solution x, and dx = -J⁻¹ (∂R/∂q) dq for the real and then the
        imaginary part of each harmonic of q, where J is the Jacobian of the residuals R."""
        balance = search_with(self.combustor, self.flame).balance(self.orbit)
        x, steps, scale = balance.unknowns()
        here, *moved = balance.residuals(np.vstack([x, x + np.diag(steps)]), scale)
        jacobian = (np.array(moved) - here).T / steps
        q = balance.heat_release(np.array([self.orbit.frequency]), balance.orbit(x).u[None])[:, 0]

        def with_answer(answer: Complexes) -> Reals:
            fixed = replace(balance, flames=[lambda frequency, u, samples: answer])
            return np.asarray(fixed.residuals(x[None], scale)[0])

        # The residuals are linear in q, so a step of any size will do.
        units = np.eye(q.shape[1], dtype=complex)
        changes = np.array([with_answer(q + each) for each in (*units, *1j * units)])
        changes -= with_answer(q)
        return balance, x, -np.linalg.lstsq(jacobian, changes.T)[0].T

    def moved(self, change_of_q: Reals) -> Orbit:
        """The cycle to first order, if the real and imaginary parts of q's harmonics changed."""
        balance, x, sensitivity = self._linearised
        return balance.orbit(x + change_of_q @ sensitivity)

    @cached_property
    def sensitivities(self) -> Reals:
        """How the coordinates of the cycle's forcing move with each of those parts of q."""
        step = 1e-6 * self.amplitude
        orbits = [self.moved(each) for each in step * np.eye(1 + self._parts, self._parts, -1)]
        frequency = np.array([orbit.frequency for orbit in orbits])
        u: Complexes = np.array([orbit.u[0] for orbit in orbits])
        own = np.column_stack([np.log(frequency), np.log(abs(u[:, 1]))])
        values = np.hstack([own, self.flame.discrepancy.coordinates(frequency, u)[:, 1:]])
        return np.asarray((values[1:] - values[0]) / step)

    @property
    def _parts(self) -> int:
        return 2 * len(self.orbit.u[0])

    @cached_property
    def variance(self) -> Reals:
        """Of each harmonic of q on the cycle."""
        return self.flame.discrepancy.variance(self.orbit.frequency, self.orbit.u[0])

    def half_widths(self, variance: Reals) -> tuple[float, float]:
        """Of the intervals of log frequency and log amplitude, if q's harmonics vary so much."""
        from scipy.special import ndtri

        deviations = np.sqrt(np.tile(variance / 2, 2) @ self.sensitivities[:, :2] ** 2)
        frequency, amplitude = ndtri((1 + CONFIDENCE) / 2) * deviations
        return float(frequency), float(amplitude)

    @cached_property
    def half_width(self) -> float:
        """Of the interval of the logarithm of the amplitude."""
        return float(np.hypot(self.half_widths(self.variance)[1], NUMERICAL_ERROR))
