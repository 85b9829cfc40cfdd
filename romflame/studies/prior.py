"""What is known of the fitted keys beforehand: their bounds, and any normal distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, log2
from typing import Self

import numpy as np

from romflame.arrays import Flags, Reals
from romflame.case.keys import size_of
from romflame.case.uncertain import Uncertain, correlations
from romflame.errors import InputError

Bounds = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Prior:
    keys: list[str]
    initial: Reals
    """The case's own values, moved inside the bounds."""
    low: Reals
    high: Reals
    width: Reals
    """The range of each: between its bounds, or else a guess from its spread or its value."""
    mean: Reals
    whitening: Reals
    """[normal keys, keys]: times x - mean, it gives independent standard normal residuals."""

    @classmethod
    def of(
        cls,
        bounds: Mapping[str, Bounds | None],
        values: Mapping[str, float | None],
        uncertain: Sequence[Uncertain],
    ) -> Self:
        """Bounds that are given narrow those of `[[uncertain]]`."""
        keys, stated = list(bounds), {each.key: each for each in uncertain}
        rows = [_row(key, bounds[key], values[key], stated.get(key)) for key in keys]
        initial, low, high, width, mean, std = np.array(rows, float).T
        normal = np.flatnonzero(np.isfinite(std))
        places = [list(stated).index(keys[i]) for i in normal]
        matrix = correlations(uncertain)[np.ix_(places, places)] + 1e-8 * np.eye(len(places))
        whitening = np.zeros((len(normal), len(keys)))
        whitening[:, normal] = np.linalg.inv(np.linalg.cholesky(matrix)) / std[normal]
        return cls(keys, initial, low, high, width, np.nan_to_num(mean), whitening)

    @property
    def normal(self) -> Flags:
        return np.asarray(self.whitening.any(axis=0))

    @property
    def bounded(self) -> Flags:
        return np.asarray(np.isfinite(self.high - self.low))

    def starts(self, count: int) -> Reals:
        """The case's own values, and then others that are spread evenly over the ranges."""
        from scipy.stats import qmc

        shares = qmc.Sobol(len(self.keys), rng=0).random_base2(ceil(log2(count)))[: count - 1]
        middle = np.where(self.normal, self.mean, self.initial).clip(self.low, self.high)
        ends = middle + np.outer([-0.5, 0.5], self.width)
        low, high = np.where(self.bounded & ~self.normal, [self.low, self.high], ends)
        low, high = np.maximum(low, self.low), np.minimum(high, self.high)
        return np.vstack([self.initial, low + (high - low) * shares])


def checked_bounds(key: str, bounds: object) -> Bounds:
    try:
        low, high = map(float, bounds)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        raise InputError(f"{key}: expected bounds as (low, high), found {bounds!r:.80}") from None
    if not low < high:
        raise InputError(f"{key}: expected a lower bound below the upper, found {low:g}:{high:g}")
    return low, high


def _row(
    key: str, bounds: Bounds | None, value: float | None, uncertain: Uncertain | None
) -> tuple[float | None, ...]:
    low, high = (-np.inf, np.inf) if bounds is None else checked_bounds(key, bounds)
    mean = std = None
    if uncertain:
        low, high = max(low, uncertain.bounds[0]), min(high, uncertain.bounds[1])
        mean, std = uncertain.mean, uncertain.std
        if low >= high:
            raise InputError(f"{key}: its bounds lie outside those of its [[uncertain]] table")
    if value is None and mean is None and np.isinf(high - low):
        raise InputError(f"{key} has no number to start from; give it bounds, as {key}=LOW:HIGH")
    start = next(each for each in (value, mean, (low + high) / 2) if each is not None)
    start = min(max(start, low), high)
    guess = np.sqrt(12) * std if std else np.inf if np.isfinite(high - low) else size_of(key, start)
    return start, low, high, min(high - low, guess), mean, std
