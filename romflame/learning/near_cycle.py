"""A flame model's error on records, where their forcing resembles a given limit cycle."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from romflame.arrays import Reals
from romflame.flame.interface import FlameModel
from romflame.learning.records import WHOLE, FlameRecord

_PERIODS = 4
"""The length of the Hann window over which the forcing is judged."""
_AMPLITUDE_WIDTH = 0.25
"""The standard deviation of the weight, in the logarithm of the amplitude."""


def settling_time(model: FlameModel, frequency: float) -> float:
    """The time in s that a flame needs to settle near a frequency: three of its mean delays."""
    step = frequency / 40
    response = model.transfer(2j * np.pi * step * np.arange(10, 60))
    delay = abs(np.angle(response[1:] @ response[:-1].conj())) / (2 * np.pi * step)
    return min(3 * float(delay), model.traits.memory)


def closeness(record: FlameRecord, frequency: float, amplitude: float) -> Reals:
    """For each sample, from 0 to 1: how like a sine of this frequency and amplitude the last few
    periods of u were. It is the sine's share of the variance, times a bell over log amplitude."""
    from scipy.signal import fftconvolve

    window = np.hanning(max(3, min(round(_PERIODS / (frequency * record.dt)), len(record.u))))
    turning = np.exp(-2j * np.pi * frequency * record.dt * np.arange(len(record.u)))
    tone, power = (
        abs(fftconvolve(signal, 2 * window / window.sum())[: len(signal)]) + 1e-12
        for signal in (record.u * turning, record.u**2)
    )
    bell = np.exp(-0.5 * (0.5 * np.log(power / amplitude**2) / _AMPLITUDE_WIDTH) ** 2)
    return np.asarray(bell * (tone**2 / power).clip(max=1))


class Ranking(NamedTuple):
    errors: dict[str, tuple[float | None, float]]
    """Each model's rms error over the rms of q, near the cycle and overall; the best first."""
    time_near: float | None = None
    """The duration of the records in s, weighted by their `closeness`."""
    warnings: tuple[str, ...] = ()


def rank_on_records(
    models: Mapping[str, FlameModel],
    records: Sequence[FlameRecord],
    frequency: float,
    amplitude: float,
) -> Ranking:
    """By the error near the cycle, or by that overall if the records never come near it."""
    if not records:
        return Ranking({})
    # A model starts from rest and a record may not, so the start of each is left out.
    settling = max(settling_time(model, frequency) for model in models.values())
    weights = []
    for each in records:
        counted = np.arange(len(each.u)) * each.dt >= min(settling, each.duration / 2)
        weights.append(each.dt * counted * [closeness(each, frequency, amplitude), counted])
    time_near = float(sum(each[0].sum() for each in weights))
    is_near, errors, warnings = time_near * frequency >= 1, {}, []
    for name, model in models.items():
        near, overall = _errors(model, records, weights)
        errors[name] = (near if is_near else None), overall
        seen = {each.removesuffix(WHOLE) for m in model.members for each in m.traits.trained_on}
        if any(each.fingerprint in seen for each in records):
            warnings.append(f"{name} was trained on these records, which flatters its error.")
    if not is_near:
        warnings.append(
            f"The records never resemble a cycle at {frequency:.4g} Hz and amplitude "
            f"{amplitude:.3g}, so the flames are ranked by their error overall. `romflame confirm` "
            "writes forcing that does."
        )
    order = sorted(errors, key=lambda name: errors[name][not is_near] or 0)
    return Ranking({name: errors[name] for name in order}, time_near, tuple(warnings))


def _errors(model: FlameModel, records: Sequence[FlameRecord], weights: list[Reals]) -> list[float]:
    sums = np.zeros((2, 2))
    for record, own in zip(records, weights, strict=True):
        error = model.drive(record.u, record.dt) - record.q
        error -= record.centred * np.average(error, weights=own[1])
        sums += own @ np.square([error, record.q]).T
    errors = np.sqrt(sums[:, 0] / (sums[:, 1] + 1e-300))
    return [float(each) if np.isfinite(each) else np.inf for each in errors]
