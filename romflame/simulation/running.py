"""Stepping a combustor through time, and the result that says what it did."""

from math import ceil
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.arrays import Progress
from romflame.case.combustor import Combustor
from romflame.errors import located
from romflame.io.store import Variable
from romflame.results import Table, distinct, fact_tables
from romflame.signals.verdict import Verdict
from romflame.simulation.agreement import Agreement, against_reference, agreement_tables, complaints
from romflame.simulation.layout import Layout, layout_of
from romflame.simulation.loop import UNRESOLVED
from romflame.simulation.oscillation import (
    OscillationResult,
    measured,
    named_harmonics,
    signal_units,
)
from romflame.simulation.settling import settle
from romflame.simulation.small_amplitudes import with_small_amplitudes
from romflame.simulation.stepping import Simulation, Swing
from romflame.simulation.trust import FlameReport, flame_report, outside_band, outside_range


class RunResult(OscillationResult):
    kind: ClassVar[str] = "run"

    max_frequency: float
    flames: dict[str, FlameReport] = Field(default_factory=dict)
    layout: Layout | None = Field(default=None, repr=False)
    in_range: bool = True
    """Whether it ended within the band and the amplitude range of every flame model."""
    verification: tuple[Agreement, ...] = ()
    facts: dict[str, Any] = Field(default_factory=dict)
    """Figures about the acoustics, such as the error of a fitted reflection."""

    def tables(self) -> list[Table]:
        facts = fact_tables(self.facts)
        # One table for each model, with the figures of the first flame that uses it.
        first = {report.model: name for name, report in reversed(self.flames.items())}
        flames = [report.table(k) for k, report in self.flames.items() if first[report.model] == k]
        return (
            super().tables() + agreement_tables("Verification", self.verification) + flames + facts
        )


def simulate(
    combustor: Combustor, start: Swing | None = None, progress: Progress | None = None
) -> RunResult:
    with located(combustor.case.source):
        simulation = Simulation(combustor, start)
    verdict, settings = settle(simulation, progress), combustor.case.run
    if not settings.dt and (finer := _finer_step(simulation, verdict)):
        return simulate(combustor.running(dt=finer), start, progress)
    verdict = with_small_amplitudes(simulation, verdict)
    result = result_of(simulation, verdict)
    checks = against_reference(result, combustor.reference)
    failures = (*result.failures, *complaints(checks))
    return result.model_copy(update={"reference": checks, "failures": failures})


def _finer_step(simulation: Simulation, verdict: Verdict) -> float | None:
    """A step for a second try, if the oscillation found is too fast for the first.

    Harmonics that a coarse step folds back beat against the fundamental, so a state that is not
    periodic is believed only with many steps to a period.
    """
    if not (verdict.frequency and verdict.window) or simulation.combustor.case.run.noise:
        return None
    needed = 20 if verdict.state in ("limit_cycle", "growing", "stable") else 80
    steps = 1 / (verdict.frequency * simulation.dt)
    return simulation.dt / ceil(1.5 * needed / steps) if steps < needed else None


def result_of(simulation: Simulation, verdict: Verdict) -> RunResult:
    combustor, recorder, dt = simulation.combustor, simulation.recorder, simulation.dt
    acoustics = combustor.acoustics
    units = signal_units(acoustics)
    envelope = recorder.envelope()
    fields, arrays = measured(
        verdict, dict(zip(units, recorder.end, strict=True)), dt, combustor.case.run.harmonics
    )
    reports, failures = {}, _too_high(combustor, verdict)
    beyond: list[str | None] = []
    for i, (port, model) in enumerate(zip(acoustics.flames, combustor.flames, strict=True)):
        reports[port.name] = flame_report(
            port.model, model.traits, simulation.kernels[i], recorder.end[i], envelope[i], dt
        )
        if verdict.frequency and verdict.state != "stable":
            failures.append(outside_band(port.model, model.traits, verdict.frequency))
        if "harmonics" in fields and verdict.state != "growing":
            amplitude = fields["harmonics"][f"{port.name}.u"][0]
            beyond.append(outside_range(port.model, model.traits, amplitude))
    if "harmonics" in fields:
        fields["harmonics"] = named_harmonics(acoustics, fields["harmonics"].values())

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
    return RunResult(
        **fields,
        duration=simulation.time,
        max_frequency=acoustics.max_frequency,
        flames=reports,
        layout=layout_of(acoustics),
        facts=dict(acoustics.facts),
        in_range=not any(failures + beyond),
        failures=distinct(*failures),
        warnings=distinct(*combustor.all_warnings, *beyond, *_cautions(simulation, verdict)),
        provenance=combustor.provenance,
        arrays=arrays,
    )


def _too_high(combustor: Combustor, verdict: Verdict) -> list[str | None]:
    if not verdict.too_high:
        return []
    return [
        f"An oscillation at {verdict.too_high:.5g} Hz took over, above run.max_frequency "
        f"({combustor.acoustics.max_frequency:.5g} Hz), where the acoustic model ends. "
        "The flame model has gain outside the band it is valid in: give it a `band` or a low-pass."
    ]


def _cautions(simulation: Simulation, verdict: Verdict) -> list[str | None]:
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
    elif verdict.state == "unsettled" and not verdict.too_high:
        key = "run.duration" if settings.duration else "run.max_duration"
        cautions.append(f"The verdict was not settled after {simulation.time:.4g} s; raise {key}.")
    elif verdict.state == "stable" and verdict.window:
        cautions.append("The amplitudes are the answer to the loudspeaker, and end when it does.")
    elif verdict.state == "growing" and not (settings.duration or simulation.combustor.linear):
        cautions.append("The amplitude had not levelled off; raise run.max_duration.")
    first, last = verdict.growth_frequency, verdict.frequency
    if first and last and abs(first / last - 1) > 0.2:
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
