"""Broadband forcing with a flat spectrum and a low crest factor."""

from math import ceil, floor

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.errors import InputError

_FEWEST_LINES = 8


def smooth_step(x: Reals) -> Reals:
    """0 up to x = 0 and 1 from x = 1 on, with two continuous derivatives."""
    x = x.clip(0, 1)
    return np.asarray(x**3 * (10 - 15 * x + 6 * x**2))


def broadband(
    band: tuple[float, float], samples: int, dt: float, random: np.random.Generator
) -> Reals:
    """A sum of equal sines over `band` (Hz), which starts at 0 and has a peak of 1.

    Its period is the whole record, so that no part repeats. The phases start at random and are
    then tuned for a low peak, which keeps it stationary, unlike a chirp or Schroeder's phases.
    """
    from scipy.fft import irfft, next_fast_len

    duration = samples * dt
    lines = slice(max(1, ceil(band[0] * duration - 1e-6)), floor(band[1] * duration + 1e-6) + 1)
    if lines.stop - lines.start < _FEWEST_LINES:
        raise InputError(
            f"duration: expected at least {(_FEWEST_LINES + 1) / (band[1] - band[0]):.3g} s for a "
            f"band of {band[0]:g} to {band[1]:g} Hz, found {duration:g}"
        )
    spectrum = np.zeros(lines.stop, complex)
    spectrum[lines] = np.exp(2j * np.pi * random.random(lines.stop - lines.start))
    points = next_fast_len(12 * lines.stop, real=True)
    spectrum = _from_a_zero(_with_low_peak(spectrum, lines, points), points)
    signal = irfft(spectrum, samples)
    signal[0] = 0
    return np.asarray(signal / abs(signal).max())


def _with_low_peak(spectrum: Complexes, lines: slice, points: int) -> Complexes:
    """Clip in time and restore the amplitudes, in turn (Van der Ouderaa), with momentum."""
    from scipy.fft import irfft, rfft

    spectrum = previous = spectrum.astype(np.complex64)
    for _ in range(80):
        signal = irfft(spectrum + 0.8 * (spectrum - previous), points)
        level = 1.3 * np.sqrt(signal @ signal / points)
        clipped = rfft(1.5 * signal.clip(-level, level) - 0.5 * signal)[lines]
        previous, spectrum = spectrum, np.zeros_like(spectrum)
        spectrum[lines] = clipped / abs(clipped)
    return np.where(spectrum != 0, np.exp(1j * np.angle(spectrum.astype(complex))), 0)


def _from_a_zero(spectrum: Complexes, points: int) -> Complexes:
    """The same signal, shifted to start where it rises through 0: an inlet then sees no jump."""
    rates = 2j * np.pi * np.arange(len(spectrum)) / points
    signal = np.fft.irfft(spectrum, points)
    following = np.roll(signal, -1)
    # The steepest crossing is where Newton's method is safest.
    start = float(np.argmax((following - signal) * ((signal <= 0) & (following > 0))))
    for _ in range(4):
        shifted = spectrum * np.exp(rates * start)
        start -= shifted.sum().real / (rates @ shifted).real
    return np.asarray(spectrum * np.exp(rates * start))
