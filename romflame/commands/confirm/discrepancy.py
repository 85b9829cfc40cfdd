"""A flame model's error near a limit cycle, as a Gaussian process over periodic forcing.

With A the amplitude of u, each harmonic's error eₖ = (recorded qₖ - modelled qₖ) / A is a smooth
function of the frequency, of A, and of the other harmonics of u. The process interpolates the
errors that forced runs have shown, and says how little they tell elsewhere. Its slopes are what
the model lacks of the flame's Jacobian, so each run improves that too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.commands.confirm.observations import Observation
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.traits import Traits
from romflame.learning.plateaus import in_phase

_AMPLITUDE_SCALE = 0.5
"""The change of log A over which the error changes by about its own size."""
_HARMONIC_SCALE = 0.3
"""The same for uₖ / (k A): a flame front is moved by the integral of the velocity."""
_LEAST_ERROR = 0.13
"""The error that is expected even where the records show less, as a share of q's fundamental."""


@dataclass(frozen=True, eq=False)
class Discrepancy:
    observations: Sequence[Observation]
    memory: float
    """The flame's memory in s. The error changes with frequency over about its inverse."""

    def coordinates(self, frequency: Reals, u: Complexes) -> Reals:
        """[cases, coordinates], in which the process has a length scale of 1."""
        amplitude, orders = abs(u[:, 1:2]), np.arange(u.shape[1]).clip(1)
        shape = np.delete(in_phase(u, u) / (amplitude * orders * _HARMONIC_SCALE), 1, axis=1)
        lag = np.pi * self.memory * frequency[:, None]
        return np.hstack([lag, np.log(amplitude) / _AMPLITUDE_SCALE, shape.real, shape.imag])

    @cached_property
    def _known(self) -> Reals:
        frequency = np.array([each.frequency for each in self.observations])
        return self.coordinates(frequency, np.array([each.u for each in self.observations]))

    @cached_property
    def _errors(self) -> Complexes:
        """[observations, harmonics]"""
        return np.array([each.error / abs(each.u[1]) for each in self.observations])

    @cached_property
    def _noise(self) -> Reals:
        return np.array([o.variance / o.periods / abs(o.u[1]) ** 2 for o in self.observations])

    @cached_property
    def prior(self) -> Reals:
        """The variance of each harmonic's error: what was seen of it, and a share of what was
        seen of the others, since one harmonic may have been right by chance."""
        weights = 1 / (self._noise + np.mean(abs(self._errors) ** 2, axis=0) + 1e-30)
        seen = np.average(abs(self._errors) ** 2, axis=0, weights=weights)
        gain = np.mean([abs(each.q[1] / each.u[1]) for each in self.observations])
        shared = seen[1:4].mean() + (_LEAST_ERROR * gain) ** 2
        return np.asarray(seen + shared / np.arange(len(seen)).clip(1) ** 2)

    @cached_property
    def _inverses(self) -> Reals:
        """[harmonics, observations, observations]"""
        noise = (self._noise / self.prior).T[:, None] + 1e-8
        return np.linalg.inv(self._correlations(self._known) + noise * np.eye(len(self._known)))

    def _correlations(self, coordinates: Reals) -> Reals:
        """A constant plus Matérn's function of order 5/2, [cases, observations]."""
        r = np.sqrt(5) * np.linalg.norm(coordinates[:, None] - self._known, axis=2)
        return np.asarray(1 + (1 + r + r**2 / 3) * np.exp(-r))

    def mean(self, frequency: Reals, u: Complexes) -> Complexes:
        """What to add to the model's harmonics of q: [cases, harmonics], like `u`."""
        weights = np.einsum("kij,jk->ik", self._inverses, self._errors)
        errors = self._correlations(self.coordinates(frequency, u)) @ weights
        return in_phase(errors, u.conj()) * abs(u[:, 1:2])

    def variance(self, frequency: float, u: Complexes) -> Reals:
        """How uncertain each harmonic of q remains for one forcing, as E|Δqₖ|²."""
        (near,) = self._correlations(self.coordinates(np.array([frequency]), u[None]))
        left = (2 - near @ self._inverses @ near).clip(0)
        return np.asarray(self.prior * left * abs(u[1]) ** 2)


@dataclass(frozen=True, eq=False)
class CorrectedFlame(FlameModel):
    """For harmonic balance only: the periodic response is corrected, and nothing else."""

    model: FlameModel
    discrepancy: Discrepancy
    share: float = 1.0
    """How much of the correction is applied."""

    @property
    def traits(self) -> Traits:
        return self.model.traits

    def kernel(self, dt: float) -> Kernel:
        raise NotImplementedError("a correction holds for periodic forcing only")

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        q = self.model.periodic(frequency, u, samples)
        return q + self.share * self.discrepancy.mean(frequency, u)
