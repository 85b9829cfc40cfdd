"""One named array of a file. Each format supplies its own kind, which may read on demand."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.limits import MAX_VALUES, check_size

Selection = tuple[int | slice, ...]

_WIDEST_UPRIGHT = 64


class Entry(ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def read(self, selection: Selection = ()) -> NDArray[Any]:
        """The values, in an array that the caller may keep and change."""

    @property
    def files(self) -> tuple[Path, ...]:
        """Where the values come from, if that is only some of the dataset's files."""
        return ()

    @property
    def is_remarks(self) -> bool:
        """Whether it is a table's column of words, without any number."""
        return False

    def texts(self) -> Iterator[str]:
        return map(as_text, self._whole().flat)

    def place(self, index: tuple[int, ...]) -> str:
        """Where the user finds a value."""
        if not index:
            return "its value"
        axes = zip(("row", "column", "page"), index, strict=False)
        return ", ".join(f"{axis} {position + 1}" for axis, position in axes) + " (counted from 1)"

    def numbers(self) -> NDArray[Any]:
        values = self._whole()
        if values.dtype.kind not in "biufc":
            found = f"{values.flat[0]!s:.60}" if values.size else str(values.dtype)
            raise InputError(f"found {found!r}, expected numbers")
        return values.astype(complex if values.dtype.kind == "c" else float, copy=False)

    def _whole(self) -> NDArray[Any]:
        check_size(math.prod(self.shape), MAX_VALUES, "values")
        return self.read()


@dataclass(frozen=True, eq=False)
class ArrayEntry(Entry):
    values: NDArray[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        return np.array(self.values[selection], order="C")


@dataclass(frozen=True, eq=False)
class MatrixColumn(Entry):
    """One series of a matrix that holds several."""

    matrix: Entry
    position: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.matrix.shape[sample_axis(self.matrix.shape)],)

    @property
    def files(self) -> tuple[Path, ...]:
        return self.matrix.files

    def _ordered(self, along: Any) -> Any:
        upright = sample_axis(self.matrix.shape) == 0
        return (along, self.position) if upright else (self.position, along)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        return self.matrix.read(self._ordered(slice(None)))[selection]

    def place(self, index: tuple[int, ...]) -> str:
        return self.matrix.place(self._ordered(index[0]))


@dataclass(frozen=True, eq=False)
class ChosenRows(Entry):
    """Some rows of a column."""

    column: Entry
    rows: NDArray[np.intp]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.shape

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        return self.column.read()[self.rows][selection]

    def place(self, index: tuple[int, ...]) -> str:
        return self.column.place((int(self.rows[index[0]]),))


def sample_axis(shape: tuple[int, ...]) -> int:
    """Series run down a matrix, unless it plainly lies on its side, as `[t, p]` does."""
    return int(shape[1] > max(shape[0], _WIDEST_UPRIGHT))


def series_count(shape: tuple[int, ...]) -> int:
    return shape[1 - sample_axis(shape)] if len(shape) == 2 else 0


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value) if isinstance(value, np.floating) and value.is_integer() else value)
