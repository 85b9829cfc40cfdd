"""Where the names, the units and the numbers stand in a table, judged from its first rows.

A row in doubt counts as data. It is then refused with its number, where a guess would drop it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import mode

from romflame.errors import InputError
from romflame.io.cells import (
    NumberStyle,
    is_missing,
    is_number,
    is_percentage,
    is_words,
    number_style,
    unmarked,
)
from romflame.io.limits import MAX_COLUMNS, check_size
from romflame.io.names import listed
from romflame.io.source import DataFile
from romflame.io.units import is_unit, split_unit

HEAD_ROWS = 200
"""How many rows, blank ones and comments aside, a table's layout is judged from."""

REMARKS = "remarks"
"""The attribute that holds the text above a table."""

_SAMPLED_CELLS = 2000
_SETTING = re.compile(r"([^\W\d][^:=]*?)\s*(?:=|:\s)\s*(.+)")


@dataclass(frozen=True)
class Row:
    number: int
    cells: Sequence[str]
    is_comment: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        return max((place + 1 for place, cell in enumerate(self.cells) if cell), default=0)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class TableLayout:
    names: tuple[str, ...]
    """One per column; empty where it has none."""
    units: tuple[str, ...]
    first_row: int
    style: NumberStyle
    attributes: dict[str, str]


@dataclass(frozen=True)
class _Body:
    """What the rows of data look like."""

    width: int
    used: list[int]
    numeric: list[int]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "_Body":
        count = min(max(_SAMPLED_CELLS // len(rows[-1].cells), 5), 30) if rows else 0
        sample = list(islice((row for row in rows[::-1] if any(map(is_number, row.cells))), count))
        if not sample:
            seen = f"it starts with {listed(rows[0].filled[:10])}" if rows else "it is empty"
            raise InputError(f"found no rows of numbers, expected a table; {seen}")
        width = mode(row.extent for row in sample)
        columns = [[row.cell(place) for row in sample if row.cell(place)] for place in range(width)]
        filled = [place for place, cells in enumerate(columns) if cells]
        numbers = [sum(map(is_number, cells)) for cells in columns]
        numeric = [i for i in filled if numbers[i] >= max(sum(map(is_words, columns[i])), 1)]
        used = [place for place in filled if 2 * len(columns[place]) >= len(sample)]
        return cls(width, used or filled, numeric or filled)

    @property
    def anchor(self) -> int:
        return next((place for place in self.numeric if place in self.used), self.numeric[0])

    def is_clean(self, row: Row) -> bool:
        words = any(is_words(row.cell(place)) for place in self.numeric)
        return is_number(row.cell(self.anchor)) and not words

    def may_be_data(self, row: Row) -> bool:
        cells = [*map(row.cell, self.numeric), *row.cells[self.width :]]
        numbers, words = sum(map(is_number, cells)), sum(map(is_words, cells))
        return numbers >= words or (numbers > 0 and row.extent == self.width)

    def is_named_by(self, row: Row) -> bool:
        """Names for most columns. pandas leaves out that of its index."""
        named = [bool(row.cell(place)) for place in self.used]
        most = 2 * sum(named) > len(named) or named == [False, True]
        return most and len(row.cells) >= self.width

    def is_numeric_header(self, row: Row) -> bool:
        """A wide table's header: a corner that is no damaged number, then amplitudes."""
        corner = row.cell(self.anchor)
        if not corner:
            numbers = sum(map(is_number, row.cells))
            return (
                numbers > 1
                and self.is_named_by(row)
                and not any(cell.startswith("-") for cell in row.cells)
            )
        is_name = is_words(corner) and not re.search(r"^#|^\W*\d|(?<!\w)\d+[.,]\d", corner)
        return is_name and self.is_named_by(row)


def find_layout(head: Sequence[Row], source: DataFile, aligned: bool = False) -> TableLayout:
    """`aligned` says that no cell can be empty, so that a header has just one name per column."""
    rows = [row for row in head if not row.is_comment]
    if isinstance(source.header, int):
        rows = [row for row in rows if row.number > source.header]
    check_size(max((len(row.cells) for row in rows), default=0), MAX_COLUMNS, "columns")
    body = _Body.of(rows)
    if isinstance(source.header, int):
        header = [row for row in head if row.number == source.header]
        if not header:
            raise InputError(f"header: found nothing in row {source.header}, expected column names")
        if len(rows) > 1 and _holds_units(rows[0]):
            header.append(rows.pop(0))
    else:
        header, rows = _split(rows, body, aligned, source.header is None)
        if not header and source.header is None:
            header = _commented_header([row for row in head if row.number < rows[0].number], body)
    cells = chain.from_iterable(map(row.cell, body.numeric) for row in rows)
    style = number_style(islice(cells, _SAMPLED_CELLS), source.decimal)
    width = max(body.width, mode(len(row.cells) for row in rows))
    names = _names(header[0], style) if header else ("",) * width
    stated = _units(header[1], names) if header[1:] else ("",) * len(names)
    # A cell of 5% is read as 0.05, so a % in its header must not act on it again.
    units = tuple("1" if is_percentage(rows[0].cell(i)) else unit for i, unit in enumerate(stated))
    top = (header or rows)[0].number
    remarks = [" ".join(row.filled) for row in head if row.number < top]
    attributes = {match[1]: match[2] for match in map(_SETTING.fullmatch, remarks) if match}
    if remarks:
        attributes[REMARKS] = "\n".join(remarks)
    return TableLayout(names, units, rows[0].number, style, attributes)


def _split(
    rows: list[Row], body: _Body, aligned: bool, has_header: bool
) -> tuple[list[Row], list[Row]]:
    """The header, with its row of units if there is one, and the data."""

    def is_header(row: Row) -> bool:
        return body.is_named_by(row) and not (aligned and len(row.cells) != body.width)

    clean = next((i for i, row in enumerate(rows) if body.is_clean(row)), len(rows) - 1)
    top = clean
    while top and body.may_be_data(rows[top - 1]) and not _holds_units(rows[top - 1]):
        top -= 1
    above = next((i for i in reversed(range(top)) if is_header(rows[i])), None)
    if has_header and top < clean and body.is_numeric_header(rows[clean - 1]):
        under_names = above is not None and rows[above].number + 1 == rows[above + 1].number
        if not under_names and is_header(rows[clean - 1]):
            return [rows[clean - 1]], rows[clean:]
    if has_header and above is not None:
        with_units = above > 0 and _holds_units(rows[above]) and is_header(rows[above - 1])
        if not with_units and above + 1 < clean and _holds_units(rows[above + 1]):
            above, with_units = above + 1, True
        return rows[above - with_units : above + 1], rows[above + 1 :]
    while top < clean and len(rows[top].filled) == 2 < body.width and is_words(rows[top].cell(0)):
        top += 1  # a setting, such as "Sample rate, 1000"
    if has_header and top:
        _refuse_misfit(rows[top - 1], rows[top], body)
    return [], rows[top:]


def _refuse_misfit(row: Row, first: Row, body: _Body) -> None:
    """Names that do not fit the columns may hide a unit, or unquoted decimal commas."""
    touches = row.number + 1 == first.number
    if touches and len(row.filled) > 1 and not _SETTING.fullmatch(" ".join(row.filled)):
        raise InputError(
            f"row {row.number} has {len(row.filled)} names ({listed(row.filled)}), but row "
            f"{first.number} has {first.extent} values; expected one name per column, and no "
            f'separator inside a number. If row {row.number} is a title, set header = "none"'
        )


def _commented_header(preamble: list[Row], body: _Body) -> list[Row]:
    """The last comment, as numpy and most solvers write the names."""
    rows = [row for row in preamble if not (body.is_clean(row) or _is_setting(row))]
    header = rows[-2:] if len(rows) > 1 and _holds_units(rows[-1]) else rows[-1:]
    for row in header:
        if not (row.is_comment and row.extent == body.width and body.is_named_by(row)):
            return []
    return header


def _is_setting(row: Row) -> bool:
    return any(cell.endswith(":") or "=" in cell or ": " in cell for cell in row.filled[:2])


def _holds_units(row: Row) -> bool:
    cells = [cell for cell in row.filled if cell != "1"]
    units = [cell for cell in cells if is_unit(cell) or re.fullmatch(r"\[.*\]|\(\D.*\)", cell)]
    is_names = any(map(is_number, cells)) or any(cell.lower() in ("t", "time") for cell in cells)
    only_dashes = all(map(is_missing, cells)) and len(cells) < len(row.filled)
    return bool(units) and 3 * len(units) >= len(cells) and not is_names and not only_dashes


def _units(row: Row, names: Sequence[str]) -> tuple[str, ...]:
    """A dash gives way to a unit in the name."""
    units = [row.cell(place).strip("[]() ") for place in range(len(names))]
    return tuple(
        "" if unit == "-" and split_unit(name)[1] else unit
        for name, unit in zip(names, units, strict=True)
    )


def _names(header: Row, style: NumberStyle) -> tuple[str, ...]:
    names = [unmarked(" ".join(cell.split())) for cell in header.cells]
    if style.decimal == ",":
        names = [name.replace(",", ".") if is_number(name) else name for name in names]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"row {header.number} has the column name {repeated[0]!r} more than once, expected "
            f"distinct names; found {listed(names)}. Rename one, or choose a part with `range`"
        )
    return tuple(names)
