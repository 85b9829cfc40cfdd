"""The record that `force --budget` designs: weak noise first, then a tone that wanders.

The weak part shows the flame at rest, which decides stability. Limit cycles are tones with
harmonics, which plain broadband seldom resembles, so the rest of the record visits those. It moves
on every few periods: a trainer learns more from many short visits than from a few long ones.
"""

from dataclasses import dataclass

import numpy as np

from romflame.arrays import Reals
from romflame.signals.excitation import smooth_step

OVERTONE_REACH = 2.0
"""Harmonics are forced up to so many times the band. Those of a limit cycle return to the flame
through the acoustics, and a model that has never met them misses its amplitude by percents."""
USUAL_OVERTONES = 0.15
USUAL_WEAK_SHARE = 0.12
_WEAK_RMS = 0.04
_NOISE = 0.1
"""The rms of the noise on the tone, over the tone's amplitude."""
_VISIT = 4.0
"""The periods, at the top of the band, from one frequency and amplitude to the next."""
_RAMP = 3.0
"""The periods, at the top of the band, that a start takes."""
_HIGHEST_ORDER = 9


@dataclass(frozen=True, eq=False)
class Focus:
    """Where the tone is to spend its time."""

    frequencies: Reals
    """In Hz, evenly spaced and rising, like `amplitudes`."""
    amplitudes: Reals
    weights: Reals
    """[frequencies, amplitudes], in proportion to the time."""
    overtones: Reals | None = None
    """[frequencies, orders from 2]: the rms size of each harmonic, over the fundamental's."""
    weak_share: float = USUAL_WEAK_SHARE

    @classmethod
    def even(cls, band: tuple[float, float], peak: float) -> "Focus":
        frequencies = np.linspace(band[0] or 0.1 * band[1], band[1], 200)
        amplitudes = peak * np.linspace(0.1, 0.92, 12)  # harmonics and noise add to the peak
        return cls(frequencies, amplitudes, np.ones((len(frequencies), len(amplitudes))))

    @property
    def orders(self) -> Reals:
        return np.arange(2.0, _HIGHEST_ORDER + 1)

    def visits(self, count: int, random: np.random.Generator) -> tuple[Reals, Reals]:
        """Frequencies and amplitudes from a Halton sequence, so that every stretch of the record,
        and so every set of a split, has its share of each."""
        from scipy.stats import qmc

        first, second = qmc.Halton(2, seed=random).random(count).T
        frequencies = _quantiles(self.frequencies, self.weights.sum(axis=1), first)
        rows = np.searchsorted(self.frequencies, frequencies).clip(0, len(self.weights) - 1)
        amplitudes = np.array(
            [
                _quantiles(self.amplitudes, self.weights[i], x)
                for i, x in zip(rows, second, strict=True)
            ]
        )
        if np.ptp(self.weights):
            # In order, up and down, the tone stays near one mode and seldom crosses to the next.
            turn = np.arange(count) // 8
            order = np.lexsort((frequencies * (-1) ** turn, turn))
            return frequencies[order], amplitudes[order]
        return frequencies, amplitudes


def _quantiles(values: Reals, density: Reals, shares: Reals) -> Reals:
    below = np.append(0, np.cumsum(density[1:] + density[:-1]))
    return np.asarray(np.interp(shares, below / below[-1], values))


def designed_record(
    focus: Focus,
    band: tuple[float, float],
    reach: float,
    peak: float,
    time: Reals,
    random: np.random.Generator,
) -> Reals:
    """u at even times. It starts smoothly from rest, stays within ±`peak`, and has nothing much
    above `reach` Hz."""
    dt, length = time[1], time[-1]
    tone = smooth_step((time - focus.weak_share * length) * band[1] / _RAMP)
    weak = min(_WEAK_RMS, peak / 8) * _noise((band[0], reach), time, random)
    u = (1 - tone) * weak + tone * _wandering_tone(focus, band, reach, time, random)
    # Mirrored, the record has no jump at its ends that the low-pass would spread.
    passed = np.interp(np.fft.rfftfreq(2 * len(u), dt) / reach, [1, 1.08], [1, 0])
    for _ in range(12):
        clipped = u.clip(-0.98 * peak, 0.98 * peak)
        u = np.fft.irfft(np.fft.rfft(np.append(clipped, clipped[::-1])) * passed)[: len(u)]
    u *= smooth_step(time * band[1] / _RAMP)
    return np.asarray(u * peak / abs(u).max())


def _wandering_tone(
    focus: Focus, band: tuple[float, float], reach: float, time: Reals, random: np.random.Generator
) -> Reals:
    from scipy.interpolate import PchipInterpolator

    knots = np.arange(int(time[-1] * band[1] / _VISIT) + 2) * _VISIT / band[1]

    def between(values: Reals) -> Reals:
        return np.asarray(PchipInterpolator(knots, values)(time))

    frequency, amplitude = map(between, focus.visits(len(knots), random))
    phase = 2 * np.pi * np.cumsum(frequency) * time[1]
    wave = np.cos(phase) + _NOISE * _noise((band[0], reach), time, random)
    for column, order in enumerate(focus.orders):
        # Between closed and open ends, the third harmonic meets a resonance most often.
        size: Reals | float = USUAL_OVERTONES * min(1, 3 / order) * (1 if order == 3 else 0.7)
        if focus.overtones is not None:
            size = np.interp(frequency, focus.frequencies, focus.overtones[:, column])
        real, imaginary = map(between, random.normal(0, 0.5**0.5, (2, len(knots))))
        overtone = real * np.cos(order * phase) + imaginary * np.sin(order * phase)
        wave += size * overtone * smooth_step(10 * (1.05 - order * frequency / reach))
    return np.asarray(amplitude * wave)


def _noise(band: tuple[float, float], time: Reals, random: np.random.Generator) -> Reals:
    """With a flat spectrum and an rms of 1."""
    frequencies = np.fft.rfftfreq(len(time), time[1])
    inside = (frequencies > band[0]) & (frequencies <= band[1])
    noise = np.fft.irfft(inside * np.exp(2j * np.pi * random.random(len(inside))), len(time))
    return np.asarray(noise / noise.std())
