"""`[[uncertain]]`: case values that are known only as a distribution."""

from typing import Self

import numpy as np
from pydantic import model_validator

from romflame.arrays import Reals
from romflame.settings import Positive, Settings


class Uncertain(Settings):
    """Uniform from `low` to `high`; or normal, by `mean` and `std`, and cut off at either."""

    key: str
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    std: Positive | None = None

    @model_validator(mode="after")
    def _is_a_distribution(self) -> Self:
        normal = (self.mean, self.std)
        if None in normal and (normal != (None, None) or None in (self.low, self.high)):
            raise ValueError("expected low and high, or mean and std")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"expected low below high, found {self.low:g} and {self.high:g}")
        return self

    def quantiles(self, shares: Reals) -> Reals:
        from scipy.stats import truncnorm

        low = float("-inf") if self.low is None else self.low
        high = float("inf") if self.high is None else self.high
        if self.mean is None or self.std is None:
            return low + (high - low) * shares
        ends = ((end - self.mean) / self.std for end in (low, high))
        return np.asarray(truncnorm.ppf(shares, *ends, self.mean, self.std))
