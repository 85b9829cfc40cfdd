"""The columns of a table, from a file or from memory, and their scaling for a trainer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from romflame.arrays import Flags, Reals
from romflame.errors import InputError, choices
from romflame.hooks import Registry, installed_registry
from romflame.io import DataFile, Dataset, read_dataset, split_unit
from romflame.io.dataset import Key
from romflame.io.names import Name, matching
from romflame.settings import Settings

TINY = float(np.finfo(np.float32).tiny)


def open_table(
    table: Any, units: Mapping[str, str] | None = None, registry: Registry | None = None
) -> Dataset:
    """A file, a DataFrame or a dict of arrays. In a dict, one number stands for a whole column."""
    if isinstance(table, DataFile | Path | str):
        return read_dataset(table, (registry or installed_registry()).readers)
    if not hasattr(table, "keys"):
        raise InputError(
            f"expected a file, a DataFrame or a dict of arrays, found a {type(table).__name__}"
        )
    if any(getattr(getattr(table, "index", None), "names", ())):
        table = table.reset_index(allow_duplicates=True)  # as groupby leaves its keys
    arrays = {str(name): _plain(values) for name, values in table.items()}
    if len(arrays) < len(table.keys()):
        raise InputError(f"data: expected each name once, found {list(map(str, table.keys()))}")
    rows = max((len(values) for values in arrays.values() if values.ndim), default=1)
    filled = {name: v if v.ndim else np.full(rows, v) for name, v in arrays.items()}
    dataset = Dataset(Path("data"), filled)
    return replace(dataset, units={dataset.name(key): unit for key, unit in (units or {}).items()})


def _plain(values: Any) -> Any:
    """None and pandas's NA become NaN."""
    array = np.asarray(values)
    if array.dtype.kind != "O":
        return array
    import pandas as pd

    return np.array(np.where(pd.isna(array), np.nan, array).tolist())


def numbers(
    dataset: Dataset, key: Key, unit: str | None = None, *, blanks: bool = False, like: Key | None
) -> Reals:
    """A column of real numbers, as long as the column `like`."""
    values = dataset.array(key, unit, blanks=blanks)
    rows = int(np.prod(dataset.shape(key if like is None else like)))
    if values.dtype.kind == "c" or values.size != rows or max(values.shape, default=1) != rows:
        raise InputError(
            f"{dataset.path}: {dataset.name(key)!r}: expected a column of {rows} real numbers, "
            f"found {values.dtype} of shape {values.shape}"
        )
    return values.ravel()


class Column(Settings):
    """An input or a target, with its range in the training table."""

    name: str
    unit: str | None = None
    low: float
    high: float
    logarithmic: bool = False

    @classmethod
    def of(cls, name: str, unit: str | None, values: Reals) -> Self:
        column = cls(name=name, unit=unit, low=values.min(), high=values.max())
        size, span = max(-column.low, column.high), column.high - column.low
        if span and not (span > 1e-4 * size and 1e-30 < size < 1e30):
            raise InputError(
                f"{name!r} runs from {column.low!r} to {column.high!r}, which the single precision "
                "of a model file cannot resolve; subtract an offset, or use another unit"
            )
        return column

    def evened(self, values: Reals) -> Self:
        """By its logarithm, if that spaces a column that spans decades much more evenly."""
        if not 0 < 30 * self.low < self.high:
            return self
        other, levels = self.model_copy(update={"logarithmic": True}), np.unique(values)
        even = np.linspace(-1, 1, len(levels))
        plain, logarithmic = (abs(each.scaled(levels) - even).mean() for each in (self, other))
        return other if logarithmic < 0.5 * plain else self

    @property
    def bare(self) -> str:
        return split_unit(self.name)[0]

    def label(self, part: str = "") -> str:
        return " ".join(filter(None, [self.bare, part, self.unit and f"[{self.unit}]"]))

    @property
    def centre(self) -> float:
        return float(self._warped(np.array([self.low, self.high])).mean())

    @property
    def half_span(self) -> float:
        """Infinite for a column that does not vary, which so is scaled to zero."""
        return float(np.ptp(self._warped(np.array([self.low, self.high])))) / 2 or np.inf

    def _warped(self, values: Reals) -> Reals:
        return np.log(np.maximum(values, TINY)) if self.logarithmic else values

    def scaled(self, values: Reals) -> Reals:
        return (self._warped(values) - self.centre) / self.half_span

    def outside(self, values: Reals) -> Flags:
        slack = 1e-7 * max(-self.low, self.high)  # for the rounding of a change of unit
        return (values < self.low - slack) | (values > self.high + slack)


def scaled_inputs(columns: Sequence[Column], inputs: Reals) -> Reals:
    return np.stack([c.scaled(values) for c, values in zip(columns, inputs.T, strict=True)], axis=1)


def column_named(columns: Sequence[Column], key: str, noun: str) -> int:
    """The position of a column, whose name may be written as freely as in a table."""
    names = [column.name for column in columns]
    found = matching(key, [Name.parse(name, nested=False) for name in names], nested=False)
    if len(found) != 1:
        raise InputError(f"no {noun} is named {key!r}; {choices(key, names)}")
    return names.index(found[0])
