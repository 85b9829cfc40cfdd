"""The amplitude A of a mode under noise of intensity D, and the likelihood of a record of it.

    dA = (rate(A) A + D/A) dt + √(2D) dW

The Fokker-Planck equation of this process gives the joint density of A at two instants. That is
fitted to the record at several lags, so that neither the finite lag, nor sensor noise, nor the
filter that finds the envelope biases the result.

The amplitude has an rms of 1, and time counts in its points. The unknowns x are rate/D at A = 1,
its fall with A², log D, the logarithm of the variance that blurs the record, and then the weights
of any smooth departures from that cubic law, each with a standard normal prior.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from romflame.arrays import Reals

CUBIC_UNKNOWNS = 4
_DEPARTURES, _DEPARTURE_WIDTH, _DEPARTURE_SIZE = 6, 0.5, 0.7
"""A Gaussian process in A: its terms, its length, and its size against the cubic law's."""
_CELLS, _BINS, _MOST_BATCHES = 56, 24, 40
_STEP = 1e-5


def _blurred(amplitudes: Reals, bins: Reals, variance: float) -> Reals:
    """[amplitudes, bins]: Rice's distribution of each, with this variance in each component."""
    from scipy.special import i0e

    apart = (bins - amplitudes[:, None]) ** 2 / (2 * variance)
    weights = np.exp(apart.min(axis=1, keepdims=True) - apart)
    weights *= bins * i0e(bins * amplitudes[:, None] / variance)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class AmplitudePairs:
    """How often the amplitude was in one bin, and in another `lags` points later.

    The envelope's filter takes a little variance away, as a negative sensor noise would. So the
    record is blurred on purpose, and the sum of the three, which is positive, is fitted.
    """

    cells: Reals
    bins: Reals
    lags: Reals
    counts: Reals
    """[batches, lags, bins, bins], for batches of the record that are nearly independent."""
    first_guess: Reals
    departures: Reals
    """[rest and the faces between cells, terms]"""
    weight: float = 1.0
    """Pairs overlap, so each counts as less than one observation."""

    @classmethod
    def of(cls, amplitude: Reals, memory: float) -> Self:
        std = amplitude.std()
        low, high = max(amplitude.min() - std, 0), amplitude.max() + std
        cells, bins = (low + (high - low) * (np.arange(n) + 0.5) / n for n in (_CELLS, _BINS))
        blur = std**2 * 0.7 / memory + (0.6 * (bins[1] - bins[0])) ** 2
        lags = np.unique(np.geomspace(2, max(1.2 * memory, 4), 3).round().astype(int))
        shares = _blurred(amplitude, bins, blur)
        batches = int(min(len(amplitude) / (4 * memory), _MOST_BATCHES))
        starts = np.array_split(np.arange(len(amplitude) - lags[-1]), batches)
        counts = np.array([[shares[i].T @ shares[i + lag] for lag in lags] for i in starts])
        fall = 2 / np.var(amplitude**2)
        guess = np.pad([0, fall, np.log(std**2 / memory), np.log(blur)], (0, _DEPARTURES))
        # An even function of A, since a rate is smooth through rest.
        places, centres = _places(cells)[:, None], np.linspace(0, high, _DEPARTURES)
        width = max(_DEPARTURE_WIDTH / np.sqrt(2), 0.7 * centres[1])
        bumps = sum(np.exp(-0.5 * ((places - c) / width) ** 2) for c in (centres, -centres))
        departures = _DEPARTURE_SIZE * fall * bumps / np.linalg.norm(bumps, axis=1, keepdims=True)
        return cls(cells, bins, lags, (counts + counts.mT) / 2, guess, departures)

    def _rates(self, x: Reals) -> Reals:
        """rate/D at rest and at the faces between cells, for x or each of its rows."""
        cubic = x[..., :1] - x[..., 1:2] * (_places(self.cells) ** 2 - 1)
        weights = x[..., CUBIC_UNKNOWNS:]
        return np.asarray(cubic + weights @ self.departures[:, : weights.shape[-1]].T)

    def _density(self, x: Reals) -> Reals:
        """Over lags and pairs of bins, from the eigenfunctions of the Fokker-Planck operator."""
        from scipy.linalg import eigh_tridiagonal

        width, drift = self.cells[1] - self.cells[0], (self._rates(x) * _places(self.cells))[1:]
        rises = (drift * width + np.diff(np.log(self.cells))).clip(-12, 12)
        leaving = np.append(np.exp(rises / 2), 0) + np.append(0, np.exp(-rises / 2))
        rates, vectors = eigh_tridiagonal(-leaving, np.ones(_CELLS - 1), check_finite=False)
        logs = np.append(0, np.cumsum(rises))
        stationary = np.exp(logs - logs.max())
        seen = _blurred(self.cells, self.bins, np.exp(x[3])).T
        shapes = (seen * np.sqrt(stationary / stationary.sum())) @ vectors
        fading = np.exp(np.outer(self.lags, rates.clip(max=0)) * np.exp(x[2]) / width**2)
        return np.ravel(((shapes * fading[:, None]) @ shapes.T).clip(0) + 1e-12)

    def _log_posterior(self, x: Reals) -> float:
        likelihood = self.counts.sum(axis=0).ravel() @ np.log(self._density(x))
        return float(self.weight * likelihood - np.sum(x[CUBIC_UNKNOWNS:] ** 2) / 2)

    def _slopes(self, x: Reals) -> tuple[Reals, Reals, Reals]:
        """Each batch's gradient of the log likelihood, Fisher's information, and the prior's."""
        density = self._density(x)
        scores = np.log([self._density(x + d) / density for d in _STEP * np.eye(len(x))]) / _STEP
        gradients = self.weight * self.counts.reshape(len(self.counts), -1) @ scores.T
        information = self.weight * self.counts[:, 0].sum() * (scores * density) @ scores.T
        return gradients, information, np.diag(np.arange(len(x)) >= CUBIC_UNKNOWNS).astype(float)

    def fitted(self, x: Reals) -> Reals:
        """The most probable unknowns, by Fisher's scoring from these."""
        best = self._log_posterior(x)
        for _ in range(20):
            gradients, information, prior = self._slopes(x)
            step = np.linalg.lstsq(information + prior, gradients.sum(axis=0) - prior @ x)[0]
            step /= max(1, *abs(step[2:4]))
            for _ in range(8):
                if (gain := self._log_posterior(x + step) - best) > 0:
                    x, best = x + step, best + gain
                    break
                step /= 2
            if gain < 0.01:
                break
        return x

    def calibrated_at(self, x: Reals) -> Self:
        """With the weight at which the likelihood's curvature matches the scatter of batches."""
        gradients, information, _ = self._slopes(np.pad(x, (0, _DEPARTURES)))
        scatter = len(gradients) * np.cov(gradients.T)
        # Over the directions that change the drift, of which the record fixes a few.
        drift = np.ix_(*[[0, 1, *range(CUBIC_UNKNOWNS, len(information))]] * 2)
        overlap = np.linalg.pinv(information[drift], 1e-4, hermitian=True)
        weight = np.trace(overlap @ information[drift]) / np.trace(overlap @ scatter[drift])
        return replace(self, weight=self.weight * float(weight))

    def log_evidence(self, x: Reals) -> float:
        """Laplace's approximation at a fit."""
        _, information, prior = self._slopes(x)
        return self._log_posterior(x) - float(np.linalg.slogdet(information + prior)[1]) / 2

    def rates_at_rest(self, x: Reals, random: np.random.Generator) -> Reals:
        """Draws of rate(0) about a fit, with the errors that the scatter of batches implies."""
        gradients, information, prior = self._slopes(x)
        count, size = len(gradients), (8000, 1)
        pulls = (gradients - gradients.mean(axis=0)) * np.sqrt(count)
        of_noise = random.standard_normal((size[0], count)) @ pulls
        of_noise /= np.sqrt(random.chisquare(count - 1, size))
        of_prior = random.standard_normal((size[0], len(x))) @ prior
        draws = x + (of_noise + of_prior) @ np.linalg.pinv(information + prior)
        return np.asarray(self._rates(draws)[:, 0] * np.exp(draws[:, 2].clip(max=5)))


def _places(cells: Reals) -> Reals:
    return np.append(0, (cells[1:] + cells[:-1]) / 2)
