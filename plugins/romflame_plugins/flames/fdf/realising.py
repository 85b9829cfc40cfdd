"""From a table to its model in time, with an account of how closely that follows it."""

from dataclasses import replace
from itertools import pairwise
from math import ceil, pi, sqrt
from typing import Any

import numpy as np

from romflame import Complexes, InputError, Reals
from romflame.flame import Region, Traits
from romflame.signals import fit_fir
from romflame_plugins.flames.fdf.detector import AmplitudeDetector
from romflame_plugins.flames.fdf.harmonics import Harmonics
from romflame_plugins.flames.fdf.model import ScheduledFilters
from romflame_plugins.flames.fdf.table import FdfTable, between_amplitudes

_MOST_CHANNELS = 32
_MOST_POINTS = 2500
_SLOWEST_ENVELOPE = 5.0  # Hz; the model's memory grows with the longest period it must follow
_LARGEST_TRIM = 0.5
_NOTABLE_MISFIT = 0.05
_HOPELESS_MISFIT = 0.5


def realised(
    tables: dict[int, FdfTable],
    envelope_time: float | None,
    facts: dict[str, Any],
    warnings: list[str],
) -> ScheduledFilters:
    """The model of the tables of each harmonic, where 1 is the fundamental."""
    table, higher = tables[1], {order: each for order, each in tables.items() if order > 1}
    turns = max(float(np.ptp(row.phase)) for row in table.rows) / (2 * pi)
    points = max(400, 16 * turns, *(2 * len(row.gain) for row in table.rows))
    frequency = np.linspace(table.low, table.high, min(ceil(points), 4000))
    rows = table.rows_at(frequency)
    levels = _levels(table.amplitudes, rows)
    values = table.on_grid(frequency, levels).T
    # Only the filter at rest has no trim to make up for its misfit.
    fit = fit_fir(frequency, values, np.where(levels == levels[0], 0.005, 0.2))
    _, strengths, directions = np.linalg.svd(fit.filters.mix, full_matrices=False)
    blends = directions[strengths >= 1e-4 * strengths[0]][:_MOST_CHANNELS].T
    filters = fit.filters.mixed(blends)

    power = (abs(rows) ** 2).sum(axis=1) + 1e-30
    centre, linear = float(frequency @ power / power.sum()), len(levels) == 1
    fitted = filters.response(np.asarray(2j * pi * frequency)) @ blends.T
    trims = _trims(frequency, values, fitted, filters.memory, centre) * (not linear)
    if levels[0] == 0:
        trims[0] = 0
    elif not linear:  # a level of its own on the way to rest, where the model must be linear
        levels, blends = np.append(levels[0] / 2, levels), np.vstack([blends[0], blends])
        trims = np.concatenate([0 * trims[:1], trims])

    smoothing = envelope_time or _smoothing(frequency, rows, centre)
    slowest = min(table.high / 100, _SLOWEST_ENVELOPE)
    envelope = AmplitudeDetector.over(
        max(0.7 * table.low, slowest), 2 * table.high, smoothing, 1 / centre
    )
    traits = Traits(
        memory=filters.memory + (0 if linear else envelope.memory),
        delay=filters.memory,
        band=table.high,
        lowest_frequency=table.low if linear else max(table.low, slowest),
        amplitude_range=None if linear else (table.rows[0].amplitude, table.rows[-1].amplitude),
        linear=linear,
        from_table=True,
        regions=_regions(table, 0.0 if linear else slowest),
    )
    model = ScheduledFilters(table, filters, levels, blends, frequency, trims, envelope, traits)
    facts = facts | _misfits(model)
    facts |= {"filter_length": filters.memory, "no_gain_above": fit.quiet_above}
    if not linear:
        beyond = "the gain is held below its amplitudes, and the amplitude of q above them"
        facts |= {"envelope_time": smoothing, "beyond_the_table": beyond}
    traits = replace(traits, facts=facts, warnings=(*warnings, *_judged(facts), *_gaps(table)))
    if linear or not higher:
        return replace(model, declared=traits)
    harmonics = Harmonics.of(higher, centre)
    memory = max(traits.memory, harmonics.memory)
    traits = replace(traits, memory=memory, facts=facts | {"harmonics": max(higher)})
    return replace(model, declared=traits, harmonics=harmonics)


def _regions(table: FdfTable, lowest: float) -> tuple[Region, ...]:
    """The stretches of each row, between holes far wider than the steps beside them."""
    regions = []
    for row in table.rows:
        frequency = np.unique(row.frequency)
        steps = np.pad(np.diff(frequency), 1)
        holes = np.flatnonzero(
            steps[1:-1] > 4 * np.maximum(np.maximum(steps[:-2], steps[2:]), np.median(steps))
        )
        # A lone row is linear from its amplitude on, but knows no more of rest than any other.
        amplitudes = row.amplitude, row.amplitude if len(table.rows) > 1 else np.inf
        for part in np.split(frequency, holes + 1):
            # Rows are seldom measured at the very same frequencies.
            low = table.low if part[0] - table.low < 0.05 * table.high else part[0]
            high = table.high if part[-1] > 0.95 * table.high else part[-1]
            regions.append(Region(float(max(low, lowest)), float(high), *amplitudes))
    return tuple(regions)


def _smoothing(frequency: Reals, rows: Complexes, centre: float) -> float:
    """So that the amplitude reaches the gain about when the wave that it belongs to leaves as q.

    If it comes later, a strong limit cycle hunts. If earlier, a beat feeds the weaker mode.
    """
    turn = np.angle(np.sum(rows[:-1] * rows[1:].conj()))
    periods = turn / (2 * pi * (frequency[1] - frequency[0])) * centre  # of the flame's delay
    late_already = 0.1 + 0.38 * centre / frequency[-1]  # in periods, by the detector's filters
    return float(np.clip(2 / 3 * periods - late_already, 0.02, 2 / 3) / centre)


def _trims(
    frequency: Reals, wanted: Complexes, fitted: Complexes, length: float, centre: float
) -> Reals:
    """a - 1 and b, with a + 2πi f b = wanted / fitted, as far as that is safe for other tones."""
    from scipy.ndimage import gaussian_filter1d

    floor = (0.03 * abs(wanted).max(axis=0)) ** 2 + 1e-60
    excess = (wanted - fitted) * fitted.conj() / (abs(fitted) ** 2 + floor)
    excess /= np.maximum(abs(excess) / _LARGEST_TRIM, 1)
    # Detail much finer than the filters resolve is noise, and would make the frequency hunt.
    blur = min(0.03 / length / (frequency[1] - frequency[0]), len(frequency) / 300)
    excess = gaussian_filter1d(excess, blur, axis=0, mode="nearest").T
    per_rate = frequency / np.maximum(frequency, centre / 4) ** 2 / (2 * pi)
    return np.stack([excess.real, excess.imag * per_rate], axis=-1)


def _levels(amplitudes: Reals, rows: Complexes) -> Reals:
    """The amplitudes, and more where the phase turns between them, since a blend cuts corners."""
    levels = [amplitudes[:1]]
    for k, (low, high) in enumerate(pairwise(amplitudes)):
        pair = rows[:, k : k + 2]
        middle = between_amplitudes(amplitudes, rows, np.full(len(rows), (low + high) / 2))
        corner = abs(middle - pair.mean(axis=1)).max()
        pieces = ceil(sqrt(corner / (0.003 * abs(pair).max() + 1e-30)))
        levels.append(np.linspace(low, high, min(max(pieces, 1), 8) + 1)[1:])
    return np.concatenate(levels)


def _misfits(model: ScheduledFilters) -> dict[str, float]:
    """At the table's own points: as a share of their rms gain, and the worst of the highest."""
    points = []
    for row in model.table.rows:
        f = row.frequency[:: -(-len(row.frequency) * len(model.table.rows) // _MOST_POINTS)]
        points.append((f, np.full(len(f), row.amplitude), row.at(f)))
    frequency, amplitude, given = map(np.concatenate, zip(*points, strict=True))
    u = np.maximum(amplitude, 1e-9)
    found = model.periodic(frequency, np.outer(u, [0, 1 + 0j]))[:, 1] / u
    error = np.where(frequency >= model.traits.lowest_frequency, abs(found - given), 0)
    lowest, _, at_rest = points[0]
    return {
        "rms_misfit": _relative(error, given),
        "worst_misfit": float(error.max() / (abs(given).max() or 1)),
        "worst_at_frequency": float(frequency[error.argmax()]),
        "worst_at_amplitude": float(amplitude[error.argmax()]),
        "rms_misfit_at_rest": _relative(abs(model.transfer(2j * pi * lowest) - at_rest), at_rest),
    }


def _relative(error: Reals, values: Complexes) -> float:
    return float(np.linalg.norm(error) / (np.linalg.norm(values) or 1))


def _judged(facts: dict[str, Any]) -> list[str]:
    misfit, at_rest = facts["rms_misfit"], facts["rms_misfit_at_rest"]
    if max(misfit, at_rest) > _HOPELESS_MISFIT:
        raise InputError(
            f"no causal model follows the table: the best is {max(misfit, at_rest):.0%} off in "
            "rms. Check phase_unit and phase_convention, and that frequencies are in Hz"
        )
    if misfit > _NOTABLE_MISFIT:
        return [
            f"The table is ragged or not quite causal: its model is {misfit:.0%} off in rms, and "
            f"most at {facts['worst_at_frequency']:.5g} Hz."
        ]
    if at_rest > _NOTABLE_MISFIT:
        return [
            f"The table is ragged or not quite causal. Limit cycles follow it within {misfit:.1%} "
            f"in rms, but growth rates come from a filter that is {at_rest:.0%} off."
        ]
    return []


def _gaps(table: FdfTable) -> list[str]:
    span = table.high - table.low
    return [
        f"At the amplitude {row.amplitude:.3g} the table covers only {row.low:.4g} to "
        f"{row.high:.4g} Hz. Beyond that it is extrapolated from the nearest amplitude."
        for row in table.rows
        if row.high - row.low < 0.85 * span
    ][:4]
