"""Dampers and controllers under one tone, each replaced by its describing function."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame.describing_function import rough_gains
from romflame.flame.interface import FlameModel
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.signals.interpolation import lagrange_stencils

_AMPLITUDES = np.geomspace(1e-4, 1e3, 43)


def refined(values: Complexes, fine: int) -> Complexes:
    """Interpolate [evenly spaced points, columns] at so many points over the same span."""
    last = len(values) - 1
    positions = np.linspace(0, last, fine)
    mirrored = positions > last / 2  # the stencils shrink at their start only
    indices, weights = lagrange_stencils(np.where(mirrored, last - positions, positions))
    indices = np.where(mirrored[:, None], last - indices, indices).clip(0, last)
    return np.asarray((weights[:, None] @ values[indices])[:, 0])


def refining(coarse: int, fine: int) -> Reals:
    """The same as a [fine, coarse] matrix, for a few points."""
    return refined(np.eye(coarse, dtype=complex), fine).real


def _table(law: FlameModel, frequency: Reals) -> Complexes:
    """[frequencies, amplitudes], for frequencies that are evenly spaced."""
    traits = law.traits
    if traits.linear:
        return np.outer(law.transfer(2j * np.pi * frequency), np.ones(len(_AMPLITUDES)))
    if not traits.memory or len(frequency) == 1:
        return rough_gains(law, frequency[:1], _AMPLITUDES).repeat(len(frequency), axis=0)
    count = min(8 + ceil(7 * frequency[-1] * traits.memory), len(frequency))
    coarse = rough_gains(law, np.linspace(frequency[0], frequency[-1], count), _AMPLITUDES)
    return refined(coarse, len(frequency))


def closed_over_devices(
    laws: Sequence[FlameModel], frequency: Reals, answers: Complexes, q: Complexes
) -> tuple[Complexes, Complexes, Complexes]:
    """What the flames' [frequencies, cases, flames] of q drive, roughly.

    `answers` is H at each frequency. Returns det(I - H N) over the devices, and the u and the q of
    all ports.
    """
    flames, tables = q.shape[-1], np.array([_table(law, frequency) for law in laws])
    forced = q @ answers[:, flames:, :flames].swapaxes(1, 2)
    devices, rows = np.arange(len(laws)), np.arange(len(frequency))[:, None, None]
    sizes = abs(forced).clip(*_AMPLITUDES[[0, -1]])
    for _ in range(12):
        place = np.interp(np.log(sizes), np.log(_AMPLITUDES), np.arange(len(_AMPLITUDES)))
        below = place.astype(int).clip(0, len(_AMPLITUDES) - 2)
        first, second = tables[devices, rows, below], tables[devices, rows, below + 1]
        gains = first + (second - first) * (place - below)
        matrix = np.eye(len(laws)) - answers[:, None, flames:, flames:] * gains[:, :, None]
        if len(laws) == 1:
            own = forced / matrix[..., 0]
        else:
            own = np.linalg.solve(matrix, forced[..., None])[..., 0]
        # A resistance in proportion to the amplitude makes that fall as its own inverse.
        sizes = np.sqrt(sizes * abs(own)).clip(*_AMPLITUDES[[0, -1]])
    every_q = np.concatenate([q, gains * own], axis=-1)
    return np.linalg.det(matrix), every_q @ answers.swapaxes(1, 2), every_q


def driven_ports(
    acoustics: AcousticResponse, frequency: float, q: Complexes
) -> tuple[Complexes, Complexes]:
    """The u and the q of all ports, for one q of the flames."""
    answers = acoustics.at(np.array([2j * np.pi * frequency]))[1]
    if not acoustics.laws:
        return answers[0] @ q, q
    _, u, q = closed_over_devices(acoustics.laws, np.array([frequency]), answers, q[None, None])
    return u[0, 0], q[0, 0]
