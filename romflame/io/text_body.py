"""The rows of a text table, read in blocks so that its text is never in memory at once."""

import io
import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.limits import MAX_TEXT_BYTES, MAX_VALUES, check_size
from romflame.io.lines import BLANKS, LONGEST_RECORD, open_text, records
from romflame.io.source import CellRange
from romflame.io.table import TOTALS, Block, Words, parsed_block, parsed_column
from romflame.io.table_layout import TableLayout

_BLOCK_CHARACTERS = 2**21
# Below this size, importing pandas takes longer than reading without it.
_LARGE_BYTES = 2**21
_MAX_THREADS = 4


@dataclass(frozen=True)
class TextBody:
    path: Path
    layout: TableLayout
    delimiter: str
    area: CellRange = field(default_factory=CellRange)
    has_vectors: bool = False
    """Whether brackets group the values, as OpenFOAM's (x y z) do."""

    def blocks(self) -> list[Block]:
        size = self.path.stat().st_size
        check_size(size, MAX_TEXT_BYTES, "bytes of text")
        if size < _LARGE_BYTES:
            return [self._plain_block(*p) or self._careful_block(*p) for p in self._pieces()]
        # pandas parses without the interpreter's lock. Few pieces wait, to bound the memory.
        threads = min(os.cpu_count() or 1, _MAX_THREADS)
        blocks: list[Block] = []
        waiting: deque[Future[Block]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for rows, text in self._pieces():
                if not waiting and self.area.last_row is None:
                    rows_in_file = len(rows) * size / max(len(text), _BLOCK_CHARACTERS)
                    check_size(rows_in_file * len(self.layout.names), MAX_VALUES, "values or so")
                waiting.append(pool.submit(self._block, rows, text))
                if len(waiting) > threads:
                    blocks.append(waiting.popleft().result())
            return blocks + [future.result() for future in waiting]

    def cells(self) -> Iterator[Sequence[str]]:
        for piece in self._pieces():
            yield from self._records(*piece)[1]

    def _pieces(self) -> Iterator[tuple[range, str]]:
        """Whole lines of text, with their numbers."""
        first, last = self.layout.first_row, self.area.last_row
        with open_text(self.path) as stream:
            deque(islice(stream, first - 1), maxlen=0)
            while (last is None or first <= last) and (text := stream.read(_BLOCK_CHARACTERS)):
                text += stream.readline()
                if '"' in text and text.count('"') % 2:
                    text += _rest_of_quote(stream)
                if self.has_vectors:
                    text = self._without_brackets(text)
                count = _line_count(text)
                if last is not None and first + count - 1 > last:
                    count = last - first + 1
                    text = "\n".join(text.split("\n", count)[:count])
                yield range(first, first + count), text
                first += count

    def _without_brackets(self, text: str) -> str:
        text = text.replace("(", " ").replace(")", " ")
        whole, _, unfinished = text.rpartition("\n")
        # A solver that is still running, or was killed, leaves half a line.
        return whole if 0 < len(unfinished.split()) < len(self.layout.names) else text

    def _block(self, rows: range, text: str) -> Block:
        return self._quick_block(rows, text) or self._careful_block(rows, text)

    def _plain_block(self, rows: range, text: str) -> Block | None:
        """The block from numpy, if it is nothing but a full grid of numbers."""
        if self.layout.style.decimal != "." or not text.strip():
            return None
        delimiter = None if self.delimiter == BLANKS else self.delimiter
        try:
            grid = np.loadtxt(text.split("\n"), delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            return None
        grid = grid[:, self.area.columns]
        fits = grid.shape == (len(rows), len(self.layout.names))
        return Block(rows, list(grid.T)) if fits else None

    def _careful_block(self, rows: range, text: str) -> Block:
        return parsed_block(*self._records(rows, text), self.layout)

    @property
    def _may_end_early(self) -> bool:
        """Only with names and a true delimiter does a short row say which cells it lacks."""
        return self.delimiter != BLANKS and any(self.layout.names)

    def _records(self, rows: range, text: str) -> tuple[list[int], list[list[str]]]:
        width, columns = len(self.layout.names), self.area.columns
        is_cut = columns != slice(0, None)
        numbers, table = [], []
        for number, cells in records(text.split("\n"), rows.start, self.delimiter):
            if is_cut and not "".join(cells := cells[columns]).strip():
                continue
            if len(cells) != width:
                too_short = len(cells) < width and not self._may_end_early
                if too_short or "".join(cells[width:]).strip():
                    raise InputError(
                        f"row {number}: found {len(cells)} cells, expected {width}, in "
                        f"{self.delimiter.join(cells)!r:.100}; no number may hold the separator, "
                        "and the key `range` leaves out rows that are no data"
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            numbers.append(number)
            table.append(cells)
        return numbers, table

    def _quick_block(self, rows: range, text: str) -> Block | None:
        """The same block from pandas, or None where any row needs a closer look."""
        import pandas as pd

        if "\0" in text:
            return None
        try:
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if self.delimiter == BLANKS else self.delimiter,
                decimal=self.layout.style.decimal,
                header=None,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=" " in text,
                low_memory=False,
            )
        except ValueError:
            return None
        width = len(self.layout.names)
        columns = [column.to_numpy() for _, column in frame.items()][self.area.columns]
        if len(frame) != len(rows) or len(columns) < width:
            return None
        # Comments, rules and totals show as text in the first column.
        labels = [] if frame[0].dtype.kind in "iuf" else map(str, frame[0].unique())
        if any(not label[:1].isalnum() or TOTALS.match(label) for label in labels):
            return None
        blank = [pd.isna(column) for column in columns]
        if np.all(blank, axis=0).any() or not np.all(blank[width:]):
            return None
        if blank[width - 1].any() and not self._may_end_early:
            return None
        return Block(rows, [self._numbers(column) for column in columns[:width]])

    def _numbers(self, column: NDArray[Any]) -> NDArray[Any] | Words:
        if column.dtype.kind in "iuf":
            return column.astype(float, copy=False)
        cells = [cell if isinstance(cell, str) else str(cell) for cell in column.tolist()]
        return parsed_column(cells, self.layout.style)


def _line_count(text: str) -> int:
    # Several times quicker than str.count, which would take a fifth of the whole reading.
    breaks = np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n"))
    return int(breaks) + (not text.endswith("\n"))


def _rest_of_quote(stream: Iterator[str]) -> str:
    rest = ""
    for line in islice(stream, LONGEST_RECORD):
        rest += line
        if line.count('"') % 2:
            break
    return rest
