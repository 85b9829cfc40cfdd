"""The stability boundary of the state of rest in the plane of two keys, each scaled from 0 to 1.

Along it the least stable mode is s = 2πi f. That is two real equations for f and the two keys.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from romflame.arrays import Reals
from romflame.freqdomain.arclength import Corrector, traced
from romflame.freqdomain.hopf import growing_modes, hopf_points, of_order
from romflame.freqdomain.linear_stability import LinearStability

RestAt = Callable[[float, float], LinearStability]

_LONGEST_STEP = 0.1
_NEAR = 0.005
"""A point this close to a curve, or to the edge of the plane, is on it."""


def stability_boundary(rest_at: RestAt, edges: Iterable[tuple[Reals, Reals]]) -> list[Reals]:
    """The curves that cross these edges, each of which joins a stable point to an unstable one.

    Each is [points, 3]: the frequency in Hz and the two keys. It belongs to one mode, and ends
    where another mode takes over.
    """
    curves, known = list[Reals](), np.empty((0, 2))

    def is_known(places: Reals) -> bool:
        return bool(np.linalg.norm(places[:, None] - known, axis=2).min(initial=1) < _NEAR)

    for first, last in edges:
        if is_known(_filled(np.array([first, last]))):
            continue
        for hopf in hopf_points(partial(_on_the_edge, rest_at, first, last), 0.0, 1.0):
            mode = _NeutralMode(rest_at, hopf.order)
            start = np.r_[np.log(hopf.frequency), first + hopf.parameter * (last - first)]
            if mode.leads(start) and not is_known(start[None, 1:]):
                points = mode.curve(start)
                curves.append(np.c_[np.exp(points[:, 0]), points[:, 1:].clip(0, 1)])
                known = np.vstack([known, _filled(points[:, 1:])])
    return curves


def _on_the_edge(rest_at: RestAt, first: Reals, last: Reals, share: float) -> LinearStability:
    return rest_at(*(first + share * (last - first)).tolist())


def _filled(line: Reals) -> Reals:
    """Points so close together that they stand for the line through them."""
    counts = 2 + (np.linalg.norm(np.diff(line, axis=0), axis=1) / _NEAR).astype(int)
    return np.vstack([line[:1], *map(np.linspace, line, line[1:], counts)])


@dataclass
class _NeutralMode:
    """A point is the logarithm of its frequency, and the two keys."""

    rest_at: RestAt
    order: int | None
    corrector: Corrector = field(default_factory=Corrector)

    def _rest(self, point: Reals) -> LinearStability:
        return self.rest_at(*point[1:].clip(0, 1).tolist())

    def _residuals(self, points: Reals) -> Reals:
        """Newton's step from 2πi f to the eigenvalue, relative to 2πf."""
        steps = []
        for point in points:
            omega, loop = 2 * np.pi * np.exp(point[0]), of_order(self._rest(point).loop, self.order)
            logs = loop.log_determinant(1j * omega + 1e-5 * omega * np.array([1, -1]))
            ratio = np.exp(logs[0] - logs[1])
            steps.append(1e-5 * (ratio + 1) / (ratio - 1))
        return np.array(steps, complex).view(float).reshape(-1, 2)

    def _corrected(self, guess: Reals, normal: Reals | None) -> Reals | None:
        point, size = self.corrector.solved(self._residuals, guess, normal, _nudges(guess), 1e-6)
        return point if size < 1e-5 else None

    def leads(self, point: Reals) -> bool:
        """Whether no other mode grows there."""
        own = 2j * np.pi * np.exp(point[0])
        return all(abs(s - own) < 1e-4 * abs(own) for s, _ in growing_modes(self._rest(point)))

    def curve(self, start: Reals) -> Reals:
        tangent = self.corrector.tangent(self._residuals, start, _nudges(start))
        ahead = list(self._onwards(start, tangent))
        is_closed = bool(ahead) and ahead[-1] is start
        behind = [] if is_closed else list(self._onwards(start, -tangent))
        return np.array([*reversed(behind), start, *ahead])

    def _onwards(self, start: Reals, direction: Reals) -> Iterator[Reals]:
        last = start
        if _room(start, direction) < _NEAR / 10:
            return
        for count, point in enumerate(
            traced(self._corrected, start, direction, _LONGEST_STEP, (), _room)
        ):
            if not self.leads(point):
                yield self._corner(last, point)
                return
            if (
                count > 2
                and np.linalg.norm(_filled(np.array([last, point])) - start, axis=1).min() < _NEAR
            ):
                yield start
                return
            yield point
            if _room(point, (point - last) / np.linalg.norm(point - last)) < _NEAR / 10:
                return
            last = point

    def _corner(self, inside: Reals, beyond: Reals) -> Reals:
        """Where another mode starts to grow, by bisection."""
        while (length := np.linalg.norm(beyond - inside)) > _NEAR / 2:
            if (
                middle := self._corrected((inside + beyond) / 2, (beyond - inside) / length)
            ) is None:
                break
            inside, beyond = (middle, beyond) if self.leads(middle) else (inside, middle)
        return inside


def _nudges(point: Reals) -> Reals:
    return np.append(1e-6, np.where(point[1:] < 0.5, 1e-4, -1e-4))


def _room(point: Reals, direction: Reals) -> float:
    """The length of the step that reaches the edge of the plane."""
    gaps = np.where(direction[1:] > 0, 1 - point[1:], point[1:])
    return float((gaps / (abs(direction[1:]) + 1e-12)).min())
