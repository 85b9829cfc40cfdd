"""A flame model linearised at rest, from its answer to a faint impulse."""

from math import ceil

import numpy as np

from romflame.arrays import Reals
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.traits import Traits


def small_amplitude(noise_floor: float) -> float:
    """An amplitude that balances a model's rounding noise against its nonlinearity."""
    return max(1e-5, 0.5 * float(np.cbrt(noise_floor)))


def impulse_response(traits: Traits, kernel: Kernel, dt: float) -> Reals:
    """The taps of the model linearised at rest, from a kernel that steps by `dt`."""
    impulse = np.zeros(ceil(traits.memory / dt) + 8)
    impulse[0] = small_amplitude(traits.noise_floor)
    odd_part = Runner([kernel]).drive(impulse) - Runner([kernel]).drive(-impulse)
    return np.asarray(odd_part / (2 * impulse[0]))
