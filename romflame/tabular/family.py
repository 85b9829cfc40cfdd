"""One ensemble on one target: its members, its calibration and its scores."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Integers, Reals
from romflame.tabular.calibration import Z_95, Calibration
from romflame.tabular.crossing import (
    Coverage,
    HeldOut,
    covered_repeats,
    level_gaps,
    shared_part,
    student_excess,
)
from romflame.tabular.fitting import Fitter
from romflame.tabular.measurements import Measurements
from romflame.tabular.resampling import Noise, fit_weights, resampled_means, resampled_repeats
from romflame.tabular.trainer import TableTrainer

if TYPE_CHECKING:
    from onnx import GraphProto

_MEMBERS_PER_FOLD, _TWINS = 16, 32


@dataclass(frozen=True, eq=False)
class Family:
    """Arrays go by point."""

    graph: "GraphProto"
    calibration: Calibration
    coverage: Coverage
    shared: float | None
    mean: Reals
    held_out: Reals
    """The mean of members that did not see the point."""
    measurement: Reals
    """The members' variance that comes from resampling."""
    training: Reals
    """The rest of it, which comes from initialisation and under-training."""
    half_width: Reals
    misfit: float
    """The mean's distance from the data over the scatter of one repeat, both as rms values."""


def train_family(data: Measurements, noise: Noise, fold: Integers, trainer: TableTrainer) -> Family:
    # Every family starts from the same seed, so that all see the same resampled tables.
    rng, calibrated = np.random.default_rng(trainer.seed), trainer.resample == "mean"
    if calibrated:
        fitter = Fitter(trainer, data, fit_weights(data, noise), rng)
        targets = resampled_means(data, noise, trainer.members, rng)
    else:
        fitter = Fitter(trainer, data, np.ones(len(data.mean)), rng)
        targets = resampled_repeats(data, trainer.members, rng)
    graph, fitted = fitter.fit(targets)
    mean, spread = fitted.mean(axis=0), fitted.var(axis=0, ddof=1)
    # Twins see the same table and differ only in training: the law of total variance.
    _, twins = fitter.fit(targets[:_TWINS])
    training = np.minimum(0.5 * ((fitted[:_TWINS] - twins) ** 2).mean(axis=0), spread)

    some = targets[:_MEMBERS_PER_FOLD]
    unseen = fitter.held_out(some, fold)
    held_out, unseen_spread = unseen.mean(axis=0), unseen.var(axis=0, ddof=1)
    unseen_spread += (1e-7 * data.target.half_span) ** 2
    own = noise.variance / data.count
    held = HeldOut(fold, data.mean - held_out, unseen_spread, unseen_spread + own)
    shared, added, scatter = None, np.zeros_like(own), noise.variance
    if calibrated:
        scatter = scatter * student_excess(noise.freedom)
        if data.readings.run is not None:
            # What a run has in common with its neighbours does not show in a residual.
            expected = np.maximum((some - unseen).var(axis=0, ddof=1), 1e-3 * held.expected)
            held = replace(held, expected=expected)
            added = (student_excess(_runs(data) - 1) - 1) * (spread - training)
        elif data.shows_scatter:
            shared = shared_part(data, noise, mean, held_out)
            held = replace(held, expected=held.expected - shared * own)
            added = shared * np.maximum(own - (spread - training), 0)

    calibration = Calibration(
        deviations=Z_95 if calibrated else 1,
        factor=held.factor() if calibrated else 1,
        gaps=level_gaps(fitter, noise, some) if calibrated else (),
        places=data.places.tolist(),
        added=added.tolist(),
        scatter=scatter.tolist(),
    )
    factors, reach = held.factors_of_the_rest() if calibrated else 1.0, calibration.deviations
    for_repeats = reach * np.sqrt(factors**2 * held.spread + added + scatter)
    coverage = Coverage(
        mean=held.covered(reach, factors),
        uncalibrated=held.covered(reach, 1.0),
        observation=covered_repeats(data, noise, held.residual, for_repeats),
    )
    half_width, _ = calibration.half_widths(data.places, np.sqrt(spread))
    misfit = np.sqrt(np.mean((data.mean - mean) ** 2) / (noise.variance.mean() + 1e-300))
    return Family(
        graph, calibration, coverage, shared, mean, held_out, spread - training, training,
        half_width, float(misfit),
    )  # fmt: skip


def _runs(data: Measurements) -> Reals:
    """How many runs tell the noise at each point."""
    runs = len(np.unique(np.asarray(data.readings.run)))
    return np.where(data.shows_scatter & (data.count > 1), np.minimum(data.count, runs), runs)
