"""The text of one cell: a number in the table's style, a missing value, or words."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

_MISSING = frozenset({"", "-", "--", "---", "–", "—", "na", "n/a", "#n/a", "null", "none"})
_TYPOGRAPHY = str.maketrans("−–－．，", "---.,")

_DIGITS = r"(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?"
_REAL = re.compile(rf"[-+]?(?:{_DIGITS}|nan|inf|infinity)", re.IGNORECASE)
_COMPLEX = re.compile(rf"\(?[-+]?(?:{_DIGITS} ?[-+] ?)?{_DIGITS}[ij]\)?", re.IGNORECASE)
_THOUSANDS = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{decimal}]\d*)?")
    for decimal, group in ((".", ","), (",", "."))
}
_SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[\u00a0\u202f\u2009'’]\d{3})+(?:[.,]\d*)?")
_FORMULA_START = ("=", "+", "-", "@", "#", "%", "//", "\t", "\r")


class StoredNumber(str):
    """The text of a cell that a workbook holds as a number, whatever its display."""


class StoredShare(StoredNumber):
    """One that is displayed in percent: 0.05 for 5%."""


@dataclass(frozen=True)
class NumberStyle:
    decimal: str = "."
    grouped: bool = False
    """Whether the other mark is known to separate thousands, so that 1,234 is not in doubt."""

    def parse(self, cell: str) -> float | complex | None:
        """The cell's number, NaN for a missing one, and None for anything else."""
        if isinstance(cell, StoredNumber):
            return float(cell)
        if is_missing(cell):
            return math.nan
        if not cell.isascii() or "'" in cell:
            cell = cell.translate(_TYPOGRAPHY)
            if _SPACED_THOUSANDS.fullmatch(cell):
                cell = re.sub(r"[\s'’]", "", cell)
        other = "," if self.decimal == "." else "."
        if other in cell:
            certain = self.grouped or self.decimal in cell or cell.count(other) > 1
            if not (certain and _THOUSANDS[self.decimal].fullmatch(cell)):
                return None
            cell = cell.replace(other, "")
        cell = cell.replace(",", ".").lower()
        if _REAL.fullmatch(cell):
            return float(cell.replace("d", "e"))
        if _COMPLEX.fullmatch(cell):
            return complex(re.sub(r"[ ()]", "", cell).replace("i", "j").replace("d", "e"))
        return None

    def percentage(self, cell: str) -> float | complex | None:
        """0.05 for 5%. Layouts take such a cell for words, since it may name a column."""
        number = cell.removesuffix("%").strip()
        value = self.parse(number) if number and cell.endswith("%") else None
        return None if value is None else value / 100


_POINT, _COMMA = NumberStyle("."), NumberStyle(",")


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return not is_missing(cell) and (_POINT.parse(cell), _COMMA.parse(cell)) != (None, None)


def is_percentage(cell: str) -> bool:
    return isinstance(cell, StoredShare) or (cell.endswith("%") and is_number(cell[:-1].strip()))


def is_words(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def number_style(cells: Iterable[str], decimal: str | None) -> NumberStyle:
    """The style that a table's numbers prove. 1,234 and 1.234 prove nothing."""
    if decimal is not None:
        return NumberStyle(decimal, grouped=True)
    votes, grouped = {".": 0, ",": 0}, set()
    typed = [cell for cell in cells if not isinstance(cell, StoredNumber)]
    if not any("," in cell for cell in typed):
        return _POINT
    for cell in typed:
        for style, other in ((_POINT, ","), (_COMMA, ".")):
            if style.parse(cell) is None or _THOUSANDS[other].fullmatch(cell):
                continue
            votes[style.decimal] += style.decimal in cell or other in cell
            if other in cell:
                grouped.add(style.decimal)
    decimal = max(votes, key=votes.__getitem__)
    return NumberStyle(decimal, decimal in grouped)


def _needs_mark(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_START)


def marked(text: str, always: bool = False) -> str:
    """Text with the apostrophe that keeps a spreadsheet from reading a formula or a number."""
    looks_marked = text.startswith("'") and not is_words(text.lstrip("'"))
    return f"'{text}" if always or looks_marked or _needs_mark(text) else text


def unmarked(text: str) -> str:
    is_marked = text.startswith("'") and (_needs_mark(text) or not is_words(text.lstrip("'")))
    return text[1:] if is_marked else text
