"""A stable rational model of a measured reflection, whose gain is at most 1 at every frequency.

For each order, scipy's AAA proposes the poles. Least squares then moves poles, residues and a
delay, with a penalty on any gain above 1, and what excess is left is scaled away. The order with
the best Bayesian information criterion wins. Since noise is seldom even over the band, each pole
must then earn its place against the noise around it, or it would pass for a mode of the rig.
"""

import warnings
from dataclasses import dataclass, replace
from functools import lru_cache
from math import pi
from typing import Self

import numpy as np

from romflame.arrays import Complexes, Integers, Reals
from romflame.signals.rational import StateSpace

_ORDERS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40)
_EXACT = 2e-4  # an rms error that no measurement gets below
_MOST_ROWS = 500
_WATCHED = np.concatenate([np.linspace(0, 2, 100), np.geomspace(2, 1e3, 24)])


@dataclass(frozen=True, eq=False)
class PassiveFit:
    """(direct + Σ residue/(x - pole) + its conjugate) exp(-x lag), with x = s/(2π top)."""

    top: float
    poles: Complexes
    """One of each conjugate pair."""
    residues: Complexes
    direct: float
    lag: float

    @property
    def order(self) -> int:
        return len(self.poles) + int(np.count_nonzero(self.poles.imag))

    @property
    def delay(self) -> float:
        return self.lag / (2 * pi * self.top)

    @property
    def resonance(self) -> float:
        """The frequency of the sharpest resonance among the data, in Hz, or else 0."""
        sharp = [p for p in self.poles if -5 * p.real < abs(p.imag) < 1]
        return float(abs(max(sharp, key=np.real, default=0j).imag) * self.top)

    def at(self, frequency: Reals) -> Complexes:
        x = 1j * frequency[:, None] / self.top
        parts = self.residues / (x - self.poles) + self.residues.conj() / (x - self.poles.conj())
        return np.asarray((self.direct + parts.sum(axis=1)) * np.exp(-self.lag * x[:, 0]))

    def peaks(self) -> Reals:
        """The frequencies at which the gain has a maximum."""
        around = np.tan(np.linspace(-1.56, 1.56, 61))[:, None] * self.poles.real + self.poles.imag
        grid = np.unique(abs(np.concatenate([_WATCHED, around.ravel(), [1e9]]))) * self.top
        gain = np.pad(abs(self.at(grid)), 1)
        best = np.flatnonzero((gain[1:-1] > gain[:-2]) & (gain[1:-1] >= gain[2:]))
        low, high = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
        for _ in range(5):
            tried = np.linspace(low, high, 17)
            highest = abs(self.at(tried.ravel())).reshape(tried.shape).argmax(axis=0)
            low, high = np.take_along_axis(tried, np.clip([highest - 1, highest + 1], 0, 16), 0)
        return np.asarray((low + high) / 2)

    def passive(self) -> Self:
        scale = 1 / abs(self.at(self.peaks())).max(initial=1 - 1e-9) * (1 - 1e-9)
        return replace(self, residues=self.residues * scale, direct=self.direct * scale)

    def state_space(self) -> StateSpace:
        """The rational part, in blocks of one or two states that are of the input's size."""
        a, b, c = np.zeros((self.order, self.order)), np.zeros(self.order), np.zeros(self.order)
        row = 0
        for pole, residue in zip(self.poles, 2 * self.residues / abs(self.poles), strict=True):
            a[row, row], b[row], c[row] = pole.real, abs(pole), residue.real
            if pole.imag:
                a[row, row + 1], a[row + 1, row] = -pole.imag, pole.imag
                a[row + 1, row + 1], c[row + 1] = pole.real, -residue.imag
            row += 2 if pole.imag else 1
        rate = 2 * pi * self.top
        return StateSpace(a * rate, b[:, None] * rate, c[None], np.array([[self.direct]]))


def fit_passive(frequency: Reals, reflection: Complexes) -> PassiveFit:
    """For rising frequencies in Hz."""
    # The runs of a sweep share their table, and so its fit.
    return _fit(frequency.astype(float).tobytes(), reflection.astype(complex).tobytes())


@lru_cache(maxsize=8)
def _fit(frequency_bytes: bytes, reflection_bytes: bytes) -> PassiveFit:
    frequency = np.frombuffer(frequency_bytes)
    reflection = np.frombuffer(reflection_bytes, np.complex128)
    top = float(frequency[-1])
    starts = _groups(reflection)
    counts = np.diff(starts, append=len(frequency))
    omega = np.add.reduceat(frequency / top, starts) / counts
    values = np.asarray(np.add.reduceat(reflection, starts) / counts, complex)
    # An end seen through a length of duct is mostly a delay, which poles are bad at.
    turns = values[:-1] * values[1:].conj()
    lag = float(np.median(np.angle(turns) / np.diff(omega)))

    def criterion(fit: PassiveFit) -> float:
        mean_square = np.mean(abs(fit.at(omega) - values) ** 2) + _EXACT**2
        return float(len(omega) * np.log(mean_square) + np.log(2 * len(omega)) * fit.order)

    best, failures = PassiveFit(1.0, np.zeros(0, complex), np.zeros(0, complex), 0.0, 0.0), 0
    for order in (order for order in _ORDERS if 2 * order < len(omega)):
        lags = [0.0, lag] if lag > 0.05 and (lag > 1 or not order) else [0.0]
        tried = [_fit_of_order(omega, values, order, each) for each in lags]
        earlier, best = best, min(best, *tried, key=criterion)
        error = np.sqrt(np.mean(abs(best.at(omega) - values) ** 2))
        failures = failures + 1 if best is earlier else 0
        if error < _EXACT or failures > (2 if error < 0.03 else 5):
            break
    return replace(_without_noise_poles(best, omega, values), top=top)


def _without_noise_poles(fit: PassiveFit, omega: Reals, values: Complexes) -> PassiveFit:
    """Drop poles, the least needed first, while χ² rises by less than noise can explain."""
    from scipy.ndimage import uniform_filter1d

    # Differences leave out a smooth misfit, which is no noise.
    roughness = abs(np.diff(fit.at(omega) - values)) ** 2 / 4
    variance = uniform_filter1d(np.append(roughness, roughness[-1]), 15)
    precision = 1 / np.sqrt(np.maximum(variance, np.median(variance)) + _EXACT**2)
    problem = _Problem(omega, values, fit.poles.imag > 0, _WATCHED, precision / precision.max())

    def chi_square(tried: PassiveFit) -> float:
        return float(np.sum((abs(tried.at(omega) - values) * precision) ** 2))

    def without(position: int) -> tuple[_Problem, Reals]:
        poles = np.delete(fit.poles, position)
        fewer = replace(problem, paired=poles.imag != 0)
        return fewer, fewer.start(poles.real + 1j * abs(poles.imag), fit.lag, exactly=True)

    # Twice the criterion's price of a pair, since the fit chose its poles among many places.
    price = 8 * np.log(2 * len(omega))
    while len(fit.poles):
        candidates = map(without, range(len(fit.poles)))
        fewer, start = min(candidates, key=lambda each: chi_square(each[0].fit(each[1])))
        simpler = _refined(fewer, start)
        if chi_square(simpler) > chi_square(fit) + price:
            break
        fit = simpler
    return fit


def _groups(values: Complexes) -> Integers:
    """Where the groups of rows start whose means are fitted. They are short where values move."""
    if len(values) <= _MOST_ROWS:
        return np.arange(len(values))
    path = np.cumsum(abs(np.diff(values, prepend=values[0])))
    share = (path / (path[-1] or 1) + np.linspace(0, 1, len(values))) / 2
    return np.unique((share * _MOST_ROWS).astype(int), return_index=True)[1]


def _proposed_poles(omega: Reals, values: Complexes, order: int) -> Complexes:
    from scipy.interpolate import AAA

    if not order:
        return np.zeros(0, complex)
    points, both = np.concatenate([omega, -omega]), np.concatenate([values, values.conj()])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # it is stopped short on purpose
        poles = AAA(1j * points, both, rtol=1e-9, max_terms=order + 1, clean_up=False).poles()
    # They come in conjugate pairs only roughly, so the upper ones stand for their pairs.
    poles = poles[np.argsort(-poles.imag)]
    pairs = min(int(np.sum(poles.imag > 0.2 * abs(poles.real))), len(poles) // 2)
    single = abs(poles[pairs : len(poles) - pairs])
    kept = np.concatenate([poles[:pairs], single * 1.1 ** np.arange(len(single))])
    return np.asarray(-np.minimum(abs(kept.real), 30) + 1j * np.minimum(kept.imag, 30))


def _fit_of_order(omega: Reals, values: Complexes, order: int, lag: float) -> PassiveFit:
    poles = _proposed_poles(omega, values * np.exp(1j * omega * lag), order)
    problem = _Problem(omega, values, poles.imag > 0, _WATCHED, np.ones(len(omega)))
    return _refined(problem, problem.start(poles, lag))


def _refined(problem: "_Problem", unknowns: Reals) -> PassiveFit:
    from scipy.optimize import least_squares

    for weight in (0.1, 1.0, 10.0):
        problem = replace(problem, weight=weight)
        unknowns = least_squares(
            problem.residuals, unknowns, problem.jacobian, method="lm", ftol=1e-4, max_nfev=40
        ).x
        fit = problem.fit(unknowns)
        peaks = fit.peaks()
        if abs(fit.at(peaks)).max(initial=0) < 1 + _EXACT:
            break
        problem = replace(problem, watched=np.concatenate([problem.watched, peaks]))
    return fit.passive()


@dataclass(frozen=True, eq=False)
class _Problem:
    """The unknowns are each pole's decay, frequency and residue, the direct term, and the lag.

    Decays and the lag are squares, to keep their signs.
    """

    omega: Reals
    values: Complexes
    paired: np.ndarray
    watched: Reals
    """Where a gain above 1 is penalised, with this `weight`."""
    precision: Reals
    """The weight of each row."""
    weight: float = 0.0

    @property
    def _least_decay(self) -> float:
        """A narrower resonance could hide between two rows."""
        return float(np.diff(self.omega).min() / 4)

    def start(self, poles: Complexes, lag: float, exactly: bool = False) -> Reals:
        """With the best residues for these poles, or for ones that are a little wider."""
        decays = -poles.real - self._least_decay * exactly
        decays = np.sqrt(np.maximum(decays, 1e-12 if exactly else self._least_decay))
        unknowns = np.concatenate([decays, poles.imag, np.zeros(2 * len(poles) + 1), [lag**0.5]])
        linear = slice(2 * len(poles), -1)
        step = np.linalg.lstsq(self.jacobian(unknowns)[:, linear], -self.residuals(unknowns))[0]
        unknowns[linear] = step
        return unknowns

    def fit(self, unknowns: Reals) -> PassiveFit:
        decay, frequency, real, imaginary = unknowns[:-2].reshape(4, -1)
        poles = -self._least_decay - decay**2 + 1j * frequency * self.paired
        residues = real + 1j * imaginary * self.paired
        return PassiveFit(1.0, poles, residues, float(unknowns[-2]), float(unknowns[-1] ** 2))

    def residuals(self, unknowns: Reals) -> Reals:
        fit = self.fit(unknowns)
        error = (fit.at(self.omega) - self.values) * self.precision
        excess = np.maximum(abs(fit.at(self.watched)) - 1, 0) * self.weight
        # The faint pull on every unknown keeps terms from growing only to cancel.
        return np.concatenate([error.real, error.imag, excess, 1e-5 * unknowns])

    def jacobian(self, unknowns: Reals) -> Reals:
        fit, rows = self.fit(unknowns), len(self.omega)
        omega = np.concatenate([self.omega, self.watched])
        x, value = 1j * omega[:, None], fit.at(omega)[:, None]
        upper, lower = 1 / (x - fit.poles), 1 / (x - fit.poles.conj())
        rising, falling = fit.residues * upper**2, fit.residues.conj() * lower**2
        rational = [
            -2 * unknowns[: len(fit.poles)] * (rising + falling),
            1j * (rising - falling) * self.paired,
            upper + lower,
            1j * (upper - lower) * self.paired,
            np.ones_like(x),
        ]
        jacobian = np.hstack(
            [np.hstack(rational) * np.exp(-fit.lag * x), -2 * unknowns[-1] * x * value]
        )
        gain = abs(value[rows:])
        excess = (value[rows:].conj() * jacobian[rows:]).real / np.maximum(gain, 1) * (gain > 1)
        pull = 1e-5 * np.eye(len(unknowns))
        fitted = jacobian[:rows] * self.precision[:, None]
        return np.vstack([fitted.real, fitted.imag, excess * self.weight, pull])
