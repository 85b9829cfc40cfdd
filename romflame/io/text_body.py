"""The body of a text table.

numpy and pandas parse rows of plain numbers. Wherever they fail or leave a doubt, the rows are
read cell by cell, which gives the same numbers more slowly, or a refusal with the row.
"""

import csv
import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from romflame.decoding import open_text
from romflame.errors import InputError
from romflame.io.limits import MAX_TEXT_BYTES, MAX_VALUES, check_size
from romflame.io.lines import BLANKS, LONGEST_RECORD, records
from romflame.io.source import CellRange
from romflame.io.table import TOTALS, Block, parsed_block, parsed_column
from romflame.io.table_layout import TableLayout

_PIECE_CHARACTERS = 2**21
_LARGE_BYTES = 2**21  # below this, importing pandas takes longer than reading without it
_THREADS = min(os.cpu_count() or 1, 4)
_NUMBERS = re.compile(r"[-+\d.,;|eE \t]*(?:\n|$)")

Piece = tuple[range, str]
"""Whole lines of the text, with their numbers."""


@dataclass(frozen=True)
class TextBody:
    path: Path
    layout: TableLayout
    delimiter: str
    area: CellRange = field(default_factory=CellRange)
    tidy: Callable[[str], str] = str
    """Removes what a format writes between its numbers, and leaves each line in its place."""
    skipped: Sequence[int] = ()
    """The numbers of lines that are no data."""

    def blocks(self) -> list[Block]:
        size = self.path.stat().st_size
        check_size(size, MAX_TEXT_BYTES, "bytes of text")
        pieces = self._pieces()
        lines, text = first = next(pieces, (range(0), ""))
        rows = len(lines) * (1 if self.area.last_row else size / max(len(text), 1))
        check_size(rows * len(self.layout.names), MAX_VALUES, "values or so")
        pieces = chain([first], pieces)
        if size < _LARGE_BYTES:
            return [self._with_numpy(piece) or self._cell_by_cell(piece) for piece in pieces]
        if whole := self._whole_with_pandas():
            return [whole]
        # pandas parses without the interpreter's lock. Few pieces wait, to bound the memory.
        blocks: list[Block] = []
        with ThreadPoolExecutor(_THREADS) as pool:
            while batch := [pool.submit(self._block, p) for p in islice(pieces, 8 * _THREADS)]:
                blocks += [future.result() for future in batch]
        return blocks

    def rows(self) -> Iterator[tuple[int, Sequence[str]]]:
        return chain.from_iterable(map(self._rows_of, self._pieces()))

    def _pieces(self) -> Iterator[Piece]:
        first, last = self.layout.first_row, self.area.last_row
        with open_text(self.path) as stream:
            deque(islice(stream, first - 1), maxlen=0)
            while (last is None or first <= last) and (text := stream.read(_PIECE_CHARACTERS)):
                text += stream.readline()
                for _ in range(LONGEST_RECORD):
                    if '"' not in text or text.count('"') % 2 == 0:
                        break
                    text += stream.readline()  # the rest of a quoted cell
                count = _line_count(text)
                if last is not None and first + count - 1 > last:
                    count = last - first + 1
                    text = "\n".join(text.split("\n", count)[:count])
                numbers = range(first, first + count)
                if skipped := set(filter(numbers.__contains__, self.skipped)):
                    lines = enumerate(text.split("\n"), first)
                    text = "\n".join("" if number in skipped else line for number, line in lines)
                yield numbers, self.tidy(text)
                first += count

    @property
    def _may_end_early(self) -> bool:
        """Only with names and a true delimiter does a short row say which cells it lacks."""
        return self.delimiter != BLANKS and any(self.layout.names)

    def _rows_of(self, piece: Piece) -> Iterator[tuple[int, Sequence[str]]]:
        width, columns = len(self.layout.names), self.area.columns
        is_cut, lines = columns != slice(0, None), enumerate(piece[1].split("\n"), piece[0].start)
        for number, cells in records(lines, self.delimiter):
            if is_cut and not "".join(cells := cells[columns]).strip():
                continue
            if len(cells) != width:
                if (len(cells) < width and not self._may_end_early) or "".join(
                    cells[width:]
                ).strip():
                    raise InputError(
                        f"row {number}: found {len(cells)} cells, expected {width}, in "
                        f"{self.delimiter.join(cells)!r:.100}; no number may hold the separator, "
                        "and the key `range` leaves out rows that are no data"
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            yield number, cells

    def _cell_by_cell(self, piece: Piece) -> Block:
        return parsed_block([cells for _, cells in self._rows_of(piece)], self.layout)

    def _with_numpy(self, piece: Piece) -> Block | None:
        if self.layout.decimal != "." or not (text := piece[1]).strip():
            return None
        delimiter = None if self.delimiter == BLANKS else self.delimiter
        try:
            grid = np.loadtxt(text.split("\n"), delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            return None
        columns = list(grid.T[self.area.columns])
        return Block(len(grid), columns) if len(columns) == len(self.layout.names) else None

    def _whole_with_pandas(self) -> Block | None:
        """Given the path, pandas reads a file of nothing but numbers on every core."""
        skipped = self.layout.first_row - 1
        with self.path.open("rb") as stream:
            lines = b"".join(islice(stream, skipped + 1)).splitlines()
        is_plain = len(lines) == skipped + 1 and _NUMBERS.match(lines[-1].decode("latin-1"))
        if self.area.last_row or not is_plain:
            return None
        options = {"encoding_errors": "replace", "quoting": csv.QUOTE_NONE, "compression": None}
        return self._with_pandas(self.path, skiprows=skipped, dtype=float, **options)

    def _block(self, piece: Piece) -> Block:
        lines, text = piece
        options = {"skipinitialspace": " " in text, "low_memory": False}
        block = None if "\0" in text else self._with_pandas(io.BytesIO(text.encode()), **options)
        if block and ('"' not in text or block.length == len(lines)):
            return block
        return self._cell_by_cell(piece)

    def _with_pandas(self, source: Path | io.BytesIO, **options: Any) -> Block | None:
        import pandas as pd

        options |= {"header": None, "keep_default_na": False, "na_values": [""]}
        separator = r"\s+" if self.delimiter == BLANKS else self.delimiter
        try:
            frame = pd.read_csv(source, sep=separator, decimal=self.layout.decimal, **options)
        except ValueError:
            return None
        # Comments, rules and totals show as text in the first column.
        labels = [] if frame[0].dtype.kind in "iuf" else map(str, frame[0].unique())
        if any(not label[:1].isalnum() or TOTALS.match(label) for label in labels):
            return None
        width = len(self.layout.names)
        columns = [column.to_numpy() for _, column in frame.items()][self.area.columns]
        blank = [pd.isna(column) for column in columns]
        if len(columns) < width or not all(each.all() for each in blank[width:]):
            return None
        if blank[width - 1].any() and (not self._may_end_early or np.all(blank, axis=0).any()):
            return None
        numbers = [
            column.astype(float, copy=False)
            if column.dtype.kind in "iuf"
            else parsed_column(list(map(str, column.tolist())), self.layout, position)
            for position, column in enumerate(columns[:width])
        ]
        return Block(len(frame), numbers)


def _line_count(text: str) -> int:
    # Several times quicker than str.count, which would take a fifth of the whole reading.
    breaks = np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n"))
    return int(breaks) + (not text.endswith("\n"))
