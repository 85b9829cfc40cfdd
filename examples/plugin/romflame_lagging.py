"""A third-party flame type."""

from dataclasses import dataclass

import numpy as np

import romflame
from romflame.flame import FlameModel, Kernel, Traits


@dataclass(frozen=True)
class Lagging(FlameModel):
    """Four lags in series, which take `tau` in all, then a soft limit on q."""

    tau: romflame.Positive
    limit: romflame.Positive = 0.3

    @property
    def traits(self):
        return Traits(memory=6 * self.tau)

    def kernel(self, dt):
        share = 2 * dt / (self.tau + 2 * dt)  # the trapezoidal rule, which adds no delay
        return Kernel(output, advance, np.array([share, self.limit]), state_size=4)


@romflame.jit
def output(parameters, state, u):
    share, limit = parameters[0], parameters[1]
    for stored in state:
        u = stored + share * (u - stored)
    return u / np.sqrt(1 + (u / limit) ** 2)


@romflame.jit
def advance(parameters, state, u):
    for i in range(4):
        u = state[i] + parameters[0] * (u - state[i])
        state[i] = 2 * u - state[i]


@romflame.hookimpl
def romflame_flame_types():
    return {"lagging": Lagging}
