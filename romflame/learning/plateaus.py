"""The stretches of a record in which u repeats itself, as harmonics period by period."""

from dataclasses import dataclass, replace
from math import floor

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.learning.records import FlameRecord
from romflame.signals.periodic import harmonics_of
from romflame.signals.resample import PASS_BAND, resampled

FEWEST_PERIODS = 3
"""Two periods show how much the answer varies, and a third tells noise from drift. Beside one
plateau with so many, others can do with one fewer."""
_SEARCHED = 1.3
"""The fundamental is looked for within this factor of the expected frequency."""
_SMALLEST_CHANGE, _LARGEST_CHANGE = 1e-3, 0.4
"""Bounds on the rms change of u from one period to the next that ends a plateau, over u's rms."""


@dataclass(frozen=True, eq=False)
class Plateau:
    """Whole periods of steady forcing. The signals are Re Σₖ u[:, k] exp(2πi k frequency t)."""

    frequency: float
    u: Complexes
    """[periods, harmonics], from the mean on, like `q`."""
    q: Complexes
    lead: float
    """The time in s for which the forcing had been steady before the first of these periods."""
    resolved: int
    """The highest harmonic that the record's step resolves."""

    @property
    def duration(self) -> float:
        return self.lead + len(self.u) / self.frequency

    def without(self, periods: int) -> "Plateau":
        """Without its first periods."""
        lead = self.lead + periods / self.frequency
        return replace(self, u=self.u[periods:], q=self.q[periods:], lead=lead)


def in_phase(harmonics: Complexes, u: Complexes) -> Complexes:
    """The harmonics, shifted in time so that the fundamental of `u` has a phase of 0."""
    phase = np.angle(u[..., 1:2])
    return np.asarray(harmonics * np.exp(-1j * phase * np.arange(harmonics.shape[-1])))


def find_plateaus(record: FlameRecord, expected: float, harmonics: int) -> list[Plateau]:
    """Every plateau of a record whose one fundamental lies near the `expected` frequency in Hz."""
    samples, frequency = max(64, 4 * harmonics), _strongest_frequency(record, expected)
    if record.duration * frequency < FEWEST_PERIODS or frequency * record.dt > 1 / 8:
        return []
    # A better frequency shows smaller changes of u, and so gives cleaner plateaus in turn.
    for _ in range(4):
        dt = 1 / (samples * frequency)
        count = floor((len(record.u) - 1) * record.dt / dt) + 1
        u, q = (resampled(each, record.dt, dt, 0, count) for each in (record.u, record.q))
        found = []
        for start, end in _steady_stretches(u, samples):
            first = start + (end - start) % samples
            periods = (each[first:end].reshape(-1, samples) for each in (u, q))
            of_u, of_q = (harmonics_of(each, harmonics + 1) for each in periods)
            if abs(of_u[:, 1].mean()) > 0.2 * u.std():
                resolved = floor(PASS_BAND / (frequency * record.dt))
                found.append(Plateau(frequency, of_u, of_q, (first - start) * dt, resolved))
        if not found:
            break
        frequency *= 1 + _phase_advance(found) / (2 * np.pi)
    return found


def _strongest_frequency(record: FlameRecord, expected: float) -> float:
    size = 16 * len(record.u)
    spectrum = abs(np.fft.rfft((record.u - record.u.mean()) * np.hanning(len(record.u)), size))
    frequencies = np.fft.rfftfreq(size, record.dt)
    near = (frequencies > expected / _SEARCHED) & (frequencies < expected * _SEARCHED)
    return float(frequencies[np.argmax(spectrum * near)])


def _steady_stretches(u: Reals, period: int) -> list[tuple[int, int]]:
    """Where u differs from itself a period earlier by no more than its noise explains."""
    squares = np.cumsum(np.append(0, (u[period:] - u[:-period]) ** 2))
    # Entry i compares the two periods that start at the sample i.
    change = np.sqrt((squares[period:] - squares[:-period]) / period) / u.std()
    limit = np.clip(5 * np.quantile(change, 0.1), _SMALLEST_CHANGE, _LARGEST_CHANGE)
    edges = np.flatnonzero(np.diff(change < limit, prepend=False, append=False)).reshape(-1, 2)
    return [(first, last - 1 + 2 * period) for first, last in edges.tolist()]


def _phase_advance(plateaus: list[Plateau]) -> float:
    """The fundamental's change of phase per period in rad, by regression within each plateau."""
    times = [np.arange(len(each.u)) - (len(each.u) - 1) / 2 for each in plateaus]
    phases = [np.unwrap(np.angle(each.u[:, 1])) for each in plateaus]
    time, phase = np.concatenate(times), np.concatenate(phases)
    return float(time @ phase / (time @ time))
