"""Small combustors that many tests share."""

import copy
from dataclasses import dataclass

import numpy as np

from romflame import jit, load_combustor
from romflame.flame import FlameModel, Kernel, Traits
from romflame.freqdomain.eigenproblem import motions
from romflame.freqdomain.linear_stability import LinearStability
from romflame.timedomain.stepped_growth import stepped_mode

GAS = {"gamma": 1.4, "gas_constant": 287.05}


def sound_speed(temperature):
    return (1.4 * 287.05 * temperature) ** 0.5


def duct(length, radius=0.05, **keys):
    return {"type": "duct", "length": length, "radius": radius, **keys}


def tube(elements, inlet="closed", outlet="open", velocity=0.0, temperature=300.0, **tables):
    return {
        "gas": GAS,
        "inlet": {"temperature": temperature, "velocity": velocity, "reflection": inlet},
        "outlet": {"reflection": outlet},
        "elements": copy.deepcopy(elements),
        **tables,
    }


def burner(flame, inlet=0.95, outlet=-0.9, lengths=(0.3, 0.7), ratio=2.0, velocity=2.0, **tables):
    """Two ducts and a flame named `burner`, whose model is `flame`."""
    elements = [
        duct(lengths[0], name="plenum"),
        {"type": "flame", "name": "burner", "temperature_ratio": ratio, "model": "model"},
        duct(lengths[1], name="chamber"),
    ]
    return tube(elements, inlet, outlet, velocity, flames={"model": flame}, **tables)


def stepped(case, overrides=None):
    """s of the leading mode as the time loop has it, which `run` takes from the eigenvalue."""
    combustor = load_combustor(case, overrides=overrides)
    rest = LinearStability(combustor)
    q = motions(rest.loop, np.array([rest.leader]))[0, rest.loop.acoustics.size :]
    return stepped_mode(combustor, rest.leader, q[: len(combustor.flames)])


SATURATING = {"type": "n_tau", "n": 1.0, "tau": 0.003, "cutoff": 75.0, "saturation": 0.2}
"""In `burner`, this has one unstable mode and settles on a limit cycle."""


@dataclass(frozen=True)
class Polynomial(FlameModel):
    """q is a delayed low-pass of gain u + cubic u³ - quintic u⁵."""

    gain: float
    cubic: float
    quintic: float

    @property
    def traits(self):
        return Traits(memory=0.03, linear=not (self.cubic or self.quintic))

    def kernel(self, dt):
        steps, decay = 0.003 / dt + 0.5, np.exp(-2 * np.pi * 75 * dt)
        parameters = [self.gain, self.cubic, -self.quintic, decay, steps % 1]
        return Kernel(_filtered, _push, np.array(parameters), int(steps) + 3)


@jit
def _filtered(parameters, state, u):
    return state[0]


@jit
def _push(parameters, state, u):
    line = len(state) - 2
    newest = int(state[1])
    state[2 + newest] = u * (parameters[0] + u * u * (parameters[1] + u * u * parameters[2]))
    state[1] = oldest = (newest + 1) % line
    delayed = (
        parameters[4] * state[2 + oldest] + (1 - parameters[4]) * state[2 + (oldest + 1) % line]
    )
    state[0] = parameters[3] * state[0] + (1 - parameters[3]) * delayed


SUBCRITICAL = Polynomial(gain=0.65, cubic=1.0, quintic=1.2)
"""In `burner`, rest is stable, and so is a limit cycle."""
