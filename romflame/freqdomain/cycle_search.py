"""The search for limit cycles, in two passes.

1. The cycles of the describing function are followed as their harmonics are switched on.
2. A growing mode that has no stable cycle yet is followed from rest, with its harmonics.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from romflame.case.combustor import Combustor
from romflame.freqdomain.continuation import cycles_of_mode
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.first_guesses import from_modes, scanned
from romflame.freqdomain.floquet import growing_on
from romflame.freqdomain.harmonic_balance import Balance, Orbit, acoustic_rates, with_feedback
from romflame.freqdomain.linear_stability import LinearStability
from romflame.timedomain.time_step import time_step

_USUAL_HARMONICS, _MOST_HARMONICS = 16, 40
_NEGLIGIBLE = 0.003
"""A harmonic of u below this share of the largest need not feed back."""


@dataclass(frozen=True)
class Found:
    orbit: Orbit
    slope: float
    """The change of its growth rate, in 1/s, with the logarithm of its amplitude."""
    rivals: list[complex]
    """Its positive Floquet exponents."""
    one_harmonic: Orbit | None
    """The cycle of the describing function that it was followed from."""

    @property
    def stable(self) -> bool:
        # The slope tells only where the exponents are too slow for their own margin of error.
        return not self.rivals and not 0 < self.slope < 0.05 * 2 * np.pi * self.orbit.frequency


@dataclass
class CycleSearch:
    rest: LinearStability
    max_frequency: float
    max_amplitude: float
    harmonics: int | None = None
    thorough: bool = True
    """If false, only the first pass is made, which is quick and finds nearly all."""
    _found: list[Found] = field(default_factory=list, init=False)

    @property
    def combustor(self) -> Combustor:
        return self.rest.combustor

    @property
    def loop(self) -> LinearLoop:
        return self.rest.loop

    def balance(self, start: Orbit) -> Balance:
        return Balance.near(self.loop.acoustics, self.combustor.flames, start)

    def cycles(self) -> list[Found]:
        if self.combustor.linear:
            return []
        growing = [s for s in self.rest.growing if 0 < s.imag < 2 * np.pi * self.max_frequency]
        self._from_the_describing_function(growing)
        if (
            self.thorough
            and self.harmonics != 1
            and not all(model.traits.single_tone for model in self.combustor.flames)
        ):
            for s in growing:
                self._from_rest(s)
        return self._found

    def _from_the_describing_function(self, growing: list[complex]) -> None:
        simple: list[Orbit] = []
        for seed in self._seeds(growing):
            first = self.balance(seed).solved()
            if first and self._is_inside(first) and not any(map(first.is_like, simple)):
                simple.append(first)
                count = self._count(first)
                self._add(first if count == 1 else with_feedback(self.balance(first), count), first)

    def _seeds(self, growing: list[complex]) -> list[Orbit]:
        loop, top, largest = self.loop, self.max_frequency, self.max_amplitude
        if len(loop.flames) > 1:
            damped = loop.eigenvalues((0, top), (-20.0, 0))
            return from_modes(loop, np.append(growing, damped[damped.real < 0]), largest)
        seeds = scanned(loop, top, largest)
        # Just past onset a cycle is too faint for the scan to be sure of.
        missed = [s for s in growing if not any(_is_near(seed.frequency, s, 0.1) for seed in seeds)]
        return seeds + from_modes(loop, np.array(missed, complex), largest)

    def _from_rest(self, mode: complex) -> None:
        if self._has_stable_cycle(mode):
            return
        for start in from_modes(self.loop, np.array([mode]), self.max_amplitude)[:1]:
            balance = self.balance(start.with_harmonics(min(self._count(start), 8)))
            for rough in cycles_of_mode(balance, 1.3 * self.max_amplitude):
                self._add(self.balance(rough.with_harmonics(self._count(rough))).solved())

    def _has_stable_cycle(self, mode: complex) -> bool:
        return any(f.stable and _is_near(f.orbit.frequency, mode, 0.15) for f in self._found)

    def _is_inside(self, orbit: Orbit) -> bool:
        return orbit.frequency <= self.max_frequency and orbit.amplitude <= self.max_amplitude

    def _count(self, orbit: Orbit, most: int = _USUAL_HARMONICS) -> int:
        # No flame stops dead at the limit, so the time loop too carries a little beyond it.
        carried = int(1.5 * self.combustor.acoustics.max_frequency / orbit.frequency)
        return self.harmonics or min(max(carried, 2), most)

    def _is_new(self, orbit: Orbit) -> bool:
        return self._is_inside(orbit) and not any(orbit.is_like(f.orbit) for f in self._found)

    def _add(self, orbit: Orbit | None, one_harmonic: Orbit | None = None) -> None:
        if not (orbit and self._is_new(orbit) and self._is_new(orbit := self._resolved(orbit))):
            return
        balance = self.balance(orbit)
        shown = orbit.with_harmonics(max(5, orbit.u.shape[1] - 1))
        q = balance.heat_release(np.array([orbit.frequency]), shown.u[None])[0]
        test = partial(
            growing_on, orbit, q, self.loop, time_step(self.combustor), self.max_frequency
        )
        rivals, slope = test(), balance.slope()
        # Few impulses misjudge a flame with a corner, which then seems to feed a harmonic.
        order = round(rivals[0].imag / (2 * np.pi * orbit.frequency)) if len(rivals) == 1 else 0
        if slope < 0 and order and _is_near(order * orbit.frequency, rivals[0], 1e-4):
            rivals = test(thorough=True)
        self._found.append(Found(orbit, slope, rivals, one_harmonic))

    def _resolved(self, orbit: Orbit) -> Orbit:
        """With further harmonics, if a lightly damped mode makes one of them matter."""
        count, frequency = self._count(orbit, _MOST_HARMONICS), np.array([orbit.frequency])
        if count <= _USUAL_HARMONICS or self.harmonics or not self.thorough:
            return orbit
        wider = orbit.with_harmonics(count)
        q = self.balance(wider).heat_release(frequency, wider.u[None])[0]
        answers = self.loop.acoustics.at(acoustic_rates(frequency, count + 1))[1][0]
        left_out = np.einsum("kij,jk->ki", answers, q)[orbit.u.shape[1] :]
        if abs(left_out).max(initial=0) < _NEGLIGIBLE * abs(orbit.u).max():
            return orbit
        return self.balance(wider).solved() or orbit


def _is_near(frequency: float, mode: complex, share: float) -> bool:
    return abs(2 * np.pi * frequency - mode.imag) < share * mode.imag
