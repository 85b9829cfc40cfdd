"""Where to start looking for limit cycles."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np

from romflame.arrays import Complexes, Flags, Integers, Reals
from romflame.flame.describing_function import rough_gains
from romflame.flame.interface import FlameModel
from romflame.freqdomain.devices import closed_over_devices, refining
from romflame.freqdomain.eigenproblem import LinearLoop, motions
from romflame.freqdomain.harmonic_balance import Orbit

SMALLEST = 1e-3
"""The amplitude that the search starts at."""


def _effective_delay(model: FlameModel, top: float) -> float:
    """How fast the model's response turns with frequency, in s."""
    memory = max(model.traits.memory, 1e-4)
    omega = np.linspace(0, 2 * np.pi * top, 8 + ceil(4 * top * memory))
    transfer = model.transfer(1j * omega)
    turning = abs(np.diff(transfer)).max() / omega[1] / (abs(transfer).max() + 1e-300)
    return float(np.clip(turning, memory / 10, memory))


class GainTable(NamedTuple):
    """A flame's describing function over the plane that is scanned."""

    frequency: Reals
    amplitude: Reals
    gains: Complexes
    delay: float

    @classmethod
    def of(cls, model: FlameModel, top: float, largest: float) -> "GainTable":
        delay = _effective_delay(model, top)
        frequency = np.linspace(top / 400, top, 8 + ceil(7 * top * delay))
        # Little happens at the smallest amplitudes, so the steps there are the longest.
        amplitude = np.linspace(SMALLEST**0.25, largest**0.25, 20) ** 4
        # The lowest frequency would take a stepped model as long as all others together. It is
        # continued from a higher one, as a real gain with a lag.
        lowest = max(frequency[0], frequency[1] / 4)
        gains = rough_gains(model, np.r_[lowest, frequency[1:]], amplitude)
        gains[0] *= np.exp(0.5j * np.angle(gains[0] ** 2) * (frequency[0] / lowest - 1))
        return cls(frequency, amplitude, gains, delay)


def gain_table(model: FlameModel, top: float, largest: float) -> GainTable:
    """Return `GainTable.of`, which the points of a study and the orders of a ring share."""
    return _recent_table(_Same(model), top, largest)


class _Same(NamedTuple):
    """A model as a key, by its identity: not every model can be hashed or compared."""

    model: FlameModel

    def __hash__(self) -> int:
        return id(self.model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.model is self.model


@lru_cache(maxsize=4)
def _recent_table(key: _Same, top: float, largest: float) -> GainTable:
    return GainTable.of(key.model, top, largest)


def scanned(loop: LinearLoop, table: GainTable) -> tuple[list[Orbit], list[Orbit]]:
    """With one flame: every cell of the frequency-amplitude plane in which H N = 1 has a zero.

    H is taken with each damper and controller at the amplitude that the flame drives it to.
    The second list has those that a quarter more gain would give, as harmonics might.
    """
    coarse_f, coarse_a, coarse, delay = table
    bottom, top = coarse_f[[0, -1]]
    delay += sum(law.traits.delay or law.traits.memory for law in loop.acoustics.laws)
    count = len(coarse_f) + ceil(2 * np.pi * top * (loop.acoustics.total_delay + delay) / 0.25)
    f = np.linspace(bottom, top, max(count, 300))
    a = np.linspace(coarse_a[0] ** 0.25, coarse_a[-1] ** 0.25, 96) ** 4
    log_det, answers = loop.acoustics.at(2j * np.pi * f)
    smooth = np.exp(log_det - np.polyval(np.polyfit(f, log_det.real, 1), f))[:, None]
    gains, finer = refining(len(coarse_f), len(f)) @ coarse, refining(len(coarse_a), len(a)).T
    if laws := loop.acoustics.laws:
        q = (gains * coarse_a)[..., None] + 1e-300
        determinant, u, _ = closed_over_devices(laws, f, answers, q)
        round_trip = (smooth * determinant * u[..., 0] / coarse_a) @ finer
        smooth = (smooth * determinant) @ finer
    else:
        round_trip = (smooth * answers[:, 0] * gains) @ finer
    seeds: list[Orbit] = []
    # Near a fold, two cycles hide in the error of this rough gain. A little more gain shows them.
    for factor in (1, 1.04, 0.96):
        i, j = _cells_with_a_zero(smooth / factor - round_trip)
        found = zip((f[i] + f[i + 1]) / 2, (a[j] + a[j + 1]) / 2, strict=True)
        seeds += [
            Orbit(frequency, np.array([[0, amplitude]], complex))
            for frequency, amplitude in found
            if sum(abs(seed.frequency / frequency - 1) < 0.03 for seed in seeds)
            < np.sum(abs(f[i] / frequency - 1) < 0.03)
        ]
    i, j = _cells_with_a_zero(smooth / 1.25 - round_trip)
    return seeds, [
        Orbit(*pair) for pair in zip(f[i].tolist(), np.c_[0j * j, a[j]][:, None], strict=True)
    ]


def _cells_with_a_zero(values: Complexes) -> tuple[Integers, Integers]:
    """Those around whose corners the phase makes a whole turn."""

    def changes_sign(part: Reals) -> Flags:
        positive = part > 0
        first = positive[:-1, :-1]
        return np.asarray(
            (first != positive[1:, :-1])
            | (first != positive[1:, 1:])
            | (first != positive[:-1, 1:])
        )

    i, j = np.nonzero(changes_sign(values.real) & changes_sign(values.imag))
    around = np.array([values[i, j], values[i + 1, j], values[i + 1, j + 1], values[i, j + 1]])
    winds = abs(np.angle(np.roll(around, -1, axis=0) * around.conj()).sum(axis=0)) > np.pi
    return i[winds], j[winds]


def from_modes(loop: LinearLoop, roots: Complexes, largest: float) -> list[Orbit]:
    """Each mode's shape at a few amplitudes. A double mode may also spin, or stand elsewhere."""
    roots = roots[roots.imag > 0]
    if not len(roots):
        return []
    shapes = motions(loop, roots) @ loop.acoustics.u_reading.T
    starts = list(zip(roots, shapes, strict=True))
    for i in np.flatnonzero(abs(np.diff(roots)) < 0.01 * abs(roots[1:])):
        pair = shapes[i : i + 2]
        first, second = np.linalg.svd(np.vstack([pair.real, pair.imag]))[2][:2]
        starts += [(roots[i], first + turn * second) for turn in (0, 1j, -1j)]
    flames = len(loop.flames) or None
    return [
        Orbit(s.imag / (2 * np.pi), np.outer(shape / peak, [0, amplitude + 0j]), flames)
        for s, shape in starts
        if (peak := abs(shape[:flames]).max()) > 0
        for amplitude in largest * np.array([0.01, 0.06, 0.3])
    ]
