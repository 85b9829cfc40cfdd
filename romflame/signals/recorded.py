"""The verdict on a measured or CFD signal, with all that only its own history can tell."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from romflame.arrays import Reals
from romflame.signals.classify import Verdict, classify, has_blown_up
from romflame.signals.damped_modes import ring_down, rising_part, strongest_modes
from romflame.signals.envelope import BLOCK_PERIODS, Envelope
from romflame.signals.interference import mains_line, whine, without_hum
from romflame.signals.spectrum import SpectralLine, block_rms
from romflame.signals.transient import Transient


class Ended(NamedTuple):
    """A steady oscillation that stopped before the record did."""

    frequency: float
    amplitude: float
    time: float
    """When it stopped, in s from the first sample."""


class RecordVerdict(NamedTuple):
    verdict: Verdict
    signal: Reals
    """What was judged: the record without its hum."""
    notes: tuple[str, ...] = ()
    ended: Ended | None = None
    transient: Transient | None = None
    """The ring-down or the onset that the growth rate was taken from."""
    caveats: tuple[str, ...] = ()
    """Those notes that the headline must give: what was left out is as loud as the rest."""


def judge_record(signal: Reals, dt: float) -> RecordVerdict:
    if has_blown_up(signal):
        return RecordVerdict(Verdict("diverged"), signal)
    notes, left_out = [], []
    if mains := mains_line(signal, dt):
        found = f"{mains.frequency:.4g} Hz, of amplitude {mains.height:.3g}"
        if (rest := without_hum(signal, dt, mains)) is None:
            notes.append(f"The only line, at {found}, has the frequency of mains hum.")
        else:
            notes.append(f"Mains hum at {found}, was left out with its harmonics.")
            signal = rest
            left_out.append((mains, notes[-1]))
    if (fast := whine(signal, dt)) and (beneath := _beneath(fast, signal, dt)):
        verdict = beneath
        notes.append(
            f"The line at {fast.frequency:.5g} Hz has under four samples to a period, and was left "
            "out as interference. Choose it with `band` if it is the oscillation of interest."
        )
        left_out.append((fast, notes[-1]))
    else:
        verdict = classify(signal, dt)
    if verdict.state == "limit_cycle" and _comes_in_bursts(signal, dt, verdict):
        verdict = replace(verdict, state="irregular")
    transient = (_decay if verdict.state == "stable" else _rise)(signal, dt, verdict)
    if transient:
        mode = transient.mode
        frequency = verdict.frequency if verdict.window else mode.imag / (2 * np.pi)
        verdict = replace(verdict, frequency=frequency, growth_rate=mode.real)
    ended = _ended(signal, dt, verdict.frequency) if verdict.state == "stable" else None
    caveats = tuple(note for line, note in left_out if line.height > 0.6 * signal.std())
    return RecordVerdict(verdict, signal, tuple(notes), ended, transient, caveats)


def _beneath(fast: SpectralLine, signal: Reals, dt: float) -> Verdict | None:
    """The verdict without a whine; None if that is rather the stronger of two oscillations."""
    verdict = classify(signal, dt, max_frequency=0.25 / dt)
    if (sizes := verdict.harmonics([signal], dt, 1)) is None:
        return verdict
    size = abs(sizes[0, 0])
    # What is lost under the instrument's own noise is no limit cycle.
    if size**2 / 2 < 0.2 * signal.var() < 2 * fast.height**2:
        return Verdict("stable", verdict.frequency, evidence=len(signal))
    return None if verdict.state == "limit_cycle" and size < fast.height else verdict


def _comes_in_bursts(signal: Reals, dt: float, verdict: Verdict) -> bool:
    """Whether the oscillation at the end is just the last of several that came and went."""
    if not verdict.frequency or 4 * verdict.window > len(signal):
        return False
    amplitude = Envelope.of(signal, dt, verdict.frequency, block=verdict.block).amplitude
    level = amplitude / amplitude[-1]
    decided = np.flatnonzero((level > 0.7) | (level < 0.2))
    switches = decided[1:][np.diff(level[decided] > 0.7)]
    spells = np.diff([*switches, len(level)])
    return bool(len(spells) >= 6 and spells[-1] < 3 * spells[:-1].max())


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
