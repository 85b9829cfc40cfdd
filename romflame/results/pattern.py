"""How an oscillation is spread around a ring."""

from typing import Literal, Self

import numpy as np

from romflame.acoustics.model import Acoustics
from romflame.arrays import Complexes
from romflame.page.tables import Table
from romflame.results.result import Record

Kind = Literal["push-push", "push-pull", "spinning", "standing", "mixed"]

_PURE = 0.1  # how far the spin ratio may lie from 0 or ±1
_DOMINANT = 2 / 3  # the share of the power that one order must hold


class Pattern(Record):
    """The fundamental of u at each burner of a ring, and what kind of wave that is."""

    kind: Kind
    """Push-push has order 0, and in push-pull neighbours are in antiphase. Any other order is
    spinning if its spin ratio exceeds 0.9 in size, and standing if that is below 0.1. The rest is
    mixed, as is a pattern in which no order has two thirds of the power."""
    order: int
    """The strongest azimuthal order: the number of wavelengths around the ring."""
    spin_ratio: float
    """(A₊ - A₋)/(A₊ + A₋) of that order's two waves, where A₊ goes towards rising sectors."""
    amplitudes: tuple[float, ...]
    """Of each burner."""
    phases: tuple[float, ...]
    """Of each burner relative to the loudest, in rad. A lag is negative."""

    @classmethod
    def of(cls, waves: Complexes) -> Self:
        """Return the pattern of these complex amplitudes, one for each sector."""
        count, sizes = len(waves), abs(np.fft.ifft(waves))
        orders = np.minimum(np.arange(count), count - np.arange(count))
        powers = np.bincount(orders, sizes**2)
        order = int(powers.argmax())
        ratio = (sizes[order] - sizes[-order]) / (sizes[order] + sizes[-order] or 1)
        kind: Kind = "mixed"
        if powers[order] < _DOMINANT * powers.sum():
            pass
        elif 2 * order % count == 0:
            kind = "push-pull" if order else "push-push"
        elif not _PURE <= abs(ratio) <= 1 - _PURE:
            kind = "standing" if abs(ratio) < _PURE else "spinning"
        return cls(
            kind=kind,
            order=order,
            spin_ratio=ratio,
            amplitudes=tuple(abs(waves).tolist()),
            phases=tuple(np.angle(waves * waves[loudest(waves)].conjugate()).tolist()),
        )

    def distance(self, other: "Pattern") -> float:
        """Return how unlike two patterns are, however they are turned or mirrored.

        It is 0 for the same pattern, about 1 between a spinning and a standing wave, and infinite
        between different orders.
        """
        if self.order != other.order:
            return np.inf
        first, second = (np.sort(p.amplitudes) / (max(p.amplitudes) or 1) for p in (self, other))
        spin = abs(abs(self.spin_ratio) - abs(other.spin_ratio))
        return max(float(abs(first - second).max()), spin)

    def __str__(self) -> str:
        if self.kind in ("push-push", "push-pull"):
            return self.kind
        spin = f" and spin ratio {self.spin_ratio:.2f}" if self.kind == "mixed" else ""
        return f"{self.kind}, with order {self.order}{spin}"

    def table(self) -> Table:
        """Return a row for each burner."""
        rows = [(i, *each) for i, each in enumerate(zip(self.amplitudes, self.phases, strict=True))]
        return Table(f"Around the ring: {self}", ("sector", "amplitude", "phase (rad)"), rows)


def loudest(waves: Complexes) -> int:
    """The first of those that are about equally loud."""
    return int(np.argmax(abs(waves) >= 0.998 * abs(waves).max()))


def pattern_of(acoustics: Acoustics, fundamentals: Complexes) -> Pattern | None:
    """From the signals that results record; None unless the combustor is a ring."""
    return Pattern.of(acoustics.at_burners(fundamentals)) if acoustics.sectors else None
