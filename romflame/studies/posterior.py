"""What an optimum says about its keys, in Laplace's approximation: the model is taken as linear."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romflame.arrays import Flags, Integers, Reals
from romflame.studies.least_squares import Fit

_RESOLVED = 1e-4
"""Derivatives are good to about this share, so a fainter combination of keys counts as unseen."""
_UNBOUNDED = 10
"""A key without bounds is given a range of this many times its size, too wide to narrow a fit."""


@dataclass(frozen=True, eq=False)
class Posterior:
    fit: Fit
    inflation: float = 1.0
    """A factor on the errors of the measurements, where the residuals show them to be too small."""

    @cached_property
    def _jacobian(self) -> Reals:
        """[measurements, keys], in standard deviations per width of each key's range."""
        problem = self.fit.problem
        jacobian = self.fit.jacobian[: len(problem.measured)] * problem.prior.width / self.inflation
        sizes = np.linalg.norm(jacobian, axis=0) + 1e-300
        left, strengths, right = np.linalg.svd(jacobian / sizes, full_matrices=False)
        return np.asarray((left * strengths * (strengths > _RESOLVED)) @ right * sizes)

    @cached_property
    def _sizes(self) -> Reals:
        """In widths. A key without a prior may have ended far beyond its first value."""
        prior = self.fit.problem.prior
        return np.where(
            prior.bounded | prior.normal, 1, np.maximum(1, abs(self.fit.x) / prior.width)
        )

    def _covariance(self, uniform: Reals | float, normal: Reals | float = 1.0) -> Reals:
        """In widths. Keys that have no normal prior get the precision `uniform` in their range."""
        prior = self.fit.problem.prior
        ranges = np.where(prior.bounded, 1, _UNBOUNDED * self._sizes)
        rows = (
            self._jacobian,
            prior.whitening * prior.width * normal,
            np.diag(np.sqrt(uniform * ~prior.normal) / ranges),
        )
        # From the factor itself, since the normal equations would square its condition.
        _, strengths, right = np.linalg.svd(np.vstack(rows), full_matrices=False)
        return np.asarray((right.T / (strengths**2 + 1e-12)) @ right)

    @cached_property
    def covariance(self) -> Reals:
        """Where the measurements are silent, a key keeps the variance of its range."""
        width = self.fit.problem.prior.width
        return np.asarray(self._covariance(12.0) * np.outer(width, width))

    @cached_property
    def identifiable(self) -> Flags:
        """Whether the measurements alone halve the spread that each key had beforehand."""
        others = 1 - np.eye(len(self.fit.x))
        variances = [self._covariance(0.0, row)[i, i] for i, row in enumerate(others)]
        return np.asarray(np.array(variances) < self._sizes**2 / (4 * 12))

    @cached_property
    def _influence(self) -> Reals:
        return np.asarray(self._jacobian @ self._covariance(12.0))

    @property
    def freedom(self) -> Reals:
        """The degrees of freedom that each measurement leaves to its residual, from 0 to 1."""
        return np.asarray(1 - (self._influence * self._jacobian).sum(axis=1))

    def left_out(self, rows: Integers) -> Reals:
        """Each residual, in standard deviations, had its row of the table been left out."""
        errors = np.full(len(rows), np.nan)
        for row in np.unique(rows):
            own = np.flatnonzero(rows == row)
            kept = np.eye(len(own)) - self._influence[own] @ self._jacobian[own].T
            if np.linalg.eigvalsh(kept)[0] > 0.01:  # otherwise this row alone fixes some key
                errors[own] = np.linalg.solve(kept, self.fit.residuals[own])
        return errors

    @property
    def log_evidence(self) -> float:
        """The log of the density of the measurements, averaged over the prior around here."""
        problem, prior = self.fit.problem, self.fit.problem.prior
        likelihood = -self.fit.cost / 2 - np.log(np.sqrt(2 * np.pi) * problem.errors).sum()
        normal = (prior.whitening * prior.width)[:, prior.normal] / np.sqrt(2 * np.pi)
        # With a precision of 2π, a key that the measurements do not see neither gains nor loses.
        volume = np.linalg.slogdet(2 * np.pi * self._covariance(2 * np.pi))[1] / 2
        return float(likelihood + np.linalg.slogdet(normal)[1] + volume)
