"""Text tables: CSV, and columns parted by tabs, semicolons, bars or blanks."""

from collections.abc import Callable
from itertools import islice
from statistics import mode

from romflame.decoding import open_text
from romflame.errors import InputError
from romflame.io.cells import is_number
from romflame.io.dataset import Dataset
from romflame.io.header import Row
from romflame.io.lines import (
    BLANKS,
    COMMENT,
    LONGEST_RECORD,
    find_delimiter,
    header_splits,
    is_remark,
    records,
    split_line,
)
from romflame.io.source import DataFile
from romflame.io.table import table_dataset
from romflame.io.table_layout import HEAD_ROWS, find_layout
from romflame.io.text_body import TextBody

_HEAD_CHARACTERS = 2**22


def read_table(source: DataFile, tidy: Callable[[str], str] = str) -> Dataset:
    """`tidy` is that of `TextBody`."""
    lines = _head_lines(source)
    content = [line for line in lines.values() if not is_remark(line)]
    delimiter = find_delimiter(content, source.decimal)
    rows = [
        Row(number, [cell.strip() for cell in cells])
        for number, cells in records(lines.items(), delimiter)
    ]
    width = mode(len(row.cells) for row in rows[:-6:-1]) if rows else 0
    head = [_refitted(row, lines[row.number], width, delimiter) for row in rows]
    for number, line in lines.items():
        if (comment := COMMENT.match(line)) and not is_remark(words := line[comment.end() :]):
            row = Row(number, split_line(words, delimiter), is_comment=True)
            head.append(_refitted(row, words, width, delimiter))
    columns = source.area.columns
    head = [Row(number, cells[columns], is_comment) for number, cells, is_comment in head]
    head = sorted((row for row in head if any(row.cells)), key=lambda row: row.number)
    layout = find_layout(head, source, aligned=delimiter == BLANKS)
    body = TextBody(source.path, layout, delimiter, source.area, tidy)
    return table_dataset(source.path, layout, body.blocks(), body.rows)


def _head_lines(source: DataFile) -> dict[int, str]:
    """The first lines that are not blank, by number, far enough to show the table's layout."""
    lines: dict[int, str] = {}
    header = source.header if isinstance(source.header, int) else 0
    content = characters = quotes = 0
    with open_text(source.path) as stream:
        bounded = iter(lambda: stream.readline(_HEAD_CHARACTERS), "")
        for number, line in enumerate(islice(bounded, source.area.last_row), 1):
            if not (source.covers(number) and line.strip()):
                continue
            if "\0" in line:
                raise InputError(
                    "found binary data, expected text, or a file that ends in .xlsx, .h5, .mat, "
                    ".npy, .npz, .wav or .tdms"
                )
            lines[number] = line.removesuffix("\n")
            if number > header:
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
    return row._replace(cells=next((c for c in header_splits(line) if len(c) == width), row.cells))
