"""The optima of a weighted least-squares fit with a prior, from several starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from romflame.arrays import Reals
from romflame.errors import InputError
from romflame.studies.prior import Prior

_MOST_STEPS, _MOST_MATCHINGS = 60, 3


class ModelOutput(Protocol):
    """What the model gives for each measurement, at the values `x` of the keys."""

    @property
    def x(self) -> Reals: ...

    @property
    def values(self) -> Reals: ...

    @property
    def jacobian(self) -> Reals: ...


Model = Callable[[Reals, Any], ModelOutput]
"""Predicts by following an earlier prediction, or with None by matching the measurements afresh."""


@dataclass(frozen=True, eq=False)
class LeastSquares:
    model: Model
    measured: Reals
    errors: Reals
    prior: Prior

    def optimum_from(self, x: Reals, known: Sequence["Fit"] = ()) -> "Fit | None":
        """None if it leads to one of the `known` optima, or if the model fails there."""
        try:
            fit = Fit(self, self.model(x, None))
            for _ in range(_MOST_MATCHINGS):
                if (found := self.descended(fit.prediction, known)) is None:
                    return None
                # On the way another mode may have come closer to a measurement.
                fit = Fit(self, self.model(found.x, None))
                if fit.cost > found.cost * (1 - 1e-4) - 1e-6:
                    break
        except InputError:
            return None
        return found

    def descended(self, start: ModelOutput, known: Sequence["Fit"] = ()) -> "Fit | None":
        from scipy.optimize import least_squares

        prior = self.prior
        accepted = latest = Fit(self, start)

        def residuals(shares: Reals) -> Reals:
            nonlocal latest
            x = start.x + (shares - 1) * prior.width
            try:
                is_start = abs(x - start.x).max() == 0
                latest = Fit(self, start if is_start else self.model(x, accepted.prediction))
            except InputError:  # no such rig exists, so the step was too long
                return np.full(len(accepted.residuals), np.inf)
            return latest.residuals

        def jacobian(_: Reals) -> Reals:
            nonlocal accepted
            accepted = latest
            if any(each.attracts(accepted) for each in known) or accepted.is_optimum:
                raise _Arrived
            return accepted.jacobian * prior.width

        # The first step may be as long as the unknowns are large, so they all start at 1.
        bounds = 1 + (np.array([prior.low, prior.high]) - start.x) / prior.width
        try:
            least_squares(
                residuals, np.ones(len(start.x)), jacobian, bounds, ftol=1e-6, max_nfev=_MOST_STEPS
            )
        except _Arrived:
            pass
        except ValueError:  # the start lies on a bound, with no rig just inside
            return None
        return None if any(each.attracts(accepted) for each in known) else accepted


class _Arrived(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Fit:
    """A prediction as residuals in standard deviations: the measurements', then the prior's."""

    problem: LeastSquares
    prediction: ModelOutput

    @property
    def x(self) -> Reals:
        return self.prediction.x

    @cached_property
    def residuals(self) -> Reals:
        problem, prior = self.problem, self.problem.prior
        own = (self.prediction.values - problem.measured) / problem.errors
        return np.concatenate([own, prior.whitening @ (self.x - prior.mean)])

    @cached_property
    def jacobian(self) -> Reals:
        own = np.nan_to_num(self.prediction.jacobian) / self.problem.errors[:, None]
        return np.vstack([own, self.problem.prior.whitening])

    @property
    def cost(self) -> float:
        """χ²"""
        return float(self.residuals @ self.residuals)

    @property
    def is_optimum(self) -> bool:
        """Whether a further step would move it by under a hundredth of a standard deviation."""
        scaled = self.jacobian * self.problem.prior.width
        gain = scaled @ np.linalg.lstsq(scaled, self.residuals, rcond=1e-6)[0]
        return bool(gain @ gain < 1e-4 * min(1, self.cost / len(self.residuals)) + 1e-12)

    def attracts(self, other: "Fit") -> bool:
        """Whether the model is nearly linear from this optimum to there, so that it leads here."""
        linear = self.jacobian @ (other.x - self.x)
        curved = other.residuals - self.residuals - linear
        floor = 0.3 * min(1, np.sqrt(self.cost / len(self.residuals)))
        return bool(np.linalg.norm(curved) < 0.15 * np.linalg.norm(linear) + floor)
