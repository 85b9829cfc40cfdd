"""Where a mode of the state of rest starts or stops growing, as a key of the case changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.linear_stability import LinearStability

_NEARLY_GROWING = 10.0
"""In 1/s. The decay of modes below this is not looked for."""
_NEUTRAL = 1e-6
"""The growth rate at a Hopf point, as a share of its angular frequency."""


@dataclass(frozen=True)
class HopfPoint:
    parameter: float
    frequency: float
    """In Hz."""
    order: int | None
    """The azimuthal order, in a ring of equal sectors."""
    rising: bool
    """Whether the mode grows where the parameter is larger."""


def largest_growth(rest: LinearStability) -> float:
    """The growth rate of the least stable mode in 1/s, or a bound if all are well damped."""
    if len(rest.growing):
        return float(rest.growing.real.max())
    top = rest.combustor.acoustics.max_frequency
    roots = rest.loop.eigenvalues((0, top), (-_NEARLY_GROWING, 1.0))
    return float(roots[roots.imag > 0].real.max(initial=-_NEARLY_GROWING))


def growing_modes(rest: LinearStability) -> list[tuple[complex, int | None]]:
    """Each that oscillates, with its order. Of two mirror images only one is listed."""
    (roots, orders), loop = rest.growing_spectrum, rest.loop
    return [
        (root, order if loop.by_order else None)
        for root, order in zip(roots.tolist(), orders.tolist(), strict=True)
        if root.imag > 0 and not (order < 0 and loop.mirrored)
    ]


def of_order(loop: LinearLoop, order: int | None) -> LinearLoop:
    return loop if order is None else loop.by_order.get(order, loop)


def hopf_points(
    rest_at: Callable[[float], LinearStability], first: float, second: float, top: float = 0.0
) -> Iterator[HopfPoint]:
    """Those of the modes that grow at one of two nearby values, and decay at the other.

    Above the frequency `top`, in Hz, only those count that may make rest unstable.
    """
    for here, there in ((first, second), (second, first)):
        for root, order in growing_modes(rest_at(here)):
            if root.imag > 2 * np.pi * 1.1 * top and len(rest_at(there).growing):
                continue
            others = [s for s, m in growing_modes(rest_at(there)) if m == order]
            spacing = 1 / rest_at(here).loop.sector_delay
            if any(abs(other - root) < spacing for other in others) and len(others) >= sum(
                m == order for _, m in growing_modes(rest_at(here))
            ):
                continue

            def root_at(value: float, guess: complex, order: int | None = order) -> complex:
                return complex(of_order(rest_at(value).loop, order).polished(np.array([guess]))[0])

            if found := _neutral(root_at, here, root, there, spacing):
                yield HopfPoint(found[0], found[1].imag / (2 * np.pi), order, here > there)


def _neutral(
    root_at: Callable[[float, complex], complex],
    start: float,
    root: complex,
    end: float,
    spacing: float,
) -> tuple[float, complex] | None:
    """Follow a growing root from `start` towards `end`, and find where its real part is 0."""
    stride, slope = (end - start) / 2, 0j
    for _ in range(100):
        value = end if abs(stride) >= abs(end - start) else start + stride
        guess = root + slope * (value - start)
        other = root_at(value, guess)
        if other == guess or abs(other - guess) > spacing / 2:  # lost, or perhaps another mode
            stride /= 2
        elif other.real <= 0:
            break
        elif value == end:
            return None
        else:
            slope, start, root, stride = (other - root) / (value - start), value, other, 2 * stride
    else:
        return None
    # The secant method, kept inside the bracket.
    low, high = sorted((start, value))
    for _ in range(20):
        share = other.real / (other.real - root.real)
        following = float(np.clip(value + share * (start - value), low, high))
        start, root, value, other = (
            value,
            other,
            following,
            root_at(following, other + share * (root - other)),
        )
        if abs(other.real) < _NEUTRAL * other.imag or other.real == root.real:
            break
    return value, other
