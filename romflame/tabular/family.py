"""One ensemble on one target: its members, its calibration and its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Integers, Reals
from romflame.tabular.bootstrap import Noise, fit_weights, resampled_means, resampled_repeats
from romflame.tabular.cross_validation import (
    HeldOut,
    IntervalCoverage,
    level_gaps,
    measured_coverage,
    shared_part,
    student_excess,
)
from romflame.tabular.fitting import Fitter
from romflame.tabular.intervals import Z_95, Calibration
from romflame.tabular.measurements import Measurements
from romflame.tabular.trainer import TableTrainer

if TYPE_CHECKING:
    from onnx import GraphProto

STAGES = 3
_POOLING = 3
_MEMBERS_PER_FOLD, _TWINS = 16, 32


@dataclass(frozen=True, eq=False)
class Family:
    """Arrays go by point."""

    graph: "GraphProto"
    calibration: Calibration
    coverage: IntervalCoverage
    shared: float | None
    mean: Reals
    held_out: Reals
    """The mean of members that did not see the point."""
    measurement: Reals
    """The members' variance that comes from resampling."""
    training: Reals
    """The rest of it, which comes from initialisation and under-training."""
    half_width: Reals
    stray: int | None
    misfit: float
    """The mean's distance from the data over the scatter of one repeat, both as rms values."""


def train_family(
    data: Measurements,
    noise: Noise,
    fold: Integers,
    trainer: TableTrainer,
    stage_done: Callable[[], None],
) -> Family:
    # Every family starts from the same seed, so that all see the same resampled tables.
    rng, calibrated = np.random.default_rng(trainer.seed), trainer.resample == "mean"
    if calibrated:
        fitter = Fitter(trainer, data, fit_weights(data, noise), rng)
        targets = resampled_means(data, noise, trainer.members, rng)
    else:
        fitter = Fitter(trainer, data, np.ones(len(data.mean)), rng)
        targets = resampled_repeats(data, trainer.members, rng)
    graph, fitted = fitter.fit(targets)
    stage_done()
    mean, spread = fitted.mean(axis=0), fitted.var(axis=0, ddof=1)
    # Twins see the same table and differ only in training: the law of total variance.
    _, twins = fitter.fit(targets[:_TWINS])
    training = np.minimum(0.5 * ((fitted[:_TWINS] - twins) ** 2).mean(axis=0), spread)
    stage_done()
    some = targets[:_MEMBERS_PER_FOLD]
    unseen = fitter.held_out(some, fold)
    held, shared = _held_out(data, noise, fold, unseen), None
    stray = held.stray() if calibrated else None
    calibration = Calibration.plain(data.places, noise.variance)
    if calibrated:
        held, added, shared = _allow_for_runs(
            data, noise, held, mean, spread - training, some - unseen
        )
        calibration = Calibration(
            deviations=Z_95,
            factor=held.factor(),
            gaps=level_gaps(fitter, noise, some),
            places=calibration.places,
            added=added.tolist(),
            scatter=(noise.variance * student_excess(noise.freedom)).tolist(),
        )
    stage_done()
    return Family(
        graph=graph,
        calibration=calibration,
        coverage=measured_coverage(data, noise, held, calibration),
        shared=shared,
        mean=mean,
        held_out=data.mean - held.residual,
        measurement=spread - training,
        training=training,
        half_width=calibration.half_widths(data.places, np.sqrt(spread))[0],
        stray=stray,
        misfit=float(np.sqrt(np.mean((data.mean - mean) ** 2)) / noise.tolerated),
    )


def _held_out(data: Measurements, noise: Noise, fold: Integers, unseen: Reals) -> HeldOut:
    spread = unseen.var(axis=0, ddof=1) + (1e-7 * data.target.half_span) ** 2
    residual = data.mean - unseen.mean(axis=0)
    return HeldOut(fold, residual, spread, spread + noise.variance / data.count)


def _allow_for_runs(
    data: Measurements,
    noise: Noise,
    held: HeldOut,
    mean: Reals,
    measurement: Reals,
    residuals: Reals,
) -> tuple[HeldOut, Reals, float | None]:
    """What a point's error has in common with its neighbours' does not show in its residual.

    Returns the residuals' expectations without it, the variance to add, and its inferred part.
    """
    if data.readings.run is not None:
        # The members have it in their spread, but know it from a few runs only.
        runs = len(np.unique(data.readings.run))
        seen = np.where(data.shows_scatter & (data.count > 1), np.minimum(data.count, runs), runs)
        ratio = residuals.var(axis=0, ddof=1) / held.expected
        expected = held.expected * np.maximum(ratio, max(np.median(ratio), 1e-3))
        return replace(held, expected=expected), (student_excess(seen - 1) - 1) * measurement, None
    if not data.shows_scatter:
        return held, np.zeros_like(mean), None
    shared = shared_part(data, noise, mean, data.mean - held.residual)
    own = noise.variance / data.count
    expected = held.spread + (1 - shared) * own
    # Neighbours from the same runs add little to what a point's own repeats say of its variance.
    unsure = student_excess(_POOLING * np.maximum(data.freedom, 1))
    added = shared * np.maximum(unsure * own - measurement, 0)
    return replace(held, expected=expected), added, shared
