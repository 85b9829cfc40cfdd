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
from romflame.commands.run.summaries import sample
from romflame.errors import InputError, located
from romflame.hooks import Registry
from romflame.io import Variable, csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table, counted
from romflame.results.result import Record, Result
from romflame.settings import Overrides
from romflame.studies.checkpoint import Checkpoint
from romflame.studies.parallel import Outcome, Workers
from romflame.studies.statistics import (
    FollowedMode,
    Group,
    Probability,
    Spread,
    followed,
    groups_of,
    spread_of_mode,
)
from romflame.studies.variants import Study, Variants, portable, warnings_of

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
    """Of that group's mode, over all samples, whether it leads, grows or decays."""
    groups: tuple[Group, ...]
    modes: tuple[FollowedMode, ...] = ()
    """Every mode that leads in some sample."""
    probability_undetermined: float = 0.0
    """The share of the samples whose inputs cannot decide their state."""
    interval: str = "95% of the ensemble's spread"


class UncertaintyResult(Summary, Result):
    kind: ClassVar[str] = "uncertainty"
    figures: ClassVar[str | None] = "romflame.report.uncertainty:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("uncertainty.csv",)

    members: int
    samples: tuple[dict[str, Any], ...] = Field(repr=False)
    """Each sample's member, uncertain values and outcome."""

    def headline(self) -> str:
        chance, size = self.probability, self.amplitude
        ran = sum("error" not in each for each in self.samples)
        text = (
            f"Unstable in {chance.value:.0%} of {ran} samples "
            f"(sampling error: {chance.lower:.0%} to {chance.upper:.0%})."
        )
        if ran < len(self.samples):
            text += f" {len(self.samples) - ran} more could not be run."
        if self.probability_undetermined:
            text += f" {self.probability_undetermined:.0%} are undetermined."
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
        columns = (
            "frequency (Hz)",
            "growth rate (1/s)",
            "lower",
            "upper",
            "share that grows",
            "samples",
        )
        modes = [
            (
                mode.frequency.mean,
                rate.mean,
                rate.lower,
                rate.upper,
                mode.probability_growing,
                mode.samples,
            )
            for mode in self.modes
            if mode.frequency and (rate := mode.growth_rate)
        ]
        if modes:
            tables.append(Table("Each leading mode through all samples", columns, modes))
        return tables

    def _columns(self) -> dict[str, list[Any]]:
        names = dict.fromkeys(name for each in self.samples for name in each if name != "warnings")
        return {name: [each.get(name) for each in self.samples] for name in names}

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

    def member(self, number: int) -> int:
        # Neighbours in a Sobol sequence cover the range; every n-th point of it does not.
        return number * self.members // len(self.values) if self.values[0] else number

    def combustor(self, number: int, overrides: Overrides) -> Combustor:
        whole = self.variants.loaded({**overrides, **self.values[number]})
        chosen = [model.members[self.member(number) % len(model.members)] for model in whole.flames]
        return portable(whole.with_flames(chosen))


def summary_of(outcomes: Sequence[Outcome], values: Sequence[dict[str, float]]) -> Summary:
    finished = [i for i, outcome in enumerate(outcomes) if "error" not in outcome]
    if not finished:
        raise InputError(f"every sample failed; the first: {outcomes[0]['error']}")

    def unstable(outcome: Outcome) -> bool:
        if outcome["state"] in ("unsettled", "undetermined"):
            return bool((outcome["growth_rate"] or 0) > 0)
        return bool(outcome["state"] != "stable")

    groups = groups_of(outcomes)
    oscillating = next((group for group in groups if unstable(outcomes[group.samples[0]])), None)
    main = oscillating or groups[0]
    tracks = followed(outcomes, values)

    def leads(track: dict[int, int], among: Sequence[int]) -> int:
        rates = (
            (outcomes[i]["modes"][track[i]][1], outcomes[i]["growth_rate"])
            for i in among
            if i in track
        )
        return sum(leader is not None and abs(own - leader) < 1e-6 for own, leader in rates)

    leading = sorted(
        (t for t in tracks if leads(t, finished)), key=lambda t: -leads(t, main.samples)
    )
    modes = tuple(spread_of_mode(outcomes, track) for track in leading)
    chance = Probability.of(sum(unstable(outcomes[i]) for i in finished), len(finished))
    return Summary(
        probability_unstable=chance.value,
        probability=chance,
        frequency=main.frequency,
        amplitude=main.amplitude if oscillating else None,
        growth_rate=modes[0].growth_rate if modes else None,
        modes=modes,
        probability_undetermined=sum(g.share for g in groups if g.state == "undetermined"),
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
    registry: Registry | None = None,
) -> UncertaintyResult:
    """Run each member once or, with `[[uncertain]]` values, about 128 `samples` of both."""
    if samples is not None and not 2 <= samples <= MOST_SAMPLES:
        raise InputError(f"samples: expected 2 to {MOST_SAMPLES:,}, found {samples}")
    variants = Variants(load_case(case, overrides), flame, registry)
    first = variants.loaded({})
    with located(first.case.source):
        sampling = Sampling.of(variants, first, samples)
    variants.loaded({u.key: float(u.quantiles(np.array(0.5))) for u in variants.case.uncertain})
    labels = [(i, sampling.member(i), values) for i, values in enumerate(sampling.values)]
    journal = Checkpoint(Path(checkpoint) if checkpoint else None)
    with Workers(workers, scheduler) as team:
        study = Study(team, journal, variants.fingerprint(first), len(labels), progress)
        outcomes = study.outcomes(
            labels, lambda label: partial(sample, sampling.combustor(label[0], {}))
        )
    kept = ("state", *_FIGURES, "in_range", "outside_band", "error", "warnings")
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
        **dict(summary_of(outcomes, sampling.values)),
        members=sampling.members,
        samples=tuple(rows),
        warnings=(*warnings_of(outcomes, "samples"), *[doubt] * (astray and not failed)),
        provenance=first.provenance,
        arrays={
            name: Variable(np.array([row.get(name) for row in rows], float), ("sample",), units)
            for name, units in (
                _FIGURES | dict.fromkeys(sampling.values[0], "as in the case")
            ).items()
        },
    )
