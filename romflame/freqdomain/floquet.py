"""The modes that grow on top of a limit cycle: its Floquet exponents, by Hill's determinant.

A faint signal meets a flame that the cycle modulates. What comes in at λ + ilω leaves at every
λ + ikω, and the acoustics carry each of those back to u.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import ceil, remainder

import numpy as np

from romflame.arrays import Complexes
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.traits import Traits
from romflame.freqdomain.contour_roots import Box, Roots
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.harmonic_balance import Orbit
from romflame.signals.interpolation import lagrange_stencils
from romflame.signals.periodic import waveform_at

# The phases of the cycle that get an impulse, and its height relative to the cycle. The later
# pairs are for flames with a corner or a cusp, whose slope few and faint impulses would miss.
_PROBINGS = [(32, 1e-3), (400, 1e-3), (400, 0.03), (400, 0.15)]
_MOST_ROWS = 200
_UNHEARD = 0.02
"""A gain below this share of a port's largest."""
MOST_RIVALS = 8


def _modulated_response(
    traits: Traits,
    kernel: Kernel,
    dt: float,
    frequency: float,
    u: Complexes,
    probing: tuple[int, float],
) -> Complexes:
    """[2M + 1, lags]: the Fourier terms, from -M on, of the response to an impulse, over the
    phase of the cycle at which the impulse comes."""
    period = 1 / (frequency * dt)
    # A flame that flashes back remembers an impulse for up to a period longer.
    length = ceil(traits.memory / dt + (probing[0] > 100) * period) + 8
    # Many impulses take several periods, whose steps fall on other phases of the cycle.
    duration = period * ceil(probing[0] / period)
    starts = length + np.unique((duration * np.arange(probing[0]) / probing[0]).astype(int))
    phases = 2 * np.pi / period * np.arange(starts[-1] + length)
    runner, cycle = Runner([kernel]), waveform_at(u, phases)
    undisturbed = runner.drive(cycle)
    runner.state[:] = 0
    height, responses = probing[1] * abs(u[1]) + 1e4 * traits.noise_floor + 1e-9, []
    for done, start in zip([0, *starts], starts, strict=False):
        runner.drive(cycle[done:start])
        saved, disturbed = runner.state.copy(), cycle[start : start + length].copy()
        height = -height  # what is not linear in it then alternates, and drops out of the fit
        disturbed[0] += height
        responses.append((runner.drive(disturbed) - undisturbed[start : start + length]) / height)
        runner.state[:] = saved
    highest = min(3 * min(len(starts), ceil(period)) // 8, 32)
    orders = np.arange(-highest, highest + 1)
    terms = np.linalg.pinv(np.exp(1j * np.outer(phases[starts], orders))) @ np.array(responses)
    remaining = np.cumsum(abs(terms).max(axis=0)[::-1])[::-1]
    return np.asarray(terms[:, : max(1, np.sum(remaining > 1e-4 * remaining[0]))])


class _Hill:
    def __init__(
        self,
        loop: LinearLoop,
        responses: list[list[tuple[Complexes, float]]],
        omega: float,
        harmonics: int,
    ) -> None:
        self.loop, self.ports, self.omega = loop, len(responses), omega
        # In a ring, the harmonic k of a wave with the order m adds k m to a disturbance's order.
        self._orders = (loop.acoustics.order or 0) * np.arange(-harmonics, harmonics + 1)
        self.shifts = 1j * omega * np.arange(-harmonics, harmonics + 1)
        # λ stays within about ω, so exp(-λ lag) is smooth, and a few lags to a period will do.
        self._spacing = 0.5 / omega
        self._weights = [[self._on_few_lags(*member) for member in flame] for flame in responses]

    def _on_few_lags(self, terms: Complexes, dt: float) -> Complexes:
        """[lags, k, terms]: each term, turned by the harmonic k that it is evaluated at."""
        lags = np.arange(terms.shape[1]) * dt
        # Two more lags before 0 let every stencil be centred.
        indices, shares = lagrange_stencils(lags / self._spacing + 2)
        first, second = np.exp(-np.outer(self.shifts[:2], lags))
        turned = first[:, None] * np.vander(second / first, len(self.shifts), increasing=True)
        weights = np.zeros((indices.max() + 1, len(self.shifts), len(terms)), complex)
        firsts = np.flatnonzero(np.diff(indices[:, 0], prepend=-1))
        for part in map(slice, firsts, [*firsts[1:], None]):
            spread = (shares[part, :, None] * turned[part, None]).reshape(len(turned[part]), -1)
            weights[indices[part][0]] += (terms[:, part] @ spread).T.reshape(-1, *weights.shape[1:])
        return weights

    def trim(self, fewest: int) -> None:
        """Drop the outer harmonics that no port hears, as those above the band of a network."""
        rates, middle = np.array([0, 0.5j * self.omega]), len(self.shifts) // 2
        heard = np.zeros(middle + 1, bool)
        for weights in (weights for port in self._weights for weights in port):
            gains = abs(self._flame(weights, rates)).max(axis=(0, 1))
            heard |= np.maximum(gains[middle:], gains[middle::-1]) > _UNHEARD * gains.max()
        count = min(max(fewest, np.flatnonzero(heard).max(initial=0)), middle)
        kept = slice(middle - count, middle + count + 1)
        self.shifts, self._orders = self.shifts[kept], self._orders[kept]
        self._weights = [[np.array(w[:, kept]) for w in port] for port in self._weights]

    def _flame(self, weights: Complexes, rate: Complexes) -> Complexes:
        """[rates, k, l]: the term k - l of the response, at λ + ikω."""
        decays = np.exp(-np.outer(rate, (np.arange(len(weights)) - 2) * self._spacing))
        values, rows = np.tensordot(decays, weights, 1), np.arange(len(self.shifts))
        order = rows[:, None] - rows + weights.shape[2] // 2
        known = (order >= 0) & (order < weights.shape[2])
        return np.asarray(values[:, rows[:, None], order * known] * known)

    def matrix(self, rate: Complexes, order: int) -> tuple[Complexes, Complexes]:
        """log det M summed over the harmonics, and I - H G by harmonic and port."""
        s = rate[:, None] + self.shifts
        log_det, answers = self.loop.acoustics.at(s, order=order + self._orders)
        if self.loop.acoustics.min_frequency:
            # Wall losses bring hundreds of zeros on the left, whose phase need not be followed.
            log_det -= self.loop.acoustics.log_relaxations(s)
        each = [np.mean([self._flame(w, rate) for w in port], axis=0) for port in self._weights]
        ports = np.stack(each, axis=-1)
        size = len(self.shifts) * self.ports
        round_trip = (answers[:, :, :, None, :] * ports[:, :, None]).reshape(-1, size, size)
        return log_det.sum(axis=1), np.eye(size) - round_trip

    def log_determinant(self, rate: Complexes, order: int = 0) -> Complexes:
        log_det, matrix = self.matrix(rate.ravel(), order)
        sign, size = np.linalg.slogdet(matrix)
        return np.asarray((log_det + size + np.log(sign + (sign == 0))).reshape(rate.shape))

    def roots(self, tolerance: float, order: int = 0) -> Roots:
        turning = self.loop.longest_delay * np.sqrt(len(self.shifts) // 2)
        spacing = min(0.8 / turning, self.omega / 40)
        return Roots(partial(self.log_determinant, order=order), spacing, tolerance)

    def error(self) -> float:
        """Of all exponents. A shift in time is neutral, so it is how far from 0 that comes out."""
        omega, search = self.omega, self.roots(1e-7 * self.omega)
        near_zero, start = Box(-0.05 * omega * (1 + 1j), 0.05 * omega * (1 + 1j)), 1e-4j * omega
        if self.ports > 1:  # many exponents are slow, among which Newton's method strays
            neutral = min(self._linearised(start), key=abs, default=None)
        else:
            found = search.polished(np.array([start]), near_zero)
            neutral = None if found is None else found[0]
            if neutral is not None and abs(neutral) < 1e-8 * omega:
                # A closed volume has an exact 0 of its own, behind which the cycle's may hide.
                both = search.polished(np.array([-1e-4j, 1e-2]) * omega, near_zero)
                if both is not None and abs(both.imag).max() < 1e-6 * omega:
                    neutral = both[both.real.argmax()]
        return 1e-5 * omega + (0.01 * omega if neutral is None else 1.5 * abs(neutral.real))

    def _linearised(self, rate: complex) -> list[complex]:
        """The exponents near `rate`, if the matrix were linear in it."""
        nudge = 1e-6 * self.omega
        here, beside = self.matrix(np.array([rate, rate + nudge]), 0)[1]
        inverses = np.linalg.eigvals(np.linalg.solve(here, here - beside)) / nudge
        return [rate + 1 / each for each in inverses.tolist() if abs(each) * 0.05 * self.omega > 1]

    def near(self, start: complex, tolerance: float) -> Iterator[complex]:
        """A few exponents near `start`, by successive linear problems (Ruhe, 1973)."""
        for rate in sorted(self._linearised(start), key=lambda s: -s.real)[:3]:
            for _ in range(8):
                if not (steps := [other - rate for other in self._linearised(rate)]):
                    break
                rate += (step := min(steps, key=abs))
                if abs(step) < tolerance:
                    yield rate
                    break

    def as_mode(self, rate: complex, order: int) -> complex:
        """The exponent, at the frequency where most of its motion is."""
        motion = np.linalg.svd(self.matrix(np.array([rate]), order)[1][0])[2][-1]
        s = rate + self.shifts[abs(motion).reshape(len(self.shifts), -1).max(axis=1).argmax()]
        return complex(s.real, abs(s.imag))


def growing_on(
    orbit: Orbit,
    q: Complexes,
    loop: LinearLoop,
    dt: float,
    max_frequency: float,
    highest_mode: float,
    thorough: bool = False,
    enough: int = MOST_RIVALS,
    suspects: Sequence[complex] = (),
) -> list[complex]:
    """s = growth rate + 2πi frequency of each, up to `max_frequency` and the orbit's harmonics.

    `q` holds the harmonics of the flames' answer, and `highest_mode` is the frequency of the
    highest that grows at rest. A `thorough` test uses many impulses. The
    search stops once `enough` grow. If `loop` is a sector, disturbances of every order are tried.
    `suspects` grew on a cycle nearby. If one of them still does, no others are looked for.
    """
    omega, inside = 2 * np.pi * orbit.frequency, ceil(max_frequency / orbit.frequency)
    wanted, probings = max(orbit.u.shape[1] - 1, inside), _PROBINGS
    if q.shape[1] > 3 and abs(q[:, 2:]).max() < 1e-3 * abs(q[:, 1]).max():
        # A flame that makes no harmonics, such as a table, is modulated at 2ω alone.
        wanted, probings = min(wanted, inside + 2), [(8, 1e-3), *probings]
    harmonics = min(wanted, max(2, _MOST_ROWS // (2 * len(loop.models))))
    distinct = {id(model): model for model in loop.models}
    members = {key: model.own_kernels(dt) for key, model in distinct.items()}
    # The neutral exponent and a slow one beside it err in opposite directions.
    tried, margin = list[tuple[float, _Hill]](), 2 if thorough else 1
    for probing in _PROBINGS[1:] if thorough else probings:
        responses = [
            [
                (_modulated_response(*own, orbit.frequency, u, probing), own[2])
                for own in members[id(model)]
            ]
            for model, u in zip(loop.models, orbit.u, strict=True)
        ]
        hill = _Hill(loop, responses, omega, harmonics)
        hill.trim(max(inside, ceil(highest_mode / orbit.frequency)) + 1)
        tried.append((error := hill.error(), hill))
        if error < (1e-3 if probing[0] < 100 else 3e-3) * omega:
            rivals = _rivals(hill, margin * error, enough, suspects)
            # Few impulses, or very strong ones, can err by several times that on other exponents.
            if probing in _PROBINGS[1:-1] or not rivals or rivals[0].real > 10 * error:
                return rivals
    # The least error may be so by chance.
    (_, hill), (error, _) = sorted(tried, key=lambda pair: pair[0])[:2]
    return _rivals(hill, margin * error, enough, suspects)


def _rivals(hill: _Hill, error: float, enough: int, suspects: Sequence[complex]) -> list[complex]:
    """The exponents above `error`, the fastest first."""
    omega, acoustics, rivals = hill.omega, hill.loop.acoustics, list[complex]()
    box = Box(complex(error, -0.007 * omega), omega * (1 + 0.503j))

    def add(rates: Iterable[complex], order: int = 0) -> None:
        for rate in (rate for rate in rates if rate.real > error):
            # Near 0 and ω/2, the box holds both of a pair that are mirror images.
            rival = hill.as_mode(rate, order)
            if all(abs(rival - other) > max(error, 1e-4 * omega) for other in rivals):
                rivals.append(rival)
            if len(rivals) == enough:
                return

    if suspects and acoustics.order is None:
        guess = complex(suspects[0].real, abs(remainder(suspects[0].imag, omega)))
        found = hill.roots(error).polished(np.array([guess]), box)
        add(() if found is None else found[box.inside(found)].tolist())
    # Counting takes seconds for a whole ring, whose rivals mostly lie close to the cycle.
    if not rivals and enough < MOST_RIVALS and hill.ports > 4:
        add(hill.near(complex(0.02 * omega), error / 10))
    if not rivals:
        for order in range(1 if acoustics.order is None else acoustics.sectors):
            if len(rivals) < enough:
                add(hill.roots(error / 10, order).some(box), order)
    return sorted(rivals, key=lambda s: -s.real)
