"""The growth rate of small amplitudes, from a second run with the flames linearised."""

from dataclasses import replace

import numpy as np

from romflame.flame.driven import impulse_response, own_kernels
from romflame.flame.history import HistoryFlame
from romflame.flame.mean import MeanFlame
from romflame.flame.model import FlameModel
from romflame.signals.states import State
from romflame.signals.verdict import Verdict
from romflame.simulation.settling import earliest_verdict, settle
from romflame.simulation.sources import CHUNK
from romflame.simulation.stepping import Simulation

NEUTRAL = 1e-5
"""A growth rate below this, per period, is rounding in a rig without loss."""


def with_small_amplitudes(simulation: Simulation, verdict: Verdict) -> Verdict:
    """The verdict with the growth rate of small amplitudes.

    Saturation, noise and a network's rounding all blur that phase of a run. So the flames are
    linearised, by their own answer to an impulse, and stepped through it again.
    """
    combustor, dt, settings = simulation.combustor, simulation.dt, simulation.combustor.case.run
    disturbed = combustor.disturbed or settings.start or not settings.kick
    shown = verdict.growth_rate is not None and (verdict.settled or simulation.diverged)
    if verdict.too_high or (combustor.linear and shown and not disturbed):
        return verdict
    distinct = {id(model): model for model in combustor.flames}
    linearised = {key: _linearised(model, dt) for key, model in distinct.items()}
    if None in linearised.values():
        return verdict
    faint = combustor.undisturbed().with_flames([linearised[id(m)] for m in combustor.flames])  # type: ignore[misc]
    longest = max(simulation.time, 2 * earliest_verdict(faint))
    faint = faint.running(dt=dt, duration=None, max_duration=longest, start=None, kick=1e-4)
    small = settle(Simulation(faint))
    if small.growth_rate is None or small.frequency is None:
        return verdict
    grows = small.growth_rate > NEUTRAL * small.frequency
    if simulation.diverged or not (_stayed_small(simulation, verdict) or verdict.state == "stable"):
        return replace(verdict, growth_rate=small.growth_rate, growth_frequency=small.frequency)
    if verdict.state == "stable" and verdict.window:  # the answer to a loudspeaker
        return replace(verdict, growth_rate=small.growth_rate)
    # Small amplitudes do what their fastest mode does, however little of it the run has shown.
    same_mode = abs((verdict.frequency or 0) - small.frequency) < 0.02 * small.frequency
    window = verdict.window if grows and same_mode else 0
    state: State = "growing" if grows else "stable"
    return Verdict(state, True, small.frequency, small.growth_rate, window)


def _stayed_small(simulation: Simulation, verdict: Verdict) -> bool:
    """Whether the run cannot yet have felt its flames' nonlinearity."""
    combustor = simulation.combustor
    if combustor.disturbed or verdict.state not in ("growing", "unsettled"):
        return False
    return combustor.linear or abs(simulation.recorder.end[0, -CHUNK:]).max(initial=0) < 0.01


def _linearised(model: FlameModel, dt: float) -> FlameModel | None:
    if model.traits.linear:
        return model
    responses = [(impulse_response(*own), own[2]) for own in own_kernels(model, dt)]
    if not all(np.isfinite(taps).all() for taps, _ in responses):
        return None
    members = tuple(HistoryFlame.fir(taps, step) for taps, step in responses)
    return members[0] if len(members) == 1 else MeanFlame(members)
