"""The transfer function of a weighted sum of delays."""

from functools import lru_cache

import numpy as np

from romflame._jit.compile import jit
from romflame.arrays import Complexes, Integers, Reals

_AT_ONCE = 1 << 15  # delays, which then stay in the processor's cache


def delay_sums(s: Complexes, lags: Reals, weights: Reals) -> Complexes:
    """Σₖ weights[k] exp(-s lags[k]), as [*s.shape, channels]."""
    distinct, position = np.ravel(s).astype(complex), None
    if weights.shape[1] > 1 and len(distinct) > 8:  # harmonic balance repeats its frequencies
        distinct, position = np.unique(distinct, return_inverse=True)
    gaps, which = _gaps(np.asarray(lags, float).tobytes())
    values, step = np.empty((len(distinct), weights.shape[1]), complex), 1 + _AT_ONCE // len(lags)
    for start in range(0, len(distinct), step):
        delays = _running_products(np.exp(-gaps * distinct[start : start + step]), which)
        values[start : start + step] = (weights.T @ delays.view(float)).view(complex).T
    return (values if position is None else values[position]).reshape(
        *np.shape(s), weights.shape[1]
    )


@lru_cache(maxsize=32)
def _gaps(lags: bytes) -> tuple[Reals, Integers]:
    """A column of the distinct gaps between lags, and which of them comes before each lag.

    Lags lie on regular grids, so there are few gaps, and only those need an exponential.
    """
    gaps = np.diff(np.frombuffer(lags), prepend=0)
    which = np.unique((gaps / (abs(gaps).max() or 1)).round(10), return_inverse=True)[1]
    return (np.bincount(which, gaps) / np.bincount(which))[:, None], which


@jit
def _running_products(factors: Complexes, which: Integers) -> Complexes:
    products = np.empty((len(which), factors.shape[1]), np.complex128)
    earlier = np.ones(factors.shape[1], np.complex128)
    for row in range(len(which)):
        product, factor = products[row], factors[which[row]]
        for column in range(len(factor)):
            product[column] = earlier[column] * factor[column]
        earlier = product
    return products
