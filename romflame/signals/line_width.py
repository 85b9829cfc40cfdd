"""The decay rate of a mode that noise keeps ringing, from its correlation.

The correlation of such a mode is exp(s τ), with s = growth rate + 2πi frequency. Its Fourier
transform is fitted to the periodogram by Whittle's likelihood, beside a floor of sensor noise.
"""

from dataclasses import dataclass

import numpy as np

from romflame.arrays import Reals
from romflame.signals.growth_rate import NORMAL_95, GrowthRate, Undecided, require_memories

_WIDTHS = 12
"""The band that is fitted, to either side of the peak, in half widths of the peak."""
_MOST_POINTS, _GROUPS = 600, 16


def decay_from_correlation(signal: Reals, dt: float, frequency: float) -> GrowthRate:
    """That of the peak near `frequency` (Hz). The band narrows until one resonance describes it."""
    duration = len(signal) * dt
    power = abs(np.fft.rfft(signal - signal.mean())) ** 2
    centre = 2 * np.pi * frequency
    reach = min(0.4 * centre, np.pi / dt - centre)
    peak = _Peak.within(power, duration, centre, reach).fitted()
    reach = min(reach, max(_WIDTHS * peak.decay, 60 * np.pi / duration))
    while True:
        peak = _Peak.within(power, duration, peak.centre, reach).fitted()
        if peak.decay > reach / 2:
            raise Undecided(
                f"the peak near {frequency:.4g} Hz is too broad, or too close to another, to be "
                "taken for one mode"
            )
        if peak.describes_the_band:
            break
        reach *= 0.6
    require_memories(peak.decay * duration, duration, 4)
    # The root of a rate has a more nearly normal error than the rate or its logarithm.
    low, high = (1 + np.array([1, -1]) * NORMAL_95 * peak.relative_error / 2).clip(0) ** 2
    return GrowthRate(
        -peak.decay,
        (-peak.decay * low, -peak.decay * high),
        "correlation",
        peak.centre / (2 * np.pi),
        peak.centre_error / (2 * np.pi),
    )


@dataclass(frozen=True)
class _Fit:
    centre: float
    """In rad/s."""
    centre_error: float
    decay: float
    relative_error: float
    describes_the_band: bool


@dataclass(frozen=True, eq=False)
class _Peak:
    """The periodogram around a peak, as the means of `count` neighbouring values."""

    omega: Reals
    power: Reals
    count: int
    duration: float

    @classmethod
    def within(cls, power: Reals, duration: float, centre: float, reach: float) -> "_Peak":
        spacing = 2 * np.pi / duration
        bins = np.arange(round((centre - reach) / spacing), round((centre + reach) / spacing))
        bins = bins[(bins > 0) & (bins < len(power))]
        if len(bins) < _GROUPS:
            raise Undecided(f"the record is too short to resolve the peak, at {duration:.3g} s")
        count = 1 + len(bins) // _MOST_POINTS
        groups = bins[: len(bins) // count * count].reshape(-1, count)
        means = power[groups].mean(axis=1)
        return cls(spacing * groups.mean(axis=1), means / means.mean() + 1e-30, count, duration)

    def expected(self, x: Reals) -> Reals:
        """For the centre, the logarithms of decay and height, a tilt, and the floor."""
        decay, offset = np.exp(x[1]), self.omega - x[0]
        z = decay + 1j * offset
        # The second term is the blur of a record of finite length.
        line = decay * (1 / z + np.expm1(-z * self.duration) / (z**2 * self.duration)).real
        return np.asarray(line * np.exp(x[2] + x[3] * offset / np.ptp(self.omega)) + x[4])

    def fitted(self) -> _Fit:
        from scipy.optimize import least_squares
        from scipy.special import chdtrc

        def deviances(x: Reals) -> Reals:
            ratio = self.power / self.expected(x)
            return np.asarray(np.sign(ratio - 1) * np.sqrt(2 * (ratio - 1 - np.log(ratio))))

        low, high, span = self.omega[0], self.omega[-1], np.ptp(self.omega)
        bounds = [low, np.log(0.01 / self.duration), -20, -5, 0], [high, np.log(span), 30, 5, 10]
        start = self._first_guess()
        scales = np.array([np.exp(start[1]), 1, 1, 1, start[4] + 1e-9])
        x = least_squares(deviances, start, bounds=bounds, x_scale=scales, ftol=1e-6).x
        expected = self.expected(x)
        steps = 1e-6 * np.array([np.exp(x[1]), 1, 1, 1, expected.min()])
        jacobian = (
            np.array([self.expected(x + step) / expected - 1 for step in np.diag(steps)]) / 1e-6
        )
        errors = np.sqrt(np.diag(np.linalg.pinv(self.count * jacobian @ jacobian.T)))
        groups = np.array_split(self.power / expected, _GROUPS)
        misfit = sum(2 * self.count * len(g) * (g.mean() - 1 - np.log(g.mean())) for g in groups)
        decay = float(np.exp(x[1]))
        return _Fit(x[0], errors[0] * decay, decay, errors[1], chdtrc(_GROUPS - 3, misfit) > 1e-3)

    def _first_guess(self) -> Reals:
        """Half of a resonance's power lies within its half width of the centre."""
        floor = float(np.quantile(self.power, 0.2))
        shares = np.cumsum((self.power - 2 * floor).clip(1e-30))
        below, centre, above = np.interp([0.25, 0.5, 0.75], shares / shares[-1], self.omega)
        decay = max((above - below) / 2, 1 / self.duration)
        height = np.ptp(self.omega) / (np.pi * decay)
        return np.array([centre, np.log(decay), np.log(height), 0, floor])
