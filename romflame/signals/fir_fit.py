"""Causal, stable filters that follow a frequency response, and keep quiet outside it.

A causal filter cannot follow any response over a band and also vanish right above it. So the fit
is weighted least squares inside the band, under a ceiling on the gain outside:

- below the band, the highest gain inside; or 1, as a flame has at 0 Hz, up to twice that;
- above it, the gain at the band's top, falling to 0.3% of the highest over a transition.

The filters' length and that transition are the shortest that fit nearly as well as any.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, comb, factorial, pi

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.delay_sums import delay_sums
from romflame.signals.filters import Filters

_ORDER = 5
_QUIET = 0.003
_TRANSITIONS = (0.12, 0.25, 0.5, 0.8, 1.2, 2.0, 4.0, 12.0)  # their widths, over the band's top
_MOST_SPLINES = 1200


@dataclass(frozen=True, eq=False)
class SplineFilters(Filters):
    """Impulse responses that are sums of B-splines of unit area, `spacing` seconds apart.

    Unlike taps, they do not repeat their gain at higher frequencies.
    """

    spacing: float
    """The time between two splines, in s."""

    @property
    def memory(self) -> float:
        return (len(self.mix) + _ORDER - 1) * self.spacing

    def impulses(self, rate: float) -> tuple[Reals, Reals]:
        between = max(4, ceil(rate * self.spacing / pi))
        x = np.arange(_ORDER * between).reshape(_ORDER, between) / between
        pieces = sum(
            (-1) ** k * comb(_ORDER, k) * np.maximum(x - k, 0) ** (_ORDER - 1)
            for k in range(_ORDER)
        ) / (factorial(_ORDER - 1) * between)
        weights = np.zeros((len(self.mix) + _ORDER - 1, between, self.mix.shape[1]))
        for k, piece in enumerate(np.asarray(pieces)):
            weights[k : k + len(self.mix)] += piece[:, None] * self.mix[:, None]
        lags = np.arange(len(weights) * between) * (self.spacing / between)
        return lags, weights.reshape(len(lags), -1)

    def response(self, s: Complexes) -> Complexes:
        sums = delay_sums(s, np.arange(len(self.mix)) * self.spacing, self.mix)
        return np.asarray(sums * _spline_response(s * self.spacing)[..., None])

    def without_tail(self, frequency: Reals, tolerance: float) -> "SplineFilters":
        """Return the filters with their tail faded out, which is noise or ringing of a band's edge.

        Parameters
        ----------
        frequency
            Where the response must be kept, in Hz.
        tolerance
            By how much it may change there, as a share of its rms.
        """
        s = np.asarray(2j * pi * frequency)
        whole, position = self.response(s), np.arange(len(self.mix))[:, None]
        for end in np.linspace(0.2, 1, 17) * len(self.mix):
            fade = np.cos(pi / 2 * np.clip(2 * position / end - 1, 0, 1)) ** 2
            shorter = replace(self, mix=self.mix * fade)
            if np.linalg.norm(shorter.response(s) - whole) < tolerance * np.linalg.norm(whole):
                return shorter
        return self


def _spline_response(x: Complexes) -> Complexes:
    """Of one B-spline, at x = s × spacing."""
    return np.asarray((np.exp(-x / 2) * np.sinc(x / (2j * pi))) ** _ORDER)


@dataclass(frozen=True, eq=False)
class FirFit:
    """What `fit_fir` returns."""

    filters: SplineFilters
    """Their `response(s)` continues the fitted values to any complex s."""
    quiet_above: float
    """The frequency in Hz above which the gain is at most 0.3% of the highest."""
    error: float
    """The rms misfit inside the band, as a share of the rms gain."""


def fit_fir(frequency: Reals, values: Complexes, tolerance: float | Reals = 0.005) -> FirFit:
    """Fit causal filters to frequency responses, such as flame transfer functions (FTF).

    Parameters
    ----------
    frequency
        Rising frequencies in Hz, dense enough for a cubic spline: about eight to a turn of phase.
    values
        Complex responses, in which a lag is a negative phase: [frequencies, channels].
    tolerance
        The misfit that each channel may accept for a quicker fall of its gain above the band, as a
        share of its rms gain.
    """
    from scipy.interpolate import CubicSpline

    peaks = abs(values).max(axis=0) + 1e-30
    values, low, top = values / peaks, float(frequency[0]), float(frequency[-1])
    allowed = np.clip(1, peaks.max(), 2 * peaks.max()) / peaks
    few = np.unique(np.linspace(0, len(peaks) - 1, 4).round().astype(int))
    sample = _Target(CubicSpline(frequency, values[:, few]), low, top, allowed[few])
    length = _chosen_length(sample)
    width = _chosen_transition(sample, length, np.broadcast_to(tolerance, peaks.shape)[few])
    problem = _Problem(_Target(CubicSpline(frequency, values), low, top, allowed), width, length)
    filters = SplineFilters(problem.constrained(80) * peaks, problem.spacing)
    misfit = filters.response(2j * pi * frequency) - values * peaks
    error = np.linalg.norm(misfit) / (np.linalg.norm(values * peaks) or 1)
    return FirFit(filters, top * (1 + width), float(error))


@dataclass(frozen=True)
class _Target:
    """Responses whose highest gain is 1."""

    at: Callable[[Reals], Complexes]
    low: float
    top: float
    ceiling_below: Reals


def _chosen_length(target: _Target) -> float:
    """A longer filter has to earn its length, or it would follow the noise of a measurement."""

    def cost(length: float) -> float:
        problem = _Problem(target, 0.5, length)
        error = np.sqrt(np.mean(problem.errors(problem.unconstrained()) ** 2))
        return float(np.log(error + 0.002) + 0.005 * length * (target.top - target.low))

    return min(2 * 1.45 ** np.arange(13) / target.top, key=cost)  # type: ignore[no-any-return]


def _chosen_transition(target: _Target, length: float, tolerance: Reals) -> float:
    errors: dict[float, float] = {}  # the worst channel's, in tolerances
    for width in _TRANSITIONS:
        if errors and 4 * target.top * (1 + width) * length > _MOST_SPLINES:
            break
        problem = _Problem(target, width, length)
        errors[width] = float((problem.errors(problem.constrained(30)) / tolerance).max())
        if errors[width] < 1:
            break
    return next(w for w, error in errors.items() if error <= 1.25 * min(errors.values()) + 1)


class _Problem:
    """The fit on the even grid of an FFT, where its normal equations are Toeplitz."""

    def __init__(self, target: _Target, width: float, length: float) -> None:
        from scipy.fft import next_fast_len

        low, top = target.low, target.top
        self.spacing = 1 / (4 * top * (1 + width))
        self.count = min(ceil((length + 1 / (width * top)) / self.spacing), _MOST_SPLINES)
        wanted = max(3 * self.count, min(ceil(100 / ((top - low) * self.spacing)), 1 << 15))
        self.size = next_fast_len(wanted, real=True)
        f = np.fft.rfftfreq(self.size, self.spacing)
        self.spline = _spline_response(np.asarray(2j * pi * f * self.spacing))[:, None]
        self.inside = ((f > low - f[1] / 2) & (f < top + f[1] / 2))[:, None]
        below, fading = (f < low)[:, None], np.clip((f / top - 1) / width, 0, 1)[:, None]

        # Outside, a light pull towards the nearest edge, delayed as the band is, settles the rest.
        edges = np.clip(f, low, top)
        self.wanted = target.at(edges)
        turns = self.wanted[1:] * self.wanted[:-1].conj() * (self.inside[1:] & self.inside[:-1])
        self.wanted *= np.exp(1j * np.outer((f - edges) / f[1], np.angle(turns.sum(axis=0))))
        taper = np.cos(pi / 2 * fading) ** 2
        self.wanted *= taper
        at_top = abs(target.at(np.linspace(top - 0.03 * (top - low), top, 5))).max(axis=0)
        above = np.maximum(at_top * np.cos(pi / 2 * fading), _QUIET)
        self.ceiling = np.where(below, target.ceiling_below, above)
        # Where the gain is low an error counts for more, though not in proportion.
        gains = np.sqrt(np.mean(abs(self.wanted) ** 2, axis=1, keepdims=True))
        self.weights = np.where(self.inside, 1 / (gains**2 + 0.09), 0.002)
        self.stiffness = np.where(self.inside, 0, np.where(fading < 1, 0.3, 3.0))

    def _response(self, mix: Reals) -> Complexes:
        return np.asarray(self.spline * np.fft.rfft(mix, self.size, axis=0))

    def _projected(self, values: Complexes) -> Reals:
        return np.fft.irfft(self.spline.conj() * values, self.size, axis=0)[: self.count]

    def errors(self, mix: Reals) -> Reals:
        weights = self.weights * self.inside
        misfit = (weights * abs(self._response(mix) - self.wanted) ** 2).sum(axis=0)
        return np.asarray(np.sqrt(misfit / ((weights * abs(self.wanted) ** 2).sum(axis=0) + 1e-30)))

    def unconstrained(self) -> Reals:
        from scipy.linalg import solve_toeplitz

        column = self._projected(self.spline * self.weights)[:, 0]
        return np.asarray(solve_toeplitz(column, self._projected(self.weights * self.wanted)))

    def constrained(self, iterations: int) -> Reals:
        """Under the ceiling, by the alternating direction method of multipliers."""
        from scipy.linalg import cho_factor, cho_solve, toeplitz

        column = self._projected(self.spline * (self.weights + self.stiffness))[:, 0]
        factor = cho_factor(toeplitz(column), check_finite=False)
        allowed, excess = self.wanted, np.zeros_like(self.wanted)
        for _ in range(iterations):
            pull = self.weights * self.wanted + self.stiffness * (allowed - excess)
            mix = cho_solve(factor, self._projected(pull), check_finite=False)
            excess += 1.7 * self._response(mix) - 0.7 * allowed
            allowed = excess * (self.ceiling / np.maximum(abs(excess), self.ceiling))
            excess -= allowed
        return np.asarray(mix)
