"""A flame model linearised at rest, from its answer to a faint impulse."""

from math import ceil

import numpy as np

from romflame.arrays import Reals
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.traits import Traits

FLOAT32_NOISE = 1e-7
"""The rounding noise in a q of order 1 that is computed in float32."""


def rounding_noise(q: Reals) -> float:
    """Estimate a model's rounding noise, as three of its standard deviations.

    Parameters
    ----------
    q
        The model's answers to inputs that change in small, equal steps along axis 0: at least five.
    """
    # The largest few fourth differences may be the corners of a ReLU. Those of white noise have a
    # standard deviation of √70, and 80% of them are below 1.28 times that.
    return float(3 * np.quantile(abs(np.diff(q, 4, axis=0)), 0.8) / (1.28 * np.sqrt(70)))


def small_amplitude(noise_floor: float) -> float:
    """An amplitude that balances a model's rounding noise against its nonlinearity."""
    return max(1e-5, 0.5 * float(np.cbrt(noise_floor)))


def impulse_response(traits: Traits, kernel: Kernel, dt: float) -> Reals:
    """The taps of the model linearised at rest, from a kernel that steps by `dt`."""
    impulse = np.zeros(ceil(traits.memory / dt) + 8)
    impulse[0] = small_amplitude(traits.noise_floor)
    odd_part = Runner([kernel]).drive(impulse) - Runner([kernel]).drive(-impulse)
    return np.asarray(odd_part / (2 * impulse[0]))
