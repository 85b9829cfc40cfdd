"""Where a flame model has evidence: frequencies, and the amplitudes at each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from math import inf
from typing import NamedTuple


class Region(NamedTuple):
    """A band of frequencies, and the amplitudes at which a flame was seen over it."""

    low: float
    """The lowest frequency, in Hz."""
    high: float
    """The highest frequency, in Hz."""
    smallest: float = 0.0
    """The smallest peak amplitude of u."""
    largest: float = inf
    """The largest peak amplitude of u."""


@dataclass(frozen=True)
class Coverage:
    """Where a flame model has evidence.

    At one frequency, every amplitude counts between the smallest and the largest of its regions.
    """

    regions: tuple[Region, ...]
    """They may overlap."""

    @cached_property
    def bands(self) -> list[tuple[float, float]]:
        """The covered frequencies in Hz, as separate stretches in rising order."""
        bands: list[tuple[float, float]] = []
        for low, high, *_ in sorted(self.regions):
            if bands and low <= bands[-1][1]:
                bands[-1] = bands[-1][0], max(high, bands[-1][1])
            else:
                bands.append((low, high))
        return bands

    def amplitudes_at(self, frequency: float) -> tuple[float, float] | None:
        """Return the smallest and largest amplitude at a frequency in Hz, or None outside."""
        here = [region for region in self.regions if region.low <= frequency <= region.high]
        if not here:
            return None
        return min(region.smallest for region in here), max(region.largest for region in here)

    def shared_with(self, other: "Coverage") -> "Coverage":
        """Return what both cover."""
        if other == self:
            return self
        overlaps = (
            Region(
                max(a.low, b.low),
                min(a.high, b.high),
                max(a.smallest, b.smallest),
                min(a.largest, b.largest),
            )
            for a, b in product(self.regions, other.regions)
        )
        return Coverage(tuple(dict.fromkeys(each for each in overlaps if each.low <= each.high)))

    def __str__(self) -> str:
        return ", ".join(f"{low:.4g} to {high:.4g}" for low, high in self.bands) + " Hz"


def bridged(regions: Iterable[Region], widest_gap: float) -> tuple[Region, ...]:
    """Close each gap of at most `widest_gap` Hz, by extending its neighbours to its middle."""
    regions = tuple(regions)
    bands = Coverage(regions).bands
    middles = {
        edge: (high + low) / 2
        for (_, high), (low, _) in pairwise(bands)
        for edge in (high, low)
        if low - high <= widest_gap
    }

    def moved(edge: float, direction: int) -> float:
        near = (
            middle
            for end, middle in middles.items()
            if 0 <= direction * (end - edge) <= widest_gap / 2 and direction * (middle - end) > 0
        )
        return next(near, edge)

    return tuple(
        each._replace(low=moved(each.low, -1), high=moved(each.high, 1)) for each in regions
    )
