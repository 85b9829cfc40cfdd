"""A run with all that its verdict rests on: the modes at rest, and the rig's other outcomes."""

from typing import Any

import numpy as np

from romflame.arrays import Progress
from romflame.case.combustor import Combustor
from romflame.case.schema import Start
from romflame.commands.cycles import Cycle, described
from romflame.commands.modes import trusted_frequency
from romflame.commands.run.ramps import transitions
from romflame.commands.run.result import Alternative, RunResult, result_of
from romflame.errors import located
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.freqdomain.head_start import head_start
from romflame.freqdomain.initial_condition import initial_condition
from romflame.freqdomain.linear_stability import LinearStability
from romflame.freqdomain.same_mode import is_same_mode
from romflame.signals.classify import Verdict
from romflame.timedomain.simulation import Simulation
from romflame.timedomain.stopping import settle
from romflame.timedomain.time_step import finer_step

_OSCILLATING = ("limit_cycle", "quasi_periodic", "irregular")


def simulate(
    rest: LinearStability, progress: Progress | None = None, *, hurried: bool = False
) -> RunResult:
    """Step the combustor until its verdict is settled. If `hurried`, only the end matters."""
    combustor = rest.combustor
    with located(combustor.case.source):
        start = head_start(rest) if hurried else None
        started = combustor.running(start=start) if start else combustor
        simulation, verdict = _stepped(started, rest, progress, hurried)
        lasts = len(rest.growing) or not (combustor.disturbed and verdict.state in _OSCILLATING)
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
    combustor: Combustor, rest: LinearStability, progress: Progress | None, hurried: bool = False
) -> tuple[Simulation, Verdict]:
    """Once more with a finer step, if the oscillation found is too fast for the first.

    Harmonics that a coarse step folds back beat against the fundamental, so a state that is not
    periodic is believed only if its fourth harmonic is resolved too.
    """
    simulation, settings = Simulation(combustor, initial_condition(combustor)), combustor.case.run
    verdict = settle(simulation, rest.leader, bool(len(rest.growing)), progress, hurried)
    if settings.dt or settings.noise or not (verdict.frequency and verdict.window):
        return simulation, verdict
    harmonic = 1 if verdict.state in ("limit_cycle", "growing", "stable") else 4
    if dt := finer_step(simulation.dt, harmonic * verdict.frequency, settings.tolerance):
        return _stepped(combustor.running(dt=dt), rest, progress, hurried)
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


def alternatives(result: RunResult, rest: LinearStability) -> tuple[Alternative, ...]:
    """Where the rig would settle after another disturbance, by harmonic balance."""
    combustor = rest.combustor
    if combustor.linear or not combustor.flames:
        return ()
    ranges = [model.traits.amplitude_range or (0, np.inf) for model in combustor.flames]
    largest = float(np.clip(1.5 * min(high for _, high in ranges), 0.1, 5))
    search = CycleSearch(rest, trusted_frequency(combustor), largest, thorough=False)
    found = sorted(
        (described(each, search)[0] for each in search.cycles()), key=lambda c: -c.amplitude
    )
    # A table says how a flame answers one tone, so it cannot rule a cycle out for another's sake.
    by_amplitude = any(model.traits.single_tone for model in combustor.flames)
    stable = [cycle for cycle in found if (cycle.slope < 0 if by_amplitude else cycle.stable)]
    if result.state not in ("stable", "growing"):
        reached = [cycle for cycle in stable if _distance(cycle, result) < 1]
        stable = [
            c
            for c in stable
            if c is not min(reached, key=lambda c: _distance(c, result), default=None)
        ]
    others = [
        Alternative(
            state="limit_cycle",
            frequency=cycle.frequency,
            amplitude=cycle.amplitude,
            threshold=_threshold(cycle, found, combustor.acoustics.slowest_period),
            in_range=cycle.in_range,
            pattern=cycle.pattern,
        )
        for cycle in stable
    ]
    at_rest = result.state in ("stable", "undetermined") or len(rest.growing)
    return (*others, *([] if at_rest else [Alternative(state="stable")]))


def reached_from_rest(stable: list[Cycle], combustor: Combustor) -> Cycle:
    """Which of several stable cycles wins is a matter of the transient, so a run has to tell."""
    rest = LinearStability(combustor.undisturbed())
    if len(stable) == 1 or not len(rest.growing):
        return stable[0]
    result = simulate(rest, hurried=True)
    return min(stable, key=lambda cycle: _distance(cycle, result))


def _distance(cycle: Cycle, result: RunResult) -> float:
    """Below 1 for the same cycle, even if noise or a loudspeaker has moved it."""
    if not (result.frequency and result.amplitude):
        return np.inf
    return max(
        abs(cycle.frequency / result.frequency - 1) / 0.03,
        abs(np.log(cycle.amplitude / result.amplitude)) / 0.4,
        cycle.pattern.distance(result.pattern) / 0.5 if cycle.pattern and result.pattern else 0,
    )


def _threshold(cycle: Cycle, found: list[Cycle], period: float) -> float | None:
    """The largest cycle of the same mode below it that repels."""
    order = cycle.pattern and cycle.pattern.order
    below = (c for c in found if c.slope > 0 and c.amplitude < cycle.amplitude)
    alike = (c for c in below if (c.pattern and c.pattern.order) == order)
    return max(
        (c.amplitude for c in alike if is_same_mode(c.frequency, cycle.frequency, period)),
        default=None,
    )
