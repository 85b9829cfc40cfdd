"""Values between samples: local polynomials, and the band-limited pulse."""

from math import factorial

import numpy as np

from romflame.arrays import Integers, Reals

_STENCIL = np.arange(-2, 4)
_I0 = [1 / (2**k * factorial(k)) ** 2 for k in range(32, -1, -1)]
"""The Bessel function I₀(x) as a series in x². Importing scipy's would cost a run 0.15 s."""


def lagrange_stencils(positions: Reals) -> tuple[Integers, Reals]:
    """Six sample indices and weights for each position (>= 0, in steps).

    The stencil is always centred, and shrinks near position 0: a one-sided one would
    amplify high frequencies.
    """
    # Rounding must not turn a whole number of steps into a fraction.
    positions = np.where(abs(positions - np.rint(positions)) < 1e-9, np.rint(positions), positions)
    base = np.floor(positions).astype(np.int64)[..., None]
    fraction = positions[..., None] - base
    used = (-base <= _STENCIL) & (base + 1 >= _STENCIL)
    weights = used.astype(float)
    for column, node in enumerate(_STENCIL):
        others = (node != _STENCIL) & used[..., column, None]
        weights *= np.where(others, (fraction - node) / np.where(others, _STENCIL - node, 1), 1)
    return np.maximum(base + _STENCIL, 0), weights


def interpolate(values: Reals, positions: Reals) -> Reals:
    """`values` at fractional indices, which stay three samples short of the end."""
    indices, weights = lagrange_stencils(positions)
    return np.asarray((values[indices] * weights).sum(axis=-1))


def transition_width(half_width: float, attenuation: float) -> float:
    """Width in Hz from the pass band to the stop band of `lowpass_pulse`, by Kaiser's rule."""
    return (attenuation - 7.95) / (28.72 * half_width)


def lowpass_pulse(time: Reals, cutoff: float, half_width: float, attenuation: float) -> Reals:
    """Impulse response, in 1/s, of a zero-phase low-pass whose gain is 1/2 at `cutoff`.

    It is a sinc under a Kaiser window; `attenuation` (50 to 140 dB) bounds the ripple.
    """
    shape = 0.1102 * (attenuation - 8.7)
    inside = abs(time) < half_width
    near = time[inside]
    window = np.polyval(_I0, shape**2 * (1 - (near / half_width) ** 2)) / np.polyval(_I0, shape**2)
    pulse = np.zeros(time.shape)
    pulse[inside] = 2 * cutoff * np.sinc(2 * cutoff * near) * window
    return pulse


def delay_taps(delay: float, dt: float, max_frequency: float | None = None) -> Reals:
    """FIR taps, newest first, that delay a signal by any time.

    With `max_frequency`, the delay is also spent on a zero-phase low-pass that removes what
    lies above, as sharply as causality allows.
    """
    if max_frequency and delay > 0:
        half_width = min(delay, 6 / max_frequency)
        transition = transition_width(half_width, 100)
        if max_frequency + transition < 0.5 / dt:
            time = np.arange(int((delay + half_width) / dt) + 1) * dt - delay
            return dt * lowpass_pulse(time, max_frequency + transition / 2, half_width, 100)
    indices, weights = lagrange_stencils(np.array(delay / dt))
    return np.trim_zeros(np.bincount(indices, weights).astype(float), "b")
