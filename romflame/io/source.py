"""The keys that name a data file, and settle what the file itself leaves open."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from romflame.settings import InputPath, Settings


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


@lru_cache
def _cell_range(text: str | None) -> CellRange:
    if text is None:
        return CellRange()
    from openpyxl.utils import range_boundaries

    try:
        # A corner at a time, since either may be left open: "3:".
        start, end = (range_boundaries(part)[:2] for part in text.replace(" ", "").split(":"))
        left, top, (right, bottom) = start[0] or 1, start[1] or 1, end
        if left <= (right or left) and top <= (top if bottom is None else bottom) < 2**62:
            return CellRange(top, bottom, left - 1, right)
    except ValueError:
        pass
    raise ValueError('expected cells such as "B3:E40", columns "B:E" or rows "3:40"')


class DataFile(Settings):
    """A data file. Every key but `path` is needed only where a refusal asks for it."""

    needs_numbers: ClassVar[bool] = True
    """Whether a table of words alone is refused."""

    path: InputPath
    """The file, or a folder of OpenFOAM's output."""
    sheet: str | int | None = None
    """The sheet of a workbook, by name or by position from 0."""
    range: str | None = None
    """The part of a sheet or text table to read: "B3:E40", "B:E", "3:40" or "3:"."""
    header: Annotated[int, Field(ge=1, strict=True)] | Literal["none"] | None = None
    """The row of the file, counted from 1, that holds the names; it may be above `range`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other one may then separate thousands."""
    units: dict[str, str] = Field(default_factory=dict)
    """Units by column, in place of what the file says or leaves out."""

    @field_validator("range")
    @classmethod
    def _is_a_range(cls, text: str | None) -> str | None:
        _cell_range(text)
        return text

    @property
    def area(self) -> CellRange:
        """The rows and columns that `range` stands for."""
        return _cell_range(self.range)

    def covers(self, row: int) -> bool:
        """Whether a row is not above the range, or else is the header or a row next to it."""
        is_header = isinstance(self.header, int) and abs(row - self.header) <= 1
        return self.range is None or row >= self.area.first_row or is_header
