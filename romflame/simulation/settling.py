"""Running a simulation to its end: a given duration, or until its verdict is settled."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from romflame.arrays import Progress
from romflame.case.combustor import Combustor
from romflame.signals.verdict import Verdict, judge, judge_state
from romflame.simulation.sources import kick_duration
from romflame.simulation.stepping import BLOWN_UP, Simulation

_LINEAR_ENOUGH = 10.0  # a linear system that has reached this u has shown what it does
_SAME_HEIGHT = 0.02  # above the jitter of sampled peaks


def _arguments(simulation: Simulation) -> dict[str, Any]:
    combustor, recorder = simulation.combustor, simulation.recorder
    return {
        "signal": recorder.end[0],
        "dt": simulation.dt,
        "beginning": recorder.beginning[0],
        "noisy": combustor.case.run.noise > 0,
        "linear": combustor.linear and not _forced(simulation),
        "floor": 30 * max([1e-18, *(model.traits.noise_floor for model in combustor.flames)]),
        "max_frequency": combustor.acoustics.max_frequency,
    }


def _forced(simulation: Simulation) -> bool:
    tones = simulation.combustor.acoustics.tones
    return any(tone.amplitude and (tone.stop or inf) > simulation.time for tone in tones)


def _run_to(
    simulation: Simulation, time: float, total: float, limit: float, progress: Progress | None
) -> None:
    goal = max(1, round(time / simulation.dt))
    while simulation.steps < goal and not simulation.diverged:
        simulation.advance(goal, limit)
        if progress:
            progress(simulation.time, total)


def earliest_verdict(combustor: Combustor) -> float:
    """When every disturbance is over, and has been through the flames and the ducts many times."""
    acoustics = combustor.acoustics
    memory = max((model.traits.memory for model in combustor.flames), default=0)
    switches = [tone.stop or tone.start for tone in acoustics.tones]
    quiet_from = kick_duration(acoustics) + max(switches, default=0)
    return 2 * quiet_from + 3 * memory + 40 * acoustics.slowest_period


def settle(simulation: Simulation, progress: Progress | None = None) -> Verdict:
    combustor, settings = simulation.combustor, simulation.combustor.case.run
    if settings.duration:
        _run_to(simulation, settings.duration, settings.duration, BLOWN_UP, progress)
    else:
        limit = _LINEAR_ENOUGH if combustor.linear and combustor.flames else BLOWN_UP
        if combustor.disturbed or settings.start or settings.kick > 0.1:
            limit = BLOWN_UP
        time, previous = earliest_verdict(combustor), None
        while True:
            time = min(time, settings.max_duration)
            _run_to(simulation, time, settings.max_duration, limit, progress)
            if simulation.diverged or time == settings.max_duration:
                break
            verdict = judge_state(**_arguments(simulation))
            # Two looks must agree, since an amplitude also stands still where it turns.
            if verdict.settled and (
                verdict.state == previous or verdict.too_high or combustor.linear
            ):
                break
            previous = verdict.state
            time *= 1.15 if verdict.state in ("limit_cycle", "stable") else 1.4
    if simulation.time < 1.2 * kick_duration(combustor.acoustics) and not simulation.diverged:
        return Verdict("unsettled")
    verdict = judge(**_arguments(simulation), blown_up=simulation.diverged)
    if simulation.diverged and (settings.duration or not combustor.linear):
        return replace(verdict, state="diverged", window=0)
    if _forced(simulation) and verdict.state == "limit_cycle" and _dies_unforced(simulation):
        return replace(verdict, state="stable")
    return verdict


def _arrival(simulation: Simulation) -> float:
    """The time from which the envelope has stayed at its last height."""
    recorder = simulation.recorder
    envelope = recorder.envelope()[0]
    away = np.flatnonzero(np.abs(envelope - envelope[-1:]) > _SAME_HEIGHT * envelope[-1:])
    return float(away.max(initial=0) + 2) * recorder.block * simulation.dt


def _dies_unforced(simulation: Simulation) -> bool:
    """Whether a periodic state is only the answer to a loudspeaker, and stops when that does."""
    combustor = simulation.combustor
    release = min(max(_arrival(simulation), earliest_verdict(combustor)), simulation.time)
    tones = [
        replace(tone, stop=min(tone.stop or inf, release)) for tone in combustor.acoustics.tones
    ]
    released = replace(combustor, acoustics=replace(combustor.acoustics, tones=tuple(tones)))
    released = released.running(duration=None, max_duration=2 * release + 30)
    return settle(Simulation(released, simulation.start)).state == "stable"
