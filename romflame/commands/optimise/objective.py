"""What a design is judged by: its worst growth rate, or a percentile of that over samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor
from romflame.case.uncertain import Uncertain
from romflame.errors import InputError
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop
from romflame.freqdomain.following import Window, followed
from romflame.studies.derivatives import Derivatives
from romflame.studies.sampling import Sampling
from romflame.studies.variants import Variants

_MOST_MODES = 6
"""Of each sample, the least stable so many can take the lead within one step."""


@dataclass(frozen=True, eq=False)
class Space:
    """The keys within their bounds, as a unit cube. A range over a decade is logarithmic."""

    keys: list[str]
    low: Reals
    high: Reals

    @cached_property
    def logarithmic(self) -> Reals:
        return np.asarray((self.low > 0) & (self.high >= 10 * self.low))

    @cached_property
    def _ends(self) -> Reals:
        return self._stretched(np.array([self.low, self.high]))

    def _stretched(self, values: Reals) -> Reals:
        return np.where(self.logarithmic, np.log(np.where(self.logarithmic, values, 1)), values)

    def values(self, shares: Reals) -> Reals:
        low, high = self._ends
        stretched = low + (high - low) * shares
        values = np.where(self.logarithmic, np.exp(stretched * self.logarithmic), stretched)
        values = np.where(shares < 1, values, self.high)
        return np.where(shares > 0, values.clip(self.low, self.high), self.low)

    def design(self, shares: Reals) -> dict[str, float]:
        return dict(zip(self.keys, self.values(shares).tolist(), strict=True))

    def shares(self, values: Reals) -> Reals:
        low, high = self._ends
        return np.asarray((self._stretched(values.clip(self.low, self.high)) - low) / (high - low))

    def derivatives(self, shares: Reals) -> Reals:
        """The derivative of each value by its share."""
        return np.asarray(
            np.ptp(self._ends, axis=0) * np.where(self.logarithmic, self.values(shares), 1)
        )


def centre_of(value: Uncertain) -> float:
    centre = sum(value.bounds) / 2 if value.mean is None else value.mean
    if not centre:
        raise InputError(f"{value.key} is varied, so its scatter needs a centre other than 0")
    return centre


def scaled(value: Uncertain, design: dict[str, float]) -> Uncertain:
    """A key that is both chosen and uncertain keeps its scatter in proportion to its value."""
    if value.key not in design:
        return value
    if not (factor := design[value.key] / centre_of(value)) > 0:
        raise InputError(f"{value.key} scatters in proportion, so it cannot reach 0 or change sign")
    given = value.model_dump(include={"low", "high", "mean", "std"}, exclude_none=True)
    return value.model_copy(update={name: factor * each for name, each in given.items()})


class Sample(NamedTuple):
    combustor: Combustor
    member: int | None
    values: dict[str, float]
    """All keys that differ from the case's, those of the design included."""
    roots: Complexes
    """Its least stable modes, the worst first."""


class Design(NamedTuple):
    shares: Reals
    value: float
    """In 1/s."""
    samples: list[Sample]
    weights: Reals
    """How much the worst growth rate of each sample counts in the value."""


@dataclass(frozen=True, eq=False)
class Objective:
    variants: Variants
    space: Space
    window: Window
    sampling: Sampling | None = None
    """Without it, the case is judged at its own values."""
    percentile: float = 95.0

    def judged(self, shares: Reals) -> Design | None:
        """None where no such rig exists."""
        design = self.space.design(shares)
        try:
            nominal = self.variants.loaded(design)
            found = self.window.searched(LinearLoop.of(nominal))
            if self.sampling is None:
                samples = [Sample(nominal, None, design, self._leading(found))]
            else:
                members = map(self.sampling.member, range(len(self.sampling.values)))
                each = zip(members, self.sampling.values, strict=True)
                samples = [self._sample(design, *pair, found) for pair in each]
        except InputError:
            return None
        if not all(len(sample.roots) for sample in samples):
            return None
        worst = np.array([sample.roots[0].real for sample in samples])
        weights = percentile_weights(worst, self.percentile)
        return Design(shares, float(weights @ worst), samples, weights)

    def _sample(
        self, design: dict[str, float], member: int, drawn: dict[str, float], start: Eigenvalues
    ) -> Sample:
        values = design | drawn
        for value in self.variants.case.uncertain:
            if value.key in design:
                values[value.key] *= design[value.key] / centre_of(value)
        combustor = self.variants.loaded(values, member=member)
        loop = LinearLoop.of(combustor)
        found = followed(loop, start) or self.window.searched(loop)
        return Sample(combustor, member, values, self._leading(found))

    def _leading(self, found: Eigenvalues) -> Complexes:
        roots = found.roots[self.window.holds(found.roots)]
        roots = roots[np.argsort(-roots.real)]
        # The cut must not part the two branches of a double mode.
        return np.asarray(roots[roots.real > roots[:_MOST_MODES].real.min(initial=np.inf) - 1e-2])

    def gradients(self, judged: Design, samples: Sequence[Sample]) -> list[Reals]:
        """For each of these samples, [modes, keys] of growth rates by the shares of the keys."""
        design, found = self.space.design(judged.shares), []
        for combustor, member, values, roots in samples:
            own = {key: values[key] for key in design}
            factors = [own[key] / value if value else 1 for key, value in design.items()]
            derivatives = Derivatives(
                combustor, self.variants.around(values, member), roots
            ).by_each(own)
            found.append(
                np.nan_to_num(derivatives[0].real) * factors * self.space.derivatives(judged.shares)
            )
        return found


def percentile_weights(values: Reals, percentile: float) -> Reals:
    """Harrell and Davis's, which make a percentile change smoothly with the values."""
    from scipy.special import betainc

    count, share = len(values), percentile / 100
    edges = betainc((count + 1) * share, (count + 1) * (1 - share), np.linspace(0, 1, count + 1))
    return np.asarray(np.diff(edges)[np.argsort(np.argsort(values))])
