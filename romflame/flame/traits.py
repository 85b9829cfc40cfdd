"""What a flame model says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from romflame.flame.coverage import Coverage, Region


@dataclass(frozen=True)
class Traits:
    """What a flame model says about itself. Only `memory` is required."""

    memory: float
    """Seconds after which the model has forgotten its input."""
    delay: float | None = None
    """The longest delay of `transfer` in s, if `poles` account for the rest of the memory."""
    dt: float | None = None
    """The time step in s that it would like to run at, if it has one of its own."""
    band: float | None = None
    """The highest frequency it can be trusted at, in Hz."""
    lowest_frequency: float = 0.0
    """The lowest frequency it can be trusted at, in Hz."""
    amplitude_range: tuple[float, float] | None = None
    """The peak amplitudes of u that it can be trusted at."""
    linear: bool = False
    """Whether q is proportional to u, so that nothing limits an amplitude."""
    noise_floor: float = 0.0
    """The rounding noise in q near rest, which is not an oscillation."""
    runtime: str = "python"
    """What evaluates its kernel, if that is not compiled."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Figures worth showing with every result, as JSON values."""
    warnings: tuple[str, ...] = ()
    """Sentences that every result with this model repeats."""
    caveats: tuple[str, ...] = ()
    """Warnings that belong in the headline of every verdict."""
    regions: tuple[Region, ...] = ()
    """Where it has evidence, if that has gaps, or amplitudes that differ with the frequency."""
    velocity: float | None = None
    """The mean velocity it was recorded at, in m/s, if it holds only near that."""
    trained_on: tuple[str, ...] = ()
    """The fingerprints of its training records, by which `validate` knows them."""
    from_physics: bool = False
    """Whether it solves a law that holds beyond its band too, only less accurately."""
    from_table: bool = False
    """Whether it knows only the answer to one tone, as a describing function (FDF) does."""

    @cached_property
    def coverage(self) -> Coverage:
        """Where it has evidence: its `regions`, or else its band and its amplitude range."""
        whole = Region(self.lowest_frequency, self.band or np.inf, *self.amplitude_range or ())
        return Coverage(self.regions or (whole,))

    @property
    def single_tone(self) -> bool:
        """Whether it saturates, but cannot say how tones compete."""
        return self.from_table and not self.linear

    @property
    def has_limits(self) -> bool:
        """Whether there is a frequency or an amplitude at which it knows nothing."""
        return not self.from_physics and self.coverage.regions != (Region(0, np.inf),)
