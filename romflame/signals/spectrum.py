"""Spectral lines, and whether they stand out of the noise around them."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, isqrt
from typing import Any, NamedTuple

import numpy as np

from romflame.arrays import Complexes, Integers, Reals

LOBE = 4
"""Half the width of a line, in units of one over the signal's duration."""
SIGNIFICANT = 8.0
"""How many times its local floor a line must be. Noise does so in about one spectrum in 1,000."""
_FLOOR_WIDTH = 32  # on either side of a line, in units of one over the duration


@lru_cache(maxsize=8)
def taper(length: int) -> Reals:
    """sin⁶, whose side lobes fall fast enough to show a line 100 dB below its neighbour."""
    window = (turns(np.pi / length, length) * np.exp(0.5j * np.pi / length)).imag ** 2
    window *= window * window
    return np.asarray(window * (2 / window.sum()))


def turns(angle: Any, count: int) -> Complexes:
    """exp(i n angle) as [n below `count`, *angle.shape], from about 2√count exponentials."""
    side = isqrt(count) + 1
    rates = 1j * np.multiply.outer(np.arange(side), angle)
    values = np.exp(side * rates)[:, None] * np.exp(rates)
    return np.asarray(values.reshape(-1, *np.shape(angle))[:count])


class SpectralLine(NamedTuple):
    frequency: float
    height: float
    noise: float
    """The square of the floor around it, were the signal one second long."""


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
        window, length = taper(len(signal)), 1 << (len(signal) - 1).bit_length()
        centred = signal - signal @ window / 2
        amplitudes = abs(np.fft.rfft(centred * window, length)) + 1e-300
        return cls(amplitudes, 1 / (length * dt), 1 / (len(signal) * dt))

    @property
    def frequencies(self) -> Reals:
        return np.arange(len(self.amplitudes)) * self.spacing

    def up_to(self, frequency: float) -> "Spectrum":
        """The part that holds the lines up to this frequency, and the floors around them."""
        top = frequency + (2 * LOBE + _FLOOR_WIDTH) * self.resolution
        return replace(self, amplitudes=self.amplitudes[: ceil(top / self.spacing)])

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

    def significant(self, least: float = 0.0) -> list[SpectralLine]:
        """The lines that stand out of the noise on both their sides, tallest first.

        Taking the higher of the two floors keeps peaks on the skirt of another line out.
        """
        faint = len(self.amplitudes) // 50
        least = max(least, SIGNIFICANT * float(np.partition(self.amplitudes, faint)[faint]))
        frequencies, heights = self.lines(least)
        resolved = frequencies > (LOBE + 2) * self.resolution
        frequencies, heights = frequencies[resolved], heights[resolved]
        offsets = (LOBE + np.arange(_FLOOR_WIDTH)) * self.resolution
        around = frequencies[:, None, None] + np.array([-offsets, offsets])
        bins = np.rint(around / self.spacing).astype(int)
        inside = (bins >= 0) & (bins < len(self.amplitudes))
        ranked = np.sort(np.where(inside, self.amplitudes.take(bins, mode="clip"), np.inf))
        medians = np.take_along_axis(ranked, inside.sum(axis=2, keepdims=True) // 2, 2)[..., 0]
        floors = np.where(np.isfinite(medians), medians, 0).max(axis=1)
        found = np.array([frequencies, heights, floors**2 / self.resolution])
        return list(map(SpectralLine._make, found[:, heights > SIGNIFICANT * floors].T.tolist()))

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
        # A neighbour that happens to be zero must not raise the top by more than a taper can.
        rise = np.minimum((right - left) * shift / 4, 0.1)
        return (bins + shift) * self.spacing, np.exp(middle + rise)


def broad_peaks(signal: Reals, dt: float, length: int = 512) -> Reals:
    """The frequencies of peaks that only averaging shows, such as damped modes; tallest first."""
    from scipy.ndimage import median_filter

    pieces = np.array_split(signal, max(1, len(signal) // length))[-64:]
    spectra = [Spectrum.of(piece[:length], dt) for piece in pieces]
    mean = np.sqrt(np.mean([each.amplitudes**2 for each in spectra], axis=0))
    frequencies, heights = replace(spectra[0], amplitudes=mean).lines()
    floors = median_filter(mean, 2 * _FLOOR_WIDTH + 1, mode="mirror")
    needed = 1.5 + (SIGNIFICANT - 1.5) / np.sqrt(len(pieces))
    bins = np.rint(frequencies / spectra[0].spacing).astype(int)
    return np.asarray(frequencies[heights > needed * floors[bins]])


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


def block_rms(signal: Reals, length: int) -> Reals:
    """The standard deviation of each whole block of `length` samples."""
    return np.asarray(signal[: len(signal) // length * length].reshape(-1, length).std(axis=1))
