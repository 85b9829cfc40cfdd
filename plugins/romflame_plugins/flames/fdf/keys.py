"""The keys that say where a describing function stands in a file."""

from typing import Annotated, Literal

from pydantic import Field

from romflame import InputPath, NonNegative
from romflame.io import DataFile

Key = str | Annotated[int, Field(ge=0)]


class Column(DataFile):
    """A gain or a phase that has a file, a sheet or frequencies of its own."""

    path: InputPath | None = None  # type: ignore[assignment]
    column: Key | None = None
    frequency: Key | None = None


class TableFile(DataFile):
    """One file of a table. Columns need naming only where their own names do not tell."""

    path: InputPath | None = None  # type: ignore[assignment]
    frequency: Key | None = None
    gain: Key | Column | None = None
    phase: Key | Column | None = None
    real: Key | Column | None = None
    imag: Key | Column | None = None
    response: Key | Column | None = None
    """Complex values of q/u."""
    amplitude: Annotated[NonNegative | str, Field(union_mode="smart")] | None = None
    """The one amplitude of this file, or the name of its column of amplitudes."""
    amplitudes: Annotated[tuple[NonNegative, ...], Field(min_length=1)] | None = None
    """One for each curve, in the file's order."""
    rows: Literal["amplitude", "frequency"] | None = None
    """What changes from row to row of a square matrix."""
    phase_unit: Literal["rad", "deg", "pi", "cycles"] | None = None
