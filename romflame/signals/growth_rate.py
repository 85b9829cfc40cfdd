"""What the methods that find a growth rate in a record have in common."""

from typing import Literal, NamedTuple

import numpy as np

from romflame.arrays import Reals

NORMAL_95 = 1.959964
"""The standard deviations to either side that hold 95% of a normal distribution."""

Method = Literal["transient", "correlation", "drift_and_diffusion"]


class GrowthRate(NamedTuple):
    """The linear growth rate of a mode in 1/s, with its 95% interval."""

    value: float
    interval: tuple[float, float]
    method: Method
    frequency: float
    frequency_error: float
    """One standard deviation, in Hz."""
    note: str | None = None
    """What the record leaves open, if that widens the interval."""


class Undecided(Exception):
    """The record cannot tell the growth rate. The message says why."""


def require_memories(found: float, duration: float, needed: float) -> None:
    """Refuse a record that holds fewer correlation times of the amplitude than are needed."""
    if found < needed:
        raise Undecided(
            f"the record of {duration:.3g} s holds only {found:.2g} correlation times of the "
            f"amplitude, and at least {needed:g} are needed"
        )


def require_steady(power: Reals, independent: float) -> None:
    """Refuse a record whose level changes by more than so many independent points of A² would."""
    quarters = np.array([part.mean() for part in np.array_split(power, 4)])
    chance = min(power.std() / power.mean(), 1) * np.sqrt(4 / independent)
    if np.log(quarters.max() / quarters.min()) > 6 * chance:
        raise Undecided(
            "the level changes along the record; choose a steady part with `start` and `stop`"
        )
