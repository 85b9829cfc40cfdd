"""The verdict on a measured or CFD signal, with all that only its own history can tell."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from romflame.arrays import Reals
from romflame.signals.classify import Verdict, classify, has_blown_up
from romflame.signals.damped_modes import ring_down, rising_part, strongest_modes
from romflame.signals.envelope import BLOCK_PERIODS, Envelope
from romflame.signals.interference import mains_line, whine, without_hum
from romflame.signals.spectrum import block_rms
from romflame.signals.transient import Transient


class Ended(NamedTuple):
    """A steady oscillation that stopped before the record did."""

    frequency: float
    amplitude: float
    time: float
    """When it stopped, in s from the first sample."""


class Reading(NamedTuple):
    verdict: Verdict
    signal: Reals
    """What was judged: the record without its hum."""
    notes: tuple[str, ...] = ()
    ended: Ended | None = None
    transient: Transient | None = None
    """The ring-down or the onset that the growth rate was taken from."""


def judge_record(signal: Reals, dt: float) -> Reading:
    if has_blown_up(signal):
        return Reading(Verdict("diverged"), signal)
    notes = []
    if mains := mains_line(signal, dt):
        found = f"{mains.frequency:.4g} Hz, of amplitude {mains.height:.3g}"
        if (rest := without_hum(signal, dt, mains)) is None:
            notes.append(f"The only line, at {found}, has the frequency of mains hum.")
        else:
            notes.append(f"Mains hum at {found}, was left out with its harmonics.")
            signal = rest
    if not (fast := whine(signal, dt)):
        verdict = classify(signal, dt)
    else:
        notes.append(
            f"The line at {fast.frequency:.5g} Hz has under four samples to a period, and was left "
            "out as interference. Choose it with `band` if it is the oscillation of interest."
        )
        verdict = classify(signal, dt, max_frequency=0.25 / dt)
        sizes = verdict.harmonics([signal], dt, 1)
        # What is lost under the instrument's own noise is no limit cycle.
        if (
            sizes is not None
            and abs(sizes[0, 0]) ** 2 / 2 < 0.2 * signal.var() < 2 * fast.height**2
        ):
            verdict = Verdict("stable", verdict.frequency, evidence=len(signal))
    transient = (_decay if verdict.state == "stable" else _rise)(signal, dt, verdict)
    if transient:
        mode = transient.mode
        frequency = verdict.frequency if verdict.window else mode.imag / (2 * np.pi)
        verdict = replace(verdict, frequency=frequency, growth_rate=mode.real)
    ended = _ended(signal, dt, verdict.frequency) if verdict.state == "stable" else None
    return Reading(verdict, signal, tuple(notes), ended, transient)


def _final_level(signal: Reals) -> float:
    """The rms at the end, over blocks so short that a drift adds little."""
    return float(np.median(block_rms(signal, max(len(signal) // 100, 16))[-10:]))


def _decay(signal: Reals, dt: float, verdict: Verdict) -> Transient | None:
    if np.isfinite(verdict.evidence) and verdict.evidence > 10:  # noise keeps it going
        return None
    # Where noise has taken over by the end, only what stood well above it was a decay.
    still_rings = verdict.frequency and np.isinf(verdict.evidence)
    for floor in (2 * _final_level(signal), *[0.0] * bool(still_rings)):
        found = ring_down(signal, dt, np.inf, floor, 1, None if floor else verdict.frequency)
        if found and found.mode.real < 0 and found.stands_out_of(signal):
            return found
    return None


def _rise(signal: Reals, dt: float, verdict: Verdict) -> Transient | None:
    """The mode while it was small, if the record holds that phase."""
    if not (verdict.frequency and verdict.window):
        return None
    block, level = max(8, round(2 / (verdict.frequency * dt))), _final_level(signal)
    part = rising_part(signal, block, 0.03 * level)
    if part is None and verdict.state == "growing":
        part = signal[len(signal) // 8 :]
    if part is None:
        return None
    modes = strongest_modes(part, dt, np.inf, 1, verdict.frequency)
    found = (Transient(mode, part, dt) for mode in modes if mode.real > 0)
    return next((t for t in found if verdict.state == "growing" or t.stands_out_of(signal)), None)


def _ended(signal: Reals, dt: float, frequency: float | None) -> Ended | None:
    """The limit cycle that a signal held before it fell silent, if it did."""
    levels = block_rms(signal, block := max(len(signal) // 200, 16))
    if levels[-1] > 0.3 * levels.max():
        return None
    end = int(np.flatnonzero(levels > 0.7 * levels.max())[-1]) * block
    late = 0.0
    if frequency:  # the decay began a little before the level fell
        envelope = Envelope.of(signal[: max(end, 64)], dt, frequency)
        held = envelope.time[
            envelope.amplitude > 0.97 * np.median(envelope.amplitude[len(envelope.time) // 2 :])
        ]
        end, late = round(held[-1] / dt), envelope.time[0] / 2
    before = classify(signal[:end], dt)
    sizes = before.harmonics([signal[:end]], dt, 1)
    if (
        sizes is None
        or not before.frequency
        or before.state not in ("limit_cycle", "quasi_periodic")
    ):
        return None
    if end * dt * before.frequency < 3 * BLOCK_PERIODS or end < len(signal) // 10:
        return None
    return Ended(before.frequency, float(abs(sizes[0, 0])), end * dt + late)
