"""Pseudo-arclength continuation (Keller, 1977) of n equations in n + 1 unknowns.

The last unknown is the parameter. All are scaled so that a change of 1 is a large one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from romflame.arrays import Reals
from romflame.freqdomain.newton import differences, newton

Residuals = Callable[[Reals], Reals]
"""From [points, unknowns] to [points, equations]."""
Correct = Callable[[Reals, Reals | None], Reals | None]
"""The solution on the plane through a guess with this normal. None holds the parameter."""

_MOST_STEPS = 400
_USUAL_MISS, _LARGEST_MISS = 0.15, 0.4
"""How far the corrector moves a guess, as a share of the step."""
_CORNER = 0.02
"""A curve that still turns within this share of the longest step has a corner, as tables give."""


@dataclass
class Corrector:
    """Newton's method beside a curve. Its Jacobian is kept from one point to the next."""

    by_unknowns: Reals | None = None
    by_parameter: Reals | None = None

    def solved(
        self, residuals: Residuals, guess: Reals, normal: Reals | None, nudges: Reals, goal: float
    ) -> tuple[Reals, float]:
        """Return a point as `Correct` defines it, and the norm of its residual."""
        if normal is None:

            def held(points: Reals) -> Reals:
                return residuals(np.c_[points, np.full(len(points), guess[-1])])

            x, size, self.by_unknowns = newton(
                guess[:-1],
                lambda x: held(x[None])[0],
                lambda x: differences(held, x, nudges[:-1]),
                goal,
                self.by_unknowns,
                most_steps=15,
            )
            self.by_parameter = None
            if size > 100 * goal:  # the Jacobian is then of a place off the curve
                self.by_unknowns = None
            return np.append(x, guess[-1]), size
        matrix = None
        if self.by_unknowns is not None and self.by_parameter is not None:
            matrix = np.vstack([np.c_[self.by_unknowns, self.by_parameter], normal])
        y, size, matrix = newton(
            guess,
            lambda y: np.append(residuals(y[None])[0], normal @ (y - guess)),
            lambda y: np.vstack([differences(residuals, y, nudges), normal]),
            goal,
            matrix,
            most_steps=15,
        )
        known = matrix is not None and size <= goal
        self.by_unknowns = matrix[:-1, :-1] if known and matrix is not None else None
        self.by_parameter = matrix[:-1, -1] if known and matrix is not None else None
        return y, size

    def tangent(self, residuals: Residuals, point: Reals, nudges: Reals) -> Reals:
        """Return the direction of the curve in which the parameter rises."""
        matrix = differences(residuals, point, nudges)
        self.by_unknowns, self.by_parameter = matrix[:, :-1], matrix[:, -1]
        return unit(np.append(np.linalg.lstsq(matrix[:, :-1], -matrix[:, -1], rcond=1e-7)[0], 1))


def unit(vector: Reals) -> Reals:
    return np.asarray(vector / np.linalg.norm(vector))


def traced(
    correct: Correct,
    start: Reals,
    direction: Reals,
    longest: float,
    stops: Sequence[float] = (),
    limit: Callable[[Reals, Reals], float] = lambda point, direction: np.inf,
    pivot: int | None = None,
) -> Iterator[Reals]:
    """The points after `start`, until the caller has enough or the curve is lost.

    A step that would pass one of the `stops` of the parameter lands on it. `limit` gives the
    longest step that is allowed from a point in a direction. The curve may have corners at
    values of the unknown `pivot`, which is held to get round them.
    """
    recent, length, marks, blocked = [start], longest / 2, np.array(stops, float), 0.0
    for _ in range(_MOST_STEPS):
        if length < _CORNER * longest / 16:
            return
        point = recent[-1]
        step = min(length, limit(point, direction))
        guess = _ahead(recent, direction, step)
        stop = _first_passed(marks, point[-1], point[-1] + 1.2 * (guess[-1] - point[-1]))
        if stop is not None:
            step *= (stop - point[-1]) / (guess[-1] - point[-1])
            guess = np.append(_ahead(recent, direction, step)[:-1], stop)
        normal, found = unit(guess - point), None
        can_pivot = pivot is not None and abs(normal[pivot]) > 0.02
        if not (can_pivot and step < blocked):
            # Holding the parameter is cheaper, and is well posed wherever the curve runs along it.
            found = correct(guess, None if stop is not None or abs(normal[-1]) > 0.6 else normal)
            blocked = step if found is None else 0.0
        if found is None and can_pivot:
            found = correct(guess, np.eye(len(guess))[pivot])
        if found is not None and (stop := _first_passed(marks, point[-1], found[-1])) is not None:
            between = point + (found - point) * (stop - point[-1]) / (found[-1] - point[-1])
            guess = guess if stop == found[-1] else np.append(between[:-1], stop)
            found = found if stop == found[-1] else correct(guess, None)
        miss = np.inf if found is None else np.linalg.norm(found - guess)
        if found is None or miss > max(_LARGEST_MISS * step, _CORNER * longest):
            length = min(length, step) / 2
            continue
        yield found
        if miss > _LARGEST_MISS * step:
            recent = [point]
        if step > length / 4 or len(recent) == 1:
            direction = unit(found - point)
            length = min(longest, length * np.clip(_USUAL_MISS * step / (miss + 1e-12), 0.7, 2))
        else:  # two points that close together would spoil the next guess
            recent = recent[:-1]
        recent = [*recent[-2:], found]


def _first_passed(marks: Reals, start: float, end: float) -> float | None:
    passed = marks[((marks - start) * (end - marks) >= 0) & (marks != start)]
    return float(passed[abs(passed - start).argmin()]) if len(passed) else None


def _ahead(recent: list[Reals], direction: Reals, step: float) -> Reals:
    if len(recent) < 3:
        return np.asarray(recent[-1] + step * direction)
    points = np.array(recent)
    lengths = arc_lengths(points)
    return np.asarray(_polynomial(lengths - lengths[-1], points, np.array([step]))[0])


def arc_lengths(points: Reals) -> Reals:
    return np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())


def _polynomial(nodes: Reals, values: Reals, wanted: Reals) -> Reals:
    """Lagrange's, through [nodes, unknowns] of `values`."""
    apart = nodes[:, None] - nodes + np.eye(len(nodes))
    factors = np.where(np.eye(len(nodes), dtype=bool), 1, (wanted[:, None, None] - nodes) / apart)
    return np.asarray(factors.prod(axis=2) @ values)


@dataclass(frozen=True)
class Arc:
    """The curve from one of its points to the next, as a polynomial in the arc length."""

    shares: Reals
    """Where each of the `points` lies, if the arc runs from 0 to 1."""
    points: Reals
    """Its two ends, and then up to three neighbours."""

    @classmethod
    def after(cls, points: Reals, first: int) -> Self:
        """Neighbours that crowd together, or lie beyond a corner, would make it swing."""
        lengths, chord = arc_lengths(points), points[first + 1] - points[first]
        shares = (lengths - lengths[first]) / (np.linalg.norm(chord) + 1e-300)
        near = [first, first + 1]
        for place in np.argsort(abs(shares - 0.5), kind="stable").tolist():
            onwards = points[max(place, first + 1)] - points[min(place, first)] - chord
            is_ahead = onwards @ chord > 0.5 * np.linalg.norm(onwards) * np.linalg.norm(chord)
            if is_ahead and abs(shares[near] - shares[place]).min() > 0.15:
                near.append(place)
            if len(near) == 5:
                break
        return cls(np.r_[0, 1, shares[near[2:]]], points[near])

    @property
    def coarser(self) -> "Arc":
        """The same, one degree lower."""
        return Arc(self.shares[:-1], self.points[:-1])

    def at(self, shares: Reals) -> Reals:
        return _polynomial(self.shares, self.points, shares)

    def crossings(self, parameters: Reals) -> Reals:
        """Return its points at these values of the parameter."""
        shares, sign = np.linspace(0, 1, 33), np.sign(self.points[1, -1] - self.points[0, -1])
        passed = np.maximum.accumulate(sign * self.at(shares)[:, -1])
        found = self.at(np.interp(sign * parameters, passed, shares))
        found[:, -1] = parameters
        return found
