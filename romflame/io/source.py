"""The keys that name a data file, and settle what the file itself leaves open."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, field_validator

from romflame.settings import InputPath, Settings

_RANGE = re.compile(r"([A-Z]{0,3})([1-9]\d*)?:([A-Z]{0,3})([1-9]\d*)?")


@dataclass(frozen=True)
class CellRange:
    """Rows as the user numbers them, both ends included, and a slice of each row's cells."""

    first_row: int = 1
    last_row: int | None = None
    first_column: int = 0
    end_column: int | None = None

    @property
    def columns(self) -> slice:
        return slice(self.first_column, self.end_column)


def cell_range(text: str | None) -> CellRange:
    if text is None:
        return CellRange()
    match = _RANGE.fullmatch(text.replace("$", "").replace(" ", "").upper())
    if match and any(match.groups()):
        left, right = _column_number(match[1]) or 1, _column_number(match[3]) or None
        top, bottom = int(match[2] or 1), int(match[4]) if match[4] else None
        if left <= (right or left) and top <= (bottom or top):
            return CellRange(top, bottom, left - 1, right)
    raise ValueError('expected cells such as "B3:E40", columns "B:E" or rows "3:40"')


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1]))


class DataFile(Settings):
    """A data file. Every key but `path` is needed only where a refusal asks for it."""

    path: InputPath
    sheet: str | int | None = None
    """The sheet of a workbook, by name or by position from 0."""
    range: str | None = None
    """The part of a sheet or text table to read: "B3:E40", "B:E", "3:40" or "3:"."""
    header: Annotated[int, Field(ge=1, strict=True)] | Literal["none"] | None = None
    """The row, counted from 1, that holds the column names."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other one may then separate thousands."""
    units: dict[str, str] = Field(default_factory=dict)
    """Units by column, in place of what the file says or leaves out."""

    @field_validator("range")
    @classmethod
    def _is_a_range(cls, text: str | None) -> str | None:
        cell_range(text)
        return text
