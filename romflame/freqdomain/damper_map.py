"""Where a damper works best: the effect on each mode of a small absorbing opening in the wall.

An opening of area a that takes in the velocity p′/ρc sends a wave both ways along the duct. The
right null vector gives p′ at every place, and the left one what those waves do to the eigenvalue.
Across a flame that responds, the two differ, so the best place need not be a pressure antinode.
"""

from typing import NamedTuple

import numpy as np

from romflame.acoustics.delay_system import Fluctuation
from romflame.arrays import Complexes, Integers, Reals
from romflame.case.combustor import Combustor
from romflame.freqdomain.adjoint import Adjoint
from romflame.freqdomain.eigenproblem import LinearLoop

_PLACES = 200


class DamperMap(NamedTuple):
    segment: Integers
    """Which of the acoustics' segments each place lies in."""
    x: Reals
    """Its distance along that segment's line, in m."""
    shifts: Complexes
    """[modes, places]: ds/da in 1/(s m²). A multiple mode has the sum over its branches."""


def damper_map(combustor: Combustor, loop: LinearLoop, adjoint: Adjoint) -> DamperMap:
    """In a ring of equal sectors the places are those of the first sector."""
    acoustics = combustor.acoustics
    kept = [i for i, each in enumerate(acoustics.segments) if not (loop.by_order and each.sector)]
    segments = [acoustics.segments[i] for i in kept]
    total = sum(each.length for each in segments)
    counts = [2 + int(_PLACES * each.length / total) for each in segments]
    piece = np.repeat(np.arange(len(segments)), counts)
    share = np.concatenate([np.linspace(0, 1, count) for count in counts])
    table = [(s.x, s.length, s.flow.sound_speed, s.flow.mach, s.flow.area) for s in segments]
    start, length, speed, mach, area = np.array(table)[piece].T
    delays = np.array([share / (1 + mach), (1 - share) / (1 - mach)]) * length / speed
    waves: list[Fluctuation] = [*(s.forward for s in segments), *(s.backward for s in segments)]
    reading = loop.acoustics.reading(waves)
    # A wave that is added on the way acts as a change of what its delay equation sets out with.
    sizes = (abs(reading) ** 2).sum(axis=1, keepdims=True)
    sources = reading.conj() * (1 / np.where(sizes > 0, sizes, np.nan))
    system = acoustics.system
    column = {signal: j for j, signal in enumerate(system.unknowns)}
    arrivals = np.full(adjoint.rows.max() + 1, -1)
    for row, equation in enumerate(system.equations):
        arrivals[row] = -1 if equation.delayed is None else column[equation.delayed]
    on_the_way = (arrivals[adjoint.rows] >= 0) & (arrivals[adjoint.rows] != adjoint.columns)
    rows, columns = adjoint.rows[on_the_way], adjoint.columns[on_the_way]
    weights = np.array([1 + mach, 1 - mach])
    shifts = np.empty((sum(len(space.modes) for space in adjoint.spaces), len(piece)), complex)
    for space, s, values in zip(adjoint.spaces, adjoint.centres, adjoint.values, strict=True):
        departures = np.zeros(space.right.shape, complex)
        np.add.at(departures, columns, (space.left[:, rows] * values[on_the_way]).T)
        direct, effect = (
            each.reshape(2, len(segments), -1)[:, piece]
            for each in (reading @ space.right, sources @ departures)
        )
        travelled = np.exp(-(s + combustor.case.acoustics.damping) * delays)
        head = (direct * (travelled * weights)[..., None]).sum(axis=0)
        answer = (effect / (travelled * weights)[..., None]).sum(axis=0)
        shifts[space.modes] = (head * answer).sum(axis=1) / (2 * area)
    return DamperMap(np.array(kept)[piece], start + share * length, shifts)
