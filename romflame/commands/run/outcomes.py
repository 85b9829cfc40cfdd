"""Stepping a combustor to its outcome, with the modes at rest that the verdict needs."""

from typing import Any

import numpy as np

from romflame.arrays import Progress
from romflame.case.combustor import Combustor
from romflame.case.schema import Start
from romflame.commands.cycles import Cycle
from romflame.commands.run.ramps import transitions
from romflame.commands.run.result import RunResult, result_of
from romflame.errors import located
from romflame.freqdomain.head_start import head_start
from romflame.freqdomain.initial_condition import initial_condition
from romflame.freqdomain.linear_stability import LinearStability
from romflame.signals.classify import OSCILLATING, Verdict
from romflame.timedomain.simulation import Simulation
from romflame.timedomain.stopping import settle
from romflame.timedomain.time_step import finer_step


def simulate(
    rest: LinearStability,
    progress: Progress | None = None,
    *,
    hurried: bool = False,
    at_least: float = 0.0,
) -> RunResult:
    """Step the combustor until its verdict is settled, and for `at_least` so many seconds.

    If `hurried`, only the end matters, and the linear growth may be skipped.
    """
    combustor = rest.combustor
    with located(combustor.case.source):
        start = head_start(rest) if hurried else None
        started = combustor.running(start=start) if start else combustor
        simulation, verdict = _stepped(started, rest, progress, hurried, at_least)
        lasts = len(rest.growing) or not (combustor.disturbed and verdict.state in OSCILLATING)
        if not lasts and _dies_undisturbed(result_of(simulation, verdict, None, []), rest):
            noisy = combustor.case.run.noise and rest.leader
            at_rest = Verdict("stable", (rest.leader or 0).imag / (2 * np.pi))
            forced = Verdict("stable", verdict.frequency, verdict.window)
            verdict = (
                forced
                if any(t.amplitude for t in combustor.acoustics.tones) or not noisy
                else at_rest
            )
        result = result_of(simulation, verdict, rest.leader, rest.doubts(verdict.state == "stable"))
        if not combustor.case.run.ramps:
            return result
        envelope = (result.arrays[name].values for name in ("envelope.time", "envelope"))
        return result.model_copy(update=transitions(combustor, *envelope))


def _stepped(
    combustor: Combustor,
    rest: LinearStability,
    progress: Progress | None,
    hurried: bool = False,
    at_least: float = 0.0,
) -> tuple[Simulation, Verdict]:
    """Once more with a finer step, if the oscillation found is too fast for the first.

    Harmonics that a coarse step folds back beat against the fundamental, so a state that is not
    periodic is believed only if its fourth harmonic is resolved too.
    """
    simulation, settings = Simulation(combustor, initial_condition(combustor)), combustor.case.run
    if at_least:
        simulation.run_to(at_least, settings.max_duration, progress=progress)
    verdict = settle(simulation, rest.leader, bool(len(rest.growing)), progress, hurried)
    periodic = verdict.state in ("limit_cycle", "growing", "stable")
    if settings.dt or not (verdict.frequency and verdict.window):
        return simulation, verdict
    harmonic = 1 if periodic or settings.noise else 4
    if dt := finer_step(simulation.dt, harmonic * verdict.frequency, settings.tolerance):
        return _stepped(combustor.running(dt=dt), rest, progress, hurried, at_least)
    return simulation, verdict


def final_oscillation(result: RunResult) -> dict[str, Any] | None:
    """The keys of `run.start` that carry on where this run ended."""
    if not (result.harmonics and result.flames):
        return None
    flames = len(result.flames)
    u, q = result.arrays["harmonics"].values[: 2 * flames, 0].reshape(2, flames)
    pairs = [[z.real, z.imag] for z in q.tolist()]
    return {"frequency": result.frequency, "amplitude": float(abs(u).max()), "q": pairs}


def _dies_undisturbed(result: RunResult, rest: LinearStability) -> bool:
    """Whether an oscillation is only the answer to noise or a loudspeaker, and stops with it."""
    if (start := final_oscillation(result)) is None:
        return True
    released = rest.combustor.undisturbed().running(
        start=Start(**start), duration=None, max_duration=30.0
    )
    return _stepped(released, rest, None)[1].state == "stable"


def reached_from_rest(stable: list[Cycle], combustor: Combustor) -> Cycle:
    """Which of several stable cycles wins is a matter of the transient, so a run has to tell."""
    rest = LinearStability(combustor.undisturbed())
    if len(stable) == 1 or not len(rest.growing):
        return stable[0]
    result = simulate(rest, hurried=True)
    return min(stable, key=lambda cycle: distance(cycle, result))


def distance(cycle: Cycle, result: RunResult) -> float:
    """Below 1 for the same cycle, even if noise or a loudspeaker has moved it."""
    if not (result.frequency and result.amplitude):
        return np.inf
    return max(
        abs(cycle.frequency / result.frequency - 1) / 0.03,
        abs(np.log(cycle.amplitude / result.amplitude)) / 0.4,
        cycle.pattern.distance(result.pattern) / 0.5 if cycle.pattern and result.pattern else 0,
    )
