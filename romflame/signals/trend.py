"""What the amplitude of one line does: a regression of its logarithm, with standard errors."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from romflame.arrays import Reals

DRIFT = 0.002
"""The share by which the amplitude of a computed limit cycle may still change."""
MEASURED_DRIFT = 0.08
"""The share by which a limit cycle with noise on it may drift, as real rigs do."""
_AT_ONSET = np.pi / 2 - 1
"""var(a²)/mean(a²)² of a noise-driven mode at onset. It tends to 1 below, and to 0 on a cycle."""

Kind = Literal["steady", "rising", "falling", "random", "unclear"]


class Trend(NamedTuple):
    kind: Kind
    start: int
    """The first of the points that this holds for, up to the last."""
    independent: float
    """How many independent points they amount to."""


def trend_of(amplitude: Reals, deterministic: bool, precision: float) -> Trend:
    """In a `deterministic` signal, any change beyond the relative `precision` is real."""
    start = _final_stretch(amplitude, precision)
    level = np.log(amplitude[start:])
    if len(level) < 6:
        return Trend("unclear", start, 1)
    residual = detrended(level, min(3, len(level) // 6))
    scatter, count = float(residual.std()), independent_points(residual)
    thirds = _means(level, 3)
    early, late = np.diff(thirds)
    # Three standard errors of such a difference; more where few points stand behind the error.
    margin = (3 + 30 / count) * scatter * np.sqrt(6 / count)
    drift = DRIFT if deterministic else MEASURED_DRIFT
    # Without any noise a constant rate is growth, however slow. A drift bends the logarithm.
    bend = 0 if deterministic else float((detrended(level, 1) - residual).std())
    allowed = min(drift, 1000 * scatter + 10_000 * bend) * len(level) / len(amplitude) + precision
    flat = np.ptp(_means(level, 6)) < allowed + (
        min(margin, DRIFT) if deterministic else 1.5 * margin
    )

    power = np.exp(2 * (level - level.max()))
    spread, points = power.var() / power.mean() ** 2, independent_points(power)
    error = np.sqrt(3 / points)  # of the logarithm of the spread
    sustained = scatter < DRIFT if deterministic else spread < _AT_ONSET * np.exp(-3 * error)
    lasts = abs(level[-1] - thirds[-1]) < drift + 8 * np.median(abs(residual))
    if sustained and lasts and (flat or left_to_change(early, late) < DRIFT):
        kept = len(level) if np.ptp(thirds) < margin else len(level) // 3
        return Trend("steady", len(amplitude) - kept, points)
    last = level[-1] - level[-max(2, len(level) // 6)]
    if min(early, late) > margin and last > 0.05 * late - 3 * scatter:
        return Trend("rising", start, points)
    # A decay that slows down may be heading for a limit cycle.
    decays = max(early, late) < -margin and late < 0.9 * early + margin
    if decays or amplitude[-3:].max() < 0.1 * amplitude[start:].max():
        return Trend("falling", start, points)
    if deterministic:
        random = max(abs(early), abs(late)) < margin and count > 20
    else:
        random = spread > _AT_ONSET * np.exp(-error / 2) and points > 6
    return Trend("random" if random else "unclear", start, points)


def detrended(values: Reals, degree: int) -> Reals:
    """Evenly spaced values, less the polynomial that fits them best."""
    basis = _orthonormal_powers(len(values), degree)
    return np.asarray(values - basis @ (values @ basis))


@lru_cache(maxsize=64)
def _orthonormal_powers(length: int, degree: int) -> Reals:
    return np.linalg.qr(np.vander(np.linspace(-1, 1, length), degree + 1))[0]


def _means(values: Reals, parts: int) -> Reals:
    """Of parts whose lengths differ by at most one."""
    lengths = (len(values) + np.arange(parts)[::-1]) // parts
    return np.asarray(np.add.reduceat(values, lengths.cumsum() - lengths) / lengths)


def _final_stretch(amplitude: Reals, precision: float) -> int:
    """Where the transient before the final behaviour ends, to within a factor of two in length."""
    first = 0
    if np.median(amplitude) < 0.2 * amplitude[-1]:  # it rose late, and noise alone never does so
        first = min(
            int(np.flatnonzero(amplitude < 0.1 * amplitude[-1]).max(initial=0)), -6 % len(amplitude)
        )
    level = np.log(amplitude[first:])
    length, spread = len(level), level.std()
    for shorter in len(level) // 2 ** np.arange(1, 5):
        # A random walk too is calmer over a shorter stretch, by the root of its length.
        if shorter >= 8 and (own := level[-shorter:].std() + precision) < 0.2 * spread * np.sqrt(
            shorter / length
        ):
            length, spread = int(shorter), own
    return len(amplitude) - length


def left_to_change(early: float, late: float) -> float:
    """The rest of a geometric series. A rate that hardly shrinks never ends."""
    ratio = abs(late) / (abs(early) + 1e-300)
    return abs(late) * max(ratio / (1 - ratio), 0.5) if ratio < 0.8 else np.inf


def independent_points(values: Reals) -> float:
    """Their number over their correlation length, summed up to the first zero."""
    power = abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    correlation = np.fft.irfft(power)[: len(values)]
    if not correlation[0] > 0:
        return float(len(values))
    positive = correlation[: max(1, int(np.argmax(correlation < 0)))]
    return float(len(values) / (2 * positive.sum() / correlation[0] - 1))
