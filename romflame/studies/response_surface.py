"""Polynomials through the eigenvalues of a few samples, which stand in for solving the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, count
from math import comb
from typing import Self

import numpy as np

from romflame.arrays import Complexes, Integers, Reals

_MOST_TERMS = 300
_SAMPLES_PER_TERM = 1.4


def standardised(values: Reals) -> Reals:
    """[samples, keys], from -1 to 1 along each principal axis of the values."""
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    strengths, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    # Independent values keep their own axes, so that their corners stay corners.
    turned = scaled @ axes if strengths[0] < 0.7 else scaled
    return np.asarray(2 * (turned - turned.min(axis=0)) / np.ptp(turned, axis=0) - 1)


def spread_out(places: Reals, first: list[int]) -> Iterator[int]:
    """The `first` samples, and then always the one that is furthest from all before it."""
    gaps = np.full(len(places), np.inf)
    for position in range(len(places)):
        chosen = first[position] if position < len(first) else int(gaps.argmax())
        gaps = np.minimum(gaps, ((places - places[chosen]) ** 2).sum(axis=1))
        yield chosen


@dataclass(frozen=True, eq=False)
class ResponseSurface:
    """A least-squares polynomial for each mode, of the degree that predicts that mode best."""

    degree: int
    coefficients: Complexes
    """[terms, modes]"""
    errors: Reals
    """For each mode, the largest miss of a sample that was left out of the fit, in 1/s."""

    @classmethod
    def fitted(cls, places: Reals, roots: Complexes) -> Self:
        """To the [samples, modes] of eigenvalues at these `standardised` places."""
        most = min(len(places) / _SAMPLES_PER_TERM, _MOST_TERMS)
        top = next(d for d in count() if comb(places.shape[1] + d + 1, d + 1) > most or d == 12)
        terms = _terms(places, top)
        coefficients = np.zeros((terms.shape[1], roots.shape[1]), complex)
        errors = np.full(roots.shape[1], np.inf)
        for degree in range(1, top + 1):
            size = comb(places.shape[1] + degree, degree)
            inverse = np.linalg.pinv(terms[:, :size])
            freedom = 1 - (terms[:, :size] * inverse.T).sum(axis=1, keepdims=True)
            fit = inverse @ roots
            residuals = (abs(terms[:, :size] @ fit - roots) / freedom.clip(1e-12)).max(axis=0)
            better = residuals < errors
            coefficients[:size, better], errors[better] = fit[:, better], residuals[better]
        return cls(top, coefficients, errors)

    def at(self, places: Reals) -> Complexes:
        """[samples, modes]"""
        parts = np.array_split(places, 1 + len(places) // 4096)
        return np.vstack([_terms(part, self.degree) @ self.coefficients for part in parts])


def _terms(places: Reals, degree: int) -> Reals:
    """[samples, terms]: products of Chebyshev polynomials, by rising total degree."""
    keys = range(places.shape[1])
    chosen = (each for d in range(degree + 1) for each in combinations_with_replacement(keys, d))
    powers: Integers = np.array([[each.count(key) for key in keys] for each in chosen])
    single = np.polynomial.chebyshev.chebvander(places, degree)
    terms = np.ones((len(places), len(powers)))
    for key in keys:
        terms *= single[:, key, powers[:, key]]
    return terms
