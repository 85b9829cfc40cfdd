"""`[[run.ramps]]`: a flame's strength, or the damping, that changes during a run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from romflame.acoustics.model import Acoustics
from romflame.acoustics.rig import with_from_key
from romflame.arrays import Reals
from romflame.errors import InputError, choices
from romflame.settings import NonNegative, Positive, Settings


class Ramp(Settings):
    """A quantity that goes linearly from one value to another, and then stays there."""

    model_config = ConfigDict(serialize_by_alias=True)

    quantity: Literal["strength", "damping"]
    """A factor on the flames' q, or a rate in 1/s that is added to `acoustics.damping`."""
    from_: float | None = Field(default=None, alias="from")
    """The value up to `start`; by default a strength of 1, or no added damping. In a file the key
    is `from`."""
    to: float | None = None
    """The value from `stop` on, with the same default."""
    start: NonNegative = 0.0
    """In s."""
    stop: Positive
    """In s."""
    flame: str | None = None
    """The flame element whose strength it is; by default all."""
    threshold: Positive | None = None
    """The amplitude from which the oscillation counts as present; by default a tenth of the run's
    largest."""

    @model_validator(mode="before")
    @classmethod
    def _from_python(cls, table: Any) -> Any:
        return with_from_key(table)

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if self.stop <= self.start:
            raise ValueError(f"stop: expected a time after start, found {self.stop:g}")
        if self.from_ is None and self.to is None:
            raise ValueError("expected from, to or both, found neither")
        if self.flame and self.quantity != "strength":
            raise ValueError("flame applies only where quantity is 'strength'")
        return self

    def at(self, time: Reals) -> Reals:
        """Return its values at these times, in s."""
        neutral = float(self.quantity == "strength")
        ends = [neutral if value is None else value for value in (self.from_, self.to)]
        return np.interp(time, [self.start, self.stop], ends)


def strengths_at(ramps: Sequence[Ramp], acoustics: Acoustics, time: Reals) -> Reals:
    """[flames, times]. Ramps of one flame multiply."""
    strengths = np.ones((len(acoustics.flames), len(time)))
    for ramp in (ramp for ramp in ramps if ramp.quantity == "strength"):
        chosen = [ramp.flame in (None, *port.names) for port in acoustics.flames]
        if not any(chosen):
            known = dict.fromkeys(port.names[-1] for port in acoustics.flames)
            found = f"no flame element is named {ramp.flame!r}" if ramp.flame else "found no flame"
            raise InputError(f"run.ramps: {found}; {choices(ramp.flame or '', known)}")
        strengths[chosen] *= ramp.at(time)
    return strengths


def damping_at(ramps: Sequence[Ramp], time: Reals) -> Reals:
    """In 1/s. Ramps add up."""
    return sum((r.at(time) for r in ramps if r.quantity == "damping"), np.zeros(len(time)))


def ramped(acoustics: Acoustics, ramps: Sequence[Ramp], time: float, was: float = 0.0) -> Acoustics:
    """The acoustics as the ramps have them at a time, given the added damping that `was` in it."""
    instant = np.array([time])
    strengths = strengths_at(ramps, acoustics, instant)[:, 0].tolist()
    own = strengths[: len(strengths) // (acoustics.sectors or 1)]
    return replace(
        acoustics,
        periodic=acoustics.periodic and strengths == own * (acoustics.sectors or 1),
        system=acoustics.system.damped(float(damping_at(ramps, instant)[0]) - was),
        flames=tuple(
            replace(port, strength=strength)
            for port, strength in zip(acoustics.flames, strengths, strict=True)
        ),
    )
