"""The loss of a jet, |v| v/2, beyond the part that is linear in the fluctuation of v."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from romflame._jit.compile import jit
from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.elements.site import Site
from romflame.arrays import Complexes, Reals
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.traits import Traits
from romflame.signals.periodic import harmonics_of, waveform

_TRAITS = Traits(memory=0.0, from_physics=True)


def excess_loss(
    site: Site, velocity: Callable[[], Fluctuation], mean: float, usual: float
) -> Fluctuation:
    """In m²/s², for a `velocity` about a `mean`, whose fluctuations are of a `usual` size."""
    return site.port(JetLoss(mean / usual), lambda: velocity() / usual) * usual**2


@dataclass(frozen=True)
class JetLoss(FlameModel):
    """q = (|b + u| (b + u) - |b| b)/2 - |b| u, where b is the `bias`.

    It has no linear part, so the modes at rest are those of the linear resistance alone.
    """

    bias: float

    @property
    def traits(self) -> Traits:
        return _TRAITS

    def kernel(self, dt: float) -> Kernel:
        return Kernel(_output, _advance, np.array([self.bias]), 0)

    def transfer(self, s: Complexes) -> Complexes:
        return np.zeros(np.shape(s), complex)

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        period = waveform(u, 2 * samples)
        return harmonics_of(_excess(self.bias, period.ravel()).reshape(period.shape), u.shape[1])


@jit
def _excess(bias: float, u: Any) -> Any:
    # With the flow reversed by r, this is u²/2 - r², which keeps its digits near rest.
    sign = 1.0 if bias >= 0 else -1.0
    return sign * (u * u / 2 - np.minimum(sign * (bias + u), 0.0) ** 2)


@jit
def _output(parameters: Reals, state: Reals, u: float) -> float:
    return float(_excess(parameters[0], u))


@jit
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    pass
