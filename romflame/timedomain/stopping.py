"""Running a simulation to its end: a given duration, or until its verdict is settled."""

from dataclasses import replace
from itertools import takewhile
from math import ceil, inf, log, pi, sin

import numpy as np

from romflame.arrays import Progress
from romflame.case.combustor import Combustor
from romflame.signals.classify import State, Verdict, classify
from romflame.signals.envelope import BLOCK_PERIODS
from romflame.signals.spectrum import Spectrum
from romflame.signals.trend import DRIFT
from romflame.timedomain.levelling import SETTLED, course_of, was_level
from romflame.timedomain.simulation import BLOWN_UP, Simulation
from romflame.timedomain.sources import CHUNK, kick_duration

_SMALL = 0.01
"""An amplitude of u at which a flame is taken to be linear, unless the signal shows otherwise."""
_LINEAR_ENOUGH = 10.0  # a linear system that has reached this u has shown what it does
_DECAYS_FOR_A_LEVEL = 100
"""The decay times after which the rms of a mode that noise drives is known to 5%."""
_ENOUGH_EVIDENCE = {"irregular": 100, "limit_cycle": 40, "quasi_periodic": 40, "stable": 40}
"""The independent points that a settled state needs, if it rests on statistics."""


def earliest_verdict(combustor: Combustor, periods: int = 40, memories: int = 3) -> float:
    """When every disturbance is over, and has been through the flames and the ducts many times."""
    acoustics = combustor.acoustics
    memory = max((model.traits.memory for model in combustor.models), default=0)
    switches = [tone.stop or tone.start for tone in acoustics.tones]
    quiet_from = kick_duration(acoustics) + max(switches, default=0)
    ramps = max((ramp.stop for ramp in combustor.case.run.ramps), default=0)
    return ramps + 2 * quiet_from + memories * memory + periods * acoustics.slowest_period


def settle(
    simulation: Simulation,
    leader: complex | None,
    grows: bool,
    progress: Progress | None = None,
    hurried: bool = False,
) -> Verdict:
    """`leader` is the leading mode of small amplitudes, which `grows` or not.

    If `hurried`, nobody looks at the signal, so a kick that dies away is not followed for long.
    """
    combustor, settings = simulation.combustor, simulation.combustor.case.run
    if settings.duration:
        simulation.run_to(settings.duration, settings.duration, BLOWN_UP, progress)
        return Verdict("unsettled") if too_high(simulation) else _verdict(simulation, leader, grows)
    from_rest = not (combustor.disturbed or settings.start or settings.kick > 0.1)
    from_rest &= grows or not settings.ramps
    limit = _LINEAR_ENOUGH if combustor.linear and combustor.models and from_rest else BLOWN_UP
    time, looks = earliest_verdict(combustor), list[tuple[State, float]]()
    if grows and settings.start and not combustor.disturbed:
        time = earliest_verdict(combustor, 3 * BLOCK_PERIODS, memories=1)
    elif grows and leader and not settings.start:
        time = max(time, log(1000) / leader.real)
    elif hurried and from_rest and not grows:
        time = earliest_verdict(combustor, BLOCK_PERIODS, memories=1)
    elif settings.noise and leader and leader.real < 0:
        time += _DECAYS_FOR_A_LEVEL / -leader.real
    time = max(time, simulation.time)
    period = max(combustor.acoustics.slowest_period, 2 * pi / ((leader or 0).imag or inf))
    block = ceil(BLOCK_PERIODS * period / simulation.dt)
    can_level = not (settings.noise or combustor.linear)
    while True:
        time = min(time, settings.max_duration)
        simulation.run_to(time, settings.max_duration, limit, progress)
        ended = simulation.diverged or time == settings.max_duration
        course = course_of(simulation.signal, block) if can_level and not ended else "uneven"
        if course == "moving" and (grows or not _is_small(simulation)):
            time *= 1.1
            continue
        if too_high(simulation):
            return Verdict("unsettled")
        verdict = _verdict(simulation, leader, grows)
        periodic = course == "level" and verdict.state == "limit_cycle"
        if ended or (periodic and was_level(simulation.signal, block, verdict.window)):
            return verdict
        sizes = verdict.harmonics([simulation.signal], simulation.dt, 1)
        looks.append((verdict.state, 0.0 if sizes is None else abs(sizes[0, 0])))
        if _is_settled(simulation, verdict, looks):
            return verdict
        time *= 1.15 if verdict.state in ("limit_cycle", "stable") or course == "level" else 1.4


def _is_settled(simulation: Simulation, verdict: Verdict, looks: list[tuple[State, float]]) -> bool:
    """`looks` holds the state and the amplitude at each look so far, this one included."""
    if simulation.combustor.linear:
        return verdict.state == "growing" or bool(verdict.window) == _forced(simulation)
    if verdict.state == "stable" and not simulation.combustor.disturbed:
        return _is_small(simulation)
    # Two looks must agree, since an amplitude also stands still where it turns.
    agreeing = len(list(takewhile(lambda look: look[0] == verdict.state, reversed(looks))))
    if agreeing < 2 or verdict.evidence <= _ENOUGH_EVIDENCE.get(verdict.state, np.inf):
        return False
    moved = abs(looks[-1][1] - looks[-2][1]) > SETTLED * looks[-1][1]
    return not moved or agreeing > 3 or verdict.evidence < np.inf


def _verdict(simulation: Simulation, leader: complex | None, grows: bool) -> Verdict:
    combustor, settings, dt = simulation.combustor, simulation.combustor.case.run, simulation.dt
    signal, frequency = (
        simulation.signal,
        None if leader is None else leader.imag / (2 * np.pi),
    )
    last_block = round(1.5 * BLOCK_PERIODS / (frequency * dt)) if frequency else 0
    # Small amplitudes do what their leading mode does, however little of it the run has shown.
    linear = Verdict("stable", frequency)
    if grows:
        linear = Verdict("growing", frequency, last_block if 2 * last_block < len(signal) else 0)
    if simulation.diverged:
        blown_up = settings.duration or not combustor.linear or (settings.ramps and not grows)
        return Verdict("diverged", frequency if grows else None) if blown_up else linear
    small = combustor.linear or _is_small(simulation)
    can_saturate = grows and not combustor.linear and leader and leader.real * simulation.time > 1
    if small and not can_saturate and (grows or not _forced(simulation)):
        return linear
    rounding = None if settings.noise else _rounding(combustor)
    verdict = classify(signal, dt, rounding, combustor.acoustics.max_frequency)
    if small and not grows:  # the answer to a loudspeaker
        return replace(verdict, state="stable") if verdict.state == "limit_cycle" else linear
    if verdict.state == "stable" and not grows:
        return replace(linear, evidence=verdict.evidence)
    if verdict.state == "stable" and settings.noise and verdict.evidence < np.inf:
        # The mode grows, but the noise is so strong that no amplitude stands out.
        return replace(
            verdict, state="irregular", window=len(signal) // 3 * bool(verdict.frequency)
        )
    if verdict.state in ("stable", "unsettled", "growing") and small:
        return linear
    hardly_moves = grows and leader and leader.real * simulation.time < 10 * DRIFT
    if verdict.state == "stable" or (verdict.state == "limit_cycle" and hardly_moves):
        return replace(verdict, state="unsettled")
    return verdict


def _rounding(combustor: Combustor) -> float:
    return 30 * max([1e-18, *(model.traits.noise_floor for model in combustor.models)])


def _is_small(simulation: Simulation) -> bool:
    recent = max(CHUNK, round(8 * simulation.combustor.acoustics.slowest_period / simulation.dt))
    signal = simulation.signal
    level = abs(signal[-min(recent, len(signal) // 3 + 1) :]).max(initial=0)
    return bool(level < max(_SMALL, _rounding(simulation.combustor)))


def _forced(simulation: Simulation) -> bool:
    tones = simulation.combustor.acoustics.tones
    return any(tone.amplitude and (tone.stop or np.inf) > simulation.time for tone in tones)


def too_high(simulation: Simulation) -> float | None:
    """The frequency of an oscillation that has taken over above the limit of the acoustics."""
    combustor, signal = simulation.combustor, simulation.signal
    recent, limit = (
        signal[-(64 if simulation.diverged else 1024) :],
        combustor.acoustics.max_frequency,
    )
    kicked = abs(simulation.recorder.beginning[simulation.judged, :CHUNK]).max(initial=0)
    # The kick's own edge reaches beyond the limit, and a flame's NaN is no oscillation.
    least = _LINEAR_ENOUGH / 10 if simulation.diverged else 0.1 * kicked
    if len(recent) < 64 or abs(recent).max() < max(least, _rounding(combustor)):
        return None
    if simulation.diverged:  # growth this fast leaves no line in a spectrum
        frequency = np.count_nonzero(np.diff(recent > 0)) / (2 * len(recent) * simulation.dt)
        return frequency if frequency > limit + 1 / (len(recent) * simulation.dt) else None
    # Such a line has an eighth of the variance or more, which shows in the steps between samples.
    level = recent.std()
    if np.diff(recent).std() < 0.5 * level * sin(pi * limit * simulation.dt):
        return None
    frequencies, heights = Spectrum.of(recent, simulation.dt).lines(0.5 * level)
    return float(frequencies[0]) if len(heights) and frequencies[0] > limit else None
