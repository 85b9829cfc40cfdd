"""The rows of a table, from text or from a sheet, as columns of numbers."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.cells import is_number, unmarked
from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, Selection
from romflame.io.table_layout import TableLayout

Rows = Callable[[], Iterable[tuple[int, Sequence[str]]]]
"""Goes through the data again, for labels and for messages: each row's number and its cells."""

TOTALS = re.compile(r"(?i)\s*(?:(?:grand )?totals?|sum|average)[\s:]*$")


class Block(NamedTuple):
    """Consecutive rows as columns. A column is None if it holds anything but numbers."""

    length: int
    columns: Sequence[NDArray[Any] | None]
    ends_in_totals: bool = False


def parsed_column(cells: Sequence[str], layout: TableLayout, position: int) -> NDArray[Any] | None:
    # float() is by far the quickest, but takes the label 1_2 for twelve.
    text, is_point = "".join(cells), layout.decimal == "."
    if "_" not in text and (is_point or "." not in text):
        with suppress(ValueError):
            plain = cells if is_point else [cell.replace(",", ".") for cell in cells]
            return np.fromiter(map(float, plain), float, len(cells))
    values = []
    for cell in cells:
        if (value := layout.number(cell, position)) is None:
            return None
        values.append(value)
    return np.array(values)


def parsed_block(rows: Sequence[Sequence[str]], layout: TableLayout) -> Block:
    """Each row has a cell for each of the layout's names."""
    cells = zip(*rows, strict=True) if rows else [()] * len(layout.names)
    columns = [parsed_column(column, layout, i) for i, column in enumerate(cells)]
    totals = [i for i, row in enumerate(rows) if columns[0] is None and TOTALS.match(row[0])]
    return Block(len(rows), columns, totals == [len(rows) - 1])


class TableColumn(Entry):
    def __init__(self, layout: TableLayout, blocks: list[Block], rows: Rows, position: int) -> None:
        self.layout, self.rows, self.position = layout, rows, position
        self.shape = (sum(block.length for block in blocks),)
        self.parts = [part for block in blocks if (part := block.columns[position]) is not None]
        self.has_words = len(self.parts) < len(blocks)

    def is_empty(self) -> bool:
        return not self.has_words and all(np.isnan(part).all() for part in self.parts)

    def is_remarks(self) -> bool:
        # A spreadsheet's errors, such as #REF!, stand where numbers should.
        return self.has_words and not any(is_number(t) or t[:1] == "#" for t in self.texts())

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        if not self.has_words:
            return np.concatenate([np.empty(0), *self.parts])[selection]
        for number, cells in self.rows():
            if self.layout.number(cell := cells[self.position], self.position) is None:
                raise InputError(f"row {number}: found {cell.strip()!r:.80}, {_expected(cell)}")
        raise InputError("found words, expected numbers")

    def texts(self) -> Iterator[str]:
        return (unmarked(" ".join(cells[self.position].split())) for _, cells in self.rows())

    def place(self, index: tuple[int, ...]) -> str:
        return f"row {next(islice(self.rows(), index[0], None))[0]}"


def _expected(cell: str) -> str:
    if is_number(cell):
        return 'whose decimal mark is in doubt; state it with decimal = "." or decimal = ","'
    if re.fullmatch(r"\([\d.,]+\)", cell.strip()):
        return "whose brackets may mark a negative number or an estimate; write it without them"
    return "expected a number; if this row is no data, the keys `range` and `header` leave it out"


def table_columns(layout: TableLayout, blocks: list[Block], rows: Rows) -> list[TableColumn]:
    if blocks and blocks[-1].ends_in_totals:
        [(last, _)] = deque(rows(), maxlen=1)
        raise InputError(f'row {last}: found totals, expected data; set range = ":{last - 1}"')
    return [TableColumn(layout, blocks, rows, i) for i in range(len(layout.names))]


def table_dataset(path: Path, layout: TableLayout, columns: Sequence[TableColumn]) -> Dataset:
    """Empty columns at either side are left out, and a column without a name gets its position."""
    kept = [i for i, name in enumerate(layout.names) if name or not columns[i].is_empty()] or [0]
    arrays, units = {}, {}
    for count, position in enumerate(range(kept[0], kept[-1] + 1)):
        # Under a header, a bare number would pass for an amplitude.
        name = layout.names[position] or f"{'column ' * any(layout.names)}{count}"
        arrays[name] = columns[position]
        if unit := layout.units.get(position):
            units[name] = unit
    return Dataset(path, arrays, layout.attributes, units, named=any(layout.names))
