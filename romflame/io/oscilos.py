"""The input files of OSCILOS_lite: a header line, and then numbers between white space."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from romflame.decoding import read_text
from romflame.errors import InputError
from romflame.io.cells import is_number, parse_number

# Control bytes and no-break spaces, which editors leave behind unseen, count as white space.
_WORD = re.compile(r"[^\x00-\x20\x7f\xa0\ufeff]+")


@dataclass(frozen=True)
class OscilosRow:
    place: str
    cells: Mapping[str, str]
    """By the name of the column. A cell that is unused or left out is "-"."""

    def refusal(self, column: str, expected: str, note: str = "") -> InputError:
        found = f"found {self.cells[column]!r:.40}{note}"
        return InputError(f"{self.place}: {column}: expected {expected}, {found}")

    def number(self, column: str, least: float | None = None, above: float | None = None) -> float:
        value = parse_number(self.cells[column])
        if not (isinstance(value, float) and isfinite(value)):
            raise self.refusal(column, "a number")
        if least is not None and value < least:
            raise self.refusal(column, f"at least {least:g}")
        if above is not None and value <= above:
            raise self.refusal(column, f"more than {above:g}")
        return value

    def choice(
        self, column: str, known: Mapping[int, str], others: Mapping[int, str] | None = None
    ) -> int:
        """One of the `known` codes. The `others` are those that OSCILOS has a name for."""
        code = self.number(column)
        if code not in known:
            name = {float(key): name for key, name in (others or {}).items()}.get(code)
            expected = " or ".join(f"{key} ({meaning})" for key, meaning in known.items())
            raise self.refusal(
                column, expected, f" ({name}), which is not imported" if name else ""
            )
        return int(code)


def read_rows(path: Path, columns: tuple[str, ...], single: bool = False) -> list[OscilosRow]:
    """With `single`, one row; notes may follow it, as they may for OSCILOS."""
    try:
        text = read_text(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    numbered = enumerate(map(_WORD.findall, text.split("\n")), start=1)
    lines = [(number, words) for number, words in numbered if words and words[0][:3] != "```"]
    if len(lines) < 2 or is_number(lines[0][1][0]):
        found = "no header" if lines and is_number(lines[0][1][0]) else "no numbers"
        raise InputError(f"{path}: expected a header line and then numbers, found {found}")
    if single and len(lines) > 2 and is_number(lines[2][1][0]):
        raise InputError(f"{path}: line {lines[2][0]}: expected one row of numbers, found a second")
    rows = []
    for number, words in lines[1 : 2 if single else None]:
        if len(words) > len(columns):
            raise InputError(
                f"{path}: line {number}: expected {len(columns)} values ({', '.join(columns)}), "
                f"found {len(words)}"
            )
        cells = dict.fromkeys(columns, "-") | dict(zip(columns, words, strict=False))
        rows.append(OscilosRow(f"{path}: line {number}", cells))
    return rows
