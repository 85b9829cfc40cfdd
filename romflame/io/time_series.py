"""One signal out of any data file, with its time."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from romflame.arrays import Reals
from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.entries import series_count
from romflame.io.names import Name, joined, listed, matching
from romflame.io.reading import Reader, read_dataset
from romflame.io.source import DataFile
from romflame.io.stamps import checked_step
from romflame.io.time_base import find_stamps, find_step, is_bookkeeping, read_stamps
from romflame.io.units import is_time_unit
from romflame.settings import Positive, validated

Position = Annotated[int, Field(ge=0)]


class Channel(DataFile):
    """One signal in a data file. Keys may be left out where only one reading is possible."""

    column: str | Position | None = None
    """A column, an array or an OpenFOAM field, by name or by position from 0."""
    probe: Position | str | None = None
    """An OpenFOAM probe's number, or the name of a probe in a result file."""
    component: Position | Literal["x", "y", "z"] | None = None
    """A component of a vector, or a column of a matrix."""
    time: str | Position | None = None
    """The column of time stamps; "none" ignores any that the file has."""
    dt: Positive | None = None
    """The step in s. Time stamps, if there are any, must agree with it."""
    scale: float = 1.0
    """A calibration factor on the values."""

    @field_validator("scale")
    @classmethod
    def _keeps_the_signal(cls, scale: float) -> float:
        if scale == 0:
            raise ValueError("expected a factor other than 0")
        return scale


@dataclass(frozen=True, eq=False)
class Signal:
    """A series of real values with its time."""

    time: Reals
    """In s, increasing, on the file's own clock; evenly spaced if there is a `dt`."""
    values: Reals
    """Finite, and in the file's own unit."""
    dt: float | None
    """The step in s, or None if it varies."""
    unit: str | None
    """As the file writes it. A calibrated signal has none."""
    name: str
    """That of its column or array."""
    files: tuple[Path, ...]
    """The files that it was read from."""


def read_signal(
    channel: Channel | Path | str, readers: Mapping[str, Reader] | None = None
) -> Signal:
    """Read one signal: finite values on a time line without gaps.

    Parameters
    ----------
    channel
        A path, or a `Channel` that says which signal of the file is meant.
    readers
        Further readers by suffix, as for `read_dataset`.

    Raises
    ------
    InputError
        With the file and the row, if the values or their time are faulty or in doubt.
    """
    if not isinstance(channel, Channel):
        channel = validated(Channel, {"path": channel})
    return read_signals([channel], readers)[0]


def read_signals(
    channels: Iterable[Channel], readers: Mapping[str, Reader] | None = None
) -> list[Signal]:
    """Read several signals. A file that neighbouring channels share is read once.

    Parameters
    ----------
    channels
        One for each signal.
    readers
        Further readers by suffix, as for `read_dataset`.
    """
    signals, opened, dataset = [], None, None
    for channel in channels:
        keys = [getattr(channel, key) for key in DataFile.model_fields]
        if dataset is None or keys != opened:
            opened, dataset = keys, read_dataset(channel, readers)
        signals.append(_signal(dataset, channel))
    return signals


def _signal(dataset: Dataset, channel: Channel) -> Signal:
    stamps = None if channel.time in (None, "none") else dataset.name(channel.time)
    name, first_of_two = _chosen(dataset, channel, stamps)
    values = dataset.array(name).squeeze()
    if values.ndim != 1 or len(values) < 2 or np.iscomplexobj(values):
        kind = "complex" if np.iscomplexobj(values) else "real"
        raise dataset.refusal(
            f"{name!r} has {kind} values of shape {values.shape}, expected a series of real ones"
        )
    if channel.time is None:
        stamps = find_stamps(dataset, name, channel.dt is not None) or first_of_two
    if stamps == name:
        raise dataset.refusal(f"{name!r} is named as both the signal and its time")
    dt: float | None
    if stamps is None:
        time, dt = _time_from_step(dataset, name, channel, len(values))
    else:
        time, dt = _time_from_stamps(dataset, stamps, name, channel, len(values))
    files = dataset.entry(name).files or dataset.files
    if channel.scale != 1:
        return Signal(time, values * channel.scale, dt, None, name, files)
    return Signal(time, values, dt, dataset.unit(name), name, files)


def _chosen(dataset: Dataset, channel: Channel, stamps: str | None) -> tuple[str, str | None]:
    """The signal's name, and that of its time if the two are a pair of columns without names."""
    names = _candidates(dataset, channel, stamps)
    columns = [] if dataset.named else list(dataset.names)
    if len(names) == 1 and (count := series_count(dataset.shape(names[0]))) > 1:
        columns = [joined(names[0], str(position)) for position in range(count)]
        if channel.component is None:
            names = [name for name in columns if name != stamps]
        else:
            position = {"x": 0, "y": 1, "z": 2}.get(str(channel.component), channel.component)
            names = [dataset.name(joined(names[0], str(position)))]
        if len(names) > 1 and (count > 2 or find_stamps(dataset, columns[0], True)):
            raise dataset.refusal(
                f"{columns[0].removesuffix('/0')!r} has {count} components; choose one with "
                "`component`, as x, y, z or a position from 0"
            )
    elif channel.component is not None and len(names) == 1:
        raise dataset.refusal(f"{names[0]!r} has no components; leave `component` out")
    time = None
    if len(columns) == 2 and channel.time is None and columns[1] in names:
        time = _leading_time(dataset, columns[0], channel)
        if time or _counts_rows(dataset.array(columns[0])):
            names = [columns[1]]
    if len(names) != 1:
        keys = "`column` or `probe`" if any("/probe " in name for name in names) else "`column`"
        found = f"the signal could be any of {listed(names)}" if names else "found no signal"
        raise dataset.refusal(f"{found}; choose one with {keys}")
    return names[0], time


def _counts_rows(values: Reals) -> bool:
    return bool((np.diff(values) == 1).all())


def _leading_time(dataset: Dataset, first: str, channel: Channel) -> str | None:
    """The first of two unnamed columns is time if it rises, and is no count of samples."""
    values = dataset.array(first).real
    is_whole = (values == np.round(values)).all() and not is_time_unit(dataset.unit(first))
    falls = np.mean(np.diff(values) < 0) if len(values) > 1 else 1.0
    return None if is_whole or falls > (0.2 if channel.dt is None else 0.01) else first


def _candidates(dataset: Dataset, channel: Channel, stamps: str | None) -> list[str]:
    """The arrays that the channel's `column` and `probe` leave possible."""
    names = list(dataset.parsed_names.values())
    column, probe = channel.column, channel.probe
    if column is not None:
        groups = {name.group for name in names if name.group}
        parsed = [Name.parse(group, nested=True) for group in groups]
        chosen = matching(column, parsed, nested=True) if isinstance(column, str) else []
        if probe is None and not (chosen and dataset.find(str(column)) is None):
            return [dataset.name(column)]
        names = [name for name in names if name.group in chosen]
    if probe is not None:
        keys = [f"probe {probe}"] + [probe] * isinstance(probe, str)
        found = [name for key in keys for name in matching(str(key), names, dataset.nested)]
        if not found:
            within = "" if column is None else f" in {column!r}"
            raise dataset.refusal(f"found no probe {probe!r}{within}")
        return found
    series = [name.written for name in names if not is_bookkeeping(name) and name.written != stamps]
    series = [name for name in series if not is_time_unit(dataset.unit(name))]
    if dataset.named and not dataset.nested:
        series = [name for name in series if name != "column 0"]  # the index that pandas writes
    if len(series) > 1:
        series = [name for name in series if not dataset.entry(name).is_remarks()]
    if len(series) > 1 and not any("/probe " in name for name in series):
        series = [name for name in series if math.prod(dataset.shape(name)) > 1]
    if len(series) == 2 and "T" in series and find_stamps(dataset, "", bool(channel.dt)) == "T":
        series.remove("T")
    return series


def _time_from_step(
    dataset: Dataset, name: str, channel: Channel, count: int
) -> tuple[Reals, float]:
    stated = None if channel.time == "none" and channel.dt else find_step(dataset, name)
    start, dt = stated or (0.0, channel.dt)
    if dt is None:
        raise dataset.refusal(
            f"found no time for {name!r}; name its column as `time`, or give the step as `dt`"
        )
    if channel.dt is not None and not math.isclose(channel.dt, dt, rel_tol=1e-3):
        raise InputError(
            f"{dataset.path}: found a step of {dt:g} s for {name!r}, but dt = {channel.dt:g}; "
            'leave `dt` out, or overrule the file with time = "none"'
        )
    return _even_time(start, channel.dt or dt, count), channel.dt or dt


def _time_from_stamps(
    dataset: Dataset, stamps: str, name: str, channel: Channel, count: int
) -> tuple[Reals, float | None]:
    time = read_stamps(dataset, stamps)
    if time.shape != (count,) or np.iscomplexobj(time):
        raise dataset.refusal(
            f"{stamps!r} has the shape {time.shape}, expected a real time for each of the "
            f"{count} values of {name!r}"
        )
    shape = dataset.shape(stamps)
    dt = checked_step(
        time, channel.dt, lambda i: dataset.place(stamps, *map(int, np.unravel_index(i, shape)))
    )
    return (time if dt is None else _even_time(float(time[0]), dt, count)), dt


def _even_time(start: float, dt: float, count: int) -> Reals:
    time = np.arange(count, dtype=float)
    time *= dt
    time += start
    return time
