"""The choice of a fit's order and delays.

Vector fitting proposes a model for each order and a few delays, and the Bayesian information
criterion ranks them. The best are refined until their gain is at most 1. Since noise is seldom
even over the band, each pole must then earn its place against the noise around it, or it would
pass for a mode of the rig.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress

import numpy as np

from romflame.acoustics.passive_fit.model import PassiveFit
from romflame.acoustics.passive_fit.refinement import EXACT, PoleFit
from romflame.acoustics.passive_fit.vector_fit import vector_fit
from romflame.arrays import Complexes, Integers, Reals

_ORDERS = (0, 1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 28, 34, 40, 50, 60)
_MOST_ROWS = 400


def fit_passive(frequency: Reals, values: Complexes, passive: bool = True) -> PassiveFit:
    """Fit a stable model whose gain is at most 1 at every frequency.

    Parameters
    ----------
    frequency
        Rising frequencies in Hz.
    values
        A reflection at each, or a scattering matrix of power waves: [frequencies, 2, 2].
    passive
        If false, the gain may exceed 1 as the values do, and up to six times their top frequency.
    """
    # The runs of a sweep share their table, and so its fit.
    return _fit(frequency.astype(float).tobytes(), values.astype(complex).tobytes(), passive)


@lru_cache(maxsize=16)
def _fit(frequency_bytes: bytes, value_bytes: bytes, passive: bool) -> PassiveFit:
    frequency, values = np.frombuffer(frequency_bytes), np.frombuffer(value_bytes, np.complex128)
    ports = round((len(values) / len(frequency)) ** 0.5)
    values, top = values.reshape(-1, ports, ports), float(frequency[-1])
    starts = _groups(values)
    counts = np.diff(starts, append=len(frequency))
    omega = np.add.reduceat(frequency / top, starts) / counts
    means = np.asarray(np.add.reduceat(values, starts) / counts[:, None, None], complex)
    problem = PoleFit(omega, means, np.ones(len(omega)), passive)

    criterion = partial(_criterion, problem)
    guesses = sorted(_guesses(problem), key=criterion)
    best, most_poles = problem.bounded(guesses[0]), 0.8 * guesses[0].order
    for guess in guesses[1:]:
        # Where the bound on the gain has spoilt the best guess, a simpler one may overtake it.
        if guess.order < most_poles and criterion(best) > criterion(guess) + 0.1 * means.size:
            best, most_poles = min(best, problem.bounded(guess), key=criterion), 0.8 * guess.order
    return replace(_without_noise_poles(problem, best), top=top)


def _criterion(problem: PoleFit, fit: PassiveFit) -> float:
    count = problem.values.size
    mean_square = problem.misfit(fit) / count + EXACT**2
    return float(count * np.log(mean_square) + np.log(2 * count) * len(fit.lags) * fit.order)


def _guesses(problem: PoleFit) -> Iterator[PassiveFit]:
    """By rising order, until more poles no longer help."""
    omega, values = problem.omega, problem.values
    choices, best, failures = _likely_lags(omega, values), np.inf, 0
    for order in (order for order in _ORDERS if 2 * order < len(omega)):
        tried = [vector_fit(omega, values, order, lags) for lags in choices]
        yield from tried
        misfits = np.array([problem.misfit(fit) for fit in tried])
        leader, least = tried[misfits.argmin()], misfits.min()
        score = _criterion(problem, leader)
        best, failures = min(best, score), 0 if score < best else failures + 1
        # A smooth error may be a late echo, which takes many more poles before it shows a gain.
        is_noise = np.sum(abs(np.diff(leader.at(omega) - values, axis=0)) ** 2) > 1.5 * least
        if least < values.size * EXACT**2 or failures > (1 if is_noise else 7):
            break
        if is_noise:
            choices = [fit.lags for fit in compress(tried, misfits < 4 * least)]


def _likely_lags(omega: Reals, values: Complexes) -> list[Reals]:
    """A port seen through a length of duct is mostly a delay, which poles are bad at.

    The slope of the phase includes the lag of the rational part, so shorter ones are tried too.
    """
    turns = values[:-1] * values[1:].conj()
    slopes = np.median(np.angle(turns) / np.diff(omega)[:, None, None], axis=0)
    sizes = np.median(abs(values), axis=0)
    slopes = np.where(sizes > 0.03 * sizes.max(), np.maximum(slopes, 0), slopes.max(initial=0))
    lags = slopes.diagonal() / 2
    lags = lags * (slopes / np.maximum(lags[:, None] + lags, 1e-9)).min(initial=1)
    longest = 2 * lags.max()
    shares = [1 - margin / longest for margin in (0, 2, 8) if longest > 1.5 * margin + 0.05]
    return [share * lags for share in (0.0, *shares)]


def _without_noise_poles(problem: PoleFit, fit: PassiveFit) -> PassiveFit:
    """Drop poles, the least needed first, while χ² rises by less than noise can explain."""
    # Differences leave out a smooth misfit, which is no noise.
    errors = fit.at(problem.omega) - problem.values
    roughness = np.mean(abs(np.diff(errors, axis=0)) ** 2, axis=(1, 2)) / 4
    variance = np.convolve(np.pad(roughness, (7, 8), "symmetric"), np.ones(15) / 15, "valid")
    variance = np.maximum(variance, np.median(variance)) + EXACT**2
    problem = replace(problem, precision=np.sqrt(variance.min() / variance))
    # Twice the criterion's price of a pair, since the fit chose its poles among many places.
    price = 8 * len(fit.lags) * np.log(2 * errors.size) * variance.min()
    fits = [fit]
    while len(fit.poles):
        before, fit = problem.misfit(fit), problem.without_weakest(fit)
        if problem.misfit(fit) > before + price / 3:
            fit = problem.refined(fit, steps=15)
        if problem.misfit(fit) > before + price:
            break
        fits.append(fit)
    for dropped in range(len(fits) - 1, 0, -1):
        fit = problem.bounded(fits[dropped])
        if problem.misfit(fit) < problem.misfit(fits[0]) + dropped * price:
            return fit
    return fits[0]


def _groups(values: Complexes) -> Integers:
    """Where the groups of rows start whose means are fitted. They are short where values move."""
    if len(values) <= _MOST_ROWS:
        return np.arange(len(values))
    path = np.cumsum(abs(np.diff(values, axis=0, prepend=values[:1])).sum(axis=(1, 2)))
    share = (path / (path[-1] or 1) + np.linspace(0, 1, len(values))) / 2
    return np.unique((share * _MOST_ROWS).astype(int), return_index=True)[1]
