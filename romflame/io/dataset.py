"""What every reader returns: named arrays, with their units and the way back to their rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from romflame.errors import InputError, located
from romflame.io.entries import Entry, in_memory, matrix_column, series_count
from romflame.io.limits import refusing
from romflame.io.names import Name, joined, listed, matching
from romflame.io.units import converted

Key = str | int


@dataclass(frozen=True, eq=False)
class Dataset:
    """The contents of a file. A reader need only give `Dataset(path, {"time [ms]": t, ...})`.

    A `key` is a name, in any letter case and with or without its unit; a position, counted from
    0; or a matrix and the position of one of its columns, as in "Gain/1".
    """

    path: Path
    """The file, as messages name it."""
    arrays: Mapping[str, ArrayLike | Entry] = field(repr=False)
    """The columns or arrays by name. A name may hold the unit."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """The file's metadata. That of a group or array stands under its path: "flame/dt"."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Units by name, where they are not part of the name."""
    files: tuple[Path, ...] = ()
    """Every file that the contents come from; by default `path`."""
    named: bool = True
    """False for a table without a header, whose names are its positions: "0", "1", ..."""
    nested: bool = False
    """Whether names are paths with slashes. The end of a path will then do as a key."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """What the file holds that cannot be read, each with the reason."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))
        object.__setattr__(self, "files", tuple(self.files) or (self.path,))

    @property
    def names(self) -> tuple[str, ...]:
        """The columns or arrays as the file writes them, in its order."""
        return tuple(self.arrays)

    @cached_property
    def parsed_names(self) -> Mapping[str, Name]:
        """Each name in its parts: group, bare name and unit."""
        return {name: Name.parse(name, self.nested) for name in self.arrays}

    def array(self, key: Key, unit: str | None = None, *, blanks: bool = False) -> NDArray[Any]:
        """The finite real or complex numbers of a column or array.

        Parameters
        ----------
        key
            Which one.
        unit
            The unit to convert them to. By default they stay as written.
        blanks
            Whether empty cells and NaN are let through, as NaN.
        """
        name, entry = self.name(key), self.entry(key)
        with located(f"{self.path}: {name!r}"), refusing("numbers", OSError):
            values = entry.numbers()
            good = ~np.isinf(values) if blanks else np.isfinite(values)
            if not good.all():
                index = tuple(map(int, np.unravel_index(good.argmin(), good.shape)))
                found = "infinity" if np.isinf(values[index]) else "NaN or a missing value"
                raise InputError(f"{entry.place(index)}: found {found}, expected a finite number")
            return values if unit is None else np.asarray(converted(values, self.unit(name), unit))

    def text(self, key: Key) -> list[str]:
        """A column as labels; an empty cell gives an empty string."""
        name, entry = self.name(key), self.entry(key)
        with located(f"{self.path}: {name!r}"), refusing("text", OSError):
            return list(entry.texts())

    def unit(self, key: Key) -> str | None:
        """The unit as the file writes it."""
        name = self.name(key)
        whole = name if name in self.arrays else name.rpartition("/")[0]
        return self.units.get(name) or self.units.get(whole) or self.parsed_names[whole].unit

    def shape(self, key: Key) -> tuple[int, ...]:
        """The shape, without reading the values."""
        return self.entry(key).shape

    def place(self, key: Key, *index: int) -> str:
        """The start of a message about one value: the file, the name, and the user's row."""
        name, entry = self.name(key), self.entry(key)
        return f"{self.path}: {name!r}: {entry.place(index)}"

    def find(self, *aliases: str) -> str | None:
        """The one name that fits any of the aliases, or None. Several are refused."""
        names = self.parsed_names.values()
        found = {name for alias in aliases for name in matching(alias, names, self.nested)}
        if len(found) > 1:
            raise self.refusal(
                f"{' or '.join(map(repr, aliases))} could mean any of "
                f"{listed(name for name in self.names if name in found)}; name one in full"
            )
        return found.pop() if found else None

    def name(self, key: Key) -> str:
        """The name, as the file writes it, that a key stands for."""
        if not isinstance(key, str):
            if not 0 <= key < len(self.arrays):
                raise self.refusal(f"found no column at position {key}, counted from 0")
            return self.names[key]
        if key in self.arrays:
            return key
        if found := self.find(key):
            return found
        matrix, _, position = key.strip().rpartition("/")
        if position.isdecimal():
            # A command line gives positions as text; among numeric names that would be a guess.
            if not matrix and not any(name[:1].isdecimal() for name in self.names[1:]):
                return self.name(int(position))
            if matrix and (found := self.find(matrix)):
                if int(position) < series_count(self.shape(found)):
                    return joined(found, str(int(position)))
                raise self.refusal(
                    f"found no column {position}, counted from 0, in {found!r}, "
                    f"whose shape is {self.shape(found)}"
                )
        close = get_close_matches(key, self.names, n=1)
        guess = f" (did you mean {close[0]!r}?)" if close else ""
        raise self.refusal(f"found nothing named {key!r}{guess}")

    def refusal(self, cause: str) -> InputError:
        """An error that names the file and the cause, and lists what the file holds."""
        contents = "arrays" if self.nested else "columns"
        unnamed = "" if self.named else "it has no header, so "
        skipped = "".join(f"; {name!r} {why}" for name, why in list(self.skipped.items())[:5])
        return InputError(
            f"{self.path}: {cause}; {unnamed}its {contents} are {listed(self.names)}{skipped}"
        )

    def entry(self, key: Key) -> Entry:
        """The array as its reader keeps it, unchecked and perhaps not yet read."""
        name = self.name(key)
        if name not in self.arrays:
            matrix, _, position = name.rpartition("/")
            return matrix_column(self.entry(matrix), int(position))
        stored = self.arrays[name]
        return stored if isinstance(stored, Entry) else in_memory(np.asarray(stored))
