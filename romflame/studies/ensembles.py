"""`uncertainty`: every member of an ensemble, and uncertain case values, through the combustor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, log2
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice
from romflame.case.schema import CaseLike, load_case
from romflame.errors import InputError, located
from romflame.io import Variable, csv_text
from romflame.io.folder import Content
from romflame.results import Record, Result, Table, counted
from romflame.settings import Overrides
from romflame.studies.runner import Journal, Outcome, Workers
from romflame.studies.spread import Group, Probability, Spread, groups_of, same_mode
from romflame.studies.variants import Study, Variants, brief_within_band, portable

MOST_SAMPLES = 100_000
_FIGURES = {"frequency": "Hz", "amplitude": "1", "growth_rate": "1/s"}


class Summary(Record):
    probability_unstable: float
    probability: Probability
    """The same, with its sampling error."""
    frequency: Spread | None
    amplitude: Spread | None
    """Over the largest group that oscillates, like `frequency`; never over different modes."""
    growth_rate: Spread | None
    """Of that mode, over every sample in which it leads, whether it grows or decays."""
    groups: tuple[Group, ...]
    interval: str = "95% of the ensemble's spread"


class UncertaintyResult(Summary, Result):
    kind: ClassVar[str] = "uncertainty"
    other_files: ClassVar[tuple[str, ...]] = ("uncertainty.csv",)

    members: int
    samples: tuple[dict[str, Any], ...] = Field(repr=False)
    """Each sample's member, uncertain values and outcome."""

    def headline(self) -> str:
        chance, size = self.probability, self.amplitude
        text = (
            f"Unstable in {chance.value:.0%} of {len(self.samples)} samples "
            f"(sampling error: {chance.lower:.0%} to {chance.upper:.0%})."
        )
        if size and size.upper and self.frequency:
            text += (
                f" At {self.frequency.mean:.5g} Hz the amplitude is {size.mean:.3g}, with a spread "
                f"of {size.lower:.3g} to {size.upper:.3g}."
            )
        return text

    def tables(self) -> list[Table]:
        tables = []
        for group in self.groups:
            spreads = {f"{name} ({_FIGURES[name]})": getattr(group, name) for name in _FIGURES}
            for signal, orders in (group.harmonics or {}).items():
                spreads |= {f"{signal} at {k + 1}f": each for k, each in enumerate(orders[:3])}
            state = group.state.replace("_", " ").capitalize()
            at = f" at {group.frequency.mean:.4g} Hz" if group.frequency else ""
            title = f"{state}{at}: {counted(len(group.samples), 'sample')}; {self.interval}"
            rows = [
                (name.replace("_", " ").removesuffix(" (1)"), s.mean, s.std, s.lower, s.upper)
                for name, s in spreads.items()
                if s
            ]
            tables.append(Table(title, ("", "mean", "std", "lower", "upper"), rows[:15]))
        if len(self.groups) > 1 and (rate := self.growth_rate):
            row = ("growth rate (1/s)", rate.mean, rate.std, rate.lower, rate.upper)
            tables.insert(
                0, tables[0]._replace(title="The leading mode, stable or not", rows=[row])
            )
        return tables

    def _columns(self) -> dict[str, list[Any]]:
        names = dict.fromkeys(name for sample in self.samples for name in sample)
        return {name: [sample.get(name) for sample in self.samples] for name in names}

    def files(self) -> dict[str, Content]:
        return {"uncertainty.csv": csv_text(self._columns())}

    def to_dataframe(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self._columns())


@dataclass(frozen=True)
class Sampling:
    """Which member and which uncertain values each sample has."""

    variants: Variants
    members: int
    values: list[dict[str, float]]

    @classmethod
    def of(cls, variants: Variants, first: Combustor, samples: int | None) -> "Sampling":
        members = max((len(model.members) for model in first.flames), default=1)
        uncertain = variants.case.uncertain
        if not uncertain:
            if members == 1:
                raise InputError("nothing is uncertain: give an ensemble flame, or [[uncertain]]")
            return cls(variants, members, [{}] * min(samples or members, members))
        from scipy.stats import qmc

        # By default every member is used equally often.
        count = samples or members * ceil(128 / members)
        sobol = qmc.Sobol(len(uncertain), rng=variants.case.run.seed)
        shares = sobol.random_base2(ceil(log2(count)))[:count].clip(1e-9, 1 - 1e-9)
        columns = {
            u.key: u.quantiles(column) for u, column in zip(uncertain, shares.T, strict=True)
        }
        values = [{key: float(column[i]) for key, column in columns.items()} for i in range(count)]
        return cls(variants, members, values)

    def member(self, sample: int) -> int:
        # Neighbours in a Sobol sequence cover the range; every n-th point of it does not.
        return sample * self.members // len(self.values) if self.values[0] else sample

    def combustor(self, sample: int, overrides: Overrides) -> Combustor:
        whole = self.variants.loaded({**overrides, **self.values[sample]})
        chosen = [model.members[self.member(sample) % len(model.members)] for model in whole.flames]
        return portable(whole.with_flames(chosen))


def summary_of(outcomes: Sequence[Outcome]) -> Summary:
    finished = [i for i, outcome in enumerate(outcomes) if "error" not in outcome]
    if not finished:
        raise InputError(f"every sample failed; the first: {outcomes[0]['error']}")

    def unstable(outcome: Outcome) -> bool:
        if outcome["state"] == "unsettled" and outcome["growth_rate"] is not None:
            return bool(outcome["growth_rate"] > 0)
        return bool(outcome["state"] != "stable")

    groups = groups_of(outcomes)
    oscillating = next((group for group in groups if group.state != "stable"), None)
    main = oscillating or groups[0]
    mode = next(part for part in same_mode(outcomes, finished) if main.samples[0] in part)
    chance = Probability.of(sum(unstable(outcomes[i]) for i in finished), len(finished))
    return Summary(
        probability_unstable=chance.value,
        probability=chance,
        frequency=main.frequency,
        amplitude=main.amplitude if oscillating else None,
        growth_rate=Spread.of([outcomes[i]["growth_rate"] for i in mode]),
        groups=tuple(groups),
    )


def uncertainty(
    case: CaseLike,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    samples: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | Path | None = None,
    progress: Progress | None = None,
) -> UncertaintyResult:
    """Run each member once or, with `[[uncertain]]` values, about 128 `samples` of both."""
    if samples is not None and not 2 <= samples <= MOST_SAMPLES:
        raise InputError(f"samples: expected 2 to {MOST_SAMPLES:,}, found {samples}")
    variants = Variants(load_case(case, overrides), flame)
    first = variants.loaded({})
    with located(first.case.source):
        sampling = Sampling.of(variants, first, samples)
    variants.loaded({u.key: float(u.quantiles(np.array(0.5))) for u in variants.case.uncertain})
    labels = [(i, sampling.member(i), values) for i, values in enumerate(sampling.values)]
    journal = Journal(Path(checkpoint) if checkpoint else None)
    with Workers(workers, scheduler) as team:
        study = Study(team, journal, variants.fingerprint(first), len(labels), progress)
        outcomes = study.outcomes(
            labels, lambda label: partial(brief_within_band, sampling.combustor(label[0], {}))
        )
    kept = ("state", *_FIGURES, "in_range", "outside_band", "error")
    rows = [
        {"member": member, **values, **{key: outcome[key] for key in kept if key in outcome}}
        for (_, member, values), outcome in zip(labels, outcomes, strict=True)
    ]
    astray = sum(bool(outcome.get("outside_band")) for outcome in outcomes)
    doubt = (
        f"{astray} of {len(outcomes)} samples oscillate outside the band of their flame model, "
        "where it cannot be trusted. Each counts by its modes inside the band, with no amplitude."
    )
    failed = astray > len(outcomes) / 4
    return UncertaintyResult(
        failures=(doubt,) * failed,
        **dict(summary_of(outcomes)),
        members=sampling.members,
        samples=tuple(rows),
        warnings=(
            *first.all_warnings,
            *cautions(outcomes, "samples"),
            *[doubt] * (astray and not failed),
        ),
        provenance=first.provenance,
        arrays={
            name: Variable(np.array([row.get(name) for row in rows], float), ("sample",), units)
            for name, units in (
                _FIGURES | dict.fromkeys(sampling.values[0], "as in the case")
            ).items()
        },
    )


def cautions(outcomes: Sequence[Outcome], noun: str) -> list[str]:
    errors = [outcome["error"] for outcome in outcomes if "error" in outcome]
    counts = {
        f"failed; the first: {errors[0] if errors else ''}": len(errors),
        "lie outside the band or the amplitude range of their flame model.": sum(
            outcome.get("in_range") is False for outcome in outcomes
        ),
        "did not settle; raise run.max_duration.": sum(
            outcome.get("state") == "unsettled" for outcome in outcomes
        ),
    }
    return [f"{count} of {len(outcomes)} {noun} {text}" for text, count in counts.items() if count]
