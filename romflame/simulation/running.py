"""`run`: step a combustor through time, and say what it does."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.errors import located
from romflame.io.store import Variable
from romflame.results import Table
from romflame.settings import Overrides
from romflame.signals.verdict import Verdict
from romflame.simulation.layout import Layout, layout_of
from romflame.simulation.loop import UNRESOLVED
from romflame.simulation.oscillation import (
    OscillationResult,
    measured,
    named_harmonics,
    signal_units,
)
from romflame.simulation.settling import settle
from romflame.simulation.stepping import Simulation
from romflame.simulation.trust import FlameReport, flame_report, outside_band, outside_range


class RunResult(OscillationResult):
    kind: ClassVar[str] = "run"

    max_frequency: float
    flames: dict[str, FlameReport] = Field(default_factory=dict)
    layout: Layout | None = Field(default=None, repr=False)

    def tables(self) -> list[Table]:
        return super().tables() + [report.table(name) for name, report in self.flames.items()][:4]


def run(
    case: CaseLike | Combustor,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    progress: Progress | None = None,
) -> RunResult:
    """Kick the combustor, step it through time, and judge what it does."""
    combustor = load_combustor(case, flame, overrides)
    simulation = started(combustor)
    verdict = settle(simulation, progress)
    if combustor.case.run.noise and combustor.case.run.kick:
        # Noise hides the small-amplitude phase; without it the same rig shows it exactly.
        quiet = combustor.case.updated({"run.noise": 0.0, "run.duration": None})
        clean = settle(started(replace(combustor, case=quiet)))
        verdict = replace(verdict, growth_rate=clean.growth_rate)
    return result_of(simulation, verdict)


def started(combustor: Combustor) -> Simulation:
    settings = combustor.case.run
    with located(combustor.case.source):
        return Simulation(combustor, settings.duration or settings.max_duration)


def result_of(simulation: Simulation, verdict: Verdict) -> RunResult:
    combustor, recorder, dt = simulation.combustor, simulation.recorder, simulation.dt
    acoustics = combustor.acoustics
    units = signal_units(acoustics)
    envelope = recorder.envelope()
    fields, arrays = measured(
        verdict, dict(zip(units, recorder.end, strict=True)), dt, combustor.case.run.harmonics
    )
    reports, failures = {}, _too_high(combustor, verdict)
    warnings: list[str | None] = [*combustor.all_warnings]
    for i, (port, model) in enumerate(zip(acoustics.flames, combustor.flames, strict=True)):
        reports[port.name] = flame_report(
            port.model, model.traits, simulation.kernels[i], recorder.end[i], envelope[i], dt
        )
        if verdict.frequency and verdict.state != "stable":
            failures.append(outside_band(port.model, model.traits, verdict.frequency))
        if "harmonics" in fields and verdict.state != "growing":
            amplitude = fields["harmonics"][f"{port.name}.u"][0]
            warnings.append(outside_range(port.model, model.traits, amplitude))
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
        failures=tuple(dict.fromkeys(filter(None, failures))),
        warnings=tuple(dict.fromkeys(filter(None, warnings + _cautions(simulation, verdict)))),
        provenance=combustor.provenance,
        arrays=arrays,
    )


def _too_high(combustor: Combustor, verdict: Verdict) -> list[str | None]:
    if not verdict.too_high:
        return []
    return [
        f"An oscillation at {verdict.too_high:.5g} Hz took over, above run.max_frequency "
        f"({combustor.acoustics.max_frequency:.5g} Hz), where plane waves end. The flame model has "
        "gain outside the band it is valid in: give it a `band` or a low-pass."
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
