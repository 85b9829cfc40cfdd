"""The options of `force`, checked against each other, and the band and time grid they imply."""

from math import ceil
from typing import Annotated, Self

from pydantic import Field, model_validator

from romflame.errors import InputError
from romflame.flame.traits import Traits
from romflame.settings import NonNegative, Positive, Settings

MOST_SAMPLES = 100_000_000
MOST_RECORDS = 1000
_Several = Annotated[tuple[Positive, ...], Field(min_length=1)]


class Forcing(Settings):
    """The arguments of `force`, which describes each of them."""

    amplitude: _Several = (0.1,)
    frequency: _Several | None = None
    band: tuple[NonNegative, Positive] | None = None
    duration: Positive | None = None
    dt: Positive | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    velocity: Positive | None = None
    budget: Positive | None = None
    overtones: bool = True

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.frequency and self.band:
            raise ValueError("expected one of frequency, for sines, and band, found both")
        if self.band and self.band[0] >= self.band[1]:
            raise ValueError(f"band: expected the lower frequency first, found {list(self.band)}")
        if self.budget and (self.frequency or self.duration):
            given = "frequency" if self.frequency else "duration"
            raise ValueError(f"a budget designs the whole forcing, and takes no {given}")
        if self.budget and len(self.amplitude) > 1:
            raise ValueError(
                f"amplitude: with a budget, expected one peak, found {list(self.amplitude)}"
            )
        if not (self.budget or self.overtones):
            raise ValueError("overtones belong to the forcing of a budget, and none is given")
        return self

    def span(self, traits: Traits) -> tuple[float, float]:
        """The lowest and the highest frequency that is forced, in Hz."""
        if self.frequency:
            return min(self.frequency), max(self.frequency)
        if self.band:
            return self.band
        if not traits.band:
            sines = "" if self.budget else ", or a frequency for sines"
            raise InputError(f"expected a band{sines}: no flame states its own")
        return traits.lowest_frequency, traits.band

    def time_grid(self, lowest: float, highest: float, traits: Traits) -> tuple[int, float]:
        """The samples of each record and their step in s, for these frequencies in Hz."""
        # A flame's own step spares the change of rate, as long as it resolves the harmonics of q.
        own = traits.dt if traits.dt and traits.dt * highest <= 1 / 16 else None
        dt = self.dt or own or 1 / (32 * highest)
        if dt * highest > 1 / 4:
            raise InputError(
                f"dt: expected at most {1 / (4 * highest):.3g} s, which is 4 steps to a period at "
                f"{highest:g} Hz, found {dt:g}"
            )
        usual = traits.memory + 20 / lowest if self.frequency else 1.0
        duration = self.budget or self.duration or usual
        records = len(self.amplitude) * len(self.frequency or [0])
        if records > MOST_RECORDS or not 4 <= duration / dt <= MOST_SAMPLES / records:
            raise InputError(
                f"expected at most {MOST_RECORDS} records of at least 4 samples, and "
                f"{MOST_SAMPLES:,} samples in all, found {records} of {duration / dt:.3g} (a "
                f"duration of {duration:g} s with dt = {dt:g} s)"
            )
        return ceil(duration / dt - 1e-6), dt
