"""The search for limit cycles, in two passes.

1. The cycles of the describing function are followed as their harmonics are switched on.
2. Trial oscillations, rich in harmonics, settle on the cycles that exist only through those.

In a ring of equal sectors, both are made in one sector for each azimuthal order. That gives the
cycles in which all burners are equally loud. Standing waves are then sought in the whole ring.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from romflame.arrays import Complexes
from romflame.case.combustor import Combustor
from romflame.errors import InputError
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.first_guesses import SMALLEST, from_modes, gain_table, scanned
from romflame.freqdomain.floquet import MOST_RIVALS, growing_on
from romflame.freqdomain.harmonic_balance import Balance, Orbit, with_feedback
from romflame.freqdomain.limits import check_size
from romflame.freqdomain.linear_stability import LinearStability
from romflame.freqdomain.relaxation import is_near, settled, trials
from romflame.freqdomain.same_mode import is_same_mode
from romflame.timedomain.time_step import time_step

_USUAL_HARMONICS, _MOST_HARMONICS = 16, 40
_NEGLIGIBLE = 0.003
"""A harmonic of u below this share of the largest need not feed back."""
MOST_MODES = 400
"""In the window. Each may have a cycle, whose test takes the longer the more there are."""
_MOST_MODES_OF_A_SECTOR = 100
"""In a ring, where each may have a cycle of every azimuthal order."""
_ABOVE_ROUNDING = 30
"""A cycle below so many times a flame's noise floor is made by that noise."""
MOST_PORTS = 64
"""Of a whole ring that is solved at once."""
_LEADING = {False: 4, True: 16}
"""How many orders or modes of a ring are followed, by whether the search is thorough."""
_STANDING = 2
"""For how many spinning cycles the standing ones are sought."""


@dataclass(frozen=True)
class Found:
    orbit: Orbit
    slope: float
    """The change of its growth rate, in 1/s, with the logarithm of its amplitude."""
    rivals: list[complex]
    """Its positive Floquet exponents."""
    one_harmonic: Orbit | None
    """The cycle of the describing function that it was followed from."""
    order: int | None = None
    """If the orbits are those of one sector, the azimuthal order that they go round with."""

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
    order: int | None = None
    """The azimuthal order, if one sector of a ring is searched."""
    omissions: list[str] = field(default_factory=list)
    """What a search of a large ring has left out."""
    _found: list[Found] = field(default_factory=list, init=False)

    @property
    def combustor(self) -> Combustor:
        return self.rest.combustor

    @property
    def loop(self) -> LinearLoop:
        return self.rest.loop if self.order is None else self.rest.loop.by_order[self.order]

    def of_order(self, order: int | None) -> "CycleSearch":
        return replace(self, order=order)

    def balance(self, start: Orbit) -> Balance:
        return Balance.near(self.loop.acoustics, self.loop.flames, start)

    def cycles(self) -> list[Found]:
        if self.combustor.linear:
            return []
        if self.order is None:
            most = _MOST_MODES_OF_A_SECTOR if self.combustor.acoustics.sectors else MOST_MODES
            check_size(self.combustor, self.max_frequency, most=most, key="max_frequency")
        if self.loop.by_order:
            return self._around_the_ring()
        if self.combustor.acoustics.sectors and len(self.loop.models) > MOST_PORTS:
            raise InputError(
                f"expected a ring of equal sectors, or at most {MOST_PORTS} flames and dampers in "
                f"all, found {len(self.loop.models)}"
            )
        seeds, tones = self._seeds()
        self._from_the_describing_function(seeds)
        tables = [model.traits.single_tone for model in self.combustor.flames]
        if self.thorough and self.harmonics != 1 and not (tables and all(tables)):
            self._from_trials(tones)
            for found in [found for found in self._found if len(found.rivals) == 1]:
                self._add_locked(found.orbit, found.rivals[0])
        return self._found

    @cached_property
    def _growing(self) -> Complexes:
        roots, orders = self.rest.growing_spectrum
        inside = (roots.imag > 0) & (roots.imag < 2 * np.pi * self.max_frequency)
        return np.asarray(roots[inside & (self.order is None or orders == self.order)])

    def _leading(self, roots: Complexes) -> Complexes:
        """A whole ring has too many modes to follow them all."""
        most = _LEADING[self.thorough]
        if self.order is not None or not self.combustor.acoustics.sectors or len(roots) <= most:
            return roots
        self.omissions.append(f"Only the {most} least stable modes of the ring were followed.")
        return np.asarray(roots[np.sort(np.argsort(-roots.real)[:most])])

    def _around_the_ring(self) -> list[Found]:
        loop, most = self.loop, _LEADING[self.thorough]
        roots, orders = self.rest.growing_spectrum if len(self._growing) else self.rest.spectrum
        ranked = [*orders[np.argsort(-roots.real, kind="stable")].tolist(), *loop.by_order]
        ranked = list(dict.fromkeys(map(abs, ranked) if loop.mirrored else ranked))
        if len(ranked) > most:
            self.omissions.append(f"Only the {most} least stable azimuthal orders were searched.")
        even = [found for order in ranked[:most] for found in self.of_order(order).cycles()]
        if self.thorough and len(loop.models) <= MOST_PORTS:
            self._from_the_describing_function(list(self._standing(even)))
        elif self.thorough:
            self.omissions.append("The ring is too large to be searched for standing waves.")
        return even + self._found

    def _standing(self, even: list[Found]) -> Iterator[Orbit]:
        """The largest spinning cycles, each with its mirror image: with a crest at a burner, and
        with one between two."""
        count = self.loop.acoustics.sectors
        spinning = [found for found in even if 2 * (found.order or 0) % count and found.slope < 0]
        spinning.sort(key=lambda found: (not found.stable, -found.orbit.amplitude))
        for found in spinning[:_STANDING]:
            orbit, order = found.one_harmonic or found.orbit.with_harmonics(1), found.order or 0
            own = orbit.u[: orbit.flames or None]
            for turn in (0, np.pi * np.gcd(order, count) / count / (1 + count % 2)):
                waves = np.cos(2 * np.pi * order * np.arange(count) / count + turn).round(9)
                # Saturation flattens the crests, the more the weaker the sectors are coupled.
                for shape in (1.15 * waves, np.sign(waves) * np.sqrt(abs(waves))):
                    yield Orbit(orbit.frequency, np.kron(shape[:, None], own))

    def _from_the_describing_function(self, seeds: list[Orbit]) -> None:
        simple: list[Orbit] = []
        for seed in seeds:
            first = self.balance(seed).solved()
            if not (first and self.is_inside(first)) or any(map(first.is_like, simple)):
                continue
            simple.append(first)
            if self.loop.by_order and self._is_even(first):
                continue  # the search of its own order has found it
            count = self.count(first)
            self._add(first if count == 1 else with_feedback(self.balance(first), count), first)

    def _is_even(self, orbit: Orbit) -> bool:
        """Whether one wave goes round the ring, alone."""
        waves = orbit.u[: orbit.flames or None, 1].reshape(self.loop.acoustics.sectors, -1)
        powers = (abs(np.fft.fft(waves, axis=0)) ** 2).sum(axis=1)
        return bool(powers.max() > 0.9999 * powers.sum())

    def _seeds(self) -> tuple[list[Orbit], list[Orbit]]:
        """Guesses of the describing function's cycles, and tones that might feed themselves."""
        loop, top, largest = self.loop, self.max_frequency, self.max_amplitude
        growing = self._leading(self._growing)
        of_modes = from_modes(loop, growing, largest)
        if len(loop.flames) != 1:
            # A damper or a controller that saturates can free a mode that is well damped at rest.
            depth = 100.0 if loop.acoustics.laws else 20.0
            damped = loop.eigenvalues((0, top), (-depth, 0))
            roots = np.append(self._growing, damped[(damped.real < 0) & (damped.imag > 0)])
            return from_modes(loop, self._leading(roots), largest), of_modes
        seeds, near_misses = scanned(loop, gain_table(loop.flames[0], top, largest))
        # Just past onset a cycle is too faint for the scan to be sure of.
        missed = [mode for mode in of_modes if not any(self._is_of(s, mode) for s in seeds)]
        return seeds + missed, [*of_modes, *seeds, *near_misses]

    def _from_trials(self, tones: list[Orbit]) -> None:
        distinct: list[Orbit] = []
        for tone in tones:
            if not any(self._is_of(tone, other) for other in distinct):
                distinct.append(self.balance(tone).start)
        starts = trials(distinct, self.max_amplitude, self.count, few=len(self.loop.flames) > 4)

        def is_known(orbit: Orbit) -> bool:
            return any(is_near(orbit, f.orbit, 0.2 if f.stable else 0.06) for f in self._found)

        # Where rest is stable, a trial that has grown this faint is on its way there.
        faintest = SMALLEST if len(self._growing) else min(self.max_amplitude, 5) / 200
        for rough in settled(self.loop, starts, (faintest, 4 * self.max_amplitude), is_known):
            count = len(self._found)
            self._add(self.balance(rough.with_harmonics(self.count(rough))).solved())
            if len(self._found) > count and not len(self._growing):
                self._add_threshold(self._found[-1].orbit)

    def _add_locked(self, orbit: Orbit, rival: complex) -> None:
        """A mode that grows at a harmonic of a cycle can lock to it, in a new cycle nearby."""
        place = rival.imag / (2 * np.pi * orbit.frequency)
        if len(orbit.u) > 1 or not 1 < round(place) < orbit.u.shape[1]:
            return
        for phase in (1, 1j, -1, -1j) if abs(place - round(place)) < 0.1 else ():
            u = orbit.u.copy()
            u[:, round(place)] += 0.25 * phase * u[:, 1]
            self._add(self.balance(replace(orbit, u=u)).solved())

    def _add_threshold(self, orbit: Orbit) -> None:
        """Between a stable rest and a cycle that attracts lies one that repels."""
        for share in (0.8, 0.5, 0.2):
            if any(f.slope > 0 and self._is_of(f.orbit, orbit) for f in self._found):
                return
            self._add(self.balance(replace(orbit, u=share * orbit.u)).solved())

    def _is_of(self, orbit: Orbit, other: Orbit) -> bool:
        period = self.combustor.acoustics.slowest_period
        return is_same_mode(orbit.frequency, other.frequency, period)

    def is_inside(self, orbit: Orbit) -> bool:
        return orbit.frequency <= self.max_frequency and orbit.amplitude <= self.max_amplitude

    def count(self, orbit: Orbit, most: int = _USUAL_HARMONICS) -> int:
        # No flame stops dead at the limit, so the time loop too carries a little beyond it.
        carried = int(1.5 * self.combustor.acoustics.max_frequency / orbit.frequency)
        return self.harmonics or min(max(carried, 2), most)

    def _is_new(self, orbit: Orbit) -> bool:
        noise = max(model.traits.noise_floor for model in self.loop.models)
        is_real = self.is_inside(orbit) and orbit.amplitude > _ABOVE_ROUNDING * noise
        return is_real and not any(orbit.is_like(found.orbit) for found in self._found)

    def _add(self, orbit: Orbit | None, one_harmonic: Orbit | None = None) -> None:
        if orbit and orbit.amplitude > self.max_amplitude and self.balance(orbit).slope() < 0:
            self.omissions.append(
                f"A cycle near {orbit.frequency:.3g} Hz has an amplitude of about "
                f"{orbit.amplitude:.2g}, above max_amplitude, and is not listed."
            )
        if not (orbit and self._is_new(orbit) and self._is_new(orbit := self.resolved(orbit))):
            return
        self._found.append(replace(self.tested(orbit), one_harmonic=one_harmonic))

    def tested(self, orbit: Orbit, suspects: Sequence[complex] = ()) -> Found:
        """Return a cycle with its stability. `suspects` are the rivals of one nearby."""
        balance = self.balance(orbit)
        found = Found(orbit, slope := balance.slope(), [], None, self.order)
        if not (self.thorough or found.stable):
            return found
        shown = orbit.with_harmonics(max(5, orbit.u.shape[1] - 1))
        q = balance.heat_release(np.array([orbit.frequency]), shown.u[None])[0]
        whole_ring = self.combustor.acoustics.sectors and self.order is None
        enough = MOST_RIVALS if self.thorough and not whole_ring else 2
        dt = time_step(self.combustor)
        tops = self.max_frequency, self.rest.growing.imag.max(initial=0) / (2 * np.pi)
        test = partial(growing_on, orbit, q, self.loop, dt, *tops, enough=enough)
        rivals = test(suspects=suspects)
        # Few impulses misjudge a flame with a corner, which then seems to feed a harmonic.
        harmonic = rivals[0].imag / (2 * np.pi * orbit.frequency) if len(rivals) == 1 else 0
        if slope < 0 and round(harmonic) and abs(harmonic / round(harmonic) - 1) < 1e-4:
            rivals = test(thorough=True)
        return replace(found, rivals=rivals)

    def resolved(self, orbit: Orbit) -> Orbit:
        """With further harmonics, if a lightly damped mode makes one of them matter."""
        count, frequency = self.count(orbit, _MOST_HARMONICS), np.array([orbit.frequency])
        if count <= _USUAL_HARMONICS or self.harmonics or not self.thorough:
            return orbit
        wider = orbit.with_harmonics(count)
        q = self.balance(wider).heat_release(frequency, wider.u[None])[0]
        answers = self.loop.acoustics.at_harmonics(frequency, count + 1)[1][0]
        left_out = np.einsum("kij,jk->ki", answers, q)[orbit.u.shape[1] :]
        if abs(left_out).max(initial=0) < _NEGLIGIBLE * abs(orbit.u).max():
            return orbit
        return self.balance(wider).solved() or orbit
