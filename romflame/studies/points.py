"""A table whose rows are operating points: its columns are case keys that move together."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from romflame.case.keys import unit_of
from romflame.case.schema import Case
from romflame.errors import InputError, choices, located
from romflame.hooks import Registry, installed_registry
from romflame.io import DataFile, Dataset, converted, read_dataset, split_unit
from romflame.io.names import folded
from romflame.settings import given_keys, parse_value, validated

TableLike = str | Path | DataFile | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A data file, or in memory a dict of columns, a list of rows or a pandas DataFrame."""

_REMARKS = ("name", "label", "note", "notes", "comment", "comments", "remarks")
_NO_WORD = re.compile(r"[-+\d.,eE ]*|#.*")
_SI_UNITS = ("1", "m", "m²", "m³", "s", "Hz", "K", "m/s", "Pa", "W", "rad")


class _TableFile(DataFile):
    needs_numbers = False  # its cells may all be names of files, or truth values


@dataclass(frozen=True)
class PointColumn:
    """The cells under one header: numbers, words or truth values, and None where one is empty."""

    header: str
    name: str
    unit: str | None
    cells: list[Any]

    @property
    def si_unit(self) -> str | None:
        """That of the kind that was written."""
        return self.unit and _si_unit(self.unit)

    def in_unit(self, wanted: str | None) -> list[Any]:
        """With no unit `wanted`, in the SI unit of the kind that was written."""
        if self.unit is None:
            return self.cells
        numbers = np.array([cell if type(cell) is float else np.nan for cell in self.cells])
        with located(repr(self.header)):
            values = converted(numbers, self.unit, wanted or _si_unit(self.unit)).tolist()
        return [v if type(c) is float else c for v, c in zip(values, self.cells, strict=True)]


@dataclass(frozen=True)
class PointTable:
    """`points` has the keys of each row. Where a cell is empty, the case keeps its own value."""

    points: list[dict[str, Any]]
    others: dict[str, PointColumn]
    """The further columns that the caller asked for, by name."""
    places: list[str]
    """Each row as its owner would look for it."""
    path: Path | None
    files: tuple[Path, ...]

    @classmethod
    def read(
        cls, source: TableLike, registry: Registry | None = None, others: Collection[str] = ()
    ) -> Self:
        """Columns that are neither case keys, nor remarks, nor among the `others` are refused."""
        path, files = None, tuple[Path, ...]()
        if isinstance(source, str | Path | DataFile):
            given = given_keys(source) if isinstance(source, DataFile) else {"path": source}
            readers = (registry or installed_registry()).readers
            dataset = read_dataset(validated(_TableFile, given), readers)
            path, files = dataset.path, dataset.files
            columns = [_column(dataset, name) for name in dataset.names]
            rows = range(max(len(column.cells) for column in columns))
            places = [dataset.entry(0).place((row,)) for row in rows]
        else:
            columns = _in_memory(source)
            places = [f"row {row + 1}" for row in range(len(columns[0].cells) if columns else 0)]
        with located(path):
            if not places or any(len(column.cells) != len(places) for column in columns):
                raise InputError("expected columns of one length, with at least one row")
            keys, found = _sorted(columns, others)
            values = {key: column.in_unit(unit_of(key)) for key, column in keys.items()}
        points = [
            {k: _anchored(k, c[row], path) for k, c in values.items() if c[row] is not None}
            for row in range(len(places))
        ]
        return cls(points, found, places, path, files)


def _sorted(
    columns: Sequence[PointColumn], others: Collection[str]
) -> tuple[dict[str, PointColumn], dict[str, PointColumn]]:
    """The columns of case keys, and the others."""
    keys, found, wanted = (
        dict[str, PointColumn](),
        dict[str, PointColumn](),
        {folded(n): n for n in others},
    )
    for column in columns:
        key = _in_lower_case(column.name)
        table, dot, _ = key.partition(".")
        if folded(column.name) in wanted:
            name, into = wanted[folded(column.name)], found
        elif dot and table in Case.model_fields:
            name, into = key, keys
        elif folded(column.name) in _REMARKS or all(cell is None for cell in column.cells):
            continue
        else:
            known = [*(name for name in others if "." not in name), "name", "note"]
            raise InputError(
                f"the column {column.header!r} is unknown. Case keys are dotted, such as "
                f"elements.plenum.length; otherwise, {choices(column.name, known)}"
            )
        if name in into:
            raise InputError(f"{into[name].header!r} and {column.header!r} are both {name}")
        into[name] = column
    return keys, found


def _in_lower_case(key: str) -> str:
    """Only the names of elements and flames can have capitals, unless a header has nothing else."""
    steps = (key.lower() if key.isupper() else key).split(".")
    steps[0], steps[-1] = steps[0].lower(), steps[-1].lower()
    return ".".join(steps)


def _column(dataset: Dataset, header: str) -> PointColumn:
    name = dataset.parsed_names[header].bare
    try:
        cells = np.ravel(dataset.array(header, blanks=True)).tolist()
    except InputError:
        texts = dataset.text(header)
        # Numbers that the reader refused, for a doubtful decimal mark say, are no words.
        if folded(name) not in _REMARKS and all(map(_NO_WORD.fullmatch, texts)):
            raise
        cells = list(map(_parsed, texts))
    return PointColumn(header, name, dataset.unit(header), list(map(_cell, cells)))


def _in_memory(source: Any) -> list[PointColumn]:
    if isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        source = {name: [row.get(name) for row in source] for row in source for name in row}
    if not (hasattr(source, "items") and all(np.iterable(c) for _, c in source.items())):
        raise InputError(
            f"expected a file, a dict of columns or a list of rows, found {source!r:.80}"
        )
    return [
        PointColumn(str(header), *split_unit(str(header)), list(map(_cell, cells)))
        for header, cells in source.items()
    ]


def _parsed(text: str) -> Any:
    """Spreadsheets write TRUE and FALSE."""
    return parse_value(text.lower() if text.lower() in ("true", "false") else text)


def _cell(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if repr(value) in ("''", "nan", "<NA>"):  # the last is that of pandas
        return None
    return float(value) if type(value) is int else value


def _si_unit(written: str) -> str:
    for unit in _SI_UNITS:
        with suppress(InputError):
            converted(np.zeros(0), written, unit)
            return unit
    raise InputError(f"the unit {written!r} is unknown; give the values in SI units, without one")


def _anchored(key: str, value: Any, table: Path | None) -> Any:
    """A path in a table starts at that table."""
    return str(table.parent / value) if table and key.endswith(".path") else value
