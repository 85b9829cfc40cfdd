"""`compare`: every flame of a case through the same combustor, side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, build_combustor
from romflame.case.load import CaseLoader, FlameLike
from romflame.case.schema import CaseLike, load_case
from romflame.commands.run.command import run
from romflame.commands.run.result import Alternative, RunResult
from romflame.commands.run.verify import orbit_of
from romflame.errors import InputError
from romflame.flame.describing_function import forced_harmonics
from romflame.freqdomain.harmonic_balance import Balance
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.hooks import Registry
from romflame.io import Variable
from romflame.learning.near_cycle import rank_on_records
from romflame.learning.normalising import whole_records
from romflame.learning.schema import TrainingLike
from romflame.page.tables import Table
from romflame.results.agreement import Agreement, agreement_tables
from romflame.results.result import Record, Result, distinct
from romflame.settings import Overrides
from romflame.studies.parallel import outcome_of


class ComparedFlame(Record):
    """What one flame does in the combustor."""

    state: str = "failed"
    """As for `run`, or "failed"."""
    frequency: float | None = None
    """In Hz."""
    amplitude: float | None = None
    """Of the fundamental of u."""
    growth_rate: float | None = None
    """In 1/s."""
    harmonics: dict[str, tuple[float, ...]] | None = None
    """The amplitudes of each signal, the fundamental first."""
    gain: float | None = None
    """Of its describing function at the common operating point."""
    phase: float | None = None
    """Of the same, in rad."""
    amplitude_without_feedback: float | None = None
    """What its own describing function predicts: its cycle if no harmonic of q acted on u."""
    reference: tuple[Agreement, ...] = ()
    """How it agrees with the case's `[reference]`."""
    error: str | None = None
    """Why it could not be run."""
    alternatives: tuple[Alternative, ...] = ()
    """Other outcomes of the rig with this flame."""
    in_range: bool | None = None
    """Whether the outcome lies within what the model covers."""
    error_near_cycle: float | None = None
    """The rms error of q over the rms of q, where the records resemble the operating point."""
    error_on_records: float | None = None
    """The same over all of the records."""


class CompareResult(Result):
    """The verdicts of several flame models in one combustor."""

    kind: ClassVar[str] = "compare"
    figures: ClassVar[str | None] = "romflame.report.compare:drawings"

    flames: dict[str, ComparedFlame]
    """Each flame's outcome, by its name."""
    operating_frequency: float
    """In Hz. Like `operating_amplitude`, it is that of the first flame with a limit cycle."""
    operating_amplitude: float
    """Of u."""
    explanations: tuple[str, ...] = ()
    """Sentences on how the feedback of harmonics moves each flame's cycle."""
    ranking: tuple[str, ...] = ()
    """If records were given, the flames by their error on them, the best first."""
    time_near_cycle: float | None = None
    """How many seconds of the records resemble the operating point."""

    def headline(self) -> str:
        if not self.ranking:
            return self._verdicts()
        best = self.flames[self.ranking[0]]
        where, error = "Near the cycle", best.error_near_cycle
        if error is None:
            where, error = "Overall", best.error_on_records
        return (
            f"{self._verdicts()} {where}, {self.ranking[0]} follows the records best, with an "
            f"error of {error:.1%}."
        )

    def _verdicts(self) -> str:
        def short(flame: ComparedFlame) -> str:
            found = flame.state.replace("_", "-")
            if flame.state == "limit_cycle":
                found = f"{flame.frequency:.4g} Hz, amplitude {flame.amplitude:.3g}"
            return " or ".join([found, *map(str, flame.alternatives)])

        if len(self.flames) > 4:
            states = Counter(flame.state.replace("_", " ") for flame in self.flames.values())
            counts = ", ".join(f"{count} {state}" for state, count in states.most_common())
            several = sum(bool(flame.alternatives) for flame in self.flames.values())
            others = f" With {several} of them, the rig has other outcomes too." if several else ""
            return f"{len(self.flames)} flames: {counts}.{others}"
        return "; ".join(f"{name}: {short(flame)}" for name, flame in self.flames.items()) + "."

    def tables(self) -> list[Table]:
        flames = self.flames.items()
        verdicts = [(n, f.state, f.frequency, f.amplitude, f.growth_rate) for n, f in flames]
        harmonics = [
            (
                name,
                *((*f.harmonics[s], None, None)[k] for s in "uq" for k in range(3)),
                f.amplitude_without_feedback,
            )
            for name, f in flames
            if f.harmonics
        ]
        orders = [f"{signal} at {k}f".replace("1f", "f") for signal in "uq" for k in (1, 2, 3)]
        where = f"{self.operating_frequency:.4g} Hz and amplitude {self.operating_amplitude:.3g}"
        ranked = [(name, self.flames[name]) for name in self.ranking]
        tables = [
            Table(
                "Verdicts",
                ("flame", "state", "frequency (Hz)", "amplitude", "growth rate (1/s)"),
                verdicts,
            ),
            Table(
                "Relative error of q on the records, the best first",
                ("flame", f"near {where}", "overall"),
                [(name, f.error_near_cycle, f.error_on_records) for name, f in ranked],
            ),
            Table(
                "Other outcomes",
                ("flame", "state", "frequency (Hz)", "amplitude", "threshold", "in range"),
                [(name, *a.model_dump().values()) for name, f in flames for a in f.alternatives],
            ),
            Table("Harmonics", ("flame", *orders, "u at f without feedback"), harmonics),
            Table(
                f"Describing functions at {where}",
                ("flame", "gain", "phase (rad)"),
                [(name, f.gain, f.phase) for name, f in flames if not f.error],
            ),
            Table("Why they differ", (), [(text,) for text in self.explanations]),
        ]
        for name, flame in flames:
            tables += agreement_tables(f"{name} against the reference", flame.reference)
        return [table for table in tables if table.rows]


def compare(
    case: CaseLike,
    flames: Sequence[str] | Mapping[str, FlameLike] | None = None,
    overrides: Overrides | None = None,
    *,
    records: TrainingLike = (),
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> CompareResult:
    """Run several flame models through the same combustor, and rank them on records.

    Parameters
    ----------
    case
        A case file, or a dict of its keys.
    flames
        Names of the case's flames, or a dict from a name to any flame. By default all flames of
        the case. One that cannot be run is listed with its error.
    overrides
        Values for dotted keys of the case.
    records
        Records of the real flame, as `train` takes them. Each model is driven with their u, and
        ranked by its error in q where that u resembles the predicted cycle.
    progress
        Called as `progress(done, total)` after each flame.
    registry
        The plugins to use, by default those that are installed.

    Returns
    -------
    CompareResult
    """
    recorded = whole_records(records, registry)
    loader = CaseLoader(load_case(case, overrides), registry)
    loader.uses(*(file for record in recorded for file in record.files))
    chosen = (
        dict(flames)
        if isinstance(flames, Mapping)
        else {n: n for n in flames or loader.case.flames}
    )
    rows: dict[str, dict[str, Any]] = {}
    solved: dict[str, tuple[Combustor, RunResult]] = {}

    def solve(name: str) -> dict[str, Any]:
        combustor = build_combustor(loader, chosen[name])
        result = run(combustor)
        kept = result.lasting | {
            "reference": result.reference,
            "alternatives": result.alternatives,
            "in_range": result.in_range,
        }
        kept["amplitude_without_feedback"] = _without_feedback(combustor, result)
        solved[name] = combustor, result
        return kept

    for name in chosen:
        rows[name] = outcome_of(lambda: solve(name))  # noqa: B023
        if progress:
            progress(len(rows), len(chosen))
    if not solved:
        first = next((f"{name}: {row['error']}" for name, row in rows.items()), "there is none")
        raise InputError(f"no flame could be run; {first}")
    results = sorted(
        (result for _, result in solved.values()), key=lambda r: r.state != "limit_cycle"
    )
    frequency = results[0].frequency or 100.0
    amplitude = results[0].amplitude if results[0].state == "limit_cycle" else None
    arrays = _describing_functions(solved, frequency, amplitude or 0.1)
    for name, value in zip(solved, arrays["describing_function"].values[:, 19], strict=True):
        rows[name] |= {"gain": abs(value), "phase": np.angle(value)}
    models = {name: combustor.flames[0] for name, (combustor, _) in solved.items()}
    ranked = rank_on_records(models, recorded, frequency, amplitude or 0.1)
    for name, (near, overall) in ranked.errors.items():
        rows[name] |= {"error_near_cycle": near, "error_on_records": overall}
    compared = {name: ComparedFlame(**row) for name, row in rows.items()}
    errors = [f"{name} failed: {flame.error}" for name, flame in compared.items() if flame.error]
    failures = [f"{name}: {text}" for name, (_, r) in solved.items() for text in r.failures]
    warnings = [text for _, result in solved.values() for text in result.warnings]
    # Where a reference makes this a test, a flame that cannot run has missed it.
    (failures if loader.case.reference else warnings).extend(errors)
    return CompareResult(
        flames=compared,
        operating_frequency=frequency,
        operating_amplitude=amplitude or 0.1,
        explanations=tuple(filter(None, map(_explanation, compared, compared.values()))),
        ranking=tuple(ranked.errors),
        time_near_cycle=ranked.time_near,
        warnings=distinct(*ranked.warnings, *warnings),
        failures=tuple(failures),
        provenance=loader.provenance(),
        arrays=arrays,
    )


def _without_feedback(combustor: Combustor, result: RunResult) -> float | None:
    orbit = orbit_of(result)
    if result.state != "limit_cycle" or orbit is None:
        return None
    balance = Balance.near(
        AcousticResponse(combustor.acoustics), combustor.flames, orbit.with_harmonics(1)
    )
    simple = balance.solved()
    return float(abs(simple.u[0, 1])) if simple else None


def _explanation(name: str, flame: ComparedFlame) -> str | None:
    alone, amplitude = flame.amplitude_without_feedback, flame.amplitude
    if not (alone and amplitude and flame.harmonics) or abs(amplitude / alone - 1) < 0.02:
        return None
    higher = flame.harmonics["u"][1:] or (0.0,)
    return (
        f"{name}: harmonics of q come back in u, harmonic {int(np.argmax(higher)) + 2} most, at "
        f"{max(higher) / amplitude:.0%} of the fundamental. That moves the amplitude from "
        f"{alone:.3g}, which its describing function alone gives, to {amplitude:.3g}."
    )


def _describing_functions(
    solved: dict[str, tuple[Combustor, RunResult]], frequency: float, amplitude: float
) -> dict[str, Variable]:
    """From a twentieth to three times the operating frequency, which is the twentieth point."""
    frequencies = frequency * np.arange(1, 61) / 20
    tables = [
        forced_harmonics(combustor.flames[0], frequencies, np.array([amplitude]), 1)[0, :, 0]
        for combustor, _ in solved.values()
    ]
    return {
        "flame": Variable(np.array(list(solved)), ("flame",)),
        "frequency": Variable(frequencies, ("frequency",), "Hz"),
        "describing_function": Variable(np.array(tables) / amplitude, ("flame", "frequency")),
    }
