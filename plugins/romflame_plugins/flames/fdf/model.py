"""A describing function in time: a causal filter for each amplitude, blended by the envelope.

    y(t) = Σₖ wₖ(A) (hₖ * u)(t),    q(t) = a(A, f) y + b(A, f) dy/dt

A and f are the amplitude and the frequency of u. For a steady sine they are steady, so it meets one
linear filter and makes no harmonics. No single causal filter follows a measured table exactly, so
a and b trim it to the table at the frequency that u has. They fade to 1 and 0 towards rest.
The harmonics of an extended table are added to q.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame import Complexes, Reals, jit
from romflame.flame import FlameModel, Kernel, Traits, bank_advance, bank_output, filter_bank
from romflame.signals import SplineFilters, harmonic_rates, harmonics_of, phasors
from romflame_plugins.flames.fdf.detector import AmplitudeDetector, envelope_advance
from romflame_plugins.flames.fdf.harmonics import STATE_SIZE, Harmonics, harmonics_advance
from romflame_plugins.flames.fdf.table import FdfTable, bracket, held


@dataclass(frozen=True, eq=False)
class ScheduledFilters(FlameModel):
    table: FdfTable
    filters: SplineFilters
    """A few channels, of which the filter of each level is a blend."""
    levels: Reals
    """Rising amplitudes."""
    blends: Reals
    """[levels, channels]"""
    trim_frequency: Reals
    """Evenly spaced, in Hz."""
    trims: Reals
    """a - 1 and b: [levels, frequencies, 2]."""
    envelope: AmplitudeDetector
    declared: Traits
    harmonics: Harmonics | None = None

    @property
    def traits(self) -> Traits:
        return self.declared

    @property
    def _highest(self) -> float:
        return np.inf if self.traits.linear else float(self.levels[-1])

    def tabulated(self, frequency: Reals, amplitude: Reals) -> Complexes:
        """q/u from the table itself, interpolated; NaN outside its frequencies."""
        return self.table.at(frequency, amplitude)

    @cached_property
    def _at_rest(self) -> SplineFilters:
        return self.filters.mixed(self.blends[:1].T)

    def transfer(self, s: Complexes) -> Complexes:
        return self._at_rest.response(s)[..., 0]

    def without_tail(self) -> FlameModel:
        return self._without_tail

    @cached_property
    def _without_tail(self) -> FlameModel:
        tolerance = 0.03 + self.traits.facts["rms_misfit_at_rest"]
        filters = self._at_rest.without_tail(self.trim_frequency[::4], tolerance)
        return replace(self, filters=filters, blends=np.ones((1, 1)))

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        count = u.shape[1]
        forced = np.flatnonzero(u.any(axis=0) | (np.arange(count) == 0))
        # One sine has a steady envelope; several beat, and those beats have harmonics in turn.
        samples = 2 * count + 4 if forced[-1] < 2 and not u[:, 0].any() else 8 * count + 16
        amplitude, pitch = self.envelope.periodic(frequency, u[:, : forced[-1] + 1], samples)
        lower, upper, share = bracket(self.levels, amplitude)
        channels = self.filters.response(harmonic_rates(frequency, count)[:, forced])
        answers = (channels @ self.blends.T * u[:, forced, None]).swapaxes(1, 2)
        cases, turning = np.arange(len(u))[:, None], phasors(count, samples)[forced].T
        below, above = ((answers[cases, at] * turning).real.sum(axis=-1) for at in (lower, upper))
        y = below + share * (above - below)
        rate = np.fft.irfft(np.fft.rfft(y) * harmonic_rates(frequency, samples // 2 + 1))
        left, right, part = bracket(self.trim_frequency, pitch)
        trim = sum(
            (across * along)[..., None] * self.trims[level, column]
            for level, across in ((lower, 1 - share), (upper, share))
            for column, along in ((left, 1 - part), (right, part))
        )
        q = y + (trim * np.stack([y, rate], axis=-1)).sum(axis=-1)
        answer = harmonics_of(q * held(amplitude, self._highest), count)
        return answer + self.harmonics.periodic(frequency, u) if self.harmonics else answer

    def kernel(self, dt: float) -> Kernel:
        bank, envelope = filter_bank(self.filters.on_grid(dt)), self.envelope.parameters(dt)
        # The last level and frequency are there twice, so that each has one above it.
        blends = np.pad(self.blends, ((0, 1), (0, 0)), "edge")
        trims = np.pad(self.trims / (1, dt), ((0, 1), (0, 1), (0, 0)), "edge")
        higher = self.harmonics.parameters(dt) if self.harmonics else np.zeros(0)
        tables = higher, envelope, self.levels, blends.ravel(), trims.ravel()
        starts = bank.parameters.size + np.cumsum([0, *map(len, tables[:-1])])
        grid = self.trim_frequency
        sizes = bank.state_size, blends.shape[1], len(grid) + 1
        figures = grid[0], 1 / (grid[1] - grid[0]), self._highest
        parameters = np.concatenate([bank.parameters, *tables, starts, sizes, figures])
        return Kernel(_output, _advance, parameters, bank.state_size + _DETECTOR + len(envelope))


# Parameters: the bank's, five tables, and then where those start, three sizes and three figures.
_HARMONICS, _ENVELOPE, _LEVELS, _BLENDS, _TRIMS, _BANK_STATE, _CHANNELS, _COLUMNS = range(-11, -3)
_FIRST_COLUMN, _COLUMNS_PER_HZ, _HIGHEST = range(-3, 0)
# State, after the bank's: the level below the amplitude and the share of the one above, the trims,
# the share of the gain that is lost beyond the table, the last two y, and the sum of the harmonics.
# The states of the harmonics and of the detector follow.
_LEVEL, _SHARE, _TRIM, _RATE_TRIM, _LOST, _LAST, _BEFORE_LAST, _HIGHER, _TRACKER = range(9)
_DETECTOR = _TRACKER + STATE_SIZE


@jit
def _blended(parameters: Reals, state: Reals, u: float) -> float:
    own, channels = int(parameters[_BANK_STATE]), int(parameters[_CHANNELS])
    row = int(parameters[_BLENDS]) + int(state[own + _LEVEL]) * channels
    below, above = parameters[row:], parameters[row + channels :]
    share, y = state[own + _SHARE], 0.0
    for channel in range(channels):
        weight = below[channel] + share * (above[channel] - below[channel])
        y += weight * bank_output(parameters, state, channel, u)
    return y


@jit
def _output(parameters: Reals, state: Reals, u: float) -> float:
    y, own = _blended(parameters, state, u), state[int(parameters[_BANK_STATE]) :]
    change = 1.5 * y - 2 * own[_LAST] + 0.5 * own[_BEFORE_LAST]
    return float((y + own[_TRIM] * y + own[_RATE_TRIM] * change) * (1 - own[_LOST]) + own[_HIGHER])


@jit
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    own = state[int(parameters[_BANK_STATE]) :]
    own[_BEFORE_LAST], own[_LAST] = own[_LAST], _blended(parameters, state, u)
    bank_advance(parameters, state, u)
    detector = parameters[int(parameters[_ENVELOPE]) : int(parameters[_LEVELS])]
    amplitude, frequency, x, y = envelope_advance(detector, own[_DETECTOR:], u)
    if parameters[_HARMONICS] < parameters[_ENVELOPE]:
        higher = parameters[int(parameters[_HARMONICS]) :]
        own[_HIGHER] = harmonics_advance(higher, own[_TRACKER:], u, x, y)
    levels = parameters[int(parameters[_LEVELS]) : int(parameters[_BLENDS])]
    level, share = int(own[_LEVEL]), 0.0
    while level > 0 and amplitude < levels[level]:
        level -= 1
    while level + 1 < len(levels) and amplitude >= levels[level + 1]:
        level += 1
    if level + 1 < len(levels) and amplitude > levels[level]:
        share = (amplitude - levels[level]) / (levels[level + 1] - levels[level])
    own[_LEVEL], own[_SHARE] = level, share
    own[_LOST] = 1 - 1 / max(amplitude / parameters[_HIGHEST], 1.0)

    columns = int(parameters[_COLUMNS])
    place = (frequency - parameters[_FIRST_COLUMN]) * parameters[_COLUMNS_PER_HZ]
    place = min(place, columns - 2.0) if place > 0 else 0.0  # NaN must not become an index
    part = place - int(place)
    for kind in range(2):
        at = int(parameters[_TRIMS]) + 2 * (level * columns + int(place)) + kind
        below = parameters[at] + part * (parameters[at + 2] - parameters[at])
        at += 2 * columns
        above = parameters[at] + part * (parameters[at + 2] - parameters[at])
        own[_TRIM + kind] = below + share * (above - below)
