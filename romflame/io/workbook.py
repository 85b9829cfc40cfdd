"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from romflame.errors import InputError, located
from romflame.io.cells import StoredNumber, StoredShare, is_number
from romflame.io.dataset import Dataset
from romflame.io.limits import MAX_UNPACKED_BYTES, check_size
from romflame.io.names import listed
from romflame.io.source import CellRange, DataFile, cell_range
from romflame.io.table import parsed_block, table_dataset
from romflame.io.table_layout import HEAD_ROWS, Row, TableLayout, find_layout

_BLOCK_ROWS = 10_000


def read_workbook(source: DataFile) -> Dataset:
    area = cell_range(source.range)
    with _opened(source.path) as book:
        sheet = _chosen_sheet(book.worksheets, source.sheet, area)
        title, blocks = sheet.title, []
        with located(f"sheet {title!r}"):
            layout = find_layout(_head(sheet, area, source), source)
        rows = _data_rows(sheet, area, layout)
        while batch := list(islice(rows, _BLOCK_ROWS)):
            numbers, cells = [row.number for row in batch], [row.cells for row in batch]
            blocks.append(parsed_block(numbers, cells, layout))

    def cells_again() -> Iterator[Sequence[str]]:
        with _opened(source.path) as book:
            yield from (row.cells for row in _data_rows(book[title], area, layout))

    return table_dataset(source.path, layout, blocks, cells_again)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_size(unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
            yield book


def _chosen_sheet(sheets: list[Any], wanted: str | int | None, area: CellRange) -> Any:
    titles = listed(sheet.title for sheet in sheets)
    if wanted is not None:
        name = str(wanted).strip().casefold()
        named = [sheet for sheet in sheets if sheet.title.strip().casefold() == name]
        placed = [sheet for position, sheet in enumerate(sheets) if position == wanted]
        if named and placed and named != placed:
            raise InputError(f"sheet: {wanted} is both a name and a position; quote the name")
        if not named and not placed:
            raise InputError(f"sheet: found no sheet {wanted!r}; its sheets are {titles}")
        return (named or placed)[0]
    shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(shown) == 1:
        return shown[0]
    tables = [sheet for sheet in shown if _holds_numbers(sheet, area)]
    if len(tables) != 1:
        raise InputError(
            f"found numbers on {len(tables)} sheets, expected one; "
            f"choose with the key `sheet` among {titles}"
        )
    return tables[0]


def _holds_numbers(sheet: Any, area: CellRange) -> bool:
    """More than the one number, such as a year, that a sheet of notes may have."""
    rows = islice(_rows(sheet, area), HEAD_ROWS)
    numbers = (cell for row in rows for cell in row.cells if is_number(cell))
    return len(list(islice(numbers, 2))) == 2


def _head(sheet: Any, area: CellRange, source: DataFile) -> list[Row]:
    above = source.header if isinstance(source.header, int) else 0
    rows = list(islice(_rows(sheet, area, formats=True), above + HEAD_ROWS))
    width = max((row.extent for row in rows), default=0)
    return [_padded(row, width) for row in rows]


def _data_rows(sheet: Any, area: CellRange, layout: TableLayout) -> Iterator[Row]:
    rows = _rows(sheet, replace(area, first_row=layout.first_row))
    return (row for row in (_padded(row, len(layout.names)) for row in rows) if any(row.cells))


def _padded(row: Row, width: int) -> Row:
    return Row(row.number, [*row.cells[:width], *[""] * (width - len(row.cells))])


def _rows(sheet: Any, area: CellRange, formats: bool = False) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few rows, and the rest would be lost
    values = sheet.iter_rows(min_row=area.first_row, max_row=area.last_row, values_only=not formats)
    for number, row in enumerate(values, area.first_row):
        cells = list(map(_formatted if formats else _text, row[area.columns]))
        if any(cells):
            yield Row(number, cells)


def _formatted(cell: Any) -> str:
    text = _text(cell.value)
    # A % in quotes, or after a backslash, is a mere label.
    is_share = isinstance(text, StoredNumber) and re.search(r"[0#.] ?%", cell.number_format)
    return StoredShare(text) if is_share else text


def _text(value: object) -> str:
    if type(value) in (int, float):
        return StoredNumber(value)
    return "" if value is None else str(value).strip()
