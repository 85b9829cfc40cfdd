"""From the keys of a record to u'/ū and Q'/Q̄ on one even time line."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, isclose
from pathlib import Path

import numpy as np

from romflame.arrays import Reals
from romflame.errors import InputError, located
from romflame.io import (
    Channel,
    DataFile,
    Reader,
    Signal,
    checked_step,
    read_dataset,
    read_signals,
)
from romflame.learning.schema import RecordKeys, RowFile, SetName, SignalKeys
from romflame.settings import given_keys
from romflame.signals.resample import REACH, evenly_spaced, resampled

_FEWEST_SAMPLES = 16
WHOLE = "/whole"
"""In a model file, this follows the fingerprint of a record whose every set was fitted."""


@dataclass(frozen=True, eq=False)
class FlameRecord:
    name: str
    place: str
    """The start of a message about it: its key, and its file."""
    keys: RecordKeys
    start: float
    """The time of the first sample on the file's clock, in s."""
    dt: float
    u: Reals
    q: Reals
    given: Mapping[SetName, Reals]
    """For a split made elsewhere, the times at which each set's windows end."""
    files: tuple[Path, ...]
    fingerprint: str
    """Of its values, by which a model knows the records that it was trained on."""
    warnings: tuple[str, ...] = ()
    means: tuple[float, float] | None = None
    """What u and q were divided by, if they came raw."""
    centred: bool = False
    """Whether q counts from its own mean, so that its value at rest is not known."""
    blur: int = 0
    """Over how many samples to either side resampling has spread each of the file's."""
    unit_of_u: str | None = None
    dealt: bool = False
    """Whether romflame chose its set, because it is too short to split."""

    @property
    def duration(self) -> float:
        return len(self.u) * self.dt

    @property
    def velocity(self) -> float | None:
        """The mean of a raw u in m/s. A mean of 1 without a unit is rather that of u/ū."""
        if self.means is None or self.unit_of_u not in (None, "m/s", "m s-1", "m s^-1"):
            return None
        return (
            None if self.unit_of_u is None and abs(self.means[0] - 1) < 0.02 else abs(self.means[0])
        )

    def at_step(self, dt: float) -> "FlameRecord":
        if isclose(dt, self.dt, rel_tol=1e-9):
            return self
        count = floor((len(self.u) - 1) * self.dt / dt + 1e-6) + 1
        u, q = (resampled(values, self.dt, dt, 0, count) for values in (self.u, self.q))
        blur = ceil((REACH * max(dt, self.dt) + self.blur * self.dt) / dt)
        return replace(self, dt=dt, u=u, q=q, blur=blur)


def read_records(
    records: Sequence[RecordKeys], readers: Mapping[str, Reader], key: str = "records"
) -> list[FlameRecord]:
    """Aligned, with the transient dropped, and still in the files' own units."""
    recordings = []
    for number, keys in enumerate(records):
        where = f"{key}.{keys.name or number}"
        with located(where):
            u, q = _signals(keys, readers)
            files = tuple(dict.fromkeys(u.files + q.files))
            name = keys.name or (f"{u.files[0].name}: {u.name}" if u.files else f"record {number}")
            place = ": ".join([where, *map(str, files[:2])])
            given, row_files = _given_times(keys, u.time, readers)
        with located(place):
            start, dt, values, warnings = _aligned(u, q, keys.skip)
            _check_units(keys, u, q, values[0])
        cautions = tuple(f"{name}: {text}" for text in warnings)
        digest = hashlib.sha256(u.values.tobytes() + q.values.tobytes()).hexdigest()[:16]
        files += row_files
        recordings.append(
            FlameRecord(
                name,
                place,
                keys,
                start,
                dt,
                *values,
                given,
                files,
                digest,
                cautions,
                unit_of_u=u.unit,
            )
        )
    return recordings


def _signals(keys: RecordKeys, readers: Mapping[str, Reader]) -> tuple[Signal, Signal]:
    given = {"u": keys.u, "q": keys.q}
    arrays = {name: each for name, each in given.items() if isinstance(each, np.ndarray)}
    channels = {name: _channel(keys, name) for name in given if name not in arrays}
    signals = dict(zip(channels, read_signals(channels.values(), readers), strict=True))
    signals |= {name: _from_array(name, values, keys) for name, values in arrays.items()}
    return signals["u"], signals["q"]


def _channel(keys: RecordKeys, name: str) -> Channel:
    signal = getattr(keys, name)
    own = given_keys(signal) if isinstance(signal, SignalKeys) else {"column": signal}
    inherited = ("time", "dt", *(() if "path" in own else DataFile.model_fields))
    merged = {key: value for key, value in given_keys(keys).items() if key in inherited} | own
    if merged.get("path") is None:
        raise InputError(f"{name}: expected a `path`, here or in the record, or else an array")
    if isinstance(merged.get("time"), np.ndarray):
        raise InputError(f"time: found an array, but {name} comes from a file; name its column")
    return Channel(**merged)


def _from_array(name: str, values: Reals, keys: RecordKeys) -> Signal:
    time, dt = keys.time, keys.dt
    for label, array in ((name, values), ("time", time)):
        if not isinstance(array, np.ndarray):
            continue
        if array.ndim != 1 or len(array) < 2 or array.shape != values.shape:
            raise InputError(
                f"{label}: expected a series with one value for each instant of {name}, found "
                f"the shape {array.shape}"
            )
        if not (finite := np.isfinite(array)).all():
            raise InputError(
                f"{label}: sample {finite.argmin() + 1} (counted from 1): found "
                f"{array[finite.argmin()]}, expected a finite number"
            )
    if isinstance(time, np.ndarray):
        with located("time"):
            dt = checked_step(time, dt)
        if dt is None:
            return Signal(time, values, None, None, name, ())
    elif dt is None:
        raise InputError(f"{name} is an array, so expected its step as `dt`, or an array as `time`")
    start = time[0] if isinstance(time, np.ndarray) else 0.0
    return Signal(start + np.arange(len(values)) * dt, values, dt, None, name, ())


def _given_times(
    keys: RecordKeys, time: Reals, readers: Mapping[str, Reader]
) -> tuple[dict[SetName, Reals], tuple[Path, ...]]:
    given, files = {}, tuple[Path, ...]()
    for name, source in (keys.rows or {}).items():
        if isinstance(source, RowFile):
            dataset = read_dataset(source, readers)
            is_one_line = "column" not in source.model_fields_set and dataset.shape(0) == (1,)
            columns = dataset.names if is_one_line else [source.column]
            source = np.concatenate([dataset.array(column) for column in columns], axis=None)
            files += dataset.files
        rows = np.ravel(source) + keys.row_offset
        if (wrong := (rows != rows.round()) | (rows < 0) | ~(rows < len(time))).any():
            raise InputError(
                f"rows.{name}: entry {wrong.argmax() + 1} is {rows[wrong.argmax()]:g}, expected a "
                f"whole number from 0 to {len(time) - 1}; for rows that count from 1, give "
                "row_offset = -1"
            )
        given[name] = time[rows.astype(int)]
    return given, files


def _aligned(
    u: Signal, q: Signal, skip: float
) -> tuple[float, float, tuple[Reals, Reals], list[str]]:
    """The start, the step, u and q, and warnings. The grid is that of the coarser signal."""
    first, last = max(u.time[0], q.time[0]), min(u.time[-1], q.time[-1])
    spans = f"u spans {u.time[0]:g} to {u.time[-1]:g} s and q {q.time[0]:g} to {q.time[-1]:g} s"
    if last <= first:
        raise InputError(f"{spans}, expected them to overlap")
    even = [
        (*((each.values, each.dt) if each.dt else evenly_spaced(each.time, each.values)), each)
        for each in (u, q)
    ]
    _, dt, coarser = max(even, key=lambda entry: entry[1])
    start = coarser.time[0] + ceil((first + skip - coarser.time[0]) / dt - 1e-3) * dt
    count = floor((last - start) / dt + 1e-3) + 1
    if count < _FEWEST_SAMPLES:
        raise InputError(
            f"{spans}, which leaves {max(count, 0)} samples after skip = {skip:g} s; expected at "
            f"least {_FEWEST_SAMPLES}. `skip` is in seconds, counted from the start"
        )
    for signal in (u, q):
        row = np.searchsorted(signal.time, start - dt / 2)
        if np.ptp(signal.values[row:]) <= 1e-12 * abs(signal.values[-1]):
            raise InputError(
                f"{signal.name!r} is constant, {signal.values[-1]:g}, from its sample {row + 1} "
                f"(counted from 1) to its last, {len(signal.values)}; expected a forced flame"
            )
    u_values, q_values = (
        resampled(values, step, dt, start - signal.time[0], count) for values, step, signal in even
    )
    longest = max(np.ptp(u.time), np.ptp(q.time))
    lost = longest - (last - first) > 0.01 * longest + 2 * dt
    warnings = [f"{spans}; only the overlap is used."] if lost else []
    return float(start), dt, (u_values, q_values), warnings


def is_raw(keys: RecordKeys, u: Reals) -> bool:
    if keys.normalised is not None:
        return not keys.normalised
    return bool(keys.mean_u or keys.mean_q or abs(u.mean()) > 0.5 * u.std())


def _check_units(keys: RecordKeys, u: Signal, q: Signal, values: Reals) -> None:
    for signal in (u, q):
        if not is_raw(keys, values) and signal.unit not in (None, "", "1", "-"):
            raise InputError(
                f"{signal.name!r} is in {signal.unit}, expected a normalised signal without a "
                "unit; give it raw, with its mean, or divide by that with `scale`"
            )
