"""The higher harmonics of an extended describing function (Haeringer, Merk and Polifke, 2019).

    u = A cos θ + ...    gives    q = ... + Re Σₖ A Fₖ(f, A) exp(ikθ),    for k from 2

Only the fundamental of u makes harmonics, so it is picked out first. Its frequency is the mean
rate at which the detector's point winds around the origin, which weaker tones leave unchanged.
Three resonators in a row, tuned to that frequency, then give A exp(iθ).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import atan2, ceil, cos, pi, sin
from typing import Self

import numpy as np

from romflame import Complexes, Reals, jit
from romflame_plugins.flames.fdf.table import FdfTable, bracket, held

_LEVELS_PER_ROW = 4


@dataclass(frozen=True, eq=False)
class Harmonics:
    frequency: Reals
    """Evenly spaced, in Hz. The first and the last lie outside the table, and have no harmonics."""
    levels: Reals
    """Rising amplitudes."""
    gains: Complexes
    """Fₖ = qₖ/A: [levels, frequencies, harmonics from 2]."""
    slowest: float
    """The least rate of each lag, in 1/s. At a higher frequency, a lag takes one period."""

    @classmethod
    def of(cls, tables: Mapping[int, FdfTable], centre: float) -> Self:
        """From the table of each harmonic, for a flame whose gain is centred at `centre` Hz."""
        low, high = min(t.low for t in tables.values()), max(t.high for t in tables.values())
        turns = max(np.ptp(row.phase) for t in tables.values() for row in t.rows) / (2 * pi)
        inside = np.linspace(low, high, min(max(400, ceil(48 * turns)), 4000))
        rows = np.unique(np.concatenate([table.amplitudes for table in tables.values()]))
        between = min(_LEVELS_PER_ROW, ceil(60 / len(rows)))
        levels = np.interp(
            np.arange((len(rows) - 1) * between + 1) / between, range(len(rows)), rows
        )
        gains = np.zeros((len(levels), len(inside) + 2, max(tables) - 1), complex)
        for order, table in tables.items():
            gains[:, 1:-1, order - 2] = np.nan_to_num(table.on_grid(inside, levels))
        step = inside[1] - inside[0]
        return cls(np.concatenate([[low - step], inside, [high + step]]), levels, gains, centre / 2)

    @property
    def memory(self) -> float:
        return 20 / self.slowest

    def periodic(self, frequency: Reals, u: Complexes) -> Complexes:
        """What the tallest harmonic of each settled u adds to q: [cases, harmonics], like u."""
        cases, tallest = np.arange(len(u)), abs(u[:, 1:]).argmax(axis=1) + 1
        amplitude, orders = abs(u[cases, tallest]), np.arange(2, self.gains.shape[2] + 2)
        lower, upper, share = bracket(self.levels, amplitude)
        left, right, part = bracket(self.frequency, frequency * tallest)
        gains = sum(
            (across * along)[:, None] * self.gains[level, column]
            for level, across in ((lower, 1 - share), (upper, share))
            for column, along in ((left, 1 - part), (right, part))
        )
        # Towards rest, harmonic k falls as the k-th power of the amplitude.
        fading = amplitude / np.maximum(amplitude, max(self.levels[0], 1e-300))
        turn, size = (
            np.exp(1j * np.angle(u[cases, tallest])),
            amplitude * held(amplitude, self.levels[-1]),
        )
        q = np.zeros((len(u), u.shape[1] * orders[-1]), complex)
        q[cases[:, None], np.outer(tallest, orders)] = (
            gains * (size * turn)[:, None] * (fading * turn)[:, None] ** (orders - 1)
        )
        return q[:, : u.shape[1]]

    def parameters(self, dt: float) -> Reals:
        """For `harmonics_advance`, whose state has `STATE_SIZE` values."""
        # A harmonic that the step cannot carry would fold back to a lower frequency.
        carried = np.outer(self.frequency, np.arange(2, self.gains.shape[2] + 2)) * dt < 0.45
        gains = np.pad(self.gains * carried, ((0, 1), (0, 1), (0, 0)), "edge")
        angles = 2 * pi * dt * self.frequency
        header = self.slowest * dt, angles[0], 1 / (angles[1] - angles[0]), *self.gains.shape
        return np.concatenate([header, self.levels, gains.ravel().view(float)])


# Parameters: the least share of a lag per step, the first column's angle per step, the columns per
# such angle, and the shape of the gains. The levels and the gains follow.
_LEAST_SHARE, _FIRST_ANGLE, _COLUMNS_PER_ANGLE, _COUNT, _COLUMNS, _ORDERS, _LEVELS = range(7)
# State: the detector's last point, the three lags of the angle per step, and the three resonators.
_X, _Y, _ANGLES, _PHASORS, STATE_SIZE = 0, 1, 2, 5, 11


@jit
def harmonics_advance(parameters: Reals, state: Reals, u: float, x: float, y: float) -> float:
    """Commit u and the detector's point (x, y), and return the harmonics at the next step."""
    angle = atan2(state[_X] * y - state[_Y] * x, state[_X] * x + state[_Y] * y)
    state[_X], state[_Y] = x, y
    share = max(state[_ANGLES + 2] / (2 * pi), parameters[_LEAST_SHARE])
    for at in range(_ANGLES, _PHASORS):
        angle = state[at] = state[at] + share * (angle - state[at])
    turn = complex(cos(angle), sin(angle))
    # What a real signal has at the negative frequency is taken off, as far as it is known.
    phasor = complex(2 * u - state[_PHASORS], state[_PHASORS + 1])
    for at in range(_PHASORS, STATE_SIZE, 2):
        phasor = share * phasor + (1 - share) * complex(state[at], state[at + 1])
        state[at], state[at + 1] = (phasor * turn).real, (phasor * turn).imag

    count, columns, orders = (
        int(parameters[_COUNT]),
        int(parameters[_COLUMNS]),
        int(parameters[_ORDERS]),
    )
    levels, amplitude = parameters[_LEVELS : _LEVELS + count], abs(phasor)
    place = (angle - parameters[_FIRST_ANGLE]) * parameters[_COLUMNS_PER_ANGLE]
    if not (0 < place < columns - 1 and amplitude > 0):
        return 0.0
    level = max(int(np.searchsorted(levels, amplitude)) - 1, 0)
    across, along = 0.0, place - int(place)
    if levels[0] < amplitude <= levels[-1]:
        across = (amplitude - levels[level]) / (levels[level + 1] - levels[level])
    factor = phasor * turn / max(amplitude, levels[0])
    power, total = phasor * turn / max(amplitude / levels[-1], 1.0), 0.0
    for order in range(orders):
        power *= factor
        for up, weight in ((0, 1 - across), (1, across)):
            at = (
                _LEVELS + count + 2 * (((level + up) * (columns + 1) + int(place)) * orders + order)
            )
            left = complex(parameters[at], parameters[at + 1])
            right = complex(parameters[at + 2 * orders], parameters[at + 2 * orders + 1])
            total += weight * ((left + along * (right - left)) * power).real
    return total
