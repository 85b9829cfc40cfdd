"""Rational transfer functions with a delay, and their state-space forms."""

from functools import lru_cache
from itertools import dropwhile
from math import factorial
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from romflame.arrays import Complexes, Reals
from romflame.settings import Delay, Settings

Polynomial = Annotated[tuple[float, ...], Field(min_length=1)]


class StateSpace(NamedTuple):
    """x' = a x + b v and y = c x + d v, all matrices."""

    a: Reals
    b: Reals
    c: Reals
    d: Reals


class Rational(Settings):
    """A stable transfer function with a delay: numerator(s) / denominator(s) × exp(-s delay)."""

    numerator: Polynomial
    """Its coefficients, with the highest power of s first. s is in 1/s."""
    denominator: Polynomial = (1.0,)
    """Likewise, and of at least the numerator's degree."""
    delay: Delay = 0.0
    """In s."""

    @model_validator(mode="after")
    def _causal_and_stable(self) -> Self:
        numerator, denominator = _trimmed(self.numerator), _trimmed(self.denominator)
        if not len(denominator):
            raise ValueError(f"expected a denominator other than zero, found {self.denominator}")
        if len(numerator) > len(denominator):
            raise ValueError(
                f"expected a numerator of degree {len(denominator) - 1} at most, like the "
                f"denominator, found degree {len(numerator) - 1}"
            )
        if (self.poles.real >= 0).any():
            raise ValueError(
                f"expected a stable denominator, found a pole at {max(self.poles):.5g} 1/s"
            )
        return self

    @property
    def poles(self) -> Complexes:
        """The roots of the denominator, in 1/s."""
        return np.roots(self.denominator).astype(complex)

    def at(self, s: Complexes) -> Complexes:
        """Return its values at complex rates s, in 1/s."""
        ratio = np.polyval(self.numerator, s) / np.polyval(self.denominator, s)
        return np.asarray(ratio * np.exp(-s * self.delay))

    def state_space(self) -> StateSpace:
        """Return the rational part in companion form, scaled so that its states are of one size."""
        return _companion_form(self.numerator, self.denominator)


@lru_cache(maxsize=64)
def _companion_form(above: Polynomial, below: Polynomial) -> StateSpace:
    """Remembered, since a study asks for the same ends at every point."""
    numerator, denominator = _trimmed(above), _trimmed(below)
    order = len(denominator) - 1
    rate = abs(denominator[-1] / denominator[0]) ** (1 / max(order, 1))
    scale = denominator[0] * rate ** np.arange(order + 1)
    numerator = np.pad(numerator, (order + 1 - len(numerator), 0)) / scale
    denominator = denominator / scale
    a = np.eye(order, k=-1)
    a[:1] = -denominator[1:]
    c = numerator[1:] - numerator[0] * denominator[1:]
    form = StateSpace(rate * a, rate * np.eye(order, 1), c[None], numerator[None, :1])
    for matrix in form:
        matrix.flags.writeable = False
    return form


def _trimmed(polynomial: Polynomial) -> Reals:
    return np.array(list(dropwhile(lambda coefficient: not coefficient, polynomial)), float)


def exact_step(a: Reals, b: Reals, dt: float) -> tuple[Reals, Reals]:
    """Discretise x' = a x + b v as x[n] = transition x[n-1] + Σₖ drive[k] v[n-k], for k = 0 to 3.

    The poles are kept exactly, and v is taken as the cubic through its last four samples.

    Parameters
    ----------
    a
        The state matrix in 1/s: [states, states].
    b
        The input matrix: [states, inputs].
    dt
        The time step in s.

    Returns
    -------
    tuple
        `transition`, of [states, states], and `drive`, of [4, states, inputs].
    """
    from scipy.linalg import expm

    states, inputs = b.shape
    # The exponential of this chain holds the integrals of exp(a t) b against 1, t, t²/2 and t³/6.
    size = abs(b).max(initial=0) * dt or 1.0
    chain = np.eye(states + 4 * inputs, k=inputs)
    chain[:states] = np.hstack([a * dt, b * dt / size, np.zeros((states, 3 * inputs))])
    transition, integrals = np.hsplit(expm(chain)[:states], [states])
    powers = np.array([[node**p / factorial(p) for p in range(4)] for node in (1, 0, -1, -2)])
    drive = np.einsum("pk,ipj->kij", np.linalg.inv(powers), integrals.reshape(states, 4, inputs))
    return transition, drive * size
