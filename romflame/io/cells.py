"""The text of one cell: a number in the table's style, a missing value, or words."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from romflame.io.units import is_unit

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
"""The pattern of a number without a sign, with a decimal point."""

_MISSING = frozenset({"", "-", "--", "---", "–", "—", "na", "n/a", "#n/a", "null", "none"})
_TYPOGRAPHY = str.maketrans("−–－．，", "---.,")
_REAL = re.compile(rf"[-+]?(?:{NUMBER}|nan|inf|infinity)")
_COMPLEX = re.compile(rf"\(?[-+]?(?:{NUMBER} ?[-+] ?)?{NUMBER}[ij]\)?")
_SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[\u00a0\u202f\u2009'’]\d{3})+(?:[.,]\d*)?")
_THOUSANDS = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{decimal}]\d*)?")
    for decimal, group in (".,", ",.")
}
_QUANTITY = re.compile(r"(\S{0,30}?[\d.])\s?((?![eEdD][-+]?\d)(?:[^\W\d]|°)\S*)")
_FORMULA_START = ("=", "+", "-", "@", "#", "%", "//", "\t", "\r")
_LONGEST_NUMBER = 800


class StoredNumber(str):
    """The text of a cell that a workbook holds as a number, whatever its display."""


class StoredShare(StoredNumber):
    """A stored number that is displayed in percent: 0.05 for 5%."""


def parse_number(text: str, decimal: str = ".", grouped: bool = False) -> float | complex | None:
    """The number in a text, as people and programs write it.

    Parameters
    ----------
    text
        Such as `-1.5e3`, `1.0D-03`, `1,234.5`, `0.5-0.2i`, or `5%`, which is 0.05.
    decimal
        The decimal mark, "." or ",".
    grouped
        Whether the other mark is known to separate thousands. If not, `1,234` is in doubt.

    Returns
    -------
    float, complex or None
        NaN for a missing value, such as an empty text or `n/a`. None for anything else.
    """
    if isinstance(text, StoredNumber):
        return float(text)
    text = text.strip().lower()
    if text in _MISSING:
        return math.nan
    if len(text) > _LONGEST_NUMBER:
        return None
    if text.endswith("%") and text[:-1].rstrip()[-1:].isdecimal():
        share = parse_number(text[:-1], decimal, grouped)
        return None if share is None else share / 100
    if not text.isascii() or "'" in text:
        text = text.translate(_TYPOGRAPHY)
        if _SPACED_THOUSANDS.fullmatch(text):
            text = re.sub(r"[\s'’]", "", text)
    other = "," if decimal == "." else "."
    if other in text:
        is_certain = grouped or decimal in text or text.count(other) > 1
        if not (is_certain and _THOUSANDS[decimal].fullmatch(text)):
            return None
        text = text.replace(other, "")
    text = text.replace(",", ".")
    if text.endswith("-"):
        text = f"-{text[:-1]}"
    if _REAL.fullmatch(text):
        return float(text.replace("d", "e"))
    if _COMPLEX.fullmatch(text):
        return complex(re.sub(r"[ ()]", "", text).replace("i", "j").replace("d", "e"))
    return None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


@lru_cache(maxsize=4096)
def is_number(cell: str) -> bool:
    """Whether it is one with either decimal mark. 5% is not, since it may name a column."""
    if is_missing(cell) or cell.endswith("%"):
        return False
    return parse_number(cell) is not None or parse_number(cell, ",") is not None


def is_percentage(cell: str) -> bool:
    return isinstance(cell, StoredShare) or (cell.endswith("%") and is_number(cell[:-1].strip()))


def is_words(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def unit_beside(cell: str) -> str | None:
    """The unit of a cell such as "25 Hz"."""
    match = _QUANTITY.fullmatch(cell.strip())
    return match[2] if match and is_number(match[1]) and is_unit(match[2]) else None


def number_style(cells: Iterable[str]) -> tuple[str, bool]:
    """The `decimal` and `grouped` that a table's numbers prove. 1,234 and 1.234 prove nothing."""
    typed = [cell for cell in cells if not isinstance(cell, StoredNumber)]
    if not any("," in cell for cell in typed):
        return ".", False
    proofs = {
        decimal: [
            other in cell
            for cell in typed
            if (decimal in cell or other in cell)
            and parse_number(cell, decimal) is not None
            and not _THOUSANDS[other].fullmatch(cell)
        ]
        for decimal, other in (".,", ",.")
    }
    decimal = max(proofs, key=lambda mark: len(proofs[mark]))
    return decimal, any(proofs[decimal])


def _needs_mark(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_START)


def marked(text: str, always: bool = False) -> str:
    """Text with the apostrophe that keeps a spreadsheet from reading a formula or a number."""
    looks_marked = text.startswith("'") and not is_words(text.lstrip("'"))
    return f"'{text}" if always or looks_marked or _needs_mark(text) else text


def unmarked(text: str) -> str:
    is_marked = text.startswith("'") and (_needs_mark(text) or not is_words(text.lstrip("'")))
    return text[1:] if is_marked else text
