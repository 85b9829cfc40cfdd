"""Periodic signals as harmonics: x(θ) = Re Σₖ X[k] exp(ikθ), with k from 0."""

import numpy as np

from romflame.arrays import Complexes, Reals


def phasors(harmonics: int, samples: int) -> Complexes:
    """exp(ikθ) at equal steps over one period: [harmonics, samples]."""
    turns = np.outer(np.arange(harmonics), np.arange(samples)) / samples
    return np.asarray(np.exp(2j * np.pi * turns))


def waveform(harmonics: Complexes, samples: int) -> Reals:
    """One period, along the last axis."""
    turning = phasors(harmonics.shape[-1], samples)
    return np.asarray(harmonics.real @ turning.real - harmonics.imag @ turning.imag)


def waveform_at(harmonics: Complexes, phases: Reals) -> Reals:
    """One signal at any phases θ."""
    return np.asarray(np.polyval(np.trim_zeros(harmonics, "b")[::-1], np.exp(1j * phases)).real)


def harmonics_of(period: Reals, count: int) -> Complexes:
    """The mean and the `count - 1` first harmonics of one period, along the last axis."""
    samples = period.shape[-1]
    harmonics = np.fft.rfft(period)[..., :count] * (2 / samples)
    harmonics[..., 0] /= 2
    return np.asarray(harmonics, complex)


def harmonic_rates(frequency: Reals, count: int) -> Complexes:
    """s = 2πi k f of each harmonic: [frequencies, count]."""
    return np.asarray(2j * np.pi * frequency[:, None] * np.arange(count))
