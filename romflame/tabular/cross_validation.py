"""What held-out points say about an ensemble's errors."""

from dataclasses import dataclass

import numpy as np

from romflame.arrays import Flags, Integers, Reals
from romflame.results.result import Record
from romflame.tabular.bootstrap import Noise, noise_products
from romflame.tabular.fitting import Fitter
from romflame.tabular.intervals import Z_95, Calibration, Gap
from romflame.tabular.measurements import Measurements

# An error that all members share is not in their spread, and noise hides it from held-out points
# unless it is large. This allowance for it was set on synthetic tables with known truth.
LEAST_FACTOR = 1.25
MOST_LEVELS = 8


class IntervalCoverage(Record):
    """Shares of held-out values inside their intervals. No point helps to calibrate its own."""

    mean: float
    """Of the points' means. Each interval is widened by the noise of the mean it is to hold."""
    uncalibrated: float
    """The same, with the members' spread as it is."""
    observation: float
    """Of single repeats. Where only their mean and deviation are known, of a normal population."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """At each point, from members that did not see it."""

    fold: Integers
    residual: Reals
    spread: Reals
    """The members' variance."""
    expected: Reals
    """The variance of `residual`, if that spread is right: with the point's own noise."""

    def factor(self, used: Flags | slice = slice(None)) -> float:
        """The likeliest factor on the spread, for residuals that are normal."""
        factors = LEAST_FACTOR * np.geomspace(1, 1000, 241)
        variance = self.expected[used] + (factors[:, None] ** 2 - 1) * self.spread[used]
        deviance = np.log(variance) + self.residual[used] ** 2 / variance
        return float(factors[deviance.sum(axis=1).argmin()])

    def factors_of_the_rest(self) -> Reals:
        """For each point, the factor that the other folds give."""
        folds = range(self.fold.max() + 1)
        return np.array([self.factor(self.fold != fold) for fold in folds])[self.fold]

    def stray(self) -> int | None:
        """The point that is missed worst, if most others are not and it costs much width."""
        ratio = self.residual**2 / self.expected
        alone = ratio.max() > 6**2 and np.median(ratio) < 2**2
        return int(ratio.argmax()) if alone and self.factor() > 4 else None

    def covered(self, deviations: float, factor: Reals | float) -> float:
        variance = self.expected + (factor**2 - 1) * self.spread
        return float(np.mean(self.residual**2 <= deviations**2 * variance))


def measured_coverage(
    data: Measurements, noise: Noise, held: HeldOut, calibration: Calibration
) -> IntervalCoverage:
    reach = calibration.deviations
    factors = held.factors_of_the_rest() if calibration.calibrated else 1.0
    variance = factors**2 * held.spread + calibration.added + calibration.scatter
    return IntervalCoverage(
        mean=held.covered(reach, factors),
        uncalibrated=held.covered(reach, 1.0),
        observation=_covered_repeats(data, noise, held.residual, reach * np.sqrt(variance)),
    )


def _covered_repeats(data: Measurements, noise: Noise, residual: Reals, half_width: Reals) -> float:
    from scipy.special import ndtr

    if data.raw:
        miss = data.readings.value - (data.mean - residual)[data.point]
        return float(np.mean(abs(miss) <= half_width[data.point]))
    std = np.sqrt(np.where(data.freedom > 0, data.variance, noise.variance))
    std += 1e-9 * data.target.half_span
    return float(
        np.mean(ndtr((half_width - residual) / std) - ndtr((-half_width - residual) / std))
    )


def student_excess(freedom: Reals) -> Reals:
    """The factor on an estimated variance that turns a normal 95% interval into Student's."""
    from scipy.special import stdtrit

    return np.asarray((stdtrit(np.maximum(freedom, 1), 0.975) / Z_95) ** 2)


def shared_part(data: Measurements, noise: Noise, fitted: Reals, held_out: Reals) -> float:
    """How much of the variance of the means does not show as roughness from point to point.

    Means of the same runs err together. A fit follows such an error instead of averaging it away.
    """
    variance = noise.variance / data.count
    scale = variance + 0.5 * variance.mean()
    # The bound keeps a corner that the fit cuts from passing for noise everywhere.
    rough = np.minimum(noise_products(data, fitted, held_out) / scale, 6)
    return float(max(0, 1 - rough.sum() / (variance / scale).sum()))


def few_levels(data: Measurements) -> dict[int, Reals]:
    """The inputs that were set to a few values, each used for several points."""
    levels = (np.unique(column.round(9)) for column in data.places.T)
    most = min(MOST_LEVELS, len(data.mean) // 3)
    return {column: each for column, each in enumerate(levels) if 1 < len(each) <= most}


def level_gaps(fitter: Fitter, noise: Noise, targets: Reals) -> tuple[Gap, ...]:
    """Folds never test what lies between levels, so whole levels are held out too."""
    data, gaps = fitter.data, []
    for column, levels in few_levels(data).items():
        rank = np.searchsorted(levels, data.places[:, column].round(9))
        inner = (rank > 0) & (rank < len(levels) - 1)
        if not inner.any():
            continue
        residual = data.mean - fitter.held_out(targets, np.where(inner, rank - 1, -1)).mean(axis=0)
        steps, rank = np.diff(levels), rank[inner]
        excess = (residual**2 - noise.variance / data.count)[inner]
        rate = max(0, excess.sum() / (steps[rank - 1] * steps[rank]).sum())
        gaps.append(Gap(column=column, levels=levels.tolist(), rate=rate))
    return tuple(gaps)
