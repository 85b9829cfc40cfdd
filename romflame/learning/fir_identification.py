"""The band-limited features of a history, and the linear flame that every model must match."""

from dataclasses import replace
from itertools import product
from math import ceil, floor

import numpy as np

from romflame.arrays import Reals
from romflame.learning.windows import Windows
from romflame.signals.band import BandBasis

_FOLDS = 5
_AS_GOOD = 0.02
_MOST_OUTSIDE = 3.0
"""The largest gain outside the band, over that inside."""
_RIDGES = np.geomspace(1e-6, 1, 19)
_DECAYS = (0.0, 2.0, 5.0, 10.0, 20.0)
_ONSETS = (1e-9, 0.15)
"""Shares of the history before which the response is faint: a flame takes time to answer."""


def band_features(taps: int, dt: float, band: float) -> Reals:
    """The matrix [taps, features] that turns a history into its part within the band.

    Features that forcing in the band hardly moves are weighted down, as in `BandBasis`.

    Parameters
    ----------
    taps
        The samples in a history, newest first.
    dt
        The time between them, in s.
    band
        The highest frequency to keep, in Hz.
    """
    basis = BandBasis((taps - 1) * dt, band)
    widths = np.append(0.5, np.append(np.ones(taps - 2), 0.5)) / (taps - 1)
    kept = basis.weights > 1e-3
    matrix = widths[:, None] * basis.at(np.arange(taps) * dt) * basis.weights
    return np.asarray(matrix[:, kept])


def fitted_taps(windows: Windows, band: float, quiet: bool = True) -> Reals:
    """The band-limited FIR filter, newest tap first, that predicts q best.

    It is ridge regression under a prior that the impulse response decays, and may be smooth.
    Cross-validation over blocks of time within `windows` picks the prior and its strength.

    Parameters
    ----------
    windows
        The histories of u, and their q.
    band
        The highest frequency of the forcing, in Hz.
    quiet
        Whether to take, of the fits that cross-validation cannot tell apart, the one with the least
        gain outside the band. Its impulse response may then also start late.

    Returns
    -------
    ndarray
        The taps h of q(t) = Σₖ hₖ u(t - k dt).
    """
    matrix = band_features(windows.taps, windows.dt, band)
    windows = windows.at_most(ceil(len(windows) * min(1, 16 * band * windows.dt)))
    moments = _fold_moments(windows, matrix)
    rests = moments.sum(axis=0) - moments
    # Gain above the band lets a filter guess at what its history lacks, but wakes false modes.
    ratios = np.linspace(0, 2, 2 * matrix.shape[1] + 1)
    lags = np.arange(windows.taps) * windows.dt
    response = matrix.T @ np.exp(2j * np.pi * band * np.outer(lags, ratios))
    candidates: list[tuple[Reals, float, Reals]] = []
    for root in _priors(matrix, _ONSETS if quiet else _ONSETS[:1]):
        fits = _ridge_fits(np.concatenate([rests, moments.sum(axis=0)[None]]), root)
        residuals = np.concatenate([fits[:-1], -np.ones((*fits[:-1].shape[:2], 1))], axis=2)
        errors = np.einsum("fri,fri->fr", residuals @ moments, residuals)
        gains = abs(fits[-1] @ response)
        excess = gains.max(axis=1) / (_MOST_OUTSIDE * gains[:, ratios <= 1].max(axis=1) + 1e-300)
        errors *= excess.clip(1) ** 8
        candidates += zip(errors.T, gains[:, ratios > 1].max(axis=1), fits[-1], strict=True)
    errors, outside, found = map(np.array, zip(*candidates, strict=True))
    # Of the fits that the folds cannot tell from the best, the one that is quietest outside.
    best = errors[errors.sum(axis=1).argmin()]
    doubt = np.minimum(np.sqrt(_FOLDS) * (errors - best).std(axis=1, ddof=1), _AS_GOOD * best.sum())
    good = (errors - best).sum(axis=1) <= doubt * quiet
    return np.asarray(matrix @ found[good][outside[good].argmin()])


def _fold_moments(windows: Windows, matrix: Reals) -> Reals:
    """Σ z zᵀ for each fold, with z the features and then q. A fold is a fifth of each record."""
    rows = np.column_stack([windows @ matrix, windows.targets]).astype(float)
    moments, records = np.zeros((_FOLDS, rows.shape[1], rows.shape[1])), windows.records
    for record in np.unique(records):
        own, ends = rows[records == record], windows.ends[records == record]
        own -= own.mean(axis=0) * windows.centred[record]
        borders = np.searchsorted(ends, np.linspace(ends[0], ends[-1], _FOLDS + 1)[1:-1])
        moments += [part.T @ part for part in np.split(own, borders)]
    return moments


def _priors(matrix: Reals, onsets: tuple[float, ...]) -> list[Reals]:
    """Square roots of covariances of the features' coefficients."""
    lags = np.linspace(0, 1, len(matrix))
    roots = []
    for decay, onset in product(_DECAYS, onsets):
        envelope = (np.exp(-0.5 * decay * lags) * -np.expm1(-(((lags + 1e-6) / onset) ** 2)))[
            :, None
        ]
        # Independent taps, or a random walk that starts from 0 at the oldest (Chen and Ljung's TC).
        for factor in (envelope * matrix, envelope * matrix.cumsum(axis=0)):
            _, strengths, directions = np.linalg.svd(factor, full_matrices=False)
            roots.append(directions.T * strengths)
    return roots


def _ridge_fits(moments: Reals, root: Reals) -> Reals:
    """The coefficients [problems, ridges, features]."""
    strengths, directions = np.linalg.eigh(root.T @ moments[:, :-1, :-1] @ root)
    basis = root @ directions
    ridges = _RIDGES[:, None] * strengths[-1].mean() + 1e-300
    return np.asarray(moments[:, -1:, :-1] @ basis / (strengths[:, None] + ridges) @ basis.mT)


def longest_history(band: float, duration: float) -> float:
    """The longest impulse response that `duration` seconds of forcing could show."""
    return min(100 / band, duration / 5)


def response_span(windows: Windows, band: float) -> tuple[float, float] | None:
    """The lags in s between which u helps a linear prediction of q, by cross-validation.

    None if u explains too little of q, or the windows are too short to show the end.
    """
    stride = max(1, floor(1 / (2.5 * band * windows.dt)))
    # Strong forcing shifts the mean of q, which no lag explains.
    windows = replace(windows, centred=np.ones_like(windows.centred))
    moments = _fold_moments(windows.at_most(20_000), np.eye(windows.taps)[:, ::stride])
    count = moments.shape[1] - 1
    folds = np.zeros((_FOLDS, count))
    for errors, held, rest in zip(folds, moments, moments.sum(axis=0) - moments, strict=True):
        # Made orthonormal in the order of their lags, the taps fit every length at once.
        ridge = 1e-3 * np.diag(rest)[:-1].mean() * np.eye(count)
        whitening = np.linalg.inv(np.linalg.cholesky(rest[:-1, :-1] + ridge))
        terms = whitening * (whitening @ rest[:-1, -1])[:, None]
        residuals = np.column_stack([terms.cumsum(axis=0), -np.ones(count)])
        errors += np.sum(residuals @ held * residuals, axis=1) / moments[:, -1, -1].sum()
    errors = folds.sum(axis=0)
    # Far lags fit by chance now and then, so the search ends soon after the last clear gain.
    doubt = 2 * np.sqrt(_FOLDS) * (folds - folds[:, [errors.argmin()]]).std(axis=0, ddof=1)
    errors = errors[: 2 * np.argmax(errors <= 1.02 * errors.min() + 1e-4 + doubt) + 3]
    enough = int(np.argmax(errors <= 1.02 * errors.min() + 1e-4))
    if not (errors.min() < 0.95 and enough < 0.9 * count):
        return None
    onset = min(int(np.argmax(1 - errors >= 0.05 * (1 - errors.min()))), enough)
    return onset * stride * windows.dt, enough * stride * windows.dt
