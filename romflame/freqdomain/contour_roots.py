"""Every zero of an entire function in a rectangle, with the count certified.

The argument principle counts the zeros inside a contour. The same contour gives their power sums
(Delves and Lyness), hence first guesses, which Aberth's iteration polishes together. A rectangle
is done only when as many zeros are found inside it as were counted; otherwise it is split.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from romflame._jit.compile import inlined, jit
from romflame.arrays import Complexes, Flags
from romflame.errors import InputError
from romflame.freqdomain.contour import outline, refined, with_known

MOST_ROOTS = 5000
_AT_ONCE = 6
_SHIFTS = (0.0618, -0.1414, 0.2718)


class _ZeroOnContour(Exception):
    pass


@dataclass(frozen=True)
class Box:
    low: complex
    high: complex

    @property
    def centre(self) -> complex:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> float:
        return abs(self.high - self.low) / 2

    def inside(self, z: Complexes) -> Flags:
        low, high, x, y = self.low, self.high, z.real, z.imag
        return np.asarray((x >= low.real) & (x <= high.real) & (y >= low.imag) & (y <= high.imag))

    def widened(self, share: float) -> "Box":
        diagonal = self.high - self.low
        margin = share * min(diagonal.real, diagonal.imag)
        # A box above the real axis stays above it.
        down = min(margin, 10 * share * self.low.imag) if self.low.imag > 0 else margin
        return Box(self.low - complex(margin, down), self.high + complex(margin, margin))

    def split(self, parts: int, shift: float) -> list["Box"]:
        """Across its longer side, never in the middle, where symmetric systems have their zeros."""
        low, high = self.low, self.high
        cuts = [low, *(low + (high - low) * (i + shift) / parts for i in range(1, parts)), high]
        if (high - low).real > (high - low).imag:
            ends = ((a.real + 1j * low.imag, b.real + 1j * high.imag) for a, b in pairwise(cuts))
        else:
            ends = ((low.real + 1j * a.imag, high.real + 1j * b.imag) for a, b in pairwise(cuts))
        return [Box(*each) for each in ends]


class _Contour(NamedTuple):
    """The count in a box, and the points around it, with log f and its changes."""

    box: Box
    zeros: int
    z: Complexes
    logs: Complexes
    changes: Complexes

    @property
    def middles(self) -> Complexes:
        return (self.z[1:] + self.z[:-1]) / 2


@dataclass(frozen=True)
class Roots:
    log_function: Callable[[Complexes], Complexes]
    spacing: float
    """A distance over which the function turns by at most a quarter turn, away from its zeros."""
    tolerance: float = 0.0
    """The step at which polishing may stop, if the zeros need not be known to the last digits."""

    def count(self, box: Box) -> int:
        return self._clear_contour(box).zeros

    def find(self, box: Box) -> Complexes:
        """Each as often as its multiplicity. Zeros just outside the box may be among them."""
        contour = self._clear_contour(box)
        if contour.zeros > MOST_ROOTS:
            raise InputError(
                f"expected at most {MOST_ROOTS} modes, found {contour.zeros}; narrow the window"
            )
        return np.array(self._inside(contour), complex)

    def some(self, box: Box) -> Iterator[complex]:
        """The same one by one, from the right, so that a caller who needs only a few can stop."""
        return self._from_the_right(self._clear_contour(box))

    def _from_the_right(self, whole: _Contour) -> Iterator[complex]:
        if whole.zeros <= _AT_ONCE or whole.box.radius < self.spacing / 16:
            yield from self._inside(whole)
            return
        for shift in _SHIFTS:
            first, second = whole.box.split(2, shift)
            try:
                upper = self._contour(second, whole)
            except _ZeroOnContour:
                continue
            yield from self._from_the_right(upper)
            if upper.zeros < whole.zeros:
                yield from self._from_the_right(self._contour(first, whole, upper))
            return
        yield from self._inside(whole)

    def _clear_contour(self, box: Box) -> _Contour:
        for share in (1.7e-4, 2.9e-3, 1.3e-2):
            try:
                return self._contour(box.widened(share))
            except _ZeroOnContour:
                continue
        raise InputError("the modes cannot be counted at the edge of this window; narrow it")

    def _contour(self, box: Box, *beside: _Contour) -> _Contour:
        """Edges that it shares with the contours `beside` it are not evaluated again."""
        if box.radius > 2e5 * self.spacing:
            raise InputError("the window is too large for the delays of this case; narrow it")
        z = outline(complex(box.low), complex(box.high), float(self.spacing))
        most = 5000 + 100 * len(z)
        if beside:
            z, logs = with_known(z, *np.hstack([(each.z, each.logs) for each in beside]))
            if (missing := np.isnan(logs)).any():
                logs[missing] = self.log_function(z[missing])
            most += len(z)
        else:
            logs = self.log_function(z)
        # Where rounding drowns the function, every step stays coarse however short it is.
        while len(z) <= most and np.isfinite(logs).all():
            changes, z, logs, new = refined(z, logs)
            if not len(new):
                return _Contour(box, round(changes.imag.sum() / (2 * np.pi)), z, logs, changes)
            if abs(z[new] - z[new - 1]).min() < 1e-12 * (abs(box.centre) + box.radius):
                break
            logs[new] = self.log_function(z[new])
        raise _ZeroOnContour

    def _inside(self, whole: _Contour) -> list[complex]:
        box, count = whole.box, whole.zeros
        if count <= 0:
            return []
        if box.radius < 1e-7 * (abs(box.centre) + self.spacing):
            return [box.centre] * count
        if count <= _AT_ONCE:
            around = whole.middles, whole.changes
            roots = self.polished(_guesses(box, count, *around), box, around)
            if roots is not None and box.inside(roots).all():
                return list(roots)
        # Strips that are thinner than squares cost more along their cuts than they save.
        narrow, long = sorted([(box.high - box.low).real, (box.high - box.low).imag])
        strips = max(2, min(ceil(2 * count / _AT_ONCE), round(long / narrow)))
        for shift in _SHIFTS:
            parts: list[_Contour] = []
            try:
                for part in box.split(strips, shift):
                    parts.append(self._contour(part, whole, *parts[-1:]))
            except _ZeroOnContour:
                continue
            if sum(part.zeros for part in parts) == count:
                return [root for part in parts for root in self._inside(part)]
        if box.radius < 1e-4 * (abs(box.centre) + self.spacing):
            return [box.centre] * count  # a multiple zero, which rounding has smeared
        raise InputError(
            f"the modes near {box.centre.imag / (2 * np.pi):.5g} Hz and {box.centre.real:.4g} 1/s "
            "are lost in rounding; lower the growth rate of the window"
        )

    def polished(
        self, z: Complexes, box: Box, contour: tuple[Complexes, Complexes] | None = None
    ) -> Complexes | None:
        """Aberth's iteration. The box's `contour` tells it how the zeros outside pull on each z."""
        enough = max(1e-9 * (abs(box.centre) + self.spacing), self.tolerance)
        nudge, moving = 1e-4 * min(self.spacing, box.radius), np.ones(len(z), bool)
        nudges, z = nudge * np.array([[0], [1], [-1]]), np.array(z, complex)
        middles, changes = contour or (z[:0], z[:0])
        for _ in range(60):
            logs = np.ascontiguousarray(self.log_function(z + nudges))
            steps = _aberth_steps(z, logs, nudge, middles, changes, box.inside(z)) * moving
            z = z - steps
            if abs(z - box.centre).max() > 1.5 * box.radius:
                return None
            if not (moving := abs(steps) > enough).any():
                return np.asarray(z)
        return None


@jit
def _aberth_steps(
    z: Complexes,
    logs: Complexes,
    nudge: float,
    middles: Complexes,
    changes: Complexes,
    inside: Flags,
) -> Complexes:
    """`logs` holds log f at z, and at a `nudge` to the right and to the left."""
    steps = np.zeros(len(z), np.complex128)
    for i in range(len(z)):
        slope = (np.exp(logs[1, i] - logs[0, i]) - np.exp(logs[2, i] - logs[0, i])) * (0.5 / nudge)
        if inside[i]:  # by Cauchy's formula, f'/f without the poles inside
            for k in range(len(middles)):
                slope += changes[k] * _inverse(middles[k] - z[i]) * (0.5j / np.pi)
        for k in range(len(z)):
            if k != i:
                slope -= _inverse(z[i] - z[k])
        step = _inverse(slope)
        steps[i] = step if np.isfinite(step) else 0
    return steps


@inlined
def _inverse(value: complex) -> complex:
    """Unlike a compiled complex division, it gives NaN for 0 and does not raise."""
    return complex(value.real, -value.imag) * (1 / (value.real**2 + value.imag**2))


def _guesses(box: Box, count: int, middles: Complexes, changes: Complexes) -> Complexes:
    powers = np.vander((middles - box.centre) / box.radius, count + 1, increasing=True)
    sums = changes @ powers[:, 1:] / (2j * np.pi)
    polynomial = [1.0 + 0j]
    for order in range(1, count + 1):  # Newton's identities
        polynomial.append(-complex(sums[:order][::-1] @ polynomial) / order)
    if count == 1:
        return np.asarray(box.centre + box.radius * sums)
    guesses = np.asarray(box.centre + box.radius * np.roots(polynomial), complex)
    # The least error in the sums scatters the guesses of a cluster widely, but leaves their mean.
    mean = guesses.mean()
    for _ in range(10):
        if box.inside(guesses).all() or not box.inside(np.array([mean]))[0]:
            break
        guesses = (guesses + mean) / 2
    return guesses
