"""Following modes from one combustor to a similar one, without searching the whole window."""

from dataclasses import dataclass

import numpy as np

from romflame.arrays import Complexes, Flags
from romflame.freqdomain.contour_roots import Box, Roots
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop

COINCIDENT = 1e-6
"""Eigenvalues this close, relative to their size, are one multiple mode."""


def followed(loop: LinearLoop, guesses: Eigenvalues) -> Eigenvalues | None:
    """The eigenvalue next to each guess, or None if one of them is lost.

    Guesses repel each other, so two of them end on one eigenvalue only if that is double.
    """
    roots, orders = guesses
    if not (orders.any() and loop.by_order):
        found = _polished(loop, roots)
        return None if found is None else Eigenvalues(found, np.zeros_like(orders))
    found = np.empty_like(roots)
    for order in np.unique(orders).tolist():
        own = _polished(loop.by_order[order], roots[orders == order])
        if own is None:
            return None
        found[orders == order] = own
    return Eigenvalues(found, orders)


def _polished(loop: LinearLoop, roots: Complexes) -> Complexes | None:
    if not len(roots):
        return roots
    reach = (4 + 4j) / loop.sector_delay
    low, high = (complex(end(roots.real), end(roots.imag)) for end in (np.min, np.max))
    # The iteration needs its starts apart, and off the real axis.
    twins = (abs(roots[:, None] - roots) <= COINCIDENT * abs(roots)).sum(axis=1) > 1
    apart = 1e-3 * reach * np.exp(2.4j * np.arange(len(roots))) * (twins | (roots.imag == 0))
    search = Roots(loop.log_determinant, 0.8 / loop.longest_delay)
    box = Box(low - reach, high + reach)
    if (found := search.polished(roots + apart, box)) is None:
        found = search.polished(_nearer(loop, roots) + apart, box)
    if found is not None:
        found.imag[abs(found.imag) < COINCIDENT * abs(reach)] = 0
    return found


def _nearer(loop: LinearLoop, roots: Complexes) -> Complexes:
    """A few steps of Ostrowski's method, which reaches further than Aberth's among many modes.

    Near a zero, (log f)″ = -1/(s - zero)², whatever exponential the delays multiply f by.
    """
    nudge, longest = 1e-2 / loop.longest_delay, 1 / loop.sector_delay
    for _ in range(4):
        here, *beside = loop.log_determinant(roots + nudge * np.array([[0], [1], [-1]]))
        with np.errstate(all="ignore"):
            ahead, behind = np.exp(beside - here)
            slope = (ahead - behind) / (2 * nudge)
            step = 1 / np.sqrt(slope**2 - (ahead + behind - 2) / nudge**2)
            step *= np.sign((step * (slope + loop.acoustics.total_delay / 2)).real)
            roots = roots - np.nan_to_num(step * np.minimum(1, longest / abs(step)))
    return roots


@dataclass(frozen=True)
class Window:
    """The modes that a study is about: those in a band of frequencies, in Hz."""

    min_frequency: float
    max_frequency: float
    depth: float = 200.0
    """Modes that decay faster than this, in 1/s, are looked for only if there are no others."""

    def searched(self, loop: LinearLoop) -> Eigenvalues:
        """All of them, with those just outside, which a change of the combustor may bring in."""
        band = 0.9 * self.min_frequency, 1.1 * self.max_frequency
        fastest = max(2 * np.pi * band[1] / 4, 20 / loop.sector_delay)
        for depth in np.minimum(self.depth * np.array([1, 4, 16]), 30 / loop.sector_delay):
            found = loop.spectrum(band, (-depth, fastest))
            found = found.where((found.roots.imag > 0) | (found.roots.real > 0))
            found = found.where(loop.is_of_the_rig(found.roots))
            if self.holds(found.roots).any():
                break
        return found

    def holds(self, roots: Complexes) -> Flags:
        """A decay that does not oscillate is no mode of interest."""
        frequency = roots.imag / (2 * np.pi)
        inside = (frequency >= self.min_frequency) & (frequency <= self.max_frequency)
        return np.asarray(inside & ((frequency > 0) | (roots.real > 0)))

    def leader(self, roots: Complexes) -> complex | None:
        """The least stable of those inside."""
        inside = roots[self.holds(roots)]
        return complex(inside[inside.real.argmax()]) if len(inside) else None
