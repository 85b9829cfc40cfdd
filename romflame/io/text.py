"""Text tables: CSV, columns parted by tabs, semicolons or blanks, and Fluent report files."""

from collections.abc import Sequence
from itertools import islice
from statistics import mode

from romflame.errors import InputError
from romflame.io.cells import is_number
from romflame.io.dataset import Dataset
from romflame.io.lines import (
    BLANKS,
    COMMENT,
    LONGEST_RECORD,
    find_delimiter,
    header_splits,
    is_remark,
    open_text,
    records,
    split_line,
)
from romflame.io.source import CellRange, DataFile, cell_range
from romflame.io.table import table_dataset
from romflame.io.table_layout import HEAD_ROWS, Row, find_layout
from romflame.io.text_body import TextBody

_HEAD_CHARACTERS = 2**22


def read_text(source: DataFile) -> Dataset:
    area = cell_range(source.range)
    first = area.first_row
    lines = head_lines(source, area)
    content = [line for line in lines if line.strip() and not is_remark(line)]
    delimiter = find_delimiter(content, source.decimal)
    rows = [
        Row(number, [cell.strip() for cell in cells])
        for number, cells in records(lines, first, delimiter)
    ]
    width = mode(len(row.cells) for row in rows[:-6:-1]) if rows else 0
    head = [_refitted(row, lines[row.number - first], width, delimiter) for row in rows]
    for number, line in enumerate(lines, first):
        if comment := COMMENT.match(line):
            words = line[comment.end() :]
            row = Row(number, split_line(words, delimiter), is_comment=True)
            if not is_remark(words):
                head.append(_refitted(row, words, width, delimiter))
    head = [Row(row.number, row.cells[area.columns], row.is_comment) for row in head]
    head = sorted((row for row in head if row.filled), key=lambda row: row.number)
    layout = find_layout(head, source, aligned=delimiter == BLANKS)
    body = TextBody(source.path, layout, delimiter, area)
    return table_dataset(source.path, layout, body.blocks(), body.cells)


def head_lines(source: DataFile, area: CellRange) -> list[str]:
    """The first lines of the range, far enough to show the table's layout."""
    lines: list[str] = []
    header = source.header if isinstance(source.header, int) else 0
    content = characters = quotes = 0
    with open_text(source.path) as stream:
        bounded = iter(lambda: stream.readline(_HEAD_CHARACTERS), "")
        for line in islice(bounded, area.first_row - 1, area.last_row):
            if "\0" in line:
                raise InputError(
                    "found binary data, expected text in UTF-8, HDF5, .mat, .npy, .npz or .xlsx"
                )
            lines.append(line.removesuffix("\n"))
            if area.first_row + len(lines) > header:
                content += bool(line.strip(" \t\n,;")) and not is_remark(line)
                characters += len(line)
            quotes += line.count('"')
            enough = HEAD_ROWS + (quotes % 2) * LONGEST_RECORD
            if content >= enough or characters >= _HEAD_CHARACTERS:
                break
    return lines


def _refitted(row: Row, line: str, width: int, delimiter: str) -> Row:
    """The row parted in the way that gives one name per column, if there is one."""
    fits = len(row.cells) == width or (delimiter != BLANKS and len(row.cells) > 1)
    if fits or is_number(row.cell(0)):
        return row
    cells: Sequence[str] = next((c for c in header_splits(line) if len(c) == width), row.cells)
    return Row(row.number, cells, row.is_comment)
