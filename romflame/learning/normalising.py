"""From raw signals to u'/ū and Q'/Q̄."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from romflame.arrays import Flags, Reals
from romflame.errors import InputError, located
from romflame.hooks import Registry, installed_registry
from romflame.learning.records import FlameRecord, is_raw, read_records
from romflame.learning.schema import Training, TrainingLike, training_table
from romflame.learning.splits import is_trained_on
from romflame.settings import validated

_BLOCKS = 16
_WEAK = 0.2
"""Forcing counts as weak below this share of the record's rms."""


class _Mean(NamedTuple):
    value: float
    error: float


def normalised(recordings: Sequence[FlameRecord], parts: Sequence[slice]) -> list[FlameRecord]:
    """Means come from each record's part alone, which is what training may see."""
    means = [_means(each, part) for each, part in zip(recordings, parts, strict=True)]
    seen = [own for own, each in zip(means, recordings, strict=True) if own and is_trained_on(each)]
    results = []
    for each, own in zip(recordings, means, strict=True):
        if own is None:
            results.append(replace(each, centred=abs(each.q.mean()) < 1e-4 * each.q.std()))
            continue
        u, q = (_pooled(own[i], [other[i] for other in seen if other is not own]) for i in (0, 1))
        centred = each.keys.mean_q is None
        results.append(
            replace(each, u=each.u / u - 1, q=each.q / q - 1, means=(u, q), centred=centred)
        )
    return results


def whole_records(source: TrainingLike, registry: Registry | None) -> list[FlameRecord]:
    """Records that are not split into sets, read and normalised."""
    table, path = training_table(source)
    if table.get("records") == []:
        return []
    with located(path):
        keys = validated(Training, {"records": table.get("records", [])}, path and path.parent)
        records = read_records(keys.records, (registry or installed_registry()).readers)
        return normalised(records, [slice(None)] * len(records))


def _pooled(own: _Mean, others: Sequence[_Mean]) -> float:
    """Strong forcing leaves a record's mean uncertain by percents. So those that agree with it
    within their errors have their say, and a weakly forced one has the most."""
    if not own.error:
        return own.value
    alike = [m for m in others if abs(m.value - own.value) < 3 * np.hypot(m.error, own.error)]
    values, errors = np.array([own, *alike]).T
    return float(np.average(values, weights=(errors + 1e-6 * own.error) ** -2))


def _means(recording: FlameRecord, part: slice) -> tuple[_Mean, _Mean] | None:
    """Of u and q; None if they are normalised already."""
    keys, u, q = recording.keys, recording.u, recording.q
    with located(recording.place):
        for name, values in (("u", u[part]), ("q", q[part])):
            if np.ptp(values) <= 1e-9 * abs(values[0]):
                raise InputError(
                    f"{name} is constant over the {len(values)} samples that training would use; "
                    "expected a forced flame there. Drop an unforced start with `skip`"
                )
        if is_raw(keys, u):
            calm = _calmest(u[part])
            return _mean("u", u[part][calm], keys.mean_u), _mean("q", q[part][calm], keys.mean_q)
        for name, values in (("u", u), ("q", q)):
            if abs(values.mean()) > 0.6 or values.std() > 5:
                raise InputError(
                    f"{name} has a mean of {values.mean():.4g} and a deviation of "
                    f"{values.std():.3g}, expected a normalised signal about 0; for raw signals, "
                    "give normalised = false"
                )
    return None


def _calmest(u: Reals) -> Flags:
    """The samples that means are taken from. Strong forcing shifts the mean of q, so they are the
    weakly forced ones if there are enough, and else all."""
    blocks = np.array_split(u, min(_BLOCKS, len(u)))
    weak = np.array([np.mean((block - u.mean()) ** 2) < _WEAK**2 * u.var() for block in blocks])
    return np.repeat(weak | (weak.sum() < 2), [len(block) for block in blocks])


def _mean(name: str, values: Reals, given: float | None) -> _Mean:
    mean = float(values.mean())
    # A fluctuation with the mean taken off would turn into a signal about -1.
    if abs(mean) < 0.3 * values.std() or not 0.4 < mean / (given or mean) < 2.5:
        near = f" near mean_{name} = {given:g}" if given else ""
        raise InputError(
            f"{name} has a mean of {mean:.4g} and a deviation of {values.std():.3g}, expected a "
            f"raw signal with its mean{near}. For u'/ū and Q'/Q̄ give normalised = true; divide "
            "other fluctuations by their mean with `scale`"
        )
    if given:
        return _Mean(given, 0.0)
    blocks = [block.mean() for block in np.array_split(values, min(_BLOCKS, len(values)))]
    return _Mean(mean, float(np.std(blocks, ddof=1) / np.sqrt(len(blocks))))
