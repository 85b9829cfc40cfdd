"""The amplitude and the frequency of u at each instant, from its past alone and without ripple.

A low-pass first removes what lies above the table, which the flame does not answer and so cannot be
saturated by. Its droop inside the band is made good at the frequency that is found.

Two chains of all-pass sections (p - s)/(p + s) stay a quarter turn apart over a band, so that for a
sine their outputs trace a circle. Its radius follows the amplitude about a third of a period late,
whatever the frequency. A second-order Butterworth low-pass then smooths the beats between several
tones. The frequency has a further lag, since it need not keep up with the flame's delay.
"""

from dataclasses import dataclass
from math import asin, ceil, log, pi, sqrt, tan
from typing import Self

import numpy as np

from romflame import Complexes, Reals, jit
from romflame.signals import harmonic_rates, waveform

_RIPPLE = 4e-3  # of the squared amplitude, before it is smoothed
_DAMPINGS = 2 * np.cos(np.pi * np.array([1, 3]) / 8)  # of a fourth-order Butterworth's two sections
_CORNER = 0.55  # of that low-pass, over `highest`


@dataclass(frozen=True, eq=False)
class AmplitudeDetector:
    poles: Reals
    """In 1/s: [sections, 2 chains]."""
    highest: float
    """The top of the band, in Hz."""
    smoothing: float
    """The delay of the low-pass, in s."""
    frequency_lag: float
    """The further lag of the frequency, in s."""

    @classmethod
    def over(cls, low: float, high: float, smoothing: float, frequency_lag: float) -> Self:
        """The equiripple design, from Jacobi's elliptic functions, for a band in Hz."""
        from scipy.special import ellipj, ellipk

        count = 2 * ceil(log(4 / _RIPPLE) * log(4 * high / low) / pi**2)
        modulus = 1 - (low / high) ** 2
        sn, cn, _, _ = ellipj((np.arange(count) + 0.5) / count * ellipk(modulus), modulus)
        return cls((2 * pi * low * sn / cn).reshape(-1, 2), high, smoothing, frequency_lag)

    @property
    def memory(self) -> float:
        return float(6 / self.poles.min() + 10 * max(self.smoothing, self.frequency_lag))

    def periodic(self, frequency: Reals, u: Complexes, samples: int) -> tuple[Reals, Reals]:
        """Amplitude and frequency over a settled period of u's harmonics: [cases, samples]."""
        s = harmonic_rates(frequency, u.shape[1])
        x = s[..., None] / (2 * pi * _CORNER * self.highest)
        u = u / np.prod(1 + _DAMPINGS * x + x * x, axis=-1)
        late, early = (
            u * np.prod((poles - s[..., None]) / (poles + s[..., None]), axis=-1)
            for poles in self.poles.T
        )
        x, y, x_rate, y_rate = waveform(np.array([early, late, s * early, s * late]), samples)
        rates = harmonic_rates(frequency, samples // 2 + 1)
        delays = rates * self.smoothing
        rough = np.fft.rfft([x * x + y * y, x * y_rate - y * x_rate])
        power, swept = np.maximum(np.fft.irfft(rough / (1 + delays + delays**2 / 2)), 1e-200)
        pitch = np.fft.rfft(np.minimum(swept / (2 * pi * power), self.highest))
        lagging = np.fft.irfft(pitch / (1 + rates * self.frequency_lag))
        droop = np.minimum(lagging / (_CORNER * self.highest), 1) ** 8
        return np.sqrt(power * (1 + droop)), lagging

    def parameters(self, dt: float) -> Reals:
        """For `envelope_advance`, whose state is as long."""
        sections = (self.poles * dt - 2) / (self.poles * dt + 2)  # the bilinear transform
        shares = dt / np.maximum([self.smoothing, self.frequency_lag], 3 * dt)
        corner = tan(pi * min(_CORNER * self.highest * dt, 0.45))
        low_pass = [corner, *(1 / (1 + corner * (_DAMPINGS + corner)))]
        header = [*shares, 1 / (2 * pi * dt), min(2 * pi * dt * self.highest, 1), *low_pass]
        return np.concatenate([header, np.zeros(_SECTIONS - len(header)), sections.ravel()])


# Parameters: the step over the low-pass's delay, what turns an angle per step into Hz, and the
# largest such angle, then the first low-pass's corner and the gain of each of its sections. State:
# the squared radius and the swept area, each with its rate of change, the last point, the
# frequency, and two integrators for each of those sections. The all-pass sections follow in both.
_SHARE, _FREQUENCY_SHARE, _HERTZ, _LARGEST, _WARPED_CORNER, _GAINS = range(6)
_POWER, _SWEPT, _X, _Y, _FREQUENCY, _INTEGRATORS, _SECTIONS = 0, 2, 4, 5, 6, 7, 11


@jit
def envelope_advance(
    parameters: Reals, state: Reals, u: float
) -> tuple[float, float, float, float]:
    """Commit u. Return the amplitude and the frequency for the next step, and the point (x, y)."""
    corner = parameters[_WARPED_CORNER]
    for section in range(2):
        at = _INTEGRATORS + 2 * section
        band = parameters[_GAINS + section] * (state[at] + corner * (u - state[at + 1]))
        u = state[at + 1] + corner * band
        state[at], state[at + 1] = 2 * band - state[at], 2 * u - state[at + 1]
    x = y = u
    for i in range(_SECTIONS, len(parameters), 2):
        new_y, new_x = parameters[i] * y + state[i], parameters[i + 1] * x + state[i + 1]
        state[i], state[i + 1] = y - parameters[i] * new_y, x - parameters[i + 1] * new_x
        x, y = new_x, new_y
    share = parameters[_SHARE]
    for at, value in ((_POWER, x * x + y * y), (_SWEPT, state[_X] * y - state[_Y] * x)):
        state[at + 1] += 2 * share / (1 + share) * (value - state[at] - state[at + 1])
        state[at] += share * state[at + 1]
    state[_X], state[_Y] = x, y
    power = max(state[_POWER], 1e-200)
    angle = asin(min(max(state[_SWEPT] / power, 0.0), parameters[_LARGEST]))
    state[_FREQUENCY] += parameters[_FREQUENCY_SHARE] * (
        angle * parameters[_HERTZ] - state[_FREQUENCY]
    )
    half_angle = 0.5 * state[_FREQUENCY] / parameters[_HERTZ]
    droop = min(half_angle * (1 + half_angle**2 / 3) / corner, 1.0) ** 8
    return sqrt(power * (1 + droop)), float(state[_FREQUENCY]), x, y
