"""What an oscillation is doing: the one judge of simulated and of measured signals."""

from dataclasses import dataclass, replace
from math import inf, pi

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.growth import least_damped, rising_part, strongest_modes
from romflame.signals.noisy_states import after_onset, noisy_state, tone_of_interest
from romflame.signals.spectrum import BLOCK_PERIODS, Spectrum, block_rms, harmonics, recent_lines
from romflame.signals.states import Finding, State, clean_state

_LONGEST_SPECTRUM = 1 << 16


@dataclass(frozen=True)
class Verdict:
    state: State
    settled: bool = False
    """Whether more of the signal would be unlikely to change the verdict."""
    frequency: float | None = None
    """The fundamental in Hz; of the least damped mode, if the signal dies away."""
    growth_rate: float | None = None
    """In 1/s, while the amplitude was small."""
    window: int = 0
    """How many of the last samples hold the oscillation to take harmonics from; 0 if none do."""
    second_frequency: float | None = None
    too_high: float | None = None
    """The frequency of an oscillation above the limit, if one has taken over."""
    growth_frequency: float | None = None
    """That of the mode which `growth_rate` belongs to, where a second run has shown it."""

    def harmonics(self, signals: list[Reals], dt: float, count: int) -> Complexes | None:
        """[signals, harmonics] at the end of the judged signal and of others recorded with it."""
        if not (self.window and self.frequency):
            return None
        count = max(1, min(count, int(0.45 / (self.frequency * dt))))
        return harmonics([values[-self.window :] for values in signals], dt, self.frequency, count)


def judge(
    signal: Reals,
    dt: float,
    *,
    beginning: Reals | None = None,
    noisy: bool | None = None,
    linear: bool = False,
    floor: float = 0.0,
    max_frequency: float = inf,
    blown_up: bool = False,
) -> Verdict:
    """The verdict on the end of a signal.

    `beginning` is the start of the record, if `signal` is only its end. `noisy` says whether
    randomness drives the signal; by default its spectrum tells. A `linear` system has no limit
    cycle. Amplitudes below `floor` are rounding noise. A signal that has `blown_up` is growing.
    """
    verdict = judge_state(signal, dt, beginning, noisy, linear, floor, max_frequency)
    if blown_up and len(signal) >= 64:
        # Growth this fast shows only in the last few samples.
        last = signal[
            -max(64, int(np.argmax(abs(signal[::-1]).cumsum() > 0.999 * abs(signal).sum()))) :
        ]
        fastest = strongest_modes(last, dt, inf)
        if fastest and fastest[0].imag > 2 * pi * max_frequency:
            return Verdict("unsettled", settled=True, too_high=fastest[0].imag / (2 * pi))
        if verdict.state != "growing":
            verdict = Verdict("growing")
    if verdict.frequency == 0:
        return verdict
    if verdict.too_high or len(signal) < 64:
        return verdict
    start = signal if beginning is None else beginning
    if noisy is None:
        noisy = _has_noise(signal, dt)
    late = signal[-min(max(len(signal) // 20, 32), _LONGEST_SPECTRUM) :]
    late_level = float(np.std(late - np.polyval(np.polyfit(x := np.arange(len(late)), late, 1), x)))
    if verdict.state == "stable":
        # Where noise has taken over by the end, only what stood well above it was a decay.
        audible = max(floor, 2 * late_level * (noisy and not verdict.window))
        near = verdict.frequency if noisy and verdict.window else None
        mode = least_damped(start, dt, max_frequency, audible, 1 if noisy else 5, near)
        verdict = replace(verdict, window=0)
    else:
        part = _small_amplitude_part(
            start, dt, verdict, linear, (0.3 if noisy else 0.03) * late_level
        )
        near = verdict.frequency
        modes = strongest_modes(part, dt, max_frequency, 1, near) if near else []
        if not noisy:
            modes += strongest_modes(part, dt, 0.8 * max_frequency, 3 if linear else 1)
        mode = max(modes, key=lambda s: s.real, default=None)
    if mode is None:
        return verdict
    frequency = verdict.frequency if verdict.window and not linear else mode.imag / (2 * pi)
    return replace(verdict, growth_rate=mode.real, frequency=frequency)


def _small_amplitude_part(
    start: Reals, dt: float, verdict: Verdict, linear: bool, ceiling: float
) -> Reals:
    if linear or not verdict.frequency:
        return start[len(start) // 3 :]
    part = rising_part(start, max(8, round(2 / (verdict.frequency * dt))), ceiling)
    if part is not None:
        return part
    return start[len(start) // 8 : len(start) // 2] if verdict.state == "growing" else start[:0]


def judge_state(
    signal: Reals,
    dt: float,
    beginning: Reals | None,
    noisy: bool | None,
    linear: bool,
    floor: float,
    max_frequency: float,
) -> Verdict:
    """The verdict without its growth rate, which is cheap enough to ask for again and again."""
    if len(signal) < 64:
        return Verdict("unsettled")
    start = signal if beginning is None else beginning
    peak = max(float(np.ptp(start[:_LONGEST_SPECTRUM])), float(np.ptp(signal[-4096:]))) / 2
    floor = max(floor, 1e-10 * peak)
    from_a_simulation, share = noisy is False, 1 / 3
    if not from_a_simulation:
        # A spectrum's window would hide what happens only as the record ends.
        levels = block_rms(signal, max(len(signal) // 100, 32))
        if len(levels) > 10 and levels[-3:].max() < 0.15 * np.median(levels):
            return Verdict("stable")
        if levels[-1] > 4 * np.median(levels):
            share = min(share, 3 * np.mean(levels > max(0.1 * levels[-1], 2 * np.median(levels))))
    elif (rate := _runaway(signal, dt, floor)) is not None:
        return Verdict("growing", settled=True, frequency=0.0, growth_rate=rate)
    recent, frequencies, amplitudes = recent_lines(signal, dt, share, floor)
    if recent.std() <= floor:
        return Verdict("stable", settled=True)
    if not len(frequencies):
        return _without_oscillation(signal, floor, peak)
    if frequencies[0] > max_frequency:
        if amplitudes[0] > 0.1 * peak:
            return Verdict("unsettled", settled=True, too_high=float(frequencies[0]))
        floor = max(floor, 1e-4 * amplitudes[0])
        inside = (frequencies <= max_frequency) & (amplitudes > floor)
        frequencies, amplitudes = frequencies[inside], amplitudes[inside]
        if not len(frequencies):
            return Verdict("stable", settled=True)
    tallest = float(frequencies[0])
    if noisy := _has_noise(signal, dt) if noisy is None else noisy:
        tallest = tone_of_interest(recent, dt, frequencies, amplitudes)
    if len(signal) * dt * tallest < BLOCK_PERIODS:
        return Verdict("unsettled", frequency=tallest)
    block = min(len(signal), int(1.5 * BLOCK_PERIODS / (tallest * dt)))
    # A drift would add to the level of longer pieces, and a pulse to that of the loudest.
    ends = start[: 3 * block], signal[-3 * block :]
    first, last = (float(np.median(block_rms(part, block // 6 + 2))) for part in ends)
    if not from_a_simulation:
        if not (kept := after_onset(signal, dt, tallest)):
            return Verdict("growing", frequency=tallest, window=block)
        signal = signal[-kept:]
    finding: Finding
    if noisy:
        finding = noisy_state(signal, dt, tallest, max_frequency, linear)
        heights = Spectrum.of(recent, dt).amplitudes
        if finding.state == "stable" and heights.max() < 5 * np.median(heights):
            return Verdict("stable", finding.settled)  # no mode stands out of the noise
    else:
        # The tallest line may be a harmonic, and the windows must resolve its fundamental.
        strong = frequencies[amplitudes > 0.02 * amplitudes[0]]
        lowest = strong[strong > tallest / 8.1].min(initial=tallest)
        finding = clean_state(
            signal, dt, tallest, lowest, max_frequency, linear, floor, peak, last > 3 * first
        )
    return Verdict(**finding._asdict())


def _runaway(signal: Reals, dt: float, floor: float) -> float | None:
    """The rate at which the mean itself grows exponentially, if it does and that is the fastest."""
    length = len(signal) // 12
    pieces = signal[-5 * length :].reshape(5, length)
    weights = np.hanning(length) ** 2
    steps = np.diff(pieces @ weights / weights.sum())
    if not ((steps * steps[0] > 0).all() and abs(steps[0]) > floor):
        return None
    rates = np.diff(np.log(abs(steps)))
    # The mean that a nonlinear flame makes of a growing oscillation grows too, but stays small.
    swing = np.diff(np.log(np.diff(pieces, 2).std(axis=1) + 1e-300))[-1]
    alone = swing < 0.3 * rates[-1] or abs(steps[-1]) > pieces[-1].std()
    steady = rates.min() > 1e-3 and np.ptp(rates) < 0.05 * rates.mean()
    return float(rates[-1] / (length * dt)) if steady and alone else None


def _without_oscillation(signal: Reals, floor: float, peak: float) -> Verdict:
    """A signal that only creeps: towards rest, or away from it."""
    earlier, later = (float(np.ptp(part)) for part in np.array_split(signal, 6)[-2:])
    if later < min(earlier, 0.01 * peak) or later < 10 * floor:
        return Verdict("stable", settled=True)
    return Verdict("unsettled")


def _has_noise(signal: Reals, dt: float) -> bool:
    """Whether the spectrum has a floor between its lines, as no deterministic tone's has."""
    spectrum = Spectrum.of(recent_lines(signal, dt, 1 / 2)[0], dt).amplitudes
    nearby = spectrum[: max(64, 6 * int(spectrum.argmax()))]
    return bool(np.quantile(nearby, 0.25) > 3e-6 * spectrum.max())
