"""From curves to one row of gain and unwrapped phase for each amplitude."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from romflame import Complexes, InputError, Reals
from romflame.io import Curve, complex_curve, find_outliers
from romflame_plugins.flames.fdf.table import FdfRow, between_amplitudes

_FEWEST_POINTS = 3


def rows_of(curves: dict[str, list[Curve]], drop_outliers: bool) -> list[FdfRow]:
    """The rows of one table, from its curves by quantity."""
    pairs = _polar_pairs(curves)
    if not pairs:
        raise InputError("found a table without values")
    rows = [_row(*pair) for pair in pairs]
    return list(map(_without_outliers, rows)) if drop_outliers else rows


def harmonic_rows(
    curves: dict[str, list[Curve]], order: int, fundamental: list[FdfRow]
) -> list[FdfRow]:
    """The rows of a higher harmonic, whose phase may turn by over half a turn between points.

    It is unwrapped about `order` times the phase of the fundamental, which a delay would give it.
    """
    rows = []
    for gain, phase in _polar_pairs(curves):
        guide = min(fundamental, key=lambda row: abs(row.amplitude - (gain.amplitude or 0)))
        expected = order * np.interp(phase.frequency, guide.phase_frequency, guide.phase)
        row = _row(gain, replace(phase, values=_wrapped(phase.values - expected)))
        rows.append(replace(row, phase=row.phase + expected).without(guide.outliers))
    return rows


def _polar_pairs(curves: dict[str, list[Curve]]) -> list[tuple[Curve, Curve]]:
    """The gain and the phase at each amplitude."""
    first, *others = ({c.amplitude: c for c in _distinct(each)} for each in curves.values())
    if others and first.keys() != others[0].keys():
        raise InputError(
            f"expected {' and '.join(curves)} at the same amplitudes, found {list(first)} and "
            f"{list(others[0])}"
        )
    is_scattered = len(first) > 1 and _is_scattered([*first.values()])
    if "gain" in curves and not is_scattered:
        return [(curve, others[0][amplitude]) for amplitude, curve in first.items()]
    joined = [
        complex_curve(first[a], *(o[a] for o in others), polar="gain" in curves) for a in first
    ]
    return [
        (replace(curve, values=abs(curve.values)), replace(curve, values=np.angle(curve.values)))
        for curve in (_on_common_amplitudes(joined) if is_scattered else joined)
    ]


def _is_scattered(curves: list[Curve]) -> bool:
    """Whether the amplitudes are measured ones, which recur only by their rounding."""
    _, counts = np.unique(np.concatenate([c.frequency for c in curves]), return_counts=True)
    too_many = len(counts) > 0 and np.median(counts) > 1 and len(curves) > 1.5 * counts.max()
    return bool(too_many or np.median([len(c.values) for c in curves]) < _FEWEST_POINTS)


def _distinct(curves: list[Curve]) -> list[Curve]:
    amplitudes = [curve.amplitude for curve in curves]
    for position, curve in enumerate(curves):
        if curve.amplitude in amplitudes[:position]:
            raise InputError(f"{curve.origin}: found the amplitude {curve.amplitude} twice")
    return curves


def _without_outliers(row: FdfRow) -> FdfRow:
    frequency = np.unique(row.frequency)
    size = float(np.sqrt(np.mean(row.gain**2)))
    outliers = frequency[find_outliers(frequency, row.at(frequency), size)]
    if not len(outliers):
        return row
    row = row.without(outliers.tolist())
    # An outlier may have put a whole turn into the phase.
    phase = Curve(None, row.phase_frequency, row.phase, "")
    return replace(
        row, phase=_unwrapped(phase, np.interp(phase.frequency, row.gain_frequency, row.gain))
    )


def _row(gain: Curve, phase: Curve) -> FdfRow:
    for curve in (gain, phase):
        if len(curve.values) < _FEWEST_POINTS:
            at = "" if curve.amplitude is None else f" at the amplitude {curve.amplitude:g}"
            raise InputError(
                f"{curve.origin}: expected at least {_FEWEST_POINTS} frequencies{at}, found "
                f"{len(curve.values)}"
            )
    gains = np.maximum(gain.values, 0)
    unwrapped = _unwrapped(phase, np.interp(phase.frequency, gain.frequency, gains))
    row = FdfRow(gain.amplitude or 0.0, gain.frequency, gains, phase.frequency, unwrapped)
    if row.low >= row.high:
        raise InputError(f"{gain.origin} and {phase.origin} have no frequencies in common")
    return row


def _wrapped(phase: Reals) -> Reals:
    return np.asarray((phase + np.pi) % (2 * np.pi) - np.pi)


def _unwrapped(phase: Curve, gain: Reals) -> Reals:
    """Each step is taken within half a turn of the usual slope, so that wide gaps survive."""
    steps, gaps = np.diff(phase.values), np.diff(phase.frequency)
    if np.ptp(phase.values) < 2.02 * np.pi:
        steps = _wrapped(steps)
    weights = gain[1:] * gain[:-1] + 1e-30
    expected = gaps * np.quantile(steps / gaps, 0.5, weights=weights, method="inverted_cdf")
    return np.cumsum(np.append(phase.values[0], expected + _wrapped(steps - expected)))


def _on_common_amplitudes(curves: list[Curve]) -> Iterator[Curve]:
    """For measurements that reach other amplitudes at each frequency."""
    frequency = np.concatenate([curve.frequency for curve in curves])
    values: Complexes = np.concatenate([curve.values for curve in curves])
    amplitude = np.concatenate([np.full(len(c.values), c.amplitude) for c in curves])
    grid, place, counts = np.unique(frequency, return_inverse=True, return_counts=True)
    if counts.max() < 2:
        raise InputError(
            f"{curves[0].origin}: found every point at a frequency and an amplitude of its own, "
            "expected several amplitudes at each frequency, or one `amplitude` for all"
        )
    levels = np.unique(np.quantile(amplitude, (np.arange(counts.max()) + 0.5) / counts.max()))
    table = np.full((len(levels), len(grid)), np.nan, complex)
    for column in range(len(grid)):
        own = np.flatnonzero(place == column)[np.argsort(amplitude[place == column])]
        near = (levels >= 0.9 * amplitude[own[0]]) & (levels <= 1.1 * amplitude[own[-1]])
        table[near, column] = between_amplitudes(amplitude[own], values[None, own], levels[near])
    for level, row in zip(levels.tolist(), table, strict=True):
        known = ~np.isnan(row)
        yield Curve(level, grid[known], row[known], curves[0].origin)
