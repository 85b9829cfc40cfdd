"""`[[uncertain]]`: case values that are known only as a distribution."""

from collections.abc import Sequence
from math import ceil, inf, log2
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from romflame.arrays import Reals
from romflame.errors import InputError, choices
from romflame.settings import Positive, Settings


class Uncertain(Settings):
    """The distribution of one value of a case, in that value's unit.

    `low` and `high` alone give a uniform distribution. `mean` and `std` give a normal one, which
    `low` or `high` may cut off.
    """

    key: str
    """The dotted key of the value."""
    low: float | None = None
    """The least value."""
    high: float | None = None
    """The greatest value."""
    mean: float | None = None
    """That of the normal distribution, before it is cut off."""
    std: Positive | None = None
    """Its standard deviation, before it is cut off."""
    correlation: dict[str, float] = Field(default_factory=dict)
    """Its correlation with other normal values, by their keys. A pair need be stated only once."""

    @model_validator(mode="after")
    def _is_a_distribution(self) -> Self:
        normal = (self.mean, self.std)
        if None in normal and (normal != (None, None) or None in (self.low, self.high)):
            raise ValueError("expected low and high, or mean and std")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"expected low below high, found {self.low:g} and {self.high:g}")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """`low` and `high`, or infinity in place of one that is not given."""
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    def quantiles(self, shares: Reals) -> Reals:
        """Return the values below which these `shares` of the distribution lie, from 0 to 1."""
        from scipy.stats import truncnorm

        low, high = self.bounds
        if self.mean is None or self.std is None:
            return low + (high - low) * shares
        ends = ((end - self.mean) / self.std for end in (low, high))
        return np.asarray(truncnorm.ppf(shares, *ends, self.mean, self.std))


def correlations(values: Sequence[Uncertain]) -> Reals:
    """The correlation matrix of these values, checked."""
    keys, matrix = [value.key for value in values], np.eye(len(values))
    for i, value in enumerate(values):
        if value.key in keys[:i]:
            raise InputError(f"uncertain: {value.key} is given twice")
        for other, stated in value.correlation.items():
            place = f"uncertain: the correlation of {value.key} with {other}"
            if other == value.key or other not in keys:
                raise InputError(f"{place}: {choices(other, (k for k in keys if k != value.key))}")
            j = keys.index(other)
            if value.std is None or values[j].std is None:
                raise InputError(f"{place} needs a mean and a std for both")
            if not abs(stated) <= 1 or matrix[i, j] not in (0, stated):
                raise InputError(f"{place}: expected one value from -1 to 1, found {stated:g}")
            matrix[i, j] = matrix[j, i] = stated
    if len(values) and np.linalg.eigvalsh(matrix)[0] < -1e-9:
        raise InputError("uncertain: the correlations contradict each other")
    return matrix


def drawn(values: Sequence[Uncertain], count: int, seed: int) -> Reals:
    """[count, values] from their joint distribution, by a scrambled Sobol sequence."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    matrix = correlations(values)
    joint = np.flatnonzero(np.count_nonzero(matrix, axis=1) > 1)
    factor = np.linalg.cholesky(matrix[np.ix_(joint, joint)] + 1e-8 * np.eye(len(joint)))
    table = [(values[i].mean, values[i].std, *values[i].bounds) for i in joint.tolist()]
    mean, std, low, high = np.array(table, float).reshape(-1, 4).T
    # Correlated values are cut off together, by leaving out the draws beyond any of their bounds.
    for more in (0, 2, 5, 8):
        sobol = qmc.Sobol(len(values), rng=seed)
        shares = sobol.random_base2(min(ceil(log2(count)) + more, 20)).clip(1e-9, 1 - 1e-9)
        together = mean + std * (ndtri(shares[:, joint]) @ factor.T)
        kept = np.flatnonzero(((together >= low) & (together <= high)).all(axis=1))[:count]
        if len(kept) == count:
            draws = np.array(
                [u.quantiles(s) for u, s in zip(values, shares[kept].T, strict=True)]
            ).T
            draws[:, joint] = together[kept]
            return draws
    raise InputError("uncertain: nearly all of the correlated values lie beyond `low` or `high`")
