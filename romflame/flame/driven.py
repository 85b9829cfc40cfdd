"""Frequency responses found by driving a model, for those that offer only a kernel."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame.forced import settled_harmonics
from romflame.flame.kernel import Kernel, Runner
from romflame.signals.filters import Taps

if TYPE_CHECKING:
    from romflame.flame.model import FlameModel, Traits


def small_amplitude(noise_floor: float) -> float:
    """An amplitude that balances a model's rounding noise against its nonlinearity."""
    return max(1e-5, 0.5 * float(np.cbrt(noise_floor)))


def _resolving_kernel(model: "FlameModel", frequency: float, samples: int) -> tuple[Kernel, float]:
    """The model at its own step, or else with `samples` steps per period of `frequency`."""
    dt = model.traits.dt or 1 / (samples * frequency)
    kernel = model.kernel(dt)
    return kernel, kernel.dt or dt


def own_kernels(model: "FlameModel", dt: float) -> list[tuple["Traits", Kernel, float]]:
    """Each member, with its kernel and the step that takes.

    An impulse must be given at that step: between two of them it would be missed.
    """
    kernels = [(member.traits, member.kernel(dt)) for member in model.members]
    return [(traits, kernel, kernel.dt or dt) for traits, kernel in kernels]


def impulse_response(traits: "Traits", kernel: Kernel, dt: float) -> Reals:
    """The taps of the model linearised at rest, from a kernel that steps by `dt`."""
    impulse = np.zeros(ceil(traits.memory / dt) + 8)
    impulse[0] = small_amplitude(traits.noise_floor)
    odd_part = Runner([kernel]).drive(impulse) - Runner([kernel]).drive(-impulse)
    return np.asarray(odd_part / (2 * impulse[0]))


def transfer(model: "FlameModel", s: Complexes) -> Complexes:
    traits = model.traits
    # The step does not depend on s, so that every call evaluates the same analytic function.
    kernel, dt = _resolving_kernel(model, traits.band or 16 / max(traits.memory, 1e-3), 128)
    return Taps(impulse_response(traits, kernel, dt)[:, None], dt).response(s)[..., 0]


def periodic(model: "FlameModel", frequency: Reals, u: Complexes, samples: int) -> Complexes:
    kernel, dt = _resolving_kernel(model, float(frequency.max()), max(samples, 128))
    return settled_harmonics(kernel, dt, frequency, u, model.traits.memory + 4 * dt)
