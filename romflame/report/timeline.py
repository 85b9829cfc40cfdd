"""The parts of a recorded signal that figures show, in a number of points that is bounded."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from romflame.arrays import Reals
from romflame.page.marks import MOST_BLOCKS, short
from romflame.results.oscillation import OscillationResult
from romflame.signals.spectrum import Spectrum

_SPECTRUM_PERIODS, _LONGEST_SPECTRUM = 200, 1 << 19


class Outline(NamedTuple):
    """The least and the greatest value of a signal in each block of time."""

    time: Reals
    low: Reals
    high: Reals

    @property
    def amplitude(self) -> Reals:
        return self.high / 2 - self.low / 2


def outline_of(time: Reals, values: Reals, shortest: float) -> Outline:
    """In blocks of at least `shortest` samples."""
    count = int(np.clip(len(values) // np.ceil(shortest), 1, MOST_BLOCKS))
    edges = np.linspace(0, len(values), count + 1).astype(int)
    middles = (time[edges[:-1]] + time[edges[1:] - 1]) / 2
    return Outline(middles, *(f.reduceat(values, edges[:-1]) for f in (np.fmin, np.fmax)))


@dataclass(frozen=True)
class Timeline:
    result: OscillationResult

    @property
    def values(self) -> Reals:
        return self.result.arrays[self.result.judged].values

    def label(self, name: str | None = None, prefix: str = "") -> str:
        name = name or self.result.judged
        units = self.result.arrays[name].units
        name = "the signal" if name == "recorded" else short(name)
        return f"{prefix}{name} ({'-' if units == '1' else units})"

    @cached_property
    def parts(self) -> list[slice]:
        """The whole record or, of a long run, the start and the end that it has kept."""
        time = self.result.time
        if time[-1] - time[0] < (len(time) - 0.5) * self.result.dt:
            return [slice(0, len(time))]
        resumed = int(np.diff(time).argmax()) + 1
        return [slice(0, resumed), slice(resumed, len(time))]

    @property
    def ramps(self) -> list[str]:
        """The names of the arrays that say what was changed during a run."""
        return [name for name in self.result.arrays if name.startswith("ramp.")]

    @cached_property
    def rings_down(self) -> bool:
        """Whether it dies away, so that its start says more than its end."""
        if self.result.state != "stable" or self.result.amplitude or self.ramps:
            return False
        start, end = (self.values[part] for part in (self.parts[0], self.parts[-1]))
        return bool(np.ptp(start) > 3 * np.ptp(end[-len(end) // 8 :]))

    @property
    def visible_rate(self) -> float | None:
        """The growth rate, unless it is a decay that something else keeps from showing."""
        rate = self.result.growth_rate
        return rate if rate and (rate > 0 or self.rings_down) and not self.ramps else None

    @cached_property
    def telling(self) -> slice:
        """The stretch that shows the oscillation: the decay of a ring-down, or else the end."""
        result = self.result
        if self.rings_down:
            decay = self.values[: self._decayed(1e-4)]
            swing = abs(decay - decay[len(decay) // 2 :].mean())
            start = min(int(np.argmax(swing >= swing.max() / 2)), len(decay) // 2)
            return slice(start, min(len(decay), start + _LONGEST_SPECTRUM))
        end = self.parts[-1]
        wanted = _SPECTRUM_PERIODS / (result.frequency * result.dt) if result.frequency else np.inf
        settled = (end.stop - end.start) // (2 if result.amplitude else 1)
        return slice(end.stop - int(min(max(wanted, 8192), settled, _LONGEST_SPECTRUM)), end.stop)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.values[self.telling], self.result.dt)

    @cached_property
    def period(self) -> float:
        """In samples. Without a verdict on the frequency, that of the tallest peak."""
        frequency = self.result.frequency
        if not frequency:
            start = Spectrum.of(self.values[: 1 << 16], self.result.dt)
            frequency = max(int(start.amplitudes.argmax()), 1) * start.spacing
        return float(np.clip(1 / (frequency * self.result.dt), 2, max(len(self.values), 2)))

    def periods(self, count: float) -> slice:
        """The first periods of a ring-down, or else the last ones."""
        length, stretch = round(count * self.period) + 1, self.telling
        if self.rings_down:
            return slice(stretch.start, min(stretch.start + length, self.parts[0].stop))
        return slice(max(stretch.stop - length, self.parts[-1].start), stretch.stop)

    def outline(self, part: slice) -> Outline:
        shortest = min(self.period, max(len(self.values) / 12, 2))
        return outline_of(self.result.time[part], self.values[part], shortest)

    @cached_property
    def outlines(self) -> list[Outline]:
        """Of the whole record; or of the start, the gap and the end, which share their edges."""
        kept = [self.outline(part) for part in self.parts]
        if len(kept) == 1:
            return kept
        start, end = kept
        time, peaks = (self.result.arrays[name].values for name in ("envelope.time", "envelope"))
        inside = slice(*np.searchsorted(time, [start.time[-1], end.time[0]]))
        if inside.start == inside.stop:
            return kept
        middle = outline_of(time[inside], peaks[inside], 1)
        sides = zip(start, (middle.time, -middle.high, middle.high), end, strict=True)
        return [start, Outline(*(np.r_[a[-1], b, c[0]] for a, b, c in sides)), end]

    def transient(self) -> Outline:
        """The outline up to a while after it has settled, if it does."""
        if self.rings_down:
            # Long blocks bridge the beats between the many modes that a kick rings.
            stop = self._decayed(1e-8)
            shortest = max(self.period, stop / 60)
            return outline_of(self.result.time[:stop], self.values[:stop], shortest)
        if self.result.state == "limit_cycle" and self.visible_rate:
            stop = max(4 * self._first_above(0.8), round(50 * self.period))
            if stop < self.parts[0].stop:
                return self.outline(slice(0, stop))
        return Outline(*map(np.concatenate, zip(*self.outlines, strict=True)))

    def _first_above(self, share: float) -> int:
        """The sample at which the amplitude first reaches this share of its greatest."""
        start = self.outlines[0]
        greatest = max(outline.amplitude.max() for outline in self.outlines)
        above = np.flatnonzero(start.amplitude >= share * greatest)
        block = above[0] if len(above) else len(start.time)
        return int(block * self.parts[0].stop // len(start.time))

    def _decayed(self, share: float) -> int:
        """The sample after which the amplitude stays below this share of its greatest."""
        amplitude = self.outlines[0].amplitude
        blocks = np.flatnonzero(amplitude >= share * amplitude.max())[-1] + 1
        return int(blocks * self.parts[0].stop // len(amplitude))
