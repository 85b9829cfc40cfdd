"""All optima of a calibration, with the errors that the table leaves open found from residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame.arrays import Flags, Progress, Reals
from romflame.commands.calibrate.measurements import MeasuredRow
from romflame.commands.calibrate.predictions import RigModel
from romflame.studies.least_squares import Fit, LeastSquares
from romflame.studies.posterior import Posterior
from romflame.studies.prior import Prior

_POINTS_PER_KEY = 2
_LEAST_FREEDOM = 1.5
"""With fewer degrees of freedom, residuals say too little about the size of the errors."""
_AS_GOOD = 2 * np.log(20)
"""An optimum whose χ² is higher by less than this is at least a twentieth as likely."""
_MISFIT = 1e-3
"""The chance below which residuals as large as those found rule the stated errors out."""
_IMPLAUSIBLE = 5
"""An error that is not stated is taken to be less than this many times the usual one."""


@dataclass(frozen=True, eq=False)
class RigFit:
    """`optima` has the best first. Arrays run over the measurements, row by row."""

    optima: list[Fit]
    series: list[str]
    stated: Flags
    """Whether the table gives the standard deviation."""
    guessed: Reals
    """That which it gives, or else the usual one."""

    @property
    def best(self) -> Fit:
        return self.optima[0]

    def scatter(self, among: Flags) -> tuple[float, float]:
        """χ² of these measurements, and its degrees of freedom."""
        residuals = self.best.residuals[: len(among)][among]
        return float(residuals @ residuals), float(Posterior(self.best).freedom[among].sum())

    @cached_property
    def unstated(self) -> dict[str, Flags]:
        names = np.array(self.series)
        each = {name: (names == name) & ~self.stated for name in dict.fromkeys(self.series)}
        return {name: among for name, among in each.items() if among.any()}

    @property
    def assumed(self) -> list[str]:
        """The series whose errors are neither stated nor found from the residuals."""
        return [
            name for name, among in self.unstated.items() if self.scatter(among)[1] < _LEAST_FREEDOM
        ]

    @cached_property
    def chance(self) -> float | None:
        """That of residuals at least as large, if the model and the stated errors were right."""
        from scipy.special import chdtrc

        chi_squared, freedom = self.scatter(self.stated)
        return float(chdtrc(max(freedom, 1), chi_squared)) if self.stated.any() else None

    @property
    def missed(self) -> list[str]:
        """The series without stated errors whose residuals no error of measurement explains."""
        misses = (self.best.prediction.values - self.best.problem.measured) / self.guessed
        sizes = {
            name: np.sqrt(np.mean(misses[among] ** 2)) for name, among in self.unstated.items()
        }
        return [name for name, size in sizes.items() if size > _IMPLAUSIBLE]

    @property
    def fits(self) -> bool:
        """Whether it does so within the stated errors."""
        return self.chance is None or self.chance > _MISFIT

    @cached_property
    def posterior(self) -> Posterior:
        """If the model does not fit, the errors are scaled up until it would."""
        chi_squared, freedom = self.scatter(self.stated)
        return Posterior(self.best, 1.0 if self.fits else np.sqrt(chi_squared / max(freedom, 1)))

    @property
    def reach(self) -> float:
        """The standard deviations to either side that hold 95%, by Student's t."""
        from scipy.special import stdtrit

        found = (self.scatter(among)[1] for among in self.unstated.values())
        return float(stdtrit(min((f for f in found if f >= _LEAST_FREEDOM), default=1e9), 0.975))

    @cached_property
    def distinct(self) -> list[Fit]:
        """The optima, without those that lie within the spread of a better one."""
        kept, seen = [self.best], self.posterior.identifiable
        precision = np.linalg.pinv(self.posterior.covariance[np.ix_(seen, seen)])
        for fit in self.optima[1:]:
            gaps = [(fit.x - other.x)[seen] for other in kept]
            if all(gap @ precision @ gap > 9 + 2 * seen.sum() for gap in gaps):
                kept.append(fit)
        return kept

    @property
    def rivals(self) -> list[Fit]:
        """The other optima that fit about as well."""
        most = self.best.cost + _AS_GOOD * self.posterior.inflation**2
        return [fit for fit in self.distinct[1:] if fit.cost < most]

    @property
    def log_evidence(self) -> float | None:
        prior = self.best.problem.prior
        if not (prior.bounded | prior.normal).all():
            return None
        return float(np.logaddexp.reduce([Posterior(fit).log_evidence for fit in self.distinct]))


def calibrated(
    model: RigModel, prior: Prior, count: int, progress: Progress | None
) -> RigFit | None:
    """From `count` starts. None if the model fails at every one."""
    starts, few = list(prior.starts(count)), _POINTS_PER_KEY * (2 + len(prior.keys))
    if len(model.points) > 2 * few:
        # A part of a long table tells as well which optima there are.
        part = replace(model, points=model.points[:: len(model.points) // few])
        starts = [fit.x for fit in _close(_optima(_problem(part, prior), starts, progress))]
        starts, progress = starts or [prior.initial], None
    problem = _problem(model, prior)
    if not (optima := _optima(problem, starts, progress)):
        return None
    series = [name for row in model.rows for name in row.series]
    stated = np.array([name in row.errors for row in model.rows for name in row.values])
    found = RigFit(optima, series, stated, problem.errors)
    for _ in range(6):
        errors = _estimated_errors(found)
        if abs(np.log(errors / problem.errors)).max() < 0.02:
            break
        problem, earlier = replace(problem, errors=errors), _close(found.optima)
        optima = [problem.descended(f.prediction) or Fit(problem, f.prediction) for f in earlier]
        found = replace(found, optima=sorted(optima, key=lambda fit: fit.cost))
    return found


def _problem(model: RigModel, prior: Prior) -> LeastSquares:
    usual = _usual_errors(model.rows)
    each = [
        (value, row.errors.get(quantity, usual[series]))
        for row in model.rows
        for series, (quantity, value) in zip(row.series, row.values.items(), strict=True)
    ]
    measured, errors = np.array(each).T
    return LeastSquares(model, measured, errors, prior)


def _optima(problem: LeastSquares, starts: Sequence[Reals], progress: Progress | None) -> list[Fit]:
    optima = list[Fit]()
    for done, start in enumerate(starts, 1):
        optima += filter(None, [problem.optimum_from(start, optima)])
        if progress:
            progress(done, len(starts))
    return sorted(optima, key=lambda fit: fit.cost)


def _close(optima: Sequence[Fit]) -> list[Fit]:
    """One that is far worse than the best stays so, with other weights or more rows."""
    return [fit for fit in optima if fit.cost < 10 * optima[0].cost + 2 * _AS_GOOD]


def _usual_errors(rows: Sequence[MeasuredRow]) -> dict[str, float]:
    """By series: 0.5% of the eigenvalue, and 10% of the largest amplitude."""
    frequency = 0.005 * float(np.median([row.values.get("frequency", 200) for row in rows]))
    pairs = (pair for row in rows for pair in zip(row.series, row.values.values(), strict=True))
    largest = dict(sorted(pairs))
    usual = {series: 0.1 * (value or 1) for series, value in largest.items()}
    return usual | {"frequency": frequency, "growth_rate": 2 * np.pi * frequency}


def _estimated_errors(found: RigFit) -> Reals:
    """Too few residuals cannot show that an error is smaller than usual, but that it is larger."""
    errors = found.best.problem.errors.copy()
    for among in found.unstated.values():
        chi_squared, freedom = found.scatter(among)
        least = found.guessed[among] * (1e-4 if freedom >= _LEAST_FREEDOM else 1)
        errors[among] = np.maximum(errors[among] * np.sqrt(chi_squared / max(freedom, 1)), least)
    return errors
