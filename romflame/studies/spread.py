"""The statistics of many runs: groups that behave alike, and intervals within each."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from romflame.results import Record
from romflame.studies.runner import Outcome

_SAME_MODE = 0.08  # the gap between sorted orders, relative, that parts two modes
_ENOUGH_FOR_PERCENTILES = 100
_RATES = {"stable": (-np.inf, 0.0), "growing": (0.0, np.inf)}


class Spread(Record):
    """`lower` and `upper` bound 95% of the ensemble's spread."""

    mean: float
    std: float | None
    lower: float | None
    upper: float | None

    @classmethod
    def of(
        cls, found: Sequence[float | None], least: float = -np.inf, most: float = np.inf
    ) -> Self | None:
        from scipy.special import stdtrit

        values = np.array([value for value in found if value is not None])
        if len(values) < 2:
            return cls(mean=values[0], std=None, lower=None, upper=None) if len(values) else None
        mean, std, count = values.mean(), values.std(ddof=1), len(values)
        if count >= _ENOUGH_FOR_PERCENTILES:
            lower, upper = np.quantile(values, [0.025, 0.975], method="weibull")
        else:  # few values do not reach their own tails, so Student's t stands in for those
            half = stdtrit(count - 1, 0.975) * std * np.sqrt(1 + 1 / count)
            lower, upper = max(mean - half, least), min(mean + half, most)
        return cls(mean=mean, std=std, lower=lower, upper=upper)


class Group(Record):
    """Samples that end in the same state, on the same mode."""

    state: str
    samples: tuple[int, ...]
    share: float
    frequency: Spread | None
    amplitude: Spread | None
    growth_rate: Spread | None
    harmonics: dict[str, tuple[Spread | None, ...]] | None


def same_mode(outcomes: Sequence[Outcome], among: Sequence[int]) -> list[list[int]]:
    """These samples in sets by their mode, and one set of those that have none."""
    tuned = sorted(
        (i for i in among if outcomes[i]["frequency"]), key=lambda i: outcomes[i]["order"]
    )
    orders = np.array([outcomes[i]["order"] for i in tuned])
    gaps = np.diff(orders) > np.minimum(_SAME_MODE * orders[:-1], 0.5)  # high modes lie 2 apart
    sets = [
        sorted(part.tolist()) for part in np.split(np.array(tuned, int), np.flatnonzero(gaps) + 1)
    ]
    return [part for part in (*sets, [i for i in among if not outcomes[i]["frequency"]]) if part]


def groups_of(outcomes: Sequence[Outcome]) -> list[Group]:
    """Largest first. Samples that failed are in none."""
    finished = [i for i, outcome in enumerate(outcomes) if "error" not in outcome]
    groups = []
    for state in dict.fromkeys(outcomes[i]["state"] for i in finished):
        for part in same_mode(outcomes, [i for i in finished if outcomes[i]["state"] == state]):
            runs = [outcomes[i] for i in part]
            tables = [run["harmonics"] for run in runs if run["harmonics"]]
            harmonics = {
                name: tuple(Spread.of(k, 0) for k in zip(*(t[name] for t in tables), strict=False))
                for name in (tables[0] if tables else ())
            }
            groups.append(
                Group(
                    state=state,
                    samples=tuple(part),
                    share=len(part) / len(finished),
                    frequency=Spread.of([run["frequency"] for run in runs]),
                    amplitude=Spread.of([run["amplitude"] for run in runs], 0),
                    growth_rate=Spread.of(
                        [run["growth_rate"] for run in runs], *_RATES.get(state, ())
                    ),
                    harmonics=harmonics or None,
                )
            )
    return sorted(groups, key=lambda group: -group.share)


class Probability(Record):
    """A share of the samples, with its standard error and Wilson's 95% interval."""

    value: float
    error: float
    lower: float
    upper: float

    @classmethod
    def of(cls, hits: int, count: int) -> Self:
        share, z2 = hits / count, 1.96**2 / count
        half = np.sqrt(z2 * share * (1 - share) + z2**2 / 4)
        lower, upper = ((share + z2 / 2 + side * half) / (1 + z2) for side in (-1, 1))
        error = np.sqrt(share * (1 - share) / count)
        return cls(value=share, error=error, lower=max(lower, 0), upper=min(upper, 1))
