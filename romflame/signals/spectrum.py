"""Spectral lines, and the slowly varying amplitude of a signal's harmonics."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from romflame.arrays import Complexes, Integers, Reals

LOBE = 4
"""Half the width of a line, in units of one over the signal's duration."""
BLOCK_PERIODS = 8
"""The periods of the fundamental that one point of an envelope is taken over."""


@lru_cache(maxsize=8)
def _window(length: int) -> Reals:
    """sin⁶, whose side lobes fall fast enough to show a line 100 dB below its neighbour."""
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    window *= window * window
    return np.asarray(window * (2 / window.sum()))


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Peak amplitudes, so that a sine shows at its own height."""

    amplitudes: Reals
    spacing: float
    """Hz between neighbouring amplitudes."""
    resolution: float
    """One over the duration, in Hz."""

    @classmethod
    def of(cls, signal: Reals, dt: float) -> "Spectrum":
        window, length = _window(len(signal)), 1 << (len(signal) - 1).bit_length()
        centred = signal - signal @ window / 2
        amplitudes = abs(np.fft.rfft(centred * window, length)) + 1e-300
        return cls(amplitudes, 1 / (length * dt), 1 / (len(signal) * dt))

    @property
    def frequencies(self) -> Reals:
        return np.arange(len(self.amplitudes)) * self.spacing

    def lines(self, least: float = 0.0) -> tuple[Reals, Reals]:
        """Frequencies and amplitudes of the peaks above `least`, tallest first."""
        values, reach = self.amplitudes, round(LOBE * self.resolution / self.spacing)
        inner = values[1:-1]
        peaks = np.flatnonzero((inner > values[:-2]) & (inner >= values[2:]) & (inner > least)) + 1
        around = values.take(peaks[:, None] + np.arange(-reach, reach + 1), mode="clip")
        # Slow drift shows as a peak within a lobe of 0 Hz.
        peaks = peaks[(values[peaks] >= around.max(axis=1, initial=0)) & (peaks > reach / 2)]
        frequencies, amplitudes = self._refined(peaks)
        order = np.argsort(-amplitudes)
        return frequencies[order], amplitudes[order]

    def near(self, frequencies: Reals) -> Reals:
        """The heights of the peaks at about these frequencies."""
        bins = np.rint(frequencies / self.spacing).astype(int)[:, None] + np.arange(-1, 2)
        bins = bins.clip(1, len(self.amplitudes) - 2)
        return self._refined(bins[np.arange(len(bins)), self.amplitudes[bins].argmax(axis=1)])[1]

    def _refined(self, bins: Integers) -> tuple[Reals, Reals]:
        """The top of a parabola through three log amplitudes."""
        left, middle, right = (np.log(self.amplitudes[bins + side]) for side in (-1, 0, 1))
        curvature = np.maximum(2 * middle - left - right, 1e-12)
        shift = ((right - left) / (2 * curvature)).clip(-0.5, 0.5)
        return (bins + shift) * self.spacing, np.exp(middle + (right - left) * shift / 4)


def recent_lines(
    signal: Reals, dt: float, share: float, least: float = 0.0
) -> tuple[Reals, Reals, Reals]:
    """The lines in the last `share` of a signal, or in as much more as their periods need.

    Returns that stretch too. A long signal is not transformed whole unless it has to be.
    """
    for length in (min(int(share * len(signal)), 1 << 16), 1 << 19, 1 << 22):
        recent = signal[-length:]
        frequencies, amplitudes = Spectrum.of(recent, dt).lines(least)
        level = recent.std()
        resolved = len(frequencies) and frequencies[0] * length * dt > 4
        if (resolved and amplitudes[0] > 0.02 * level) or level <= least or length >= len(signal):
            break
    return recent, frequencies, amplitudes


@dataclass(frozen=True, eq=False)
class Envelope:
    """Complex amplitudes [blocks, harmonics] at `time`, with the phase at each block's middle."""

    time: Reals
    values: Complexes
    carrier: float

    @classmethod
    def of(
        cls, signal: Reals, dt: float, frequency: float, harmonics: int = 1, order: int = 1
    ) -> "Envelope":
        """Overlapping blocks, the last of which ends with the signal.

        If `frequency` is itself the harmonic of this `order`, blocks are that much longer.
        """
        # Near the Nyquist frequency a line lies next to its own mirror image.
        apart = max(1 - 2 * frequency * dt, 0.01)
        hop = max(round(order * BLOCK_PERIODS / (4 * frequency * dt)), round(2 / apart))
        hop = max(1, min(hop, len(signal) // 6))
        length = min(4 * hop, len(signal))
        offsets = (np.arange(length) - (length - 1) / 2) * dt
        turning = np.exp(-2j * np.pi * frequency * np.outer(offsets, np.arange(1, harmonics + 1)))
        turning -= _window(length) @ turning / 2  # so that a mean, however large, adds nothing
        weights = (turning * _window(length)[:, None]).view(float)
        # Each stretch of one hop meets each quarter of the weights once: one product does it all.
        stretches = signal[len(signal) % hop :].reshape(-1, hop)
        parts = stretches @ np.hstack(np.split(weights, length // hop))
        blocks = sliding_window_view(parts.reshape(len(parts), length // hop, -1), length // hop, 0)
        values = np.ascontiguousarray(np.einsum("bqhq->bh", blocks)).view(complex)
        time = (len(signal) % hop + hop * np.arange(len(values)) + (length - 1) / 2) * dt
        return cls(time, values, frequency)

    @property
    def amplitude(self) -> Reals:
        return np.asarray(abs(self.values[:, 0]) + 1e-300)

    @property
    def frequency(self) -> float:
        """The carrier, corrected by the mean drift of the phase."""
        if len(self.time) < 2:
            return self.carrier
        hop = self.time[1] - self.time[0]
        unit = self.values[:, 0] / self.amplitude.max()
        turns = unit[1:] * unit[:-1].conj() * np.exp(-2j * np.pi * self.carrier * hop)
        weights = abs(turns) + 1e-300
        return float(
            self.carrier + np.average(np.angle(turns), weights=weights) / (2 * np.pi * hop)
        )


def harmonics(signals: list[Reals], dt: float, frequency: float, count: int) -> Complexes:
    """Mean complex amplitudes [signals, count], with the first signal's fundamental at phase 0.

    Phases are followed block by block, so a cycle whose phase wanders keeps its harmonics, while
    noise averages out.
    """
    envelopes = [Envelope.of(signal, dt, frequency, count).values for signal in signals]
    back = np.exp(-1j * np.angle(envelopes[0][:, :1]) * np.arange(1, count + 1))
    return np.array([(values * back).mean(axis=0) for values in envelopes])


def block_rms(signal: Reals, length: int) -> Reals:
    """The standard deviation of each whole block of `length` samples."""
    return np.asarray(signal[: len(signal) // length * length].reshape(-1, length).std(axis=1))
