"""The result that says what a combustor did."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.case.combustor import Combustor
from romflame.commands.run.levels import level_table, levels
from romflame.commands.run.ramps import Transition, transition_tables
from romflame.flame.traits import Traits
from romflame.freqdomain.same_mode import is_same_mode
from romflame.freqdomain.undetermined import NEAR_REST
from romflame.io.result_file import Variable
from romflame.page.tables import Table, fact_tables
from romflame.results.agreement import Agreement, against_reference, agreement_tables, complaints
from romflame.results.flame_report import (
    FlameReport,
    flame_report,
    one_of_each_kind,
    outside_band,
    outside_range,
    unheard_harmonic,
)
from romflame.results.geometry import Geometry, geometry_of
from romflame.results.oscillation import OscillationResult, measured, named_harmonics, signal_units
from romflame.results.pattern import Pattern, pattern_of
from romflame.results.result import Record, distinct
from romflame.signals.classify import OSCILLATING, State, Verdict
from romflame.timedomain.loop import UNRESOLVED
from romflame.timedomain.simulation import Simulation
from romflame.timedomain.stopping import too_high

_NAMED = 4
"""How many other outcomes the headline spells out."""


class Alternative(Record):
    """Another outcome of the same rig."""

    state: State
    """A limit cycle, or rest."""
    frequency: float | None = None
    """Of the cycle, in Hz."""
    amplitude: float | None = None
    """Of the cycle's u, at the fundamental."""
    threshold: float | None = None
    """The amplitude that triggers it, where that is known."""
    in_range: bool = True
    """Whether it lies within the coverage of every flame model."""
    pattern: Pattern | None = None
    """Its shape around a ring."""

    def __str__(self) -> str:
        beyond = "" if self.in_range else " (extrapolated)"
        if not self.frequency:
            return f"rest{beyond}"
        trigger = f" (triggered from {self.threshold:.3g})" if self.threshold else ""
        shape = f", {self.pattern}" if self.pattern else ""
        return f"{self.frequency:.5g} Hz, amplitude {self.amplitude:.3g}{shape}{trigger}{beyond}"


class RunResult(OscillationResult):
    """What a combustor did when it was stepped through time, as `run` returns it."""

    kind: ClassVar[str] = "run"
    figures: ClassVar[str | None] = "romflame.report.run:drawings"

    max_frequency: float
    """Where the acoustic model ends, in Hz."""
    flames: dict[str, FlameReport] = Field(default_factory=dict)
    """For each flame, how its model was run and how far the run left its coverage."""
    layout: Geometry | None = Field(default=None, repr=False)
    """The ducts and their mean flow, for drawings."""
    pattern: Pattern | None = None
    """The shape of the oscillation around a ring, whose loudest burner is the one judged."""
    onset: Transition | None = None
    """When a ramp made rest unstable, and when the oscillation appeared."""
    extinction: Transition | None = None
    """When a ramp made rest stable, and when the oscillation died."""
    rms: dict[str, float] | None = None
    """The level of each signal about its mean, if noise drives the run."""
    rms_error: float | None = None
    """The standard error of the judged signal's level, relative to that."""
    in_range: bool = True
    """Whether it ended within the band and the amplitude range of every flame model."""
    verification: tuple[Agreement, ...] = ()
    """The checks that `verify` made."""
    facts: dict[str, Any] = Field(default_factory=dict)
    """Figures about the acoustics, such as the error of a fitted reflection."""
    alternatives: tuple[Alternative, ...] = ()
    """Where the same rig would settle after another disturbance."""
    caveats: tuple[str, ...] = ()
    """What the headline adds: why the state is undetermined, or how far to trust its figures."""

    def headline(self) -> str:
        sentences = [super().headline()]
        if self.pattern:
            sentences.append(f"Around the ring it is {self.pattern}.")
        if self.onset:
            sentences.append(self.onset.sentence("unstable", "passes"))
        if self.extinction:
            sentences.append(self.extinction.sentence("stable", "falls below"))
        if self.rms and self.state == "stable":
            sentences.append(f"Noise keeps {self.judged} at {self.rms[self.judged]:.3g} rms.")
        if self.alternatives:
            named, more = self.alternatives[:_NAMED], len(self.alternatives[_NAMED:])
            places = [*map(str, named), *[f"{more} more"] * bool(more)]
            sentences.append(f"It can also settle at {'; or at '.join(places)}.")
        return " ".join([*sentences, *self.caveats])

    def tables(self) -> list[Table]:
        columns: tuple[str, ...] = (
            "state",
            "frequency (Hz)",
            "amplitude",
            "threshold",
            "in range",
            "pattern",
        )
        rows: list[tuple[object, ...]] = [
            (a.state, a.frequency, a.amplitude, a.threshold, a.in_range, str(a.pattern or ""))
            for a in self.alternatives
        ]
        if not any(each.pattern for each in self.alternatives):
            columns, rows = columns[:-1], [row[:-1] for row in rows]
        facts = fact_tables(self.facts) + [Table("Other outcomes", columns, rows)] * bool(rows)
        figures = [self.pattern.table()] if self.pattern else []
        if self.rms:
            units = {name: self.arrays[name].units for name in self.rms}
            figures.append(level_table(self.rms, units, self.rms_error or 0))
        figures += transition_tables({"onset": self.onset, "extinction": self.extinction})
        # One table for each model, with the figures of the first flame that uses it.
        first = {report.model: name for name, report in reversed(self.flames.items())}
        flames = [report.table(k) for k, report in self.flames.items() if first[report.model] == k]
        return (
            super().tables()
            + figures
            + agreement_tables("Verification", self.verification)
            + flames
            + facts
        )


def result_of(
    simulation: Simulation, verdict: Verdict, leader: complex | None, doubts: list[str]
) -> RunResult:
    """`leader` is the leading mode at rest. Any `doubts` leave the state undetermined."""
    combustor, recorder, dt = simulation.combustor, simulation.recorder, simulation.dt
    acoustics = combustor.acoustics
    units = signal_units(acoustics)
    envelope, judged = recorder.envelope(), simulation.judged
    signals = dict(zip(units, recorder.end, strict=True))
    fields, arrays = measured(verdict, signals, dt, combustor.case.run.harmonics, judged)
    fields |= levels(simulation, verdict, leader, list(units))
    fields["growth_rate"] = leader and leader.real
    beyond_limit = too_high(simulation) if verdict.state == "unsettled" else None
    reports, failures = {}, [*doubts, _too_high(combustor, beyond_limit)]
    beyond, caveats, notes = list[str | None](), [_unresolved(simulation)], list[str | None]()
    for i, (port, model) in enumerate(zip(acoustics.flames, combustor.flames, strict=True)):
        name, traits, frequency = port.model, model.traits, verdict.frequency
        reports[port.name] = flame_report(
            name, traits, simulation.kernels[i], recorder.end[i], envelope[i], dt
        )
        caveats += traits.caveats
        if leader and not doubts:
            notes.append(_not_at_rest(name, traits, leader.imag / (2 * np.pi)))
        if frequency and verdict.state != "stable":
            failures.append(outside_band(name, traits, frequency))
        if frequency and "harmonics" in fields and verdict.state != "growing":
            u = fields["harmonics"][f"{port.name}.u"]
            beyond.append(outside_range(name, traits, u[0], frequency))
            caveats.append(unheard_harmonic(name, traits, frequency, u))
        elif verdict.state != "stable":
            # Every run passes through small amplitudes, so only the upper end counts.
            reached = float(abs(recorder.end[i, -recorder.block :]).max(initial=0))
            if reached > (traits.amplitude_range or (0, np.inf))[1]:
                beyond.append(outside_range(name, traits, reached))
    beyond, caveats = one_of_each_kind(beyond), one_of_each_kind(caveats)
    if "harmonics" in fields:
        fields["harmonics"] = named_harmonics(acoustics, fields["harmonics"].values(), judged)
        fields["pattern"] = pattern_of(acoustics, arrays["harmonics"].values[:, 0])
    if doubts:
        fields["state"] = "undetermined"
    steps, values = recorder.finished()
    middles = (np.arange(envelope.shape[1]) + 0.5) * recorder.block * dt
    arrays |= {
        "time": Variable(np.multiply(steps, dt, out=steps), ("time",), "s"),
        **{k: Variable(row, ("time",), units[k]) for k, row in zip(units, values, strict=True)},
        "envelope.time": Variable(middles, ("envelope.time",), "s"),
        "envelope": Variable(envelope[judged], ("envelope.time",), units[fields["judged"]]),
        "state.acoustics": Variable(simulation.acoustic_state(), ("state.acoustic_place",)),
        "state.flames": Variable(simulation.runner.state.copy(), ("state.flame_place",)),
    }
    for i, ramp in enumerate(combustor.case.run.ramps):
        unit = "1/s" if ramp.quantity == "damping" else "1"
        arrays[f"ramp.{i}.{ramp.quantity}"] = Variable(ramp.at(middles), ("envelope.time",), unit)
    own = {text for model in combustor.flames for text in model.traits.caveats}
    result = RunResult(
        **fields,
        duration=simulation.time,
        max_frequency=acoustics.max_frequency,
        flames=reports,
        layout=geometry_of(acoustics),
        facts=dict(acoustics.facts),
        in_range=not any(failures + beyond),
        failures=distinct(*failures),
        caveats=distinct(*failures, *beyond, *caveats),
        warnings=distinct(
            *combustor.all_warnings,
            *beyond,
            *(text for text in caveats if text not in own),
            *one_of_each_kind(notes),
            *_cautions(simulation, verdict, leader),
        ),
        provenance=combustor.provenance,
        arrays=arrays,
    )
    checks = against_reference(result, combustor.reference)
    failed = (*result.failures, *complaints(checks))
    return result.model_copy(update={"reference": checks, "failures": failed})


def _too_high(combustor: Combustor, frequency: float | None) -> str | None:
    if not frequency:
        return None
    return (
        f"An oscillation at {frequency:.5g} Hz took over, above run.max_frequency "
        f"({combustor.acoustics.max_frequency:.5g} Hz), where the acoustic model ends. "
        "A flame model or a controller has gain up there. If that is real, raise "
        "run.max_frequency. If not, give it a `band`, a low-pass or a `filter`."
    )


def _not_at_rest(name: str, traits: Traits, frequency: float) -> str | None:
    smallest, _ = traits.coverage.amplitudes_at(frequency) or (0, 0)
    if smallest <= NEAR_REST:
        return None
    return (
        f"The growth rate is extrapolated: the flame model {name!r} covers only amplitudes from "
        f"{smallest:.2g}."
    )


def _unresolved(simulation: Simulation) -> str | None:
    if not (count := int(simulation.loop.counts[UNRESOLVED])):
        return None
    return (
        f"In {count} of {simulation.steps} steps, no q agreed with the u that it causes at once. "
        "The flame model answers its newest sample too strongly, or with a jump."
    )


def _cautions(simulation: Simulation, verdict: Verdict, leader: complex | None) -> list[str | None]:
    settings, cautions = simulation.combustor.case.run, list[str | None]()
    if verdict.state == "diverged":
        cautions.append(
            f"The run blew up at t = {simulation.time:.5g} s, and is kept up to there. "
            + (
                "Linear flames never saturate; leave run.duration out to stop in time."
                if all(model.traits.linear for model in simulation.combustor.flames)
                else "The flame model does not limit the amplitude."
            )
        )
    elif verdict.state == "unsettled" and not too_high(simulation):
        key = "run.duration" if settings.duration else "run.max_duration"
        cautions.append(f"The verdict was not settled after {simulation.time:.4g} s; raise {key}.")
    elif verdict.state == "stable" and verdict.window:
        cautions.append("The amplitudes are the response to the loudspeaker, and end with it.")
    elif verdict.state == "growing" and not (settings.duration or simulation.combustor.linear):
        cautions.append("The amplitude had not levelled off; raise run.max_duration.")
    first, last = (leader or 0).imag / (2 * np.pi), verdict.frequency
    period = simulation.combustor.acoustics.slowest_period
    if first and last and verdict.state in OSCILLATING and not is_same_mode(first, last, period):
        cautions.append(
            f"The growth rate is that of the mode at {first:.5g} Hz, which leads at small "
            f"amplitudes. The run ended at {last:.5g} Hz."
        )
    if verdict.frequency and verdict.window and verdict.frequency * simulation.dt > 1 / 16:
        cautions.append(
            f"A period has only {1 / (verdict.frequency * simulation.dt):.1f} steps; lower run.dt."
        )
    if settings.ramps and not settings.noise:
        cautions.append(
            "Without run.noise, the delay of an onset depends on the kick and on rounding."
        )
    return cautions
