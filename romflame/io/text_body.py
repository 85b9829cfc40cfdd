"""The body of a text table.

numpy and pandas parse rows of plain numbers. Wherever they fail or leave a doubt, the rows are
read cell by cell, which gives the same numbers more slowly, or a refusal with the row.
"""

import csv
import io
import mmap
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from romflame.decoding import read_text
from romflame.errors import InputError
from romflame.io.limits import MAX_VALUES, check_size
from romflame.io.lines import BLANKS, LONGEST_RECORD, line_end, records
from romflame.io.source import CellRange
from romflame.io.table import TOTALS, Block, TableColumn, parsed_block, parsed_column, table_columns
from romflame.io.table_layout import TableLayout

_PIECE_CHARACTERS = 2**21
LARGE_BYTES = 2**21  # below this, importing pandas takes longer than reading without it
_THREADS = min(os.cpu_count() or 1, 4)
NUMBERS = re.compile(rb"[-+\d.,;|eE \t]*")
_PLAIN_COMMENT = re.compile(r"\n#[ \t#].*")


def _line_count(text: str) -> int:
    """Several times quicker than str.count, which would take a tenth of the whole reading."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


class Piece(NamedTuple):
    """Whole lines of the text: the number of the first, and where they start and end."""

    row: int
    span: slice


@dataclass(frozen=True)
class TextBody:
    text: str
    layout: TableLayout
    delimiter: str
    area: CellRange = field(default_factory=CellRange)

    def columns(self) -> list[TableColumn]:
        if len(self.text) < LARGE_BYTES:
            blocks = [self._with_numpy(p) or self._cell_by_cell(p) for p in self._pieces()]
        else:
            with ThreadPoolExecutor(_THREADS) as pool:  # pandas frees the interpreter's lock
                blocks = list(pool.map(self._block, list(self._pieces())))
        return table_columns(self.layout, blocks, self._rows)

    def columns_from(self, path: Path) -> list[TableColumn] | None:
        """Those of a file that opens with the text, if it has nothing but numbers below its header.

        Given the path, pandas reads on every core, and the file's text is never in memory.
        """
        skipped = self.layout.first_row - 1
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            lines = b"".join(islice(file, skipped + 1)).splitlines()
            if len(lines) != skipped + 1 or not NUMBERS.fullmatch(lines[-1]):
                return None
            shortest = min(len(lines[-1]) + 1, len(whole) - whole.rfind(b"\n", 0, -2))
            is_vast = len(whole) / shortest * len(self.layout.names) > MAX_VALUES
            # pandas would fail late, so the usual signs of comments and words are sought first.
            if is_vast or any(whole.find(sign, file.tell()) > 0 for sign in (b"#", b'"', b"a")):
                return None
        options = {"encoding_errors": "replace", "quoting": csv.QUOTE_NONE, "compression": None}
        if not (block := self._with_pandas(path, skiprows=skipped, dtype=float, **options)):
            return None
        return table_columns(
            self.layout, [block], lambda: replace(self, text=read_text(path))._rows()
        )

    def _rows(self) -> Iterator[tuple[int, Sequence[str]]]:
        return chain.from_iterable(map(self._rows_of, self._pieces()))

    def _pieces(self) -> Iterator[Piece]:
        text, row, last = self.text, self.layout.first_row, self.area.last_row
        start = line_end(text, 0, row - 1)
        stop = len(text) if last is None else line_end(text, start, last - row + 1)
        while start < stop:
            end = line_end(text, start + _PIECE_CHARACTERS)
            for _ in range(LONGEST_RECORD):
                if text.find('"', start, end) < 0 or text.count('"', start, end) % 2 == 0:
                    break
                end = line_end(text, end)  # the rest of a quoted cell
            end = min(end, stop)
            count = _line_count(text[start:end])
            expected = count * len(self.layout.names) * (stop - start) / (end - start)
            check_size(expected, MAX_VALUES, "values or so")
            yield Piece(row, slice(start, end))
            row, start = row + count, end

    @property
    def _may_end_early(self) -> bool:
        """Only with names and a true delimiter does a short row say which cells it lacks."""
        return self.delimiter != BLANKS and any(self.layout.names)

    def _rows_of(self, piece: Piece) -> Iterator[tuple[int, Sequence[str]]]:
        width, columns = len(self.layout.names), self.area.columns
        is_cut = columns != slice(0, None)
        lines = filter(itemgetter(1), enumerate(self.text[piece.span].split("\n"), piece.row))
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
        if self.layout.decimal != "." or not (text := self.text[piece.span]).strip():
            return None
        delimiter = None if self.delimiter == BLANKS else self.delimiter
        try:
            grid = np.loadtxt(text.split("\n"), delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            return None
        columns = list(grid.T[self.area.columns])
        return Block(len(grid), columns) if len(columns) == len(self.layout.names) else None

    def _block(self, piece: Piece) -> Block:
        text = self.text[piece.span]
        if "#" in text:  # or a single comment would send the whole piece cell by cell
            text = _PLAIN_COMMENT.sub("\n", text)
        options = {"skipinitialspace": " " in text, "low_memory": False}
        block = None if "\0" in text else self._with_pandas(io.BytesIO(text.encode()), **options)
        if block and ('"' not in text or block.length == _line_count(text)):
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
        return Block(len(frame), [self._numbers(*each) for each in enumerate(columns[:width])])

    def _numbers(self, position: int, column: NDArray[Any]) -> NDArray[Any] | None:
        if column.dtype.kind in "iuf":
            return column.astype(float, copy=False)
        if self.layout.number(str(column[0]), position) is None:
            return None
        return parsed_column(list(map(str, column.tolist())), self.layout, position)
