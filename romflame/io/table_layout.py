"""Where the names, the units and the numbers stand in a table, judged from its first rows.

A row in doubt counts as data. It is then refused with its number, where a guess would drop it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import mode

from romflame.errors import InputError
from romflame.io.cells import (
    is_number,
    is_percentage,
    is_words,
    number_style,
    parse_number,
    unit_beside,
)
from romflame.io.header import Row, holds_units, names_and_units
from romflame.io.limits import MAX_COLUMNS, check_size
from romflame.io.names import listed
from romflame.io.source import DataFile

HEAD_ROWS = 200
"""How many rows, blank ones and comments aside, a table's layout is judged from."""
REMARKS = "remarks"
"""The attribute that holds the text above a table."""

_SAMPLED_CELLS = 2000
_SETTING = re.compile(r"([^\W\d][^:=]*?)\s*(?:=|:\s)\s*(.+)")


@dataclass(frozen=True)
class TableLayout:
    names: Sequence[str]
    """One per column; empty where it has none."""
    first_row: int
    decimal: str = "."
    grouped: bool = False
    units: Mapping[int, str] = field(default_factory=dict)
    suffixes: Mapping[int, str] = field(default_factory=dict)
    """The units that are typed beside each number of a column, as in "25 Hz"."""
    attributes: Mapping[str, str] = field(default_factory=dict)

    def number(self, cell: str, position: int) -> float | complex | None:
        if position in self.suffixes and unit_beside(cell) == self.suffixes[position]:
            cell = cell.strip().removesuffix(self.suffixes[position])
        return parse_number(cell, self.decimal, self.grouped)


class _Body:
    """What the rows of data look like, judged from the last of the rows given."""

    def __init__(self, rows: Sequence[Row]) -> None:
        count = min(max(_SAMPLED_CELLS // len(rows[-1].cells), 5), 30) if rows else 0
        sample = list(islice((row for row in rows[::-1] if any(map(is_number, row.cells))), count))
        if not sample:
            seen = f"it starts with {listed(rows[0].filled[:10])}" if rows else "it is empty"
            raise InputError(f"found no rows of numbers, expected a table; {seen}")
        self.width = mode(row.extent for row in sample)
        columns = [[cell for row in sample if (cell := row.cell(i))] for i in range(self.width)]
        filled = [i for i, cells in enumerate(columns) if cells]
        numbers = [sum(map(is_number, cells)) for cells in columns]
        numeric = [i for i in filled if numbers[i] >= max(sum(map(is_words, columns[i])), 1)]
        self.numeric = numeric or filled
        self.used = [i for i in filled if 2 * len(columns[i]) >= len(sample)] or filled
        self.anchor = next((i for i in self.numeric if i in self.used), self.numeric[0])

    def is_clean(self, row: Row) -> bool:
        words = any(is_words(row.cell(i)) for i in self.numeric)
        return is_number(row.cell(self.anchor)) and not words

    def may_be_data(self, row: Row) -> bool:
        cells = [*map(row.cell, self.numeric), *row.cells[self.width :]]
        numbers, words = sum(map(is_number, cells)), sum(map(is_words, cells))
        fits = numbers >= words or (numbers > 0 and row.extent == self.width)
        return fits and not holds_units(row, self.width)

    def is_named_by(self, row: Row) -> bool:
        """Whether it has names for most columns. pandas leaves out that of its index."""
        named = [bool(row.cell(i)) for i in self.used]
        most = 2 * sum(named) > len(named) or named == [False, True]
        return most and len(row.cells) >= self.width

    def spans(self, upper: Row, lower: Row) -> bool:
        """Whether a quantity reaches over several amplitudes: one, or each over the same ones."""
        names, below = (
            [row.cell(i) for i in self.used if i != self.anchor] for row in (upper, lower)
        )
        count = len(set(names) - {""})
        is_regular = count == 1 or len(set(below)) < len(below)
        return count < len(names) and is_regular and not holds_units(upper, self.width)

    def is_numeric_header(self, row: Row) -> bool:
        """Whether it is a wide table's header: a corner that is no bad number, and amplitudes."""
        if corner := row.cell(self.anchor):
            return is_words(corner) and not re.search(r"^#|^\W*\d|(?<!\w)\d+[.,]\d", corner)
        return sum(map(is_number, row.cells)) > 1 and not any(c[:1] == "-" for c in row.cells)


def find_layout(
    head: Sequence[Row], source: DataFile, above_range: str, aligned: bool = False
) -> TableLayout:
    """`aligned` says that no cell can be empty, so that a header has just one name per column."""
    check_size(max((len(row.cells) for row in head), default=0), MAX_COLUMNS, "columns")
    stated = source.header if isinstance(source.header, int) else 0
    rows = [row for row in head if not row.is_comment and row.number > stated]
    suffixes, rows = _without_suffixes(rows)
    if not (source.needs_numbers or any(is_number(cell) for row in rows for cell in row.cells)):
        table = [row for row in head if row.number == stated] + rows
        if len(table) > 1:
            return TableLayout(table[0].cells, table[1].number)
    body = _Body([row for row in rows if row.number >= source.area.first_row])
    if stated:
        header = [row for row in head if row.number == stated]
        if not header:
            raise InputError(f"header: found nothing in row {stated}, expected column names")
        if len(rows) > 1 and holds_units(rows[0], body.width):
            header.append(rows.pop(0))
        rows = [row for row in rows if row.number >= source.area.first_row] or header[-1:]
    else:
        header, rows = _split(rows, body, aligned, source.header is None)
        if not header and source.header is None:
            header = _commented_header([row for row in head if row.number < rows[0].number], body)
    cells = chain.from_iterable(map(row.cell, body.numeric) for row in rows)
    style = (
        (source.decimal, True) if source.decimal else number_style(islice(cells, _SAMPLED_CELLS))
    )
    preamble = [row for row in head if row.number < (header or rows)[0].number]
    attributes = _attributes(preamble)
    if above_range and not header and source.header is None:
        # A range that only skips the start of a record also skips the header's [ms].
        attributes[REMARKS] = f"{above_range}\n{attributes.get(REMARKS, '')}"
    names, units = [""] * max(body.width, mode(len(row.cells) for row in rows)), dict[int, str]()
    if header:
        place = header[0].number - 1, header[0].is_comment
        above = next((row for row in preamble if (row.number, row.is_comment) == place), None)
        names, units = names_and_units(above, header[0], next(iter(header[1:]), None), style[0])
    for i in range(body.width, len(names)):
        if is_number(units.get(i, "")):  # an oscilloscope's "Increment", above its value
            attributes[names[i]], names[i] = units.pop(i), ""
    # A cell of 5% is read as 0.05, so a % in its header must not act on it again.
    shares = {i: "1" for i, cell in enumerate(rows[0].cells) if is_percentage(cell)}
    return TableLayout(
        names, rows[0].number, *style, units | suffixes | shares, suffixes, attributes
    )


def _without_suffixes(rows: list[Row]) -> tuple[dict[int, str], list[Row]]:
    """The unit that the last rows repeat beside a column's numbers, and the rows without it."""
    suffixes = {
        i: unit
        for i, cell in enumerate(rows[-1].cells if rows else ())
        if (unit := unit_beside(cell))
        and all(unit_beside(row.cell(i)) == unit for row in rows[1:][-3:])
    }

    def bare(i: int, cell: str) -> str:
        has_suffix = i in suffixes and unit_beside(cell) == suffixes[i]
        return cell.removesuffix(suffixes[i]).strip() if has_suffix else cell

    if suffixes:
        rows = [row._replace(cells=[bare(*each) for each in enumerate(row.cells)]) for row in rows]
    return suffixes, rows


def _split(
    rows: list[Row], body: _Body, aligned: bool, has_header: bool
) -> tuple[list[Row], list[Row]]:
    """The header, with its row of units if there is one, and the data."""

    def is_header(i: int) -> bool:
        return body.is_named_by(rows[i]) and not (aligned and len(rows[i].cells) != body.width)

    def is_units(i: int) -> bool:
        return holds_units(rows[i], body.width)

    top = clean = next((i for i, row in enumerate(rows) if body.is_clean(row)), len(rows) - 1)
    while top and body.may_be_data(rows[top - 1]):
        top -= 1
    above = next(filter(is_header, reversed(range(top))), None)
    if has_header and top < clean and is_header(clean - 1):
        touches = above is not None and rows[above].number + 1 == rows[above + 1].number
        is_data = touches and not body.spans(rows[above or 0], rows[clean - 1])
        if body.is_numeric_header(rows[clean - 1]) and not is_data:
            return [rows[clean - 1]], rows[clean:]
    if has_header and above is not None:
        if above and is_units(above) and is_header(above - 1):
            return rows[above - 1 : above + 1], rows[above + 1 :]
        end = above + 1 + (above + 1 < clean and is_units(above + 1))
        return rows[above:end], rows[end:]
    while top < clean and len(rows[top].filled) == 2 < body.width and is_words(rows[top].cell(0)):
        top += 1  # a setting, such as "Sample rate, 1000"
    if has_header and top:
        _refuse_misfit(rows[top - 1], rows[top])
    return [], rows[top:]


def _refuse_misfit(row: Row, first: Row) -> None:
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

    def is_setting(row: Row) -> bool:
        return any(cell.endswith(":") or "=" in cell or ": " in cell for cell in row.filled[:2])

    rows = [row for row in preamble if not (body.is_clean(row) or is_setting(row))]
    header = rows[-2:] if len(rows) > 1 and holds_units(rows[-1], body.width) else rows[-1:]
    fits = (row.is_comment and row.extent == body.width and body.is_named_by(row) for row in header)
    return header if all(fits) else []


def _attributes(preamble: Sequence[Row]) -> dict[str, str]:
    remarks = [" ".join(row.filled) for row in preamble]
    settings = {match[1]: match[2] for match in map(_SETTING.fullmatch, remarks) if match}
    return settings | ({REMARKS: "\n".join(remarks)} if remarks else {})
