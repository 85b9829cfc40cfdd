"""Every form of table as the same thing: distinct points, each with a mean and its repeats."""

from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property

import numpy as np

from romflame.arrays import Flags, Integers, Reals
from romflame.errors import InputError, located
from romflame.io import Dataset
from romflame.io.dataset import Key
from romflame.tabular.columns import Column, numbers, scaled_inputs
from romflame.tabular.schema import TableSource

FEWEST_POINTS = 5
# The degrees of freedom granted to an uncertainty that is stated for a single value.
_STATED_FREEDOM = 30


@dataclass(frozen=True, eq=False)
class Readings:
    """The table's values of one target, without the blanks. A raw repeat is a mean of one."""

    row: Integers
    value: Reals
    count: Reals
    std: Reals
    """NaN where the table gives none."""
    run: Integers | None = None


@dataclass(frozen=True, eq=False)
class Measurements:
    """One target. Arrays go by distinct point, and are in the table's units."""

    columns: tuple[Column, ...]
    target: Column
    inputs: Reals
    mean: Reals
    count: Reals
    variance: Reals
    """Of one repeat."""
    freedom: Reals
    """The degrees of freedom of `variance`; 0 where nothing is known of it."""
    readings: Readings
    point: Integers
    """Which point each reading belongs to."""

    @cached_property
    def places(self) -> Reals:
        """The inputs, scaled."""
        return scaled_inputs(self.columns, self.inputs)

    @property
    def raw(self) -> bool:
        return bool((self.readings.count == 1).all() and np.isnan(self.readings.std).all())

    @property
    def shows_scatter(self) -> bool:
        """Whether there are enough repeats to tell the noise without a fit."""
        return bool(self.freedom.sum() >= len(self.mean) / 2 and self.variance.any())


def read_measurements(
    dataset: Dataset, source: TableSource, logarithms: bool
) -> tuple[list[Measurements], list[str]]:
    """The measurements of each target, and warnings."""
    first = source.inputs[0]
    inputs = np.stack([numbers(dataset, key, blanks=True, like=first) for key in source.inputs], 1)
    names = [_name(dataset, key) for key in source.inputs]
    targets = [str(key) if source.columns else _name(dataset, key) for key in source.target]
    _check_distinct(dataset, [*source.inputs, *(() if source.columns else source.target)], targets)
    found, warnings = [], []
    for index, name in enumerate(targets):
        keys = _value_keys(dataset, source, index)
        unit = dataset.unit(keys[0])
        readings = _readings(dataset, source, index, keys, unit)
        used = np.isin(np.arange(len(inputs)), readings.row)
        for key, values in zip(source.inputs, inputs.T, strict=True):
            _refuse(dataset, key, used & np.isnan(values), values, "a finite number")
        if blank := int((~used & ~np.isnan(inputs).all(axis=1)).sum()):
            warnings.append(f"{name!r} is blank in {blank} of the rows, which it does not use.")
        with located(dataset.path):
            units = [dataset.unit(key) for key in source.inputs]
            found.append(_pooled(name, unit, names, units, inputs, readings, logarithms))
    still = {c.name: c.low for each in found for c in each.columns if c.low == c.high}
    warnings += [
        f"{name!r} is always {at:g}, so its effect is unknown." for name, at in still.items()
    ]
    return found, warnings


def _name(dataset: Dataset, key: Key) -> str:
    return key if isinstance(key, str) else dataset.name(key)


def _check_distinct(dataset: Dataset, keys: list[Key], targets: list[str]) -> None:
    for names in ([dataset.name(key) for key in keys], targets):
        if twice := [name for name in names if names.count(name) > 1]:
            raise dataset.refusal(f"{twice[0]!r} is named twice among `inputs` and `target`")


def _refuse(dataset: Dataset, key: Key, wrong: Flags, values: Reals, expected: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        found = "no value" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InputError(f"{dataset.place(key, row)}: found {found}, expected {expected}")


def _value_keys(dataset: Dataset, source: TableSource, index: int) -> list[str]:
    if not source.columns:
        return [dataset.name(source.target[index])]
    keys: list[str] = []
    for key in source.columns[index]:
        pattern = str(key).casefold().replace("[", "[[]")
        fits = [name for name in dataset.names if fnmatch(name.casefold(), pattern)]
        keys += fits if "*" in pattern and fits else [dataset.name(key)]
    if not keys:
        raise dataset.refusal("`columns` is empty, expected the columns that hold the repeats")
    taken = [*map(dataset.name, source.inputs), *keys]
    if twice := [name for name in keys if taken.count(name) > 1]:
        raise dataset.refusal(f"{twice[0]!r} is named twice among `inputs` and `columns`")
    return keys


def _readings(
    dataset: Dataset, source: TableSource, index: int, keys: list[str], unit: str | None
) -> Readings:
    def column(key: Key, unit: str | None = None) -> Reals:
        return numbers(dataset, key, unit, blanks=True, like=source.inputs[0])

    values = np.stack([column(key, unit) for key in keys], axis=1)
    row, position = np.nonzero(~np.isnan(values))
    used = np.bincount(row, minlength=len(values)) > 0
    count: Reals = np.ones(len(values))
    std, run = count * np.nan, None
    if source.repeats:
        repeats = source.repeats[index % len(source.repeats)]
        if isinstance(repeats, str):
            count = column(repeats)
            _refuse(dataset, repeats, used & ~(count >= 1), count, "a count of 1 or more")
        else:
            count *= repeats
    if source.std:
        std = column(source.std[index], unit)
        _refuse(dataset, source.std[index], used & (std < 0), std, "0 or more")
    if source.id is not None:
        run = position if source.columns else _runs(dataset, source.id, used)
    return Readings(row, values[row, position], count[row], std[row], run)


def _runs(dataset: Dataset, key: Key, used: Flags) -> Integers:
    labels = np.array(dataset.text(key))
    if len(labels) != len(used):
        raise dataset.refusal(f"expected {len(used)} ids in {key!r}, found {len(labels)}")
    _refuse(dataset, key, used & np.isin(labels, ["", "nan"]), used * np.nan, "the id of a run")
    names, run = np.unique(labels[used], return_inverse=True)
    if len(names) < 2:
        raise dataset.refusal(f"expected at least 2 runs in {key!r}, found {len(names)}")
    return run


def _one_per_run(readings: Readings, run: Integers, point: Integers) -> tuple[Readings, Integers]:
    """A run's values at one point share its error, so together they are only one repeat."""
    _, first, cell = np.unique(
        point * (run.max() + 1) + run, return_index=True, return_inverse=True
    )
    value = np.bincount(cell, readings.value) / np.bincount(cell)
    row, count, std = readings.row[first], readings.count[first], readings.std[first]
    return Readings(row, value, count, std, run[first]), point[first]


def _pooled(
    name: str,
    unit: str | None,
    names: list[str],
    units: list[str | None],
    inputs: Reals,
    readings: Readings,
    logarithms: bool,
) -> Measurements:
    """Readings with the same inputs are repeats, also where the inputs differ by rounding."""
    at = inputs[readings.row]
    rounded = np.round(at / np.maximum(abs(at).max(axis=0, initial=0), 1e-300), 12)
    point: Integers
    _, first, point = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    if len(first) < FEWEST_POINTS:
        raise InputError(
            f"expected {name!r} at {FEWEST_POINTS} or more distinct points, found {len(first)}"
        )
    if readings.run is not None:
        readings, point = _one_per_run(readings, readings.run, point)
    count = np.bincount(point, readings.count).astype(float)
    mean = np.bincount(point, readings.count * readings.value) / count
    if not np.ptp(readings.value) or not np.ptp(mean):
        raise InputError(f"{name!r} is always {mean[0]:g}, expected values that vary")
    own = np.where(readings.count > 1, readings.count - 1, _STATED_FREEDOM * (readings.std > 0))
    own = own * ~np.isnan(readings.std)
    between = readings.count * (readings.value - mean[point]) ** 2
    squares = np.bincount(point, own * np.nan_to_num(readings.std) ** 2 + between)
    freedom = np.bincount(point, own + 1) - 1.0
    variance = squares / np.where(freedom > 0, freedom, 1)
    variance[variance < (1e-12 * mean) ** 2] = 0  # copies of one value
    columns = [Column.of(*each) for each in zip(names, units, at.T, strict=True)]
    if logarithms:
        columns = [column.evened(values) for column, values in zip(columns, at.T, strict=True)]
    target = Column.of(name, unit, mean)
    return Measurements(
        tuple(columns), target, at[first], mean, count, variance, freedom, readings, point
    )
