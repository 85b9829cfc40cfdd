"""The amplitude and the frequency of u at each instant, from its past alone and without ripple.

Two chains of all-pass sections (p - s)/(p + s) stay a quarter turn apart over a band, so that for a
sine their outputs trace a circle. Its radius follows the amplitude about a third of a period late,
whatever the frequency. Two lags in series then smooth the beats between several tones.
"""

from dataclasses import dataclass
from math import asin, ceil, exp, log, pi, sqrt
from typing import Self

import numpy as np

from romflame import Complexes, Reals, jit
from romflame.signals import harmonic_rates, waveform

_RIPPLE = 2e-3  # of the squared amplitude, before it is smoothed


@dataclass(frozen=True, eq=False)
class Envelope:
    poles: Reals
    """In 1/s: [sections, 2 chains]."""
    smoothing: float
    """The sum of the two time constants, in s."""

    @classmethod
    def over(cls, low: float, high: float, smoothing: float) -> Self:
        """The equiripple design, from Jacobi's elliptic functions, for a band in Hz."""
        from scipy.special import ellipj, ellipk

        count = 2 * ceil(log(4 / _RIPPLE) * log(4 * high / low) / pi**2)
        modulus = 1 - (low / high) ** 2
        sn, cn, _, _ = ellipj((np.arange(count) + 0.5) / count * ellipk(modulus), modulus)
        return cls((2 * pi * low * sn / cn).reshape(-1, 2), smoothing)

    @property
    def memory(self) -> float:
        return float(6 / self.poles.min() + 6 * self.smoothing)

    def periodic(self, frequency: Reals, u: Complexes, samples: int) -> tuple[Reals, Reals]:
        """Amplitude and frequency over a settled period of u's harmonics: [cases, samples]."""
        s = harmonic_rates(frequency, u.shape[1])
        late, early = (
            u * np.prod((poles - s[..., None]) / (poles + s[..., None]), axis=-1)
            for poles in self.poles.T
        )
        x, y, x_rate, y_rate = waveform(np.array([early, late, s * early, s * late]), samples)
        lags = (1 + harmonic_rates(frequency, samples // 2 + 1) * self.smoothing / 2) ** 2
        power, swept = np.fft.irfft(np.fft.rfft([x * x + y * y, x * y_rate - y * x_rate]) / lags)
        return np.sqrt(np.maximum(power, 0)), swept / (2 * pi * np.maximum(power, 1e-300))

    def parameters(self, dt: float) -> Reals:
        """For `envelope_advance`, whose state is as long."""
        sections = (self.poles * dt - 2) / (self.poles * dt + 2)  # the bilinear transform
        header = np.zeros(_SECTIONS)
        header[[_SHARE, _STEP]] = 1 - exp(-2 * dt / self.smoothing), dt
        return np.append(header, sections)


# Parameters: the share of a new value in each lag, and the time step. State: the squared radius
# and the swept area, each after one lag and after two, and the last point. The sections follow.
_SHARE, _STEP = 0, 1
_POWER, _SWEPT, _X, _Y, _SECTIONS = 0, 2, 4, 5, 6


@jit
def envelope_advance(parameters: Reals, state: Reals, u: float) -> tuple[float, float]:
    """Commit u, and return the amplitude and the frequency for the next step."""
    x = y = u
    for i in range(_SECTIONS, len(parameters), 2):
        new_y, new_x = parameters[i] * y + state[i], parameters[i + 1] * x + state[i + 1]
        state[i], state[i + 1] = y - parameters[i] * new_y, x - parameters[i + 1] * new_x
        x, y = new_x, new_y
    for at, value in ((_POWER, x * x + y * y), (_SWEPT, state[_X] * y - state[_Y] * x)):
        state[at] += parameters[_SHARE] * (value - state[at])
        state[at + 1] += parameters[_SHARE] * (state[at] - state[at + 1])
    state[_X], state[_Y] = x, y
    sine = state[_SWEPT + 1] / max(state[_POWER + 1], 1e-300)
    return sqrt(state[_POWER + 1]), asin(min(max(sine, 0.0), 1.0)) / (2 * pi * parameters[_STEP])
