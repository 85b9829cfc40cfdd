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
from romflame.signals.spectrum import LOBE, Line, Spectrum, block_rms, broad_peaks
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

FOREIGN = 0.005
"""A steady line that is no harmonic spoils a limit cycle from this share of the tallest line."""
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
        beat = _beat(final, window, self.dt, self._deterministic)
        if trend.kind == "steady" or beat:
            found = replace(found, evidence=np.inf if self._deterministic else trend.independent)
            # Other lines show better in a longer stretch than the amplitude is taken from.
            wanted = max(3 * len(window), round(100 / (leader.frequency * self.dt)))
            longer = signal[-max(len(window), min(len(signal) // 2, wanted)) :]
            return self._with_other_lines(found, longer, final, beat, lines)
        if trend.kind == "random" and self._deterministic:
            return replace(found, state="irregular", evidence=trend.independent)
        if trend.kind == "unclear":
            return replace(found, window=latest)
        evidence = trend.independent if trend.kind == "random" else np.inf
        return Verdict("stable", leader.frequency, evidence=evidence)

    def _without_skirt(self, line: Line, signal: Reals) -> Line:
        """With the floor further away: a line whose phase wanders makes that next to it itself."""
        if self._deterministic or 50 * line.noise * line.frequency < BLOCK_PERIODS * line.height**2:
            return line
        spectrum = Spectrum.of(signal[-_LONGEST_SPECTRUM:], self.dt)
        away = abs(spectrum.frequencies / line.frequency - 1)
        floor = np.median(spectrum.amplitudes[(away > 0.15) & (away < 0.4)])
        return line._replace(noise=min(line.noise, float(floor) ** 2 / spectrum.resolution))

    def _lines(self, part: Reals) -> list[Line]:
        least = max(self.rounding or 0, 1e-5 * float(np.ptp(part)), 1e-13 * abs(float(part[-1])))
        lines = Spectrum.of(part, self.dt).significant(least)
        return [line for line in lines if line.frequency <= self.max_frequency]

    def _final_lines(self, signal: Reals) -> list[Line]:
        """Of the last third, or of a shorter end that is much louder, or else of the whole."""
        third = min(len(signal) // 3, _LONGEST_SPECTRUM)
        lines = self._lines(signal[-third:])
        for length in () if self._deterministic else (third // 3, third // 9):
            later = self._lines(signal[-length:]) if length > 64 else []
            if later and (not lines or later[0].height > 2 * lines[0].height):
                lines = later
        for length in (third * 3, third * 24, len(signal)):
            # A slow oscillation may hide behind fainter lines that the stretch does resolve.
            if lines and lines[0].height > 0.02 * signal[-third:].std():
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
            settled = recent.std() > 0.5 * signal[: -len(recent)][-len(recent) :].std()
            periods = len(recent) * self.dt * frequency / BLOCK_PERIODS
            state: State = "irregular" if settled else "unsettled"
            return Verdict(state, frequency, len(recent), evidence=periods)
        return Verdict("stable", frequency if len(peaks) else None)

    def _with_other_lines(
        self,
        found: Verdict,
        window: Reals,
        leader: Envelope,
        beat: tuple[float, Kind] | None,
        latest: list[Line],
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

        def foreign_to(fundamental: float, among: list[Line]) -> list[Line]:
            orders = np.arange(1, max(17, 0.5 / (self.dt * fundamental) + 2))
            aliases = abs((orders * fundamental + 0.5 / self.dt) % (1 / self.dt) - 0.5 / self.dt)
            reach = 1 / duration + width * fundamental * orders
            # Only faint harmonics lie beyond the Nyquist frequency.
            tallest = np.where(orders * fundamental * self.dt < 0.5, np.inf, 0.1 * size)
            found = np.array(among).reshape(-1, 3, 1)
            harmonic = (abs(aliases - found[:, 0]) <= reach) & (found[:, 1] < tallest)
            return list(compress(among, ~harmonic.any(axis=1)))

        trends = {
            line: self._trend_of_line(line, lines, window)
            for line in self._worth_following(foreign_to(frequency, lines), window)
        }
        loud = [line for line in trends if line.height > FOREIGN * size]
        kinds = [trends[line] for line in loud] + ([beat[1]] if beat else [])
        if "rising" in (*trends.values(), *kinds):
            return found
        steady = [line for line in loud if trends[line] == "steady"]
        order = _harmonic_order(window, self.dt, frequency, steady)
        others = [line.frequency for line in foreign_to(frequency / order, steady)]
        if beat and beat[1] == "steady":
            others += [
                line.frequency for line in foreign_to(frequency / order, [Line(beat[0], 0, 0)])
            ]
        if others:
            return replace(
                found, state="quasi_periodic", frequency=frequency, second_frequency=others[0]
            )
        if "falling" in kinds:
            return found
        if self._deterministic and "random" in kinds:
            return replace(found, state="irregular", evidence=duration * frequency / BLOCK_PERIODS)
        window_size = max(found.window, min(len(window), round(12 * order / (frequency * self.dt))))
        return replace(found, state="limit_cycle", frequency=frequency / order, window=window_size)

    def _worth_following(self, lines: list[Line], window: Reals) -> list[Line]:
        """The tallest few, and those that gain most, however faint they still are."""
        if len(lines) <= 6:
            return lines
        at = np.array([line.frequency for line in lines])
        first, second = (Spectrum.of(half, self.dt).near(at) for half in np.array_split(window, 2))
        return list(
            dict.fromkeys([*lines[:4], *(lines[i] for i in np.argsort(first / second)[:2])])
        )

    def _trend_of_line(self, line: Line, lines: list[Line], window: Reals) -> Kind:
        block = block_for(line, lines, len(window) * self.dt / 3)
        envelope = Envelope.of(window, self.dt, line.frequency, block=block)
        kind = trend_of(envelope.amplitude, False, envelope.leakage(line.height, lines)).kind
        taller = np.array([other.frequency for other in lines if other.height > line.height])
        gap = abs(taller - line.frequency).min(initial=np.inf)
        if gap < 2.5 * LOBE / (len(window) * self.dt):
            return "unclear"  # it shows as a beat, if it matters
        crowded = gap < LOBE / (2 * envelope.time[0])
        if kind == "unclear" or crowded or (kind == "steady" and self._deterministic):
            # The two halves of the window resolve it better than blocks do, but not its course.
            halves = (Spectrum.of(half, self.dt) for half in np.array_split(window, 2))
            early, late = (half.near(np.array([line.frequency]))[0] for half in halves)
            noise = 4 * np.sqrt(2 * line.noise / (len(window) * self.dt)) / line.height
            return _change(early, late, (FOREIGN if self._deterministic else 0.05) + noise)
        return kind


def _change(early: float, late: float, tolerance: float) -> Kind:
    if abs(late - early) < tolerance * (early + late) / 2:
        return "steady"
    return "rising" if late > early else "falling"


def _beat(
    envelope: Envelope, window: Reals, dt: float, deterministic: bool
) -> tuple[float, Kind] | None:
    """A line so close to the leading one that it shows as a regular swell of that."""
    amplitude = envelope.amplitude
    if len(amplitude) < 24 or np.ptp(amplitude) < FOREIGN * amplitude.mean():
        return None
    hop = float(envelope.time[1] - envelope.time[0])
    swells = Spectrum.of(amplitude, hop).significant(FOREIGN * amplitude.mean())
    if not swells or swells[0].height ** 2 / 2 < 0.3 * amplitude.var():
        return None
    rate = np.array([swells[0].frequency])
    early, late = (Spectrum.of(half, hop).near(rate)[0] for half in np.array_split(amplitude, 2))
    sides = envelope.carrier + np.array([-1, 1]) * rate
    second = float(sides[Spectrum.of(window, dt).near(sides).argmax()])
    return second, _change(early, late, FOREIGN if deterministic else 0.25)


def _harmonic_order(window: Reals, dt: float, tallest: float, steady: list[Line]) -> int:
    """Which harmonic the tallest line is: of the lowest steady line that keeps in step with it."""
    for order in range(8, 1, -1):
        fundamental = tallest / order
        reach = 0.002 * fundamental + 1 / (len(window) * dt)
        if not any(abs(line.frequency - fundamental) < reach for line in steady):
            continue
        phases = np.angle(Envelope.of(window, dt, fundamental, order).values)
        offsets = np.exp(1j * (order * phases[:, 0] - phases[:, -1]))
        first, second = (half.mean() for half in np.array_split(offsets, 2))
        # Another mode may lie very close to a fraction of it, but slips.
        error = 3 * offsets.std() * np.sqrt(16 / len(offsets))
        if abs(np.angle(second / first)) < 0.1 + min(error, 0.5) and abs(offsets.mean()) > 0.3:
            return order
    return 1


def has_blown_up(signal: Reals) -> bool:
    """Whether a record ends far beyond its usual size, and got there by no oscillation's growth."""
    departure = signal - np.median(signal[: len(signal) // 2])
    departure /= abs(departure).max()
    levels = block_rms(departure, max(len(signal) // 100, 16))
    usual = float(np.median(levels))
    if abs(departure[-len(signal) // 100 :]).max() < 100 * max(usual, np.median(abs(departure))):
        return False
    rise = departure[np.argmax(abs(departure) > 0.01) :]
    crossings = np.count_nonzero(np.diff(rise > 0))
    was_level = 0 < usual < min(1e-6, 10 * float(np.median(levels[: len(levels) // 4])))
    return bool(was_level or not 8 <= crossings <= 0.6 * len(rise))
