"""What the recipes for networks share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np
from threadpoolctl import threadpool_limits

from romflame.learning import Weights


def one_thread() -> AbstractContextManager[object]:
    """The matrices are too small to share among threads, and on one thread results repeat."""
    # numba's matrix products are scipy's, which can be limited only once they are loaded.
    import scipy.linalg  # noqa: F401

    return threadpool_limits(1, "blas")  # type: ignore[no-any-return]


def joined(networks: Sequence[Sequence[Weights]]) -> list[Weights]:
    """The layers that hold the members of all `networks`."""
    return [
        Weights(*map(np.concatenate, zip(*layer, strict=True)))
        for layer in zip(*networks, strict=True)
    ]
