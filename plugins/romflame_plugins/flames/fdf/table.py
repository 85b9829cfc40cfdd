"""A describing function between and beyond its points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from romflame import Complexes, Integers, Reals


@dataclass(frozen=True, eq=False)
class FdfRow:
    """Gain and unwrapped phase at one amplitude, each on frequencies of its own."""

    amplitude: float
    gain_frequency: Reals
    gain: Reals
    phase_frequency: Reals
    phase: Reals
    outliers: tuple[float, ...] = ()
    """The frequencies of the points that were left out."""

    def without(self, outliers: Sequence[float]) -> Self:
        gain, phase = (~np.isin(f, outliers) for f in (self.gain_frequency, self.phase_frequency))
        return replace(
            self,
            gain_frequency=self.gain_frequency[gain],
            gain=self.gain[gain],
            phase_frequency=self.phase_frequency[phase],
            phase=self.phase[phase],
            outliers=tuple(outliers),
        )

    @property
    def low(self) -> float:
        return float(max(self.gain_frequency[0], self.phase_frequency[0], 0))

    @property
    def high(self) -> float:
        return float(min(self.gain_frequency[-1], self.phase_frequency[-1]))

    @property
    def frequency(self) -> Reals:
        """Those of the gain at which the phase is known too."""
        return np.clip(self.gain_frequency, self.low, self.high)

    @cached_property
    def _curves(self) -> list[Callable[[Reals], Reals]]:
        from scipy.interpolate import PchipInterpolator

        points = (self.gain_frequency, self.gain), (self.phase_frequency, self.phase)
        return [PchipInterpolator(*each) for each in points]

    def at(self, frequency: Reals) -> Complexes:
        """Cubics that do not overshoot; the end values beyond the row."""
        gain, phase = (curve(np.clip(frequency, self.low, self.high)) for curve in self._curves)
        return np.asarray(gain * np.exp(1j * phase))

    @cached_property
    def lag(self) -> float:
        """By how much the phase falls over the row, in rad, going by where the gain is."""
        f = self.phase_frequency
        weights = np.interp(f, self.gain_frequency, self.gain) + 1e-3 * self.gain.max() + 1e-30
        return float(-np.polyfit(f - f.mean(), self.phase, 1, w=weights)[0] * np.ptp(f))


@dataclass(frozen=True, eq=False)
class FdfTable:
    rows: tuple[FdfRow, ...]
    """By rising amplitude."""

    @cached_property
    def amplitudes(self) -> Reals:
        return np.array([row.amplitude for row in self.rows])

    @property
    def low(self) -> float:
        return min(row.low for row in self.rows)

    @property
    def high(self) -> float:
        return max(row.high for row in self.rows)

    def rows_at(self, frequency: Reals) -> Complexes:
        """[frequencies, rows]. A row that ends early goes on like the nearest that does not."""
        ends = np.array([(row.low, row.high) for row in self.rows]).T
        points = np.concatenate([ends.ravel(), frequency])
        values = np.array([row.at(points) for row in self.rows])
        for side, outwards in enumerate((-1, 1)):
            reach = outwards * ends[side]
            for short in np.argsort(-reach)[np.count_nonzero(reach == reach.max()) :]:
                distance = abs(self.amplitudes - self.amplitudes[short])
                guide = values[np.where(reach > reach[short], distance, np.inf).argmin()]
                edge, beyond = side * len(self.rows) + short, outwards * points > reach[short]
                continued = guide[beyond] * values[short, edge] / (guide[edge] or 1)
                most = np.maximum(abs(guide[beyond]), abs(values[short, edge]))
                values[short, beyond] = continued * most / np.maximum(abs(continued), most + 1e-30)
        return values[:, ends.size :].T

    def on_grid(self, frequency: Reals, levels: Reals) -> Complexes:
        """[levels, frequencies], or NaN outside the table's frequencies."""
        rows, inside = self.rows_at(frequency), (frequency >= self.low) & (frequency <= self.high)
        values = [between_amplitudes(self.amplitudes, rows, np.full(len(rows), a)) for a in levels]
        return np.where(inside, values, np.nan)

    def at(self, frequency: Reals, amplitude: Reals) -> Complexes:
        """q/u for each pair, or NaN outside the table's frequencies."""
        frequency, amplitude = np.broadcast_arrays(frequency, amplitude)
        f, a = frequency.ravel(), amplitude.ravel()
        values = between_amplitudes(self.amplitudes, self.rows_at(f), a)
        if len(self.rows) > 1:
            values = values * held(a, self.amplitudes[-1])
        return np.where((f >= self.low) & (f <= self.high), values, np.nan).reshape(frequency.shape)


def held(amplitude: Reals, highest: float) -> Reals:
    """The factor that keeps the amplitude of q what it is at the table's highest amplitude."""
    return np.asarray(1 / np.maximum(amplitude / highest, 1))


def bracket(levels: Reals, amplitude: Reals) -> tuple[Integers, Integers, Reals]:
    """The levels on either side of each amplitude, and the upper one's share."""
    position = np.interp(amplitude, levels, np.arange(len(levels)))
    lower = np.nan_to_num(position).astype(int)
    return lower, np.minimum(lower + 1, len(levels) - 1), position - lower


def between_amplitudes(levels: Reals, values: Complexes, amplitude: Reals) -> Complexes:
    """Linear in gain and phase, from [cases, levels] values; the end values beyond the levels."""
    lower, upper, share = bracket(levels, amplitude)
    below, above = values[np.arange(len(values)), lower], values[np.arange(len(values)), upper]
    turn = np.angle(above * below.conj())
    start = np.angle(np.where(below == 0, above, below))
    polar = (abs(below) + share * (abs(above) - abs(below))) * np.exp(1j * (start + share * turn))
    # Near half a turn nothing tells which way the phase went, so go straight across.
    doubt = np.clip((abs(turn) - 2) / (np.pi - 2), 0, 1)
    return np.asarray(polar + doubt * (below + share * (above - below) - polar))
