"""The statistics of many runs: groups that behave alike, and intervals within each."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from romflame.freqdomain.same_mode import mode_gap
from romflame.results.result import Record
from romflame.studies.parallel import Outcome

_ENOUGH_FOR_PERCENTILES = 100
_RATES = {"stable": (-np.inf, 0.0), "growing": (0.0, np.inf)}


class Spread(Record):
    """A figure over many samples, in its own unit. One sample alone has only a mean."""

    mean: float
    """Its mean."""
    std: float | None
    """Its standard deviation."""
    lower: float | None
    """The value that 2.5% of the ensemble's spread lies below."""
    upper: float | None
    """The value that 2.5% lies above."""

    @classmethod
    def of(
        cls, found: Sequence[float | None], least: float = -np.inf, most: float = np.inf
    ) -> Self | None:
        """Return the spread of those values that are known, which cannot pass `least` or `most`."""
        from scipy.special import stdtrit

        values = np.array([value for value in found if value is not None])
        if len(values) < 2:
            return cls(mean=values[0], std=None, lower=None, upper=None) if len(values) else None
        mean, std, count = values.mean(), values.std(ddof=1), len(values)
        if count >= _ENOUGH_FOR_PERCENTILES:
            lower, upper = np.quantile(values, [0.025, 0.975], method="weibull")
        else:  # few values do not reach their own tails, so Student's t stands in for those
            factor = stdtrit(count - 1, 0.975) * np.sqrt(1 + 1 / count) * np.array([-1, 1])
            lower, upper = np.clip(mean + factor * std, least, most)
            if least == 0 and most == np.inf and values.min() > 0:  # a size stays above 0
                logs = np.log(values)
                lower = max(lower, np.exp(logs.mean() + factor[0] * logs.std(ddof=1)))
        return cls(mean=mean, std=std, lower=lower, upper=upper)


class Group(Record):
    """Samples that end in the same state, on the same mode."""

    state: str
    """As for a run."""
    samples: tuple[int, ...]
    """Their positions among all samples."""
    share: float
    """Of the samples that could be solved."""
    frequency: Spread | None
    """In Hz."""
    amplitude: Spread | None
    """Of u at the fundamental."""
    growth_rate: Spread | None
    """Of the least stable mode, in 1/s."""
    harmonics: dict[str, tuple[Spread | None, ...]] | None
    """Amplitudes by signal, the fundamental first."""
    pattern: str | None = None
    """In a ring, the kind and the order of the wave that they share."""
    further: dict[str, Spread] = Field(default_factory=dict)
    """The rms levels of noisy runs, and the times and delays in s at which ramps take effect."""


def further_figures(outcome: Outcome) -> dict[str, Any]:
    """The pattern, the transitions and the rms levels of a run, each number under one name."""
    parts = {
        "pattern": ("kind", "order"),
        "onset": ("time", "delay"),
        "extinction": ("time", "delay"),
    }
    return {
        f"{part}_{name}": outcome[part].get(name)
        for part in (*parts, "rms")
        if outcome.get(part)
        for name in parts.get(part) or outcome[part]
    }


def _kind(outcome: Outcome) -> tuple[str, str | None]:
    pattern = outcome.get("pattern")
    return outcome["state"], f"{pattern['kind']}, order {pattern['order']}" if pattern else None


def same_mode(outcomes: Sequence[Outcome], among: Sequence[int]) -> list[list[int]]:
    """These samples in sets by their mode, and one set of those that have none."""
    tuned = sorted(
        (i for i in among if outcomes[i]["frequency"]), key=lambda i: outcomes[i]["order"]
    )
    orders = np.array([outcomes[i]["order"] for i in tuned])
    gaps = mode_gap(orders[:-1], orders[1:], 1) >= 1
    sets = [
        sorted(part.tolist()) for part in np.split(np.array(tuned, int), np.flatnonzero(gaps) + 1)
    ]
    return [part for part in (*sets, [i for i in among if not outcomes[i]["frequency"]]) if part]


def groups_of(outcomes: Sequence[Outcome]) -> list[Group]:
    """Largest first. Samples that failed are in none."""
    finished = [i for i, outcome in enumerate(outcomes) if "error" not in outcome]
    groups = []
    kinds = {i: _kind(outcomes[i]) for i in finished}
    for state, pattern in dict.fromkeys(kinds.values()):
        for part in same_mode(outcomes, [i for i in finished if kinds[i] == (state, pattern)]):
            runs = [outcomes[i] for i in part]
            tables = [run["harmonics"] for run in runs if run["harmonics"]]
            harmonics = {
                name: tuple(Spread.of(k, 0) for k in zip(*(t[name] for t in tables), strict=False))
                for name in (tables[0] if tables else ())
            }
            figures = [further_figures(run | {"pattern": None}) for run in runs]
            further = {name: Spread.of([each.get(name) for each in figures]) for name in figures[0]}
            groups.append(
                Group(
                    state=state,
                    samples=tuple(part),
                    share=len(part) / len(finished),
                    frequency=Spread.of([run["frequency"] for run in runs], 0),
                    amplitude=Spread.of([run["amplitude"] for run in runs], 0),
                    growth_rate=Spread.of(
                        [run["growth_rate"] for run in runs], *_RATES.get(state, ())
                    ),
                    harmonics=harmonics or None,
                    pattern=pattern,
                    further={name: spread for name, spread in further.items() if spread},
                )
            )
    return sorted(groups, key=lambda group: -group.share)


class FollowedMode(Record):
    """One linear mode through every sample that has it, whether it leads there or not."""

    samples: int
    """How many samples have it."""
    frequency: Spread | None
    """In Hz."""
    growth_rate: Spread | None
    """In 1/s."""
    probability_growing: float
    """The share of all samples in which it grows."""


def followed(
    outcomes: Sequence[Outcome], values: Sequence[dict[str, float]]
) -> list[dict[int, int]]:
    """For each mode, its position among the `modes` of each sample.

    Samples are taken from the middle of the uncertain values outwards, and each is matched to the
    nearest one before it. So a mode is followed even if it moves by more than its spacing.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial import KDTree

    finished = np.array([i for i, outcome in enumerate(outcomes) if "error" not in outcome])
    places = np.array([[0, *values[i].values()] for i in finished], float)
    places = (places - np.median(places, axis=0)) / (places.std(axis=0) + 1e-300)
    outwards = np.argsort(np.linalg.norm(places, axis=1), kind="stable")
    neighbours = finished[KDTree(places).query(places, [*range(1, min(16, len(places)) + 1)])[1]]
    labels, modes = dict[int, list[int]](), list[dict[int, int]]()
    for row in outwards:
        own = int(finished[row])
        known = next((int(i) for i in neighbours[row] if i in labels), int(finished[outwards[0]]))
        here, there = (np.reshape(outcomes[i]["modes"], (-1, 3)) for i in (own, known))
        labels[own] = [-1] * len(here)
        if known != own:
            # In units of the order, in which a growth rate is over 2π times the frequency's scale.
            scale = (here[:, 2].sum() + 1e-300) / (2 * np.pi * here[:, 0].sum() + 1e-300)
            apart = np.hypot(here[:, 2:] - there[:, 2], scale * (here[:, 1:2] - there[:, 1]))
            if all("azimuthal_orders" in outcomes[i] for i in (own, known)):
                apart += np.not_equal.outer(
                    *(outcomes[i]["azimuthal_orders"] for i in (own, known))
                )
            for i, j in zip(*linear_sum_assignment(np.minimum(apart, 1.0)), strict=True):
                labels[own][i] = labels[known][j] if apart[i, j] < 1 else -1
        for position, label in enumerate(labels[own]):
            if label < 0:
                labels[own][position] = len(modes)
                modes.append({})
            modes[labels[own][position]][own] = position
    return modes


def spread_of_mode(outcomes: Sequence[Outcome], positions: dict[int, int]) -> FollowedMode:
    frequency, growth, _ = np.array([outcomes[i]["modes"][k] for i, k in positions.items()]).T
    return FollowedMode(
        samples=len(positions),
        frequency=Spread.of(frequency, 0),
        growth_rate=Spread.of(growth),
        probability_growing=np.count_nonzero(growth > 0) / sum("error" not in o for o in outcomes),
    )


class Probability(Record):
    """A share of the samples, with its standard error and Wilson's 95% interval."""

    value: float
    """The share, from 0 to 1."""
    error: float
    """Its standard error, were the samples independent."""
    lower: float
    """The lower end of the interval."""
    upper: float
    """The upper end, which counts the samples that could go either way too."""

    @classmethod
    def of(cls, hits: int, count: int, undecided: int = 0) -> Self:
        """Return that of so many `hits` among `count` samples, of which some are `undecided`."""
        from scipy.stats import binomtest

        fewest, most = (
            binomtest(each, count).proportion_ci(method="wilson")
            for each in (hits, hits + undecided)
        )
        share = hits / count
        error = np.sqrt(share * (1 - share) / count)
        return cls(value=share, error=error, lower=fewest.low, upper=most.high)
