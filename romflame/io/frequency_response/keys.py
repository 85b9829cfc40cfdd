"""The keys that say where a frequency response stands in a file."""

from typing import Annotated, Literal

from pydantic import Field

from romflame.io.source import DataFile
from romflame.settings import InputPath, NonNegative

Key = str | Annotated[int, Field(ge=0)]


class ResponseFile(DataFile):
    """A file with a frequency response. A key names a column, or counts to it from 0.

    Columns need a key only where their own names do not say what they hold.
    """

    frequency: Key | None = None
    """The frequencies, in Hz unless they have another unit."""
    gain: Key | None = None
    """The magnitudes, which go with `phase`."""
    phase: Key | None = None
    """The phases, in rad unless they have another unit."""
    real: Key | None = None
    """The real parts, which go with `imag`."""
    imag: Key | None = None
    """The imaginary parts."""
    response: Key | None = None
    """Complex values."""
    phase_unit: Literal["rad", "deg", "pi", "cycles"] | None = None
    """In place of the unit that the file gives."""
    outliers: Literal["drop", "keep"] = "drop"
    """Whether a single point far from its neighbours is left out, with a warning."""


class SeparateColumn(DataFile):
    """A gain or a phase that has a file, a sheet or frequencies of its own."""

    path: InputPath | None = None  # type: ignore[assignment]
    column: Key | None = None
    frequency: Key | None = None


class FdfFile(ResponseFile):
    """A file with a flame describing function (FDF): a response for each amplitude."""

    path: InputPath | None = None  # type: ignore[assignment]
    gain: Key | SeparateColumn | None = None  # type: ignore[assignment]
    phase: Key | SeparateColumn | None = None  # type: ignore[assignment]
    real: Key | SeparateColumn | None = None  # type: ignore[assignment]
    imag: Key | SeparateColumn | None = None  # type: ignore[assignment]
    response: Key | SeparateColumn | None = None  # type: ignore[assignment]
    amplitude: Annotated[NonNegative | str, Field(union_mode="smart")] | None = None
    """The one amplitude of this file, or the name of its column of amplitudes."""
    amplitudes: Annotated[tuple[NonNegative, ...], Field(min_length=1)] | None = None
    """One for each curve, in the file's order."""
    rows: Literal["amplitude", "frequency"] | None = None
    """What changes from row to row of a square matrix."""
