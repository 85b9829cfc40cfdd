"""A mode that grows or decays freely in a record, and how well the record fixes its rate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.envelope import Envelope
from romflame.signals.growth_rate import GrowthRate
from romflame.signals.trend import independent_points

_BEYOND_CHANCE = 6.0
"""Noise alone does not make a mode this many times louder or quieter than its usual level."""


@dataclass(frozen=True, eq=False)
class Transient:
    mode: complex
    """s = growth rate + 2πi frequency."""
    stretch: Reals
    """The part of the signal that shows it."""
    dt: float

    @cached_property
    def _fit(self) -> tuple[Reals, Reals, Complexes]:
        """Over blocks: the time, the fitted amplitude, and the rest of the signal at its phase."""
        mode, time = self.mode, np.arange(len(self.stretch)) * self.dt
        exponential = np.exp(mode * time - max(mode.real * time[-1], 0))
        design = np.stack([exponential.real, -exponential.imag, np.ones(len(time))], axis=1)
        sizes = np.linalg.lstsq(design, self.stretch)[0]
        size = complex(*sizes[:2])
        left = (self.stretch - design @ sizes) * np.exp(-1j * (mode.imag * time + np.angle(size)))
        # Means over a period or more keep only what lies near the mode's frequency.
        length = min(max(round(2 * np.pi / (mode.imag * self.dt)), len(time) // 24), len(time) // 3)
        middle, amplitude, rest = (
            each[: len(time) // length * length].reshape(-1, length).mean(axis=1)
            for each in (time, abs(size * exponential), 2 * left)
        )
        return middle, amplitude, rest

    def stands_out_of(self, signal: Reals) -> bool:
        """Whether it is more than one of the swells that noise gives a mode all the time."""
        _, amplitude, rest = self._fit
        misfit = np.linalg.norm(rest) / np.linalg.norm(amplitude)
        if misfit > 1:
            return False
        if misfit < 0.1 and len(self.stretch) > len(signal) / 10:
            return True
        levels = Envelope.of(signal, self.dt, self.mode.imag / (2 * np.pi)).amplitude
        final = np.sqrt(np.mean(levels[-len(levels) // 10 :] ** 2))
        if self.mode.real < 0:
            return bool(max(levels.max(), amplitude[0]) > _BEYOND_CHANCE * final)
        # A dip of a noisy cycle comes after the cycle has been loud, or is shallow.
        quiet = np.argmax(levels > final / 2) * len(signal) / len(levels) > len(self.stretch) / 2
        return bool(final > _BEYOND_CHANCE * (amplitude[0] if quiet else amplitude[-1]))

    def growth_rate(self) -> GrowthRate:
        """Its interval holds the error of the fit, and the rate's change along the stretch."""
        from scipy.special import stdtrit

        time, amplitude, rest = self._fit
        points = min(independent_points(rest.real), independent_points(rest.imag), len(time))
        freedom = max(2 * points - 4, 1)
        time = time - np.average(time, weights=amplitude**2)
        spread = np.linalg.norm(amplitude * time)
        error = np.linalg.norm(rest) / np.sqrt(freedom) / spread
        # Noise that drives the mode makes it wander: each kick lives on in all that follows.
        reach = np.cumsum((amplitude**2 * time)[::-1])[::-1] / (amplitude * spread**2 + 1e-300)
        wander = _kick(rest) * np.linalg.norm(reach[1:])
        chance = max(stdtrit(freedom, 0.975) * error, stdtrit(len(rest) - 1, 0.975) * wander)
        bend = np.polyfit(time, rest.real / amplitude, 2, w=amplitude)[0]
        change = 4 * bend * spread / np.linalg.norm(amplitude)
        half, rate = float(np.hypot(chance, change)), self.mode.real
        frequency = self.mode.imag / (2 * np.pi)
        frequency_error = float(max(error, wander)) / (2 * np.pi)
        return GrowthRate(rate, (rate - half, rate + half), "transient", frequency, frequency_error)


def _kick(rest: Complexes) -> float:
    """The likeliest rms step, along one axis, of a random walk that is seen through white noise."""
    from scipy.fft import dct

    # The fit has taken out the first two cosines.
    power = abs(dct(rest, norm="ortho")[2:]) ** 2 / 2 + 1e-300
    of_walk = 0.25 / np.sin(np.pi / 2 * np.arange(2, len(rest)) / len(rest)) ** 2
    ratios = np.r_[0, np.logspace(-2, 3, 31)]
    shapes = 1 + np.outer(ratios, of_walk)
    white = (power / shapes).mean(axis=1)
    best = (np.log(white) + np.log(shapes).mean(axis=1)).argmin()
    return float(np.sqrt(ratios[best] * white[best]))
