"""The branches of a bifurcation diagram, from the cycles that were found at each point."""

from collections.abc import Iterator, Sequence

import numpy as np

from romflame.commands.sweep.result import Branch
from romflame.freqdomain.same_mode import mode_gap


def linked(cycles: Sequence[Sequence[Branch]]) -> Iterator[list[tuple[int, Branch]]]:
    """Joins the cycles of neighbouring points into branches: each to the nearest of its mode."""
    growing: list[list[tuple[int, Branch]]] = []
    for place, here in enumerate([*cycles, ()]):
        pairs = sorted(
            (abs(np.log(new.amplitude / old.amplitude)) + gap, i, j)
            for i, old in enumerate(branch[-1][1] for branch in growing)
            for j, new in enumerate(here)
            if (gap := mode_gap(new.frequency, old.frequency)) < 1 and new.wave == old.wave
        )
        earlier: dict[int, int] = {}
        for _, i, j in pairs:
            if j not in earlier and i not in earlier.values():
                earlier[j] = i
        yield from (branch for i, branch in enumerate(growing) if i not in earlier.values())
        growing = [
            [*(growing[earlier[j]] if j in earlier else ()), (place, cycle)]
            for j, cycle in enumerate(here)
        ]
