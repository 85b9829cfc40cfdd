"""Text tables: CSV, and columns parted by tabs, semicolons, bars or blanks."""

import re
from statistics import mode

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
    line_end,
    records,
    split_line,
)
from romflame.io.source import DataFile
from romflame.io.table import table_dataset
from romflame.io.table_layout import HEAD_ROWS, find_layout
from romflame.io.text_body import NUMBERS, TextBody

_HEAD_CHARACTERS = 2**22


def read_table(source: DataFile, text: str) -> Dataset:
    body = _body(source, text)
    return table_dataset(source.path, body.layout, body.columns())


def read_plain_table(source: DataFile, opening: str) -> Dataset | None:
    """The same from the opening lines, if the rest of the file is nothing but numbers."""
    if not NUMBERS.fullmatch(opening.rstrip().rpartition("\n")[2].encode()):
        return None
    try:
        body = _body(source, opening)
    except InputError:
        return None
    columns = None if source.area.last_row else body.columns_from(source.path)
    return table_dataset(source.path, body.layout, columns) if columns else None


def _body(source: DataFile, text: str) -> TextBody:
    lines = _head_lines(source, text)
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
    above_range = text[: line_end(text, 0, min(source.area.first_row - 1, HEAD_ROWS))]
    layout = find_layout(head, source, above_range, aligned=delimiter == BLANKS)
    return TextBody(text, layout, delimiter, source.area)


def _head_lines(source: DataFile, text: str) -> dict[int, str]:
    """The first lines that are not blank, by number, far enough to show the table's layout."""
    lines: dict[int, str] = {}
    header = source.header if isinstance(source.header, int) else 0
    number, start, content, characters, quotes = 1, 0, 0, 0, 0
    for match in re.finditer(".+", text):
        number, start = number + text.count("\n", start, match.start()), match.end()
        line = match[0]
        if number > (source.area.last_row or number) or characters >= _HEAD_CHARACTERS:
            break
        if not (source.covers(number) and line.strip()):
            continue
        if "\0" in line:
            raise InputError(
                "found binary data, expected text, or a file that ends in .xlsx, .h5, .mat, "
                ".npy, .npz, .wav or .tdms; text in UTF-16 needs its byte-order mark"
            )
        lines[number] = line[:_HEAD_CHARACTERS]
        quotes += line.count('"')
        if number > header:
            content += bool(line.strip(" \t,;")) and not is_remark(line)
            characters += len(line)
        if content >= HEAD_ROWS + (quotes % 2) * LONGEST_RECORD:
            break
    return lines


def _refitted(row: Row, line: str, width: int, delimiter: str) -> Row:
    """The row parted in the way that gives one name per column, if there is one."""
    fits = len(row.cells) == width or (delimiter != BLANKS and len(row.cells) > 1)
    if fits or is_number(row.cell(0)):
        return row
    return row._replace(cells=next((c for c in header_splits(line) if len(c) == width), row.cells))
