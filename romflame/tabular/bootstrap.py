"""The noise of a table, and new tables that the same experiment could have given."""

from dataclasses import dataclass

import numpy as np

from romflame.arrays import Integers, Reals
from romflame.tabular.fitting import Fitter
from romflame.tabular.measurements import Measurements
from romflame.tabular.neighbours import smoothed_variance
from romflame.tabular.trainer import TableTrainer

_PILOTS = 6


@dataclass(frozen=True, eq=False)
class Noise:
    variance: Reals
    """Of one repeat at each point, pooled with its neighbours."""
    freedom: Reals
    tolerated: float
    """The rms scatter; where repeats are too few to show it, a first fit's held-out error."""
    residual: Reals | None = None
    """Where repeats are too few: each point's own noise, as a first fit shows it."""


def noise_products(data: Measurements, fitted: Reals, held_out: Reals) -> Reals:
    """Each point's residual when it is fitted, times that when it is held out.

    At leverage h, their variances are (1 - h) σ² and σ² / (1 - h), so the product's mean is σ².
    """
    return np.maximum((data.mean - fitted) * (data.mean - held_out), 0)


def estimate_noise(
    data: Measurements, trainer: TableTrainer, fold: Integers, rng: np.random.Generator
) -> Noise:
    if data.shows_scatter:
        variance, freedom = smoothed_variance(data.places, data.variance, data.freedom)
        return Noise(variance, freedom, np.sqrt(variance.mean()))
    pilot = Fitter(trainer, data, data.count / data.count.mean(), rng)
    targets = np.tile(data.mean, (_PILOTS, 1))
    fitted, held_out = (
        pilot.fit(targets)[1].mean(axis=0),
        pilot.held_out(targets, fold).mean(axis=0),
    )
    products = noise_products(data, fitted, held_out)
    variance, freedom = smoothed_variance(data.places, products * data.count, np.ones_like(fitted))
    missed = data.mean - held_out
    tolerated = max(np.sqrt(np.mean(data.count * missed**2)), 1e-3 * data.target.half_span)
    return Noise(variance, freedom, tolerated, np.sqrt(products) * np.sign(missed))


def fit_weights(data: Measurements, noise: Noise) -> Reals:
    """Inverse variances of the means, bounded so that no exact point outweighs the rest."""
    variance = noise.variance / data.count
    weights = 1 / (variance + 0.5 * variance.mean() + (1e-9 * data.target.half_span) ** 2)
    return np.asarray(weights / weights.mean())


def resampled_means(
    data: Measurements, noise: Noise, members: int, rng: np.random.Generator
) -> Reals:
    """[members, points]: each mean, moved by as much as it is uncertain.

    With runs, a member gives each run one random weight for all its deviations (a wild cluster
    bootstrap), which keeps their correlation. Members come in mirrored pairs, so that the
    draws leave the ensemble's mean where it was.
    """
    pairs, run, point = (members + 1) // 2, data.readings.run, data.point
    shifts = rng.normal(size=(pairs, len(data.mean))) * np.sqrt(noise.variance / data.count)
    if run is not None:
        count = data.count[point]
        if noise.residual is None:
            known = data.count > 1
            share = (data.readings.value - data.mean[point]) / np.sqrt(count * (count - 1) + 1e-9)
        else:
            known, share = data.count > 0, noise.residual[point] / np.sqrt(count)
        weights = rng.normal(size=(pairs, run.max() + 1))
        weights /= np.sqrt((weights**2).mean(axis=0))
        together = np.array([np.bincount(point, share * each[run]) for each in weights])
        shifts = np.where(known, together, shifts)
    return np.asarray(data.mean + np.stack([shifts, -shifts], 1).reshape(2 * pairs, -1)[:members])


def resampled_repeats(data: Measurements, members: int, rng: np.random.Generator) -> Reals:
    """[members, points]: one repeat of each point; of one run, as far as that run goes."""
    if not data.raw:
        return rng.normal(data.mean, np.sqrt(data.variance), (members, len(data.mean)))
    run = np.arange(len(data.point)) if data.readings.run is None else data.readings.run
    firsts = np.searchsorted(np.sort(data.point), np.arange(len(data.mean)))
    orders = (np.lexsort((rng.random(run.max() + 1)[run], data.point)) for _ in range(members))
    return np.array([data.readings.value[order[firsts]] for order in orders])
