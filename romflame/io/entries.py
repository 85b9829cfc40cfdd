"""One named array of a file, which may be read only when it is asked for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.limits import MAX_VALUES, check_size

Index = tuple[int, ...]
Selection = tuple[int | slice, ...]

_WIDEST_UPRIGHT = 64


class Entry(ABC):
    shape: Index
    files: tuple[Path, ...] = ()
    """Where the values come from, if that is only some of the dataset's files."""

    @abstractmethod
    def read(self, selection: Selection = ()) -> NDArray[Any]:
        """The values, in an array that the caller may keep and change."""

    @abstractmethod
    def place(self, index: Index) -> str:
        """Where the user finds a value."""

    def is_remarks(self) -> bool:
        """Whether it holds words, without any number."""
        return False

    def texts(self) -> Iterator[str]:
        check_size(math.prod(self.shape), MAX_VALUES, "values")
        return map(as_text, self.read().flat)

    def numbers(self) -> NDArray[Any]:
        check_size(math.prod(self.shape), MAX_VALUES, "values")
        values = self.read()
        if values.dtype.kind not in "biufc":
            found = f"{values.flat[0]!s:.60}" if values.size else str(values.dtype)
            raise InputError(f"found {found!r}, expected numbers")
        return values.astype(complex if values.dtype.kind == "c" else float, copy=False)


def _position(index: Index) -> str:
    axes = [f"{axis} {i + 1}" for axis, i in zip(("row", "column", "page"), index, strict=False)]
    return f"{', '.join(axes)} (counted from 1)" if axes else "its value"


@dataclass(eq=False)
class OnDemand(Entry):
    """An entry that is given by the functions for `read` and `place`."""

    shape: Index
    load: Callable[[Selection], NDArray[Any]]
    locate: Callable[[Index], str] = _position
    files: tuple[Path, ...] = ()
    is_text: bool = False

    def is_remarks(self) -> bool:
        return self.is_text

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        return np.asarray(self.load(selection))

    def place(self, index: Index) -> str:
        return self.locate(index)


def in_memory(values: NDArray[Any]) -> Entry:
    return OnDemand(
        values.shape,
        lambda selection: np.array(values[selection], order="C"),
        is_text=values.dtype.kind in "SU",
    )


def chosen_rows(column: Entry, rows: NDArray[np.intp]) -> Entry:
    return OnDemand(
        rows.shape,
        lambda selection: column.read()[rows][selection],
        lambda index: column.place((int(rows[index[0]]),)),
    )


def matrix_column(matrix: Entry, position: int) -> Entry:
    """One series of a matrix that holds several."""
    axis = _sample_axis(matrix.shape)
    order = -1 if axis else 1
    return OnDemand(
        (matrix.shape[axis],),
        lambda selection: matrix.read((slice(None), position)[::order])[selection],
        lambda index: matrix.place((index[0], position)[::order]),
        matrix.files,
    )


def _sample_axis(shape: Index) -> int:
    """Series run down a matrix, unless it plainly lies on its side, as `[t, p]` does."""
    return int(shape[1] > max(shape[0], _WIDEST_UPRIGHT))


def series_count(shape: Index) -> int:
    return shape[1 - _sample_axis(shape)] if len(shape) == 2 else 0


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(int(value) if isinstance(value, np.floating) and value.is_integer() else value)
