"""`[[uncertain]]`: case values that are known only as a distribution."""

from typing import Self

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
        from scipy.special import ndtr, ndtri

        low = float("-inf") if self.low is None else self.low
        high = float("inf") if self.high is None else self.high
        if self.mean is None or self.std is None:
            return low + (high - low) * shares
        first, last = ndtr((low - self.mean) / self.std), ndtr((high - self.mean) / self.std)
        return self.mean + self.std * ndtri(first + (last - first) * shares)  # type: ignore[no-any-return]
