"""What an oscillation is doing: the one judge of simulated and of recorded signals.

Lines are tested against the noise around them, and the amplitude of each is regressed over time.
The state follows from which of them are steady. Chaos is told from noise by a return map.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.determinism import is_chaotic
from romflame.signals.envelope import BLOCK_PERIODS, Envelope, block_for, harmonics
from romflame.signals.other_lines import (
    FOREIGN,
    beat_of,
    harmonic_order,
    trend_of_line,
    worth_following,
)
from romflame.signals.spectrum import LOBE, SpectralLine, Spectrum, block_rms, broad_peaks
from romflame.signals.trend import Kind, detrended, trend_of

State = Literal[
    "stable",
    "growing",
    "limit_cycle",
    "quasi_periodic",
    "irregular",
    "diverged",
    "unsettled",
    "undetermined",
]
OSCILLATING = ("limit_cycle", "quasi_periodic", "irregular")
"""The states of an oscillation that lasts."""

_LONGEST_SPECTRUM = 1 << 16


@dataclass(frozen=True)
class Verdict:
    state: State
    frequency: float | None = None
    """The fundamental in Hz; of the least damped mode, if the signal dies away."""
    window: int = 0
    """How many of the last samples hold the oscillation to take harmonics from; 0 if none do."""
    second_frequency: float | None = None
    evidence: float = np.inf
    """How many independent points a state that rests on statistics was found from."""
    block: float = 0.0
    """The seconds it takes to part the oscillation from noise and from other lines."""
    growth_rate: float | None = None
    """In 1/s, while the amplitude was small."""

    def harmonics(self, signals: list[Reals], dt: float, count: int) -> Complexes | None:
        """[signals, harmonics] at the end of the judged signal and of others recorded with it."""
        if not (self.window and self.frequency):
            return None
        count = max(1, min(count, int(0.45 / (self.frequency * dt))))
        ends = [values[-self.window :] for values in signals]
        return harmonics(ends, dt, self.frequency, count, self.block)


def classify(
    signal: Reals, dt: float, rounding: float | None = None, max_frequency: float = np.inf
) -> Verdict:
    """The verdict on the end of a signal.

    `rounding` is the noise level of a computed signal that nothing random drives. By default the
    noise is whatever the signal itself shows. Lines above `max_frequency` are not heeded.
    """
    if len(signal) < 64:
        return Verdict("unsettled")
    return _Judge(dt, rounding, max_frequency).verdict(signal)


@dataclass(frozen=True)
class _Judge:
    dt: float
    rounding: float | None
    max_frequency: float

    @property
    def _deterministic(self) -> bool:
        return self.rounding is not None

    def verdict(self, signal: Reals) -> Verdict:
        if not (lines := self._final_lines(signal)):
            return self._without_lines(signal)
        leader, duration = lines[0], len(signal) * self.dt
        if leader.frequency * duration < BLOCK_PERIODS:
            return Verdict("unsettled", leader.frequency)
        block = block_for(self._without_skirt(leader, signal), lines, duration / 12)
        envelope = Envelope.of(signal, self.dt, leader.frequency, block=block)
        if envelope.amplitude[-len(envelope.time) // 8 :].max() < 0.01 * leader.height:
            return Verdict("stable", leader.frequency)
        precision = envelope.leakage(leader.height, lines)
        trend = trend_of(envelope.amplitude, self._deterministic, precision)
        final = envelope.since(trend.start)
        window = signal[round((final.time[0] - envelope.time[0]) / self.dt) :]
        found = Verdict("unsettled", final.frequency, len(window), block=block)
        latest = min(len(signal), round(3 * envelope.time[0] / self.dt))
        if not self._deterministic and is_chaotic(window, self.dt, leader.frequency):
            return replace(found, state="irregular", evidence=trend.independent)
        if trend.kind == "rising":
            frequency = envelope.since(-3).frequency
            return replace(found, state="growing", frequency=frequency, window=latest)
        beat = beat_of(final, window, self.dt, self._deterministic)
        if trend.kind == "steady" or beat:
            found = replace(found, evidence=np.inf if self._deterministic else trend.independent)
            # Other lines show better in a longer stretch than the amplitude is taken from.
            wanted = max(3 * len(window), round(100 / (leader.frequency * self.dt)))
            longer = signal[-max(len(window), min(len(signal) // 2, wanted)) :]
            return self._with_other_lines(found, longer, final, beat, lines)
        if trend.kind == "random" and self._deterministic:
            return replace(found, state="irregular", evidence=trend.independent)
        if trend.kind == "unclear":
            scattered = not self._deterministic and trend.independent > 6
            return found if scattered else replace(found, window=latest)
        evidence = trend.independent if trend.kind == "random" else np.inf
        return Verdict("stable", leader.frequency, evidence=evidence)

    def _without_skirt(self, line: SpectralLine, signal: Reals) -> SpectralLine:
        """With the floor further away: a line whose phase wanders makes that next to it itself."""
        if self._deterministic or 50 * line.noise * line.frequency < BLOCK_PERIODS * line.height**2:
            return line
        spectrum = Spectrum.of(signal[-_LONGEST_SPECTRUM:], self.dt)
        away = abs(spectrum.frequencies / line.frequency - 1)
        floor = np.median(spectrum.amplitudes[(away > 0.15) & (away < 0.4)])
        return line._replace(noise=min(line.noise, float(floor) ** 2 / spectrum.resolution))

    def _lines(self, part: Reals) -> list[SpectralLine]:
        least = max(self.rounding or 0, 1e-5 * float(np.ptp(part)), 1e-13 * abs(float(part[-1])))
        lines = Spectrum.of(part, self.dt).significant(least)
        return [line for line in lines if line.frequency <= self.max_frequency]

    def _final_lines(self, signal: Reals) -> list[SpectralLine]:
        """Of the last third, or of a shorter end that is much louder, or else of the whole."""
        third = min(len(signal) // 3, _LONGEST_SPECTRUM)
        lines = self._lines(signal[-third:])
        for length in () if self._deterministic else (third // 3, third // 9):
            later = self._lines(signal[-length:]) if length > 64 else []
            if later and (not lines or later[0].height > 2 * lines[0].height):
                lines = later
        # A slow oscillation may hide behind fainter lines that the stretch does resolve. In a
        # record, a drift may be far larger than either.
        share = 0.2 if self._deterministic else 0.02
        for length in (third * 3, third * 24, len(signal)):
            if lines and lines[0].height > share * signal[-third:].std():
                break
            if third < (length := min(length, len(signal))):
                third, lines = length, self._lines(signal[-length:]) or lines
        if not lines:
            return []
        # A faint line does not speak for a signal whose power is in a broad peak.
        spectrum = Spectrum.of(signal[-third:], self.dt)
        heeded = (spectrum.frequencies > lines[0].frequency) & (
            spectrum.frequencies < self.max_frequency
        )
        return lines if lines[0].height > 0.3 * spectrum.amplitudes[heeded].max(initial=0) else []

    def _without_lines(self, signal: Reals) -> Verdict:
        """Rest, noise, a mode too damped to make a line, chaos, or a record that is too short."""
        recent = signal[-(len(signal) // 3) :]
        if np.ptp(recent) <= max(2 * (self.rounding or 0), 1e-3 * np.ptp(signal)):
            return Verdict("stable")
        spectrum = Spectrum.of(recent, self.dt)
        power = spectrum.amplitudes**2
        if (
            power[spectrum.frequencies < (LOBE + 2) * spectrum.resolution].sum()
            > 0.99 * power.sum()
        ):
            return Verdict("unsettled")
        peaks = broad_peaks(signal, self.dt)
        peaks = peaks[peaks <= self.max_frequency]
        # The frequency of the velocity's rms is that of a broad peak, and defined without one.
        typical = np.sqrt(power @ spectrum.frequencies**2 / power.sum())
        frequency = float(peaks[0] if len(peaks) else typical)
        if self._deterministic or is_chaotic(signal[len(signal) // 6 :], self.dt, frequency):
            blocks = len(recent) * self.dt * frequency / BLOCK_PERIODS
            if blocks < 3:
                return Verdict("unsettled")
            settled = recent.std() > 0.5 * signal[: -len(recent)][-len(recent) :].std()
            state: State = "irregular" if settled else "unsettled"
            return Verdict(state, frequency, len(recent), evidence=blocks)
        return Verdict("stable", frequency if len(peaks) else None)

    def _with_other_lines(
        self,
        found: Verdict,
        window: Reals,
        leader: Envelope,
        beat: tuple[float, Kind] | None,
        latest: list[SpectralLine],
    ) -> Verdict:
        """The leading line lasts. The others decide between a limit cycle and two frequencies."""
        frequency, size = (
            leader.carrier if beat else leader.frequency,
            float(leader.amplitude.mean()),
        )
        window = window[-max(_LONGEST_SPECTRUM, round(200 / (frequency * self.dt))) :]
        lines, duration = self._lines(window), len(window) * self.dt
        # One that has only just grown shows at the end alone.
        known = np.array([line.frequency for line in lines])
        gaps = abs(known - np.array([[line.frequency] for line in latest]))
        lines += compress(latest, (gaps > LOBE / duration).all(axis=1))
        # A line is as wide as its phase wanders, and its harmonics are wider in proportion.
        width = 0 if beat else 4 * detrended(leader.phase, 1).std() / duration / frequency

        def foreign_to(fundamental: float, among: list[SpectralLine]) -> list[SpectralLine]:
            orders = np.arange(1, max(17, 0.5 / (self.dt * fundamental) + 2))
            aliases = abs((orders * fundamental + 0.5 / self.dt) % (1 / self.dt) - 0.5 / self.dt)
            reach = 1 / duration + width * fundamental * orders
            # Only faint harmonics lie beyond the Nyquist frequency.
            tallest = np.where(orders * fundamental * self.dt < 0.5, np.inf, 0.1 * size)
            found = np.array(among).reshape(-1, 3, 1)
            harmonic = (abs(aliases - found[:, 0]) <= reach) & (found[:, 1] < tallest)
            return list(compress(among, ~harmonic.any(axis=1)))

        def followed(fundamental: float) -> dict[SpectralLine, Kind]:
            chosen = worth_following(foreign_to(fundamental, lines), window, self.dt)
            return {
                line: trend_of_line(line, lines, window, self.dt, self._deterministic)
                for line in chosen
            }

        trends = followed(frequency)
        steady = [line for line, kind in trends.items() if kind == "steady"]
        steady = [line for line in steady if line.height > FOREIGN * size]
        if (order := harmonic_order(window, self.dt, frequency, steady)) > 1:
            trends = followed(frequency / order)
        loud = [line for line in trends if line.height > FOREIGN * size]
        kinds = [trends[line] for line in loud] + ([beat[1]] if beat else [])
        # Aliases beat with each other, so a faint line has to rise above those that are steady.
        floor = max((line.height for line in trends if trends[line] == "steady"), default=0)
        floor *= floor <= FOREIGN * size
        if "rising" in (*kinds, *(trends[line] for line in trends if line.height > floor)):
            return found
        steady = [line for line in loud if trends[line] == "steady"]
        others = [line.frequency for line in steady]
        if beat and beat[1] == "steady":
            others += [
                line.frequency
                for line in foreign_to(frequency / order, [SpectralLine(beat[0], 0, 0)])
            ]
        if others:
            found = replace(found, frequency=frequency / order, second_frequency=others[0])
            return replace(found, state="quasi_periodic")
        if "falling" in kinds:
            return found
        if self._deterministic and "random" in kinds:
            return replace(found, state="irregular", evidence=duration * frequency / BLOCK_PERIODS)
        window_size = max(found.window, min(len(window), round(12 * order / (frequency * self.dt))))
        return replace(found, state="limit_cycle", frequency=frequency / order, window=window_size)


def has_blown_up(signal: Reals) -> bool:
    """Whether a record ends far beyond its usual size, and got there by no oscillation's growth."""
    departure = signal - np.median(signal[: len(signal) // 2])
    departure /= abs(departure).max()
    levels = block_rms(departure, max(len(signal) // 100, 16))
    usual = float(np.median(levels))
    # The very last samples decide, since a glitch passes and a solver does not recover.
    last = abs(departure[-4:]).max()
    if last < 100 * usual or last < 100 * np.median(abs(departure)):
        return False
    rise = departure[np.argmax(abs(departure) > 0.01) :]
    crossings = np.count_nonzero(np.diff(rise > 0))
    was_level = 0 < usual < min(1e-6, 10 * float(np.median(levels[: len(levels) // 4])))
    return bool(was_level or not 8 <= crossings <= 0.6 * len(rise))
