"""The rows of a table, from text or from a sheet, as columns of numbers."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.cells import NumberStyle, StoredNumber, is_number, unmarked
from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, Selection
from romflame.io.table_layout import TableLayout

TOTALS = re.compile(r"(?i)\s*(?:(?:grand )?totals?|sum|average)[\s:]*$")


@dataclass(frozen=True)
class Words:
    """The first cell of a block's column that is no number."""

    index: int
    cell: str


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows: the numbers by which the user knows them, and their columns."""

    rows: Sequence[int]
    columns: Sequence[NDArray[Any] | Words]
    ends_in_totals: bool = False


def parsed_column(cells: Sequence[str], style: NumberStyle) -> NDArray[Any] | Words:
    # float() is by far the quickest, but takes the label 1_2 for twelve.
    if style.decimal == "." and "_" not in "".join(cells):
        try:
            return np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            pass
    values = []
    for index, cell in enumerate(cells):
        value = style.parse(cell if isinstance(cell, StoredNumber) else cell.strip())
        if value is None and (value := style.percentage(cell.strip())) is None:
            return Words(index, cell.strip())
        values.append(value)
    return np.array(values)


def parsed_block(rows: Sequence[int], cells: Sequence[Sequence[str]], layout: TableLayout) -> Block:
    """`cells` has one list per row, each as long as the layout's names."""
    columns = zip(*cells, strict=True) if cells else [()] * len(layout.names)
    totals = [index for index, row in enumerate(cells) if TOTALS.match(row[0])]
    ends_in_totals = totals == [len(cells) - 1]
    parsed = [parsed_column(part, layout.style) for part in columns]
    return Block(array("q", rows), parsed, ends_in_totals)


@dataclass(frozen=True, eq=False)
class TableColumn(Entry):
    blocks: Sequence[Block]
    position: int
    cells: Callable[[], Iterable[Sequence[str]]]
    """Reads the rows again as text, which would take too much memory to keep."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(len(block.rows) for block in self.blocks),)

    @property
    def is_empty(self) -> bool:
        parts = (block.columns[self.position] for block in self.blocks)
        return all(not isinstance(part, Words) and np.isnan(part).all() for part in parts)

    @property
    def is_remarks(self) -> bool:
        has_words = any(isinstance(block.columns[self.position], Words) for block in self.blocks)
        # A spreadsheet's errors, such as #REF!, stand where numbers should.
        return has_words and not any(is_number(text) or text[:1] == "#" for text in self.texts())

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        parts = []
        for block in self.blocks:
            part = block.columns[self.position]
            if isinstance(part, Words):
                raise InputError(
                    f"row {block.rows[part.index]}: found {part.cell!r:.80}, {_expected(part.cell)}"
                )
            parts.append(part)
        return np.concatenate(parts)[selection]

    def texts(self) -> Iterator[str]:
        return (unmarked(" ".join(row[self.position].split())) for row in self.cells())

    def place(self, index: tuple[int, ...]) -> str:
        remaining = index[0]
        for block in self.blocks:
            if remaining < len(block.rows):
                break
            remaining -= len(block.rows)
        return f"row {block.rows[remaining]}"


def _expected(cell: str) -> str:
    if is_number(cell):
        return 'whose decimal mark is in doubt; state it with decimal = "." or decimal = ","'
    return "expected a number; if this row is no data, the keys `range` and `header` leave it out"


def table_dataset(
    path: Path,
    layout: TableLayout,
    blocks: Sequence[Block],
    cells: Callable[[], Iterable[Sequence[str]]],
) -> Dataset:
    """Empty columns at either side are left out, and a column without a name gets its position."""
    if blocks and blocks[-1].ends_in_totals:
        row = blocks[-1].rows[-1]
        raise InputError(f'row {row}: found totals, expected data; set range = ":{row - 1}"')
    columns = [TableColumn(blocks, position, cells) for position in range(len(layout.names))]
    kept = [
        column.position
        for name, column in zip(layout.names, columns, strict=True)
        if name or not column.is_empty
    ] or [0]
    arrays, units = {}, {}
    for count, position in enumerate(range(kept[0], kept[-1] + 1)):
        # Under a header, a bare number would pass for an amplitude.
        name = layout.names[position] or f"{'column ' * any(layout.names)}{count}"
        arrays[name] = columns[position]
        if layout.units[position]:
            units[name] = layout.units[position]
    return Dataset(path, arrays, layout.attributes, units, named=any(layout.names))
