"""From the spread of the members to intervals that hold what they say.

The variance of the predicted mean is

    max((factor × spread)², gaps) + added,

and a new observation adds the scatter of one repeat. `Calibration` has each term.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from romflame.arrays import Reals
from romflame.settings import NonNegative, Positive, Settings
from romflame.tabular.neighbours import Neighbours

Z_95 = 1.959963984540054


class Gap(Settings):
    """Between neighbouring levels a and b of an input, the variance is rate × (x - a)(b - x)."""

    column: int
    levels: tuple[float, ...]
    rate: NonNegative

    def variance(self, places: Reals) -> Reals:
        levels, x = np.array(self.levels), places[:, self.column]
        above = np.clip(np.searchsorted(levels, x), 1, len(levels) - 1)
        return np.asarray(self.rate * abs((x - levels[above - 1]) * (levels[above] - x)))


class Calibration(Settings):
    """Places are scaled inputs, and variances are in the target's units, squared."""

    deviations: Positive
    """The half width of an interval, in standard deviations."""
    factor: Positive
    gaps: tuple[Gap, ...]
    places: tuple[tuple[float, ...], ...]
    added: tuple[NonNegative, ...]
    """At each place: the uncertainty that resampling cannot show."""
    scatter: tuple[NonNegative, ...]
    """At each place: the variance of one repeat."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not 0 < len(self.places) == len(self.added) == len(self.scatter):
            raise ValueError("expected `added` and `scatter` for each of `places`")
        return self

    @classmethod
    def plain(cls, places: Reals, scatter: Reals) -> Self:
        """±1 standard deviation of the members, as they are."""
        added, given = (0.0,) * len(places), scatter.tolist()
        return cls(
            deviations=1, factor=1, gaps=(), places=places.tolist(), added=added, scatter=given
        )

    @property
    def calibrated(self) -> bool:
        return self.deviations > 1

    @property
    def interval(self) -> str:
        return "95%" if self.calibrated else "±1 standard deviation"

    def half_widths(self, places: Reals, spread: Reals) -> tuple[Reals, Reals]:
        """Of the intervals for the mean, and for a new observation."""
        near = Neighbours.find(np.array(self.places), places, 2 * places.shape[1] + 2)
        gaps = sum(gap.variance(places) for gap in self.gaps)
        mean = np.maximum((self.factor * spread) ** 2, gaps) + near.average(np.array(self.added))
        observation = mean + near.average(np.array(self.scatter))
        return self.deviations * np.sqrt(mean), self.deviations * np.sqrt(observation)
