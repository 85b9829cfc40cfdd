"""The lines of a text table: which are comments, and what separates their cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from romflame.errors import InputError
from romflame.io.cells import is_number, unit_beside
from romflame.io.units import is_unit

BLANKS = " "
"""As a delimiter: any run of spaces and tabs."""

# A spreadsheet's #N/A is a value, and must not hide its row.
COMMENT = re.compile(r"\s*(?:#(?!N/A|NV\b|[A-Z/0]+[!?])[#\s]*|%[%\s]*|//\s*)")
_RULE = re.compile(r"[\s|:+]*[-=_]{4}[-=_\s|:+]*|\s*```\w*\s*|\s*\)\s*")
_WORD = re.compile(r'"([^"]*)"|([^ \t\n]+)')
_COMMA_NUMBER = re.compile(r"[-+]?\d+(?:,\d+(?:[eE][-+]?\d+)?)?")
LONGEST_RECORD = 20
"""The most lines that line breaks in quoted cells may spread a row over."""
_SAMPLED_COLUMNS = 50


def line_end(text: str, start: int, count: int = 1) -> int:
    """The position after so many lines from `start`, or the end of the text."""
    while count > 0 and start < len(text):
        start, count = text.find("\n", start) + 1 or len(text), count - 1
    return min(start, len(text))


def is_remark(line: str) -> bool:
    """A comment, or a line drawn across the table."""
    return not line[:1].isdecimal() and bool(COMMENT.match(line) or _RULE.fullmatch(line))


def records(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, with the number of its line. Remarks and blank rows are left out."""
    taken: list[tuple[int, str]] = []

    def content() -> Iterator[str]:
        for number, line in lines:
            # Within a quoted cell, a line is no remark whatever it starts with.
            if taken or not is_remark(line):
                taken.append((number, line))
                yield f"{line}\n"

    rows: Iterable[list[str]] = map(_words, content())
    if delimiter != BLANKS:
        rows = csv.reader(content(), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in rows:
            if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
                _check_quotes([line for _, line in taken])
            if "".join(cells).strip():
                yield taken[0][0], cells
            taken.clear()
    except csv.Error as error:
        raise InputError(f"row {taken[0][0]}: {error}") from None


def _check_quotes(lines: Sequence[str]) -> None:
    """A cell may hold a line break, but a stray quotation mark must not swallow rows."""
    if len(lines) > LONGEST_RECORD or "".join(lines).count('"') % 2:
        raise csv.Error("found a quotation mark that is not closed")


def _words(line: str) -> list[str]:
    if line.isascii() and '"' not in line:
        return line.split()
    line = line.strip()
    if line.startswith('("') and line.endswith('")'):  # the names in a Fluent report
        line = line[1:-1]
    return [quoted or bare for quoted, bare in _WORD.findall(line)]


def split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == BLANKS:
        return _words(line)
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # a very long line, with another delimiter
        cells = [line]
    return [cell.strip() for cell in cells]


def header_splits(line: str) -> Iterator[list[str]]:
    """Other ways to part a line of names, which may hold blanks or use their own delimiter."""
    line = line.strip()
    for delimiter in "\t;,":
        if delimiter in line:
            yield [cell for cell in split_line(line, delimiter) if cell]
    yield re.split(r"\s{2,}|\t", line)
    yield _words(line)
    for joins_units in (False, True):
        names: list[str] = []
        for word in re.findall(r"\[[^\]]*\]|\([^)]*\)|\S+", line):
            is_suffix = word[0] in "[(" or (joins_units and (word == "/" or is_unit(word)))
            names += [f"{names.pop()} {word}" if names and is_suffix else word]
        yield names
    yield re.split(r"(?<=[\])])\s+(?![\s\[(])", line)
    yield [line]


def find_delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """The delimiter that frees the most numbers in these lines, none of them blank or a remark."""
    last = ([line for line in lines if re.search(r"\d", line)] or lines)[-20:]
    sample = last[len(last) // 2 :] if len(last) > 3 else last[-1:]
    counts = {}
    for delimiter in ";\t|,":
        rows = [split_line(line, delimiter)[:_SAMPLED_COLUMNS] for line in sample]
        if 2 * sum(len(cells) > 1 for cells in rows) < max(len(rows), 1):
            continue
        if delimiter != ";" and 2 * sum(any(map(_is_run, row)) for row in rows) > len(rows):
            continue
        if delimiter == "\t" and _only_aligns(last):
            continue
        if delimiter == "," and _is_decimal_comma(lines, sample, decimal):
            continue
        cells = [cell for row in rows for cell in row if cell]
        counts[delimiter] = sum(bool(is_number(cell) or unit_beside(cell)) for cell in cells)
        if counts[delimiter] == len(cells):
            break
    if not any(counts.values()):
        counts[BLANKS] = sum(any(map(is_number, _words(line))) for line in sample)
    return max(counts, key=counts.__getitem__)


def _is_run(cell: str) -> bool:
    """Numbers that the wrong delimiter has left together."""
    parts = re.split(r"[ \t,]+", cell.strip(","))
    return not is_number(cell) and all(map(is_number, parts))


def _only_aligns(lines: Sequence[str]) -> bool:
    """Whether there are as many tabs as it takes to line the columns up."""
    rows = [line for line in lines if all(map(is_number, line.split()[:_SAMPLED_COLUMNS]))]
    tabs, widths = {row.count("\t") for row in rows}, {len(row.split()) for row in rows}
    return len(tabs) > 1 and len(widths) == 1


def _is_decimal_comma(lines: Sequence[str], sample: Sequence[str], decimal: str | None) -> bool:
    """A line such as 12,5 is one number or two."""
    if not all(_COMMA_NUMBER.fullmatch(line.strip()) for line in sample):
        return False
    if decimal is not None:
        return decimal == ","
    start = next(i for i, line in enumerate(lines) if _COMMA_NUMBER.fullmatch(line.strip()))
    if start and "," in lines[start - 1]:
        return False
    if not all(_COMMA_NUMBER.fullmatch(line.strip()) for line in lines[start:]):
        return False
    if any(re.search(r",0\d", line) or "," not in line for line in lines[start:]):
        return True
    raise InputError(
        f"found rows such as {sample[-1].strip()!r}, which may be one number or two; "
        'set decimal = "," for one, or decimal = "." for two'
    )
