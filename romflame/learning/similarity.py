"""How alike windows are: the measure of Rywik, da Cruz and Polifke (Inter-Noise 2022)."""

import numpy as np

from romflame.arrays import Reals
from romflame.learning.windows import Windows

_MOST_TAPS = 1000
_LOST_ENERGY = 2e-4
_QUERIES, _CANDIDATES = 256, 1024  # a block of products that stays in the processor's cache


def best_similarities(queries: Windows, known: Windows) -> Reals:
    """For each query x, the largest x·y / (|x| |y|) over all known windows y.

    Forcing fills few of a window's directions, so the search runs on the known windows'
    principal components.

    Parameters
    ----------
    queries, known
        Windows with the same number of taps.

    Returns
    -------
    ndarray
        A cosine for each query.
    """
    directions = _principal_directions(known)
    sought = np.concatenate([_unit_histories(batch) @ directions for batch in queries.batches()])
    best = np.full(len(queries), -1, np.float32)
    for start in range(0, len(known), _CANDIDATES):
        candidates = (_unit_histories(known[start : start + _CANDIDATES]) @ directions).T
        for first in range(0, len(queries), _QUERIES):
            rows = slice(first, first + _QUERIES)
            np.maximum(best[rows], (sought[rows] @ candidates).max(axis=1), out=best[rows])
    return best.clip(max=1)


def _unit_histories(windows: Windows) -> Reals:
    # Thousands of taps lie far closer together than any forcing needs.
    histories = windows.histories(every=-(-windows.taps // _MOST_TAPS))
    lengths = np.sqrt(np.einsum("ij,ij->i", histories, histories))
    return np.asarray(histories / (lengths[:, None] + np.float32(1e-30)))


def _principal_directions(windows: Windows) -> Reals:
    sample = np.concatenate([_unit_histories(batch) for batch in windows.at_most(3000).batches()])
    energies, directions = np.linalg.eigh(sample.T @ sample)
    kept = np.cumsum(energies) >= _LOST_ENERGY * energies.sum()
    return np.ascontiguousarray(directions[:, kept])
