"""The samples of a study: which member of the flame ensemble each has, and which values."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from romflame.case.combustor import Combustor
from romflame.case.uncertain import drawn
from romflame.errors import InputError
from romflame.settings import Overrides
from romflame.studies.variants import Variants

MOST_SAMPLES = 100_000
USUAL_SAMPLES = 128


def member_count(combustor: Combustor) -> int:
    return max((len(model.members) for model in combustor.flames), default=1)


@dataclass(frozen=True)
class Sampling:
    variants: Variants
    members: int
    values: list[dict[str, float]]
    """The uncertain values of each sample, by key."""

    @classmethod
    def of(
        cls, variants: Variants, first: Combustor, samples: int | None, seed: int = 0
    ) -> "Sampling":
        """By default every member is used equally often. `seed` is added to that of the case."""
        if samples is not None and not 2 <= samples <= MOST_SAMPLES:
            raise InputError(f"samples: expected 2 to {MOST_SAMPLES:,}, found {samples}")
        members, uncertain = member_count(first), variants.case.uncertain
        if not uncertain:
            if members == 1:
                raise InputError("nothing is uncertain: give an ensemble flame, or [[uncertain]]")
            return cls(variants, members, [{}] * min(samples or members, members))
        count = samples or members * ceil(USUAL_SAMPLES / members)
        draws = drawn(uncertain, count, variants.case.run.seed + seed).tolist()
        keys = [value.key for value in uncertain]
        return cls(variants, members, [dict(zip(keys, row, strict=True)) for row in draws])

    @property
    def middle(self) -> dict[str, float]:
        """The median of each uncertain value."""
        return {key: float(np.median([v[key] for v in self.values])) for key in self.values[0]}

    def member(self, number: int) -> int:
        # Neighbours in a Sobol sequence cover the range; every n-th point of it does not.
        return number * self.members // len(self.values) if self.values[0] else number

    def combustor(self, number: int, overrides: Overrides) -> Combustor:
        return self.variants.loaded(
            {**overrides, **self.values[number]}, member=self.member(number)
        )
