"""Letting the harmonics of many trial oscillations settle, to find cycles that attract.

Where a harmonic meets another mode, cycles exist that no cycle of the describing function leads
to, and Newton's method finds them only from nearby. But each harmonic can be given the slow
motion that it has in time. With D = det M, to first order in the rate of change,

    (D'/D)(2πi k f) duₖ/dt = H(2πi k f) qₖ(u) - uₖ,

whose states of rest are the solutions of harmonic balance, and whose steps span milliseconds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.harmonic_balance import Balance, Orbit

_PACE = 0.3
"""The step, and the inertia that the flames add, as shares of the delays in the loop."""
_ROUNDS, _STEPS = 16, 6
_SETTLED, _NEARLY_SETTLED = 1e-3, 1e-2
"""The change in a step, relative to the largest harmonic."""


def trials(
    tones: Sequence[Orbit], largest: float, count: Callable[[Orbit], int], few: bool
) -> list[Orbit]:
    """Each tone at several amplitudes, among `count` weaker harmonics of random phase.

    A tone is also tried as the second and the third harmonic, if another lies near that
    fundamental. With `few`, there is one trial of each kind.
    """
    random, starts = np.random.default_rng(0), []
    for tone, divisor in product(tones, (1, 2, 3)):
        fundamental = replace(tone, frequency=tone.frequency / divisor)
        if all(abs(fundamental.frequency / other.frequency - 1) > 0.25 for other in tones):
            continue
        orders = np.arange(max(count(fundamental), divisor) + 1)
        # With so few harmonics, the describing function has said nearly all.
        for share in (0.08,) if few or len(orders) < 7 else (0.01, 0.08, 0.08, 0.4):
            sizes = np.exp(2j * np.pi * random.random(len(orders))) * 0.3
            sizes /= np.maximum(1, orders / 4) ** 2
            sizes[0], sizes[divisor] = 0, 1
            shape = tone.u[:, 1] * share * min(largest, 5) / tone.amplitude
            starts.append(replace(fundamental, u=np.outer(shape, sizes)))
    return starts


def settled(
    loop: LinearLoop,
    orbits: Sequence[Orbit],
    amplitudes: tuple[float, float],
    is_known: Callable[[Orbit], bool],
) -> Iterator[Orbit]:
    """Roughly, the cycles that these trials end on, within a range of `amplitudes`."""
    for rounds_left in reversed(range(_ROUNDS)):
        if not orbits:
            return
        moved, changes = _advanced(loop, orbits, amplitudes[1])
        orbits = []
        for orbit, change in zip(map(_in_lowest_terms, moved), changes.tolist(), strict=True):
            is_alive = (
                np.isfinite(change) and abs(orbit.u[: orbit.flames or None]).max() > amplitudes[0]
            )
            if not is_alive or is_known(orbit) or any(is_near(orbit, other) for other in orbits):
                continue
            if change < (_SETTLED if rounds_left else _NEARLY_SETTLED):
                yield orbit
            else:
                orbits.append(orbit)


def _advanced(
    loop: LinearLoop, orbits: Sequence[Orbit], largest: float
) -> tuple[list[Orbit], Reals]:
    """The orbits a few implicit steps later, and their relative change in the last."""
    counts = np.array([orbit.u.shape[1] for orbit in orbits])
    orders = np.arange(counts.max())
    frequency = np.array([orbit.frequency for orbit in orbits])
    u = np.array([orbit.with_harmonics(orders[-1]).u for orbit in orbits])
    balance = Balance.near(loop.acoustics, loop.flames, orbits[0])
    sectors = loop.longest_delay / loop.sector_delay
    delay = loop.acoustics.total_delay / sectors
    dt = _PACE * loop.sector_delay
    for count in range(_STEPS):
        log_det, answers = loop.acoustics.at_harmonics(frequency, len(orders))
        if count % 3 == 0:
            beside = loop.acoustics.at_harmonics(frequency * (1 + 1e-7), len(orders))[0]
            slopes = np.expm1(beside - log_det) / np.outer(
                2e-7j * np.pi * frequency, orders.clip(1)
            )
            # With half of its delay taken out, a passive rig has Re D'/D > 0.
            inertia: Complexes = slopes / sectors + delay / 2
            inertia.real = abs(inertia.real) + _PACE * (loop.sector_delay - delay)
            shares = dt / (dt + inertia) * (orders < counts[:, None])
        driven = np.einsum("ckij,cjk->cik", answers, balance.heat_release(frequency, u, rough=True))
        step = shares[:, None] * (driven - u)
        step[..., 0] = step[..., 0].real
        # What turns all harmonics in proportion is a change of frequency.
        turn = (orders * (u.conj() * step).imag).sum(axis=(1, 2))
        turn /= (orders**2 * abs(u) ** 2).sum(axis=(1, 2)) + 1e-300
        u = (u + step) * np.exp(-1j * np.outer(turn, orders))[:, None]
        frequency = frequency * (
            1 + (_PACE * turn / (2 * np.pi * frequency * dt)).clip(-0.02, 0.02)
        )
        sizes = abs(u[:, : orbits[0].flames or None]).max(axis=(1, 2)) + 1e-300
        u = np.nan_to_num(u / np.maximum(sizes / largest, 1)[:, None, None])
        frequency = np.nan_to_num(frequency, nan=orbits[0].frequency)
    moved = [
        replace(orbit, frequency=f, u=own[:, :count])
        for orbit, f, own, count in zip(orbits, frequency.tolist(), u, counts, strict=True)
    ]
    # A faint fundamental may still be dying away.
    scale = np.minimum(abs(u).max(axis=(1, 2)), 3 * abs(u[:, :, 1]).max(axis=1))
    return moved, np.linalg.norm(step, axis=(1, 2)) / (scale + 1e-300)


def _in_lowest_terms(orbit: Orbit) -> Orbit:
    """With its true fundamental, if only the multiples of one harmonic are left."""
    sizes = abs(orbit.u).max(axis=0)
    divisor = int(np.gcd.reduce(np.flatnonzero(sizes > 0.01 * sizes.max()), initial=0))
    if divisor < 2:
        return orbit
    shorter = replace(orbit, frequency=orbit.frequency * divisor, u=orbit.u[:, ::divisor])
    return shorter.with_harmonics(max(shorter.u.shape[1] - 1, 2))


def is_near(first: Orbit, second: Orbit, share: float = 0.06) -> bool:
    """Whether no harmonic differs by this share of the largest, up to a shift in time."""
    if abs(first.frequency / second.frequency - 1) > share / 10:
        return False
    count = min(first.u.shape[1], second.u.shape[1])
    a, b = first.u[:, :count], second.u[:, :count]
    shift = np.angle(np.vdot(b[:, 1], a[:, 1])) * np.arange(count)
    return bool(abs(a - b * np.exp(1j * shift)).max() < share * abs(b).max())
