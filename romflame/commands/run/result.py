"""The result that says what a combustor did."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.case.combustor import Combustor
from romflame.io.result_file import Variable
from romflame.page.tables import Table, fact_tables
from romflame.results.agreement import Agreement, against_reference, agreement_tables, complaints
from romflame.results.flame_report import (
    FlameReport,
    flame_report,
    outside_band,
    outside_range,
    unheard_harmonic,
)
from romflame.results.geometry import Geometry, geometry_of
from romflame.results.oscillation import OscillationResult, measured, named_harmonics, signal_units
from romflame.results.result import Record, distinct
from romflame.signals.classify import State, Verdict
from romflame.timedomain.loop import UNRESOLVED
from romflame.timedomain.simulation import Simulation
from romflame.timedomain.stopping import too_high


class Alternative(Record):
    """Another outcome of the same rig."""

    state: State
    frequency: float | None = None
    amplitude: float | None = None
    threshold: float | None = None
    """The amplitude that triggers it, where that is known."""
    in_range: bool = True

    def __str__(self) -> str:
        if not self.frequency:
            return "rest"
        trigger = f" (triggered from {self.threshold:.3g})" if self.threshold else ""
        beyond = "" if self.in_range else " (extrapolated)"
        return f"{self.frequency:.5g} Hz, amplitude {self.amplitude:.3g}{trigger}{beyond}"


class RunResult(OscillationResult):
    kind: ClassVar[str] = "run"
    figures: ClassVar[str | None] = "romflame.report.run:drawings"

    max_frequency: float
    flames: dict[str, FlameReport] = Field(default_factory=dict)
    layout: Geometry | None = Field(default=None, repr=False)
    in_range: bool = True
    """Whether it ended within the band and the amplitude range of every flame model."""
    verification: tuple[Agreement, ...] = ()
    facts: dict[str, Any] = Field(default_factory=dict)
    """Figures about the acoustics, such as the error of a fitted reflection."""

    alternatives: tuple[Alternative, ...] = ()
    caveats: tuple[str, ...] = ()
    """What the headline adds: why the state is undetermined, or how far to trust its figures."""

    def headline(self) -> str:
        others = f"It can also settle at {'; or at '.join(map(str, self.alternatives))}."
        return " ".join([super().headline(), *[others] * bool(self.alternatives), *self.caveats])

    def tables(self) -> list[Table]:
        columns = "state", "frequency (Hz)", "amplitude", "threshold", "in range"
        rows = [tuple(each.model_dump().values()) for each in self.alternatives]
        facts = fact_tables(self.facts) + [Table("Other outcomes", columns, rows)] * bool(rows)
        # One table for each model, with the figures of the first flame that uses it.
        first = {report.model: name for name, report in reversed(self.flames.items())}
        flames = [report.table(k) for k, report in self.flames.items() if first[report.model] == k]
        return (
            super().tables() + agreement_tables("Verification", self.verification) + flames + facts
        )


def result_of(
    simulation: Simulation, verdict: Verdict, leader: complex | None, doubts: list[str]
) -> RunResult:
    """`leader` is the leading mode at rest. Any `doubts` leave the state undetermined."""
    combustor, recorder, dt = simulation.combustor, simulation.recorder, simulation.dt
    acoustics = combustor.acoustics
    units = signal_units(acoustics)
    envelope = recorder.envelope()
    fields, arrays = measured(
        verdict, dict(zip(units, recorder.end, strict=True)), dt, combustor.case.run.harmonics
    )
    fields["growth_rate"] = leader and leader.real
    reports, failures = {}, [*doubts, _too_high(combustor, too_high(simulation))]
    beyond, caveats = list[str | None](), list[str | None]()
    for i, (port, model) in enumerate(zip(acoustics.flames, combustor.flames, strict=True)):
        name, traits, frequency = port.model, model.traits, verdict.frequency
        reports[port.name] = flame_report(
            name, traits, simulation.kernels[i], recorder.end[i], envelope[i], dt
        )
        caveats += traits.caveats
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
    if "harmonics" in fields:
        fields["harmonics"] = named_harmonics(acoustics, fields["harmonics"].values())
    if doubts:
        fields["state"] = "undetermined"
    steps, values = recorder.finished()
    middles = (np.arange(envelope.shape[1]) + 0.5) * recorder.block * dt
    arrays |= {
        "time": Variable(np.multiply(steps, dt, out=steps), ("time",), "s"),
        **{k: Variable(row, ("time",), units[k]) for k, row in zip(units, values, strict=True)},
        "envelope.time": Variable(middles, ("envelope.time",), "s"),
        "envelope": Variable(envelope[0], ("envelope.time",), units[fields["judged"]]),
        "state.acoustics": Variable(simulation.acoustic_state(), ("state.acoustic_place",)),
        "state.flames": Variable(simulation.runner.state.copy(), ("state.flame_place",)),
    }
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
        "The flame model has gain outside the band it is valid in: give it a `band` or a low-pass."
    )


def _cautions(simulation: Simulation, verdict: Verdict, leader: complex | None) -> list[str | None]:
    settings, cautions = simulation.combustor.case.run, list[str | None]()
    if verdict.state == "diverged":
        cautions.append(
            f"The run blew up at t = {simulation.time:.5g} s, and is kept up to there. "
            + (
                "Linear flames never saturate; leave run.duration out to stop in time."
                if simulation.combustor.linear
                else "The flame model does not limit the amplitude."
            )
        )
    elif verdict.state == "unsettled" and not too_high(simulation):
        key = "run.duration" if settings.duration else "run.max_duration"
        cautions.append(f"The verdict was not settled after {simulation.time:.4g} s; raise {key}.")
    elif verdict.state == "stable" and verdict.window:
        cautions.append("The amplitudes are the answer to the loudspeaker, and end when it does.")
    elif verdict.state == "growing" and not (settings.duration or simulation.combustor.linear):
        cautions.append("The amplitude had not levelled off; raise run.max_duration.")
    first, last = (leader or 0).imag / (2 * np.pi), verdict.frequency
    if first and last and verdict.state != "stable" and abs(first / last - 1) > 0.2:
        cautions.append(
            f"The growth rate is that of the mode at {first:.5g} Hz, which leads at small "
            f"amplitudes. The run ended at {last:.5g} Hz."
        )
    if verdict.frequency and verdict.window and verdict.frequency * simulation.dt > 1 / 16:
        cautions.append(
            f"A period has only {1 / (verdict.frequency * simulation.dt):.1f} steps; lower run.dt."
        )
    if unresolved := int(simulation.loop.counts[UNRESOLVED]):
        cautions.append(
            f"In {unresolved} of {simulation.steps} steps, no q agreed with the u that it causes "
            "at once. The flame model answers its newest sample too strongly, or with a jump."
        )
    return cautions
