"""The lines beside the leading one: whether they last, and whether they are its harmonics."""

import numpy as np

from romflame.arrays import Reals
from romflame.signals.envelope import Envelope, block_for
from romflame.signals.spectrum import LOBE, SpectralLine, Spectrum
from romflame.signals.trend import Kind, trend_of

FOREIGN = 0.005
"""A steady line that is no harmonic spoils a limit cycle from this share of the tallest line."""


def worth_following(lines: list[SpectralLine], window: Reals, dt: float) -> list[SpectralLine]:
    """The tallest few, and those that gain most, however faint they still are."""
    if len(lines) <= 6:
        return lines
    at = np.array([line.frequency for line in lines])
    first, second = (Spectrum.of(half, dt).near(at) for half in np.array_split(window, 2))
    return list(dict.fromkeys([*lines[:4], *(lines[i] for i in np.argsort(first / second)[:2])]))


def trend_of_line(
    line: SpectralLine, lines: list[SpectralLine], window: Reals, dt: float, deterministic: bool
) -> Kind:
    """What the height of one of the `lines` does over the window."""
    block = block_for(line, lines, len(window) * dt / 3)
    envelope = Envelope.of(window, dt, line.frequency, block=block)
    kind = trend_of(envelope.amplitude, False, envelope.leakage(line.height, lines)).kind
    taller = np.array([other.frequency for other in lines if other.height > line.height])
    gap = abs(taller - line.frequency).min(initial=np.inf)
    if gap < 2.5 * LOBE / (len(window) * dt):
        return "unclear"  # it shows as a beat, if it matters
    crowded = gap < LOBE / (2 * envelope.time[0])
    if kind == "unclear" or crowded or (kind == "steady" and deterministic):
        # The two halves of the window resolve it better than blocks do, but not its course.
        halves = (Spectrum.of(half, dt) for half in np.array_split(window, 2))
        early, late = (half.near(np.array([line.frequency]))[0] for half in halves)
        noise = 4 * np.sqrt(2 * line.noise / (len(window) * dt)) / line.height
        return _change(early, late, (FOREIGN if deterministic else 0.05) + noise)
    return kind


def _change(early: float, late: float, tolerance: float) -> Kind:
    if abs(late - early) < tolerance * (early + late) / 2:
        return "steady"
    return "rising" if late > early else "falling"


def beat_of(
    envelope: Envelope, window: Reals, dt: float, deterministic: bool
) -> tuple[float, Kind] | None:
    """A line so close to the leading one that it shows as a regular swell of that."""
    amplitude = envelope.amplitude
    if len(amplitude) < 24 or np.ptp(amplitude) < FOREIGN * amplitude.mean():
        return None
    hop = float(envelope.time[1] - envelope.time[0])
    swells = Spectrum.of(amplitude, hop).significant(FOREIGN * amplitude.mean())
    if not swells or swells[0].height ** 2 / 2 < 0.3 * amplitude.var():
        return None
    rate = np.array([swells[0].frequency])
    early, late = (Spectrum.of(half, hop).near(rate)[0] for half in np.array_split(amplitude, 2))
    sides = envelope.carrier + np.array([-1, 1]) * rate
    second = float(sides[Spectrum.of(window, dt).near(sides).argmax()])
    return second, _change(early, late, FOREIGN if deterministic else 0.25)


def harmonic_order(window: Reals, dt: float, tallest: float, steady: list[SpectralLine]) -> int:
    """Which harmonic the tallest line is: of the lowest steady line that keeps in step with it."""
    for order in range(8, 1, -1):
        fundamental = tallest / order
        reach = 0.002 * fundamental + 1 / (len(window) * dt)
        if not any(abs(line.frequency - fundamental) < reach for line in steady):
            continue
        phases = np.angle(Envelope.of(window, dt, fundamental, order).values)
        offsets = np.exp(1j * (order * phases[:, 0] - phases[:, -1]))
        first, second = (half.mean() for half in np.array_split(offsets, 2))
        # Another mode may lie very close to a fraction of it, but slips.
        error = 3 * offsets.std() * np.sqrt(16 / len(offsets))
        if abs(np.angle(second / first)) < 0.1 + min(error, 0.5) and abs(offsets.mean()) > 0.3:
            return order
    return 1
