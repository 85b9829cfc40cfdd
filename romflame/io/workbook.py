"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from romflame.errors import InputError, located
from romflame.io.cells import StoredNumber, StoredShare, is_number
from romflame.io.dataset import Dataset
from romflame.io.header import Row
from romflame.io.limits import MAX_UNPACKED_BYTES, MAX_VALUES, check_size
from romflame.io.names import listed
from romflame.io.source import DataFile
from romflame.io.table import parsed_block, table_columns, table_dataset
from romflame.io.table_layout import HEAD_ROWS, find_layout

_MAX_ROWS = 2**20  # the most that a sheet has in Excel
_ROW = re.compile(rb"<(?:\w+:)?row[ />]")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_workbook(source: DataFile) -> Dataset:
    merged = _merged_ranges(source.path)
    with source.path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
            sheet = _chosen_sheet(book.worksheets, source)
            above = source.header if isinstance(source.header, int) else 0
            head = _head(sheet, source, above + HEAD_ROWS)
            rows = {row.number: row.cells for row in _rows(sheet, source)}
    width = max((row.extent for row in head), default=0)
    head = [Row(row.number, _fitted(row.cells, width)) for row in head]
    above_range = (rows.get(number, ()) for number in range(min(source.area.first_row, HEAD_ROWS)))
    with located(f"sheet {sheet.title!r}"):
        check_size(len(rows) * width, MAX_VALUES, "cells")
        layout = find_layout(head, source, " ".join(chain.from_iterable(above_range)))
    grid = {number: _fitted(cells, width) for number, cells in rows.items()}
    # A cell that is merged downwards holds for each of its rows.
    for left, top, _, bottom in map(range_boundaries, merged.get(sheet._worksheet_path, ())):
        if top in rows and 0 <= (column := left - 1 - source.area.first_column) < width:
            for number in filter(rows.__contains__, range(top, min(bottom, _MAX_ROWS) + 1)):
                if top >= layout.first_row or top < source.area.first_row:
                    grid[number][column] = grid[top][column]
    data = [row for row in grid.items() if row[0] >= layout.first_row and any(row[1])]
    block = parsed_block([cells for _, cells in data], layout)
    return table_dataset(source.path, layout, table_columns(layout, [block], lambda: data))


def _merged_ranges(path: Path) -> dict[str, set[str]]:
    """By the sheet's part of the archive. openpyxl's quick reader does not report them.

    The same pass refuses a sheet of more rows than Excel has, which openpyxl takes minutes over.
    """
    merged: dict[str, set[str]] = {}
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_size(unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
        for name in filter(re.compile(r"xl/worksheets/[^/]*$").match, archive.namelist()):
            merged[name], rows, end = set(), 0, b""
            with archive.open(name) as part:
                while xml := part.read(2**22):
                    check_size(rows := rows + len(_ROW.findall(xml)), _MAX_ROWS, "rows or more")
                    merged[name] |= {cells.decode() for cells in _MERGED.findall(end + xml)}
                    end = xml[-50:]
    return merged


def _chosen_sheet(sheets: list[Any], source: DataFile) -> Any:
    titles, wanted = listed(sheet.title for sheet in sheets), source.sheet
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
    tables = shown if len(shown) == 1 else [s for s in shown if _holds_numbers(s, source)]
    if len(tables) != 1:
        raise InputError(
            f"found numbers on {len(tables)} sheets, expected one; "
            f"choose with the key `sheet` among {titles}"
        )
    return tables[0]


def _holds_numbers(sheet: Any, source: DataFile) -> bool:
    """More than the one number, such as a year, that a sheet of notes may have."""
    return sum(is_number(cell) for row in _head(sheet, source, HEAD_ROWS) for cell in row.cells) > 1


def _head(sheet: Any, source: DataFile, count: int) -> list[Row]:
    rows = _rows(sheet, source, formats=True)
    return list(islice((row for row in rows if source.covers(row.number)), count))


def _rows(sheet: Any, source: DataFile, formats: bool = False) -> Iterator[Row]:
    """Those that are not empty, down to the end of the range."""
    sheet.reset_dimensions()  # some programs state too few rows, and the rest would be lost
    area = source.area
    rows = sheet.iter_rows(
        None, None, area.first_column + 1, area.end_column, values_only=not formats
    )
    for number, row in enumerate(islice(rows, area.last_row), 1):
        if number > _MAX_ROWS:
            check_size(number, _MAX_ROWS, "rows or more")
        if row and any(cells := list(map(_formatted if formats else _text, row))):
            while not cells[-1]:
                cells.pop()
            yield Row(number, cells)


def _fitted(cells: Sequence[str], width: int) -> list[str]:
    return [*cells[:width], *[""] * (width - len(cells))]


def _formatted(cell: Any) -> str:
    text = _text(cell.value)
    # A % in quotes, or after a backslash, is a mere label.
    is_share = isinstance(text, StoredNumber) and re.search(r"[0#.] ?%", cell.number_format)
    return StoredShare(text) if is_share else text


def _text(value: object) -> str:
    if type(value) in (int, float):
        return StoredNumber(value)
    return "" if value is None else str(value).strip()
