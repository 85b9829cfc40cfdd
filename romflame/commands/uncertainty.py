"""`uncertainty`: every member of an ensemble, and uncertain case values, through the combustor."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice
from romflame.case.schema import CaseLike, load_case
from romflame.commands.modes import trusted_frequency
from romflame.commands.run.summaries import all_modes, sample
from romflame.errors import InputError, choices, located
from romflame.freqdomain.following import Window
from romflame.hooks import Registry
from romflame.io import Variable, csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table, counted
from romflame.results.result import Record, Result
from romflame.settings import Overrides
from romflame.studies.checkpoint import Checkpoint
from romflame.studies.importance import Importance, ranked
from romflame.studies.parallel import Job, Outcome, Workers
from romflame.studies.sampled_modes import sampled_modes
from romflame.studies.sampling import Sampling
from romflame.studies.statistics import (
    FollowedMode,
    Group,
    Probability,
    Spread,
    followed,
    further_figures,
    groups_of,
    spread_of_mode,
)
from romflame.studies.variants import Study, Variants, portable, warnings_of

_FIGURES = {"frequency": "Hz", "amplitude": "1", "growth_rate": "1/s"}


class Summary(Record):
    """The statistics of many samples."""

    probability_unstable: float
    """The share of the samples in which the rig oscillates or a mode grows."""
    probability: Probability
    """The same, with its sampling error."""
    frequency: Spread | None
    """In Hz, over the largest group that oscillates, and never over different modes."""
    amplitude: Spread | None
    """Of u, over the same group."""
    growth_rate: Spread | None
    """Of that group's mode, over all samples, whether it leads, grows or decays."""
    groups: tuple[Group, ...]
    """Samples that end in the same state on the same mode, the largest group first."""
    modes: tuple[FollowedMode, ...] = ()
    """Every mode that leads in some sample."""
    probability_undetermined: float = 0.0
    """The share of the samples whose inputs cannot decide their state."""
    interval: str = "95% of the ensemble's spread"
    """What the `lower` and `upper` of each spread bound."""


class UncertaintyResult(Summary, Result):
    """What the samples of an uncertain combustor did. `arrays` has the figures of each."""

    kind: ClassVar[str] = "uncertainty"
    figures: ClassVar[str | None] = "romflame.report.uncertainty:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("uncertainty.csv",)

    over: str = "run"
    """What each sample was solved by: "run" or "modes"."""
    members: int
    """How many the flame ensemble has."""
    importance: tuple[Importance, ...] = ()
    """Which uncertain value matters, the most important first."""
    samples: tuple[dict[str, Any], ...] = Field(repr=False)
    """Each sample's member, uncertain values and outcome."""

    def headline(self) -> str:
        chance, size = self.probability, self.amplitude
        ran = sum("error" not in each for each in self.samples)
        text = f"Unstable in {chance.value:.0%} of {ran} samples"
        bounds = f"{chance.lower:.0%} to {chance.upper:.0%}"
        if undetermined := self.probability_undetermined:
            text += f", and undetermined in {undetermined:.0%}, so the probability is {bounds}."
        else:
            text += f" (sampling error: {bounds})."
        if ran < len(self.samples):
            text += f" {len(self.samples) - ran} more could not be run."
        if size and size.upper and self.frequency:
            text += (
                f" At {self.frequency.mean:.5g} Hz the amplitude is {size.mean:.3g}, with a spread "
                f"of {size.lower:.3g} to {size.upper:.3g}."
            )
        if len(self.importance) > 1 and (first := self.importance[0]).growth_rate:
            name = "The flame's member" if first.key == "member" else first.key
            text += f" {name} explains {first.growth_rate:.0%} of the growth rate's variance."
        return text

    def tables(self) -> list[Table]:
        tables = []
        for group in self.groups:
            spreads = {f"{name} ({_FIGURES[name]})": getattr(group, name) for name in _FIGURES}
            for signal, orders in (group.harmonics or {}).items():
                spreads |= {f"{signal} at {k + 1}f": each for k, each in enumerate(orders[:3])}
            spreads |= group.further
            state = group.state.replace("_", " ").capitalize()
            at = f" at {group.frequency.mean:.4g} Hz" if group.frequency else ""
            at += f", {group.pattern}" if group.pattern else ""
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
        if shares := [(each.key, each.growth_rate, each.amplitude) for each in self.importance]:
            title = "The share of the variance that each input explains alone"
            count = 2 if self.over == "modes" else 3
            names = ("input", "growth rate", "amplitude")[:count]
            tables.append(Table(title, names, [row[:count] for row in shares]))
        return tables

    def _columns(self) -> dict[str, list[Any]]:
        names = dict.fromkeys(name for each in self.samples for name in each if name != "warnings")
        return {name: [each.get(name) for each in self.samples] for name in names}

    def files(self) -> dict[str, Content]:
        return {"uncertainty.csv": csv_text(self._columns())}

    def to_dataframe(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self._columns())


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
    quiet = [outcomes[i]["state"] for i in finished if not unstable(outcomes[i])]
    chance = Probability.of(len(finished) - len(quiet), len(finished), quiet.count("undetermined"))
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


def _runs(study: Study, sampling: Sampling, labels: Sequence[tuple[Any, ...]]) -> list[Outcome]:
    """A mode that leads in one sample is wanted in all, and the modes far above it in none."""

    def job(solve: Callable[[Combustor], Outcome], label: Sequence[Any]) -> Job:
        return partial(solve, portable(sampling.combustor(label[0], {})))

    outcomes = study.outcomes(labels, partial(job, partial(sample, reach=4)))
    leaders = [max(o["modes"], key=lambda mode: mode[1])[0] for o in outcomes if o.get("modes")]
    wanted = 1.5 * max(leaders, default=0)
    short = [i for i, o in enumerate(outcomes) if (o.get("modes_below") or wanted) < wanted]
    study.total += len(short)
    further = study.outcomes([(*labels[i], "modes") for i in short], partial(job, all_modes))
    for i, modes in zip(short, further, strict=True):
        outcomes[i] = modes if "error" in modes else outcomes[i] | modes
    return outcomes


def window_of(combustor: Combustor, min_frequency: float, max_frequency: float | None) -> Window:
    """By default it reaches as far as the acoustics and the flames hold."""
    top = trusted_frequency(combustor) if max_frequency is None else max_frequency
    if not 0 <= min_frequency < top < np.inf:
        raise InputError(
            f"expected 0 <= min_frequency < max_frequency, found {min_frequency:g} and {top:g}"
        )
    return Window(min_frequency, top)


def uncertainty(
    case: CaseLike,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    over: Literal["run", "modes"] = "run",
    samples: int | None = None,
    min_frequency: float = 0.0,
    max_frequency: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | Path | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> UncertaintyResult:
    """Take every member of a flame ensemble, and the `[[uncertain]]` values, through the combustor.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, or a `Case`.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    over
        "run" steps each sample to its final state. "modes" only finds its linear modes, which
        gives the probability of instability far sooner, but no amplitude.
    samples
        How many. By default each member once or, with uncertain values, about 128.
    min_frequency, max_frequency
        Over modes, the band in Hz whose modes count. By default it reaches as far as the acoustics
        and the flames hold.
    workers
        How many local cores to use; by default all.
    scheduler
        The address of a Dask cluster to use instead.
    checkpoint
        A file that samples are added to as they finish. Those found there are not solved again.
    progress
        Is told how many samples are done, and how many there are.
    registry
        The plugins to use; by default those that are installed.
    """
    if over not in ("run", "modes"):
        raise InputError(f"over: found {over!r}; {choices(over, ('run', 'modes'))}")
    whole = max_frequency is None and not min_frequency
    if over == "run" and not whole:
        raise InputError("min_frequency and max_frequency choose modes, so they need over = modes")
    variants = Variants(load_case(case, overrides), flame, registry)
    first = variants.loaded({})
    with located(first.case.source):
        sampling = Sampling.of(variants, first, samples)
    variants.loaded(sampling.middle)
    labels = [(i, sampling.member(i), values) for i, values in enumerate(sampling.values)]
    journal = Checkpoint(Path(checkpoint) if checkpoint else None)
    with Workers(workers, scheduler) as team:
        study = Study(team, journal, variants.fingerprint(first), len(labels), progress)
        if over == "modes":
            window = window_of(first, min_frequency, max_frequency)
            outcomes = sampled_modes(study, sampling, window, whole)
        else:
            outcomes = _runs(study, sampling, labels)
    kept = ("state", *_FIGURES, "in_range", "outside_band", "interpolated", "error", "warnings")
    rows = [
        {"member": member, **values, **{key: outcome[key] for key in kept if key in outcome}}
        | further_figures(outcome)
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
        over=over,
        members=sampling.members,
        importance=ranked(sampling, outcomes),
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
