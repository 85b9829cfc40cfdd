"""A branch of limit cycles as a curve: harmonic balance with a key of the case as one more unknown.

A point holds the logarithm of the frequency, the amplitude A as asinh(A/A₀), the other harmonics
divided by √(A² + A₀²), and the parameter, which runs from 0 to 1. So a branch is smooth down to
its Hopf point, and large cycles are resolved in proportion.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from romflame.arrays import Reals
from romflame.errors import InputError
from romflame.freqdomain.arclength import Corrector, Residuals
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.freqdomain.harmonic_balance import Balance, Orbit

_KNEE = 0.1
"""A₀."""
FREQUENCY_WEIGHT = 5.0
"""The factor on the logarithm of the frequency."""
_NUDGE = 1e-3
"""Of the parameter, for finite differences."""


def amplitude_of(point: Reals) -> float:
    """At the flame that was the loudest where the branch was started."""
    return float(_KNEE * np.sinh(point[1]))


def frequency_of(point: Reals) -> float:
    return float(np.exp(point[0] / FREQUENCY_WEIGHT))


@dataclass
class CycleEquations:
    """Those of the branch through `start`, whose harmonics and azimuthal order they keep."""

    variant: Callable[[float], CycleSearch]
    """The combustor at a value of the parameter."""
    start: Orbit
    order: int | None
    _corrector: Corrector = field(default_factory=Corrector)

    def __post_init__(self) -> None:
        self._lead = int(self.start.sizes.argmax())
        self._layout: Balance | None = None

    def search(self, parameter: float) -> CycleSearch:
        search = self.variant(min(max(float(parameter), 0.0), 1.0))
        if self.order is not None and not search.rest.loop.by_order:
            raise InputError("the sectors of the ring are equal at some values and not at others")
        return search.of_order(self.order)

    def _balance(self, orbit: Orbit, parameter: float) -> Balance:
        return replace(self.search(parameter).balance(orbit), lead=self._lead)

    def point(self, orbit: Orbit, parameter: float) -> Reals:
        """Return an orbit as a point of the curve."""
        self._layout = self._balance(orbit, parameter)
        x = self._layout.flat_start()
        amplitude = np.exp(x[1])
        head = FREQUENCY_WEIGHT * np.log(orbit.frequency), np.arcsinh(amplitude / _KNEE)
        return np.asarray(np.r_[head, x[2:] * np.tanh(head[1]), parameter])

    def orbit(self, point: Reals) -> Orbit:
        assert self._layout, "`point` comes first"
        orbit = self._layout.orbit(_unknowns(point[None], point)[0])
        return replace(orbit, frequency=frequency_of(point))

    def _around(self, centre: Reals) -> tuple[Residuals, Reals, float]:
        """The residuals, scaled for points near this one; their nudges; and their noise."""
        orbit = self.orbit(centre)
        balance = self._balance(orbit, centre[-1])
        _, nudges, scale = balance.unknowns()

        def residuals(points: Reals) -> Reals:
            parts = []
            for parameter, group in groupby(points, key=lambda point: point[-1]):
                here = balance if parameter == centre[-1] else self._balance(orbit, parameter)
                parts.append(here.residuals(_unknowns(np.array(list(group)), centre), scale))
            return np.vstack(parts)

        nudges[0] *= FREQUENCY_WEIGHT
        nudges[1:] *= np.tanh(max(centre[1], 1e-6))
        inwards = _NUDGE if centre[-1] < 0.5 else -_NUDGE
        return residuals, np.append(nudges, inwards), balance.noise / orbit.amplitude

    def corrected(self, guess: Reals, normal: Reals | None) -> Reals | None:
        """Return the cycle near a guess, as `arclength.Correct`."""
        if guess[1] <= 0:
            return None
        residuals, nudges, noise = self._around(guess)
        point, size = self._corrector.solved(residuals, guess, normal, nudges, 2e-6 + 3 * noise)
        # Models that are driven in time, or interpolated, are not smooth to the last digit.
        return point if size < 1e-4 + 30 * noise and point[1] > 0 else None

    def tangent(self, point: Reals) -> Reals:
        residuals, nudges, _ = self._around(point)
        return self._corrector.tangent(residuals, point, nudges)


def _unknowns(points: Reals, centre: Reals) -> Reals:
    """As a `Balance` that starts at the frequency of `centre` has them."""
    size = points[:, 1].clip(1e-9, 10)
    x = points[:, :-1] / np.tanh(size)[:, None]
    x[:, 0] = np.expm1((points[:, 0] - centre[0]) / FREQUENCY_WEIGHT)
    x[:, 1] = np.log(_KNEE * np.sinh(size))
    return np.asarray(x)
