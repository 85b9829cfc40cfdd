"""Where a flame model has evidence: frequencies, and the amplitudes at each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from math import inf
from typing import NamedTuple


class Region(NamedTuple):
    """Frequencies in Hz, and the peak amplitudes of u that were seen over them."""

    low: float
    high: float
    smallest: float = 0.0
    largest: float = inf


@dataclass(frozen=True)
class Coverage:
    """Regions that may overlap. At one frequency, all amplitudes between theirs count."""

    regions: tuple[Region, ...]

    @cached_property
    def bands(self) -> list[tuple[float, float]]:
        """The frequencies, as separate stretches in rising order."""
        bands: list[tuple[float, float]] = []
        for low, high, *_ in sorted(self.regions):
            if bands and low <= bands[-1][1]:
                bands[-1] = bands[-1][0], max(high, bands[-1][1])
            else:
                bands.append((low, high))
        return bands

    def amplitudes_at(self, frequency: float) -> tuple[float, float] | None:
        """The smallest and the largest, or None where the frequency is not covered."""
        here = [region for region in self.regions if region.low <= frequency <= region.high]
        if not here:
            return None
        return min(region.smallest for region in here), max(region.largest for region in here)

    def shared_with(self, other: "Coverage") -> "Coverage":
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
    """With each gap that is narrow enough to interpolate over shared between its neighbours."""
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
