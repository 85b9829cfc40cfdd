"""The search for the best design: a scan of the bounds, and then descents by linear programs.

The worst growth rate has a corner wherever another mode takes the lead, and its optimum usually
lies on one. So each step minimises the largest of the linearised growth rates, in a trust region.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, log2

import numpy as np

from romflame.arrays import Progress, Reals
from romflame.commands.optimise.objective import Design, Objective

_SCAN_PER_KEY, _MOST_SCANNED, _DESCENTS, _MOST_STEPS = 12, 256, 4, 40
_TOLERANCE = 0.02
"""A descent ends when a step promises less than this, in 1/s, or than this share of the scatter."""


def best_design(objective: Objective, given: Reals, progress: Progress | None) -> Design | None:
    """`given` is the case's own design. None if no design in the bounds makes a rig."""
    from scipy.stats import qmc

    nominal, count = replace(objective, sampling=None), len(given)
    scan = qmc.Sobol(count, rng=0).random_base2(
        ceil(log2(min(_SCAN_PER_KEY * count, _MOST_SCANNED)))
    )
    scanned = list(filter(None, map(nominal.judged, [given, *scan])))
    found, total = [], _DESCENTS + 2 * bool(objective.sampling)
    for done, start in enumerate(_best_apart(scanned, _DESCENTS, 0.2), 1):
        found.append(descended(nominal, start))
        if progress:
            progress(done, total)
    if objective.sampling:
        # The nominal optima are sharp, so a broad and shallower one may prove to be the best.
        candidates = _best_apart(found + scanned, 2 * _DESCENTS, 0.1)
        judged = list(filter(None, (objective.judged(each.shares) for each in candidates)))
        found = []
        for done, start in enumerate(_best_apart(judged, 2, 0.2), _DESCENTS + 1):
            found.append(descended(objective, start))
            if progress:
                progress(done, total)
    return min(found, key=lambda each: each.value, default=None)


def _best_apart(designs: Sequence[Design], count: int, gap: float) -> list[Design]:
    kept = list[Design]()
    for each in sorted(designs, key=lambda design: design.value):
        if len(kept) < count and all(abs(each.shares - k.shares).max() > gap for k in kept):
            kept.append(each)
    return kept


def descended(objective: Objective, best: Design) -> Design:
    radius, model = 0.1, None
    tolerance = _TOLERANCE * max(1, np.std([sample.roots[0].real for sample in best.samples]))
    for _ in range(_MOST_STEPS):
        model = model or _Linearised(objective, best)
        step, promised = model.best_step(radius)
        if promised < tolerance:
            break
        trial = objective.judged((best.shares + step).clip(0, 1))
        gained = best.value - trial.value if trial else -np.inf
        if trial and gained > 0:
            best, model = trial, None
        if gained > 0.6 * promised:
            radius = min(2 * radius, 0.4)
        elif gained < 0.2 * promised:
            radius = abs(step).max() / 3
    return best


class _Linearised:
    """Σ weight × worst growth rate, over the samples that count, near one design."""

    def __init__(self, objective: Objective, at: Design) -> None:
        counted = np.flatnonzero(at.weights > 0.02 * at.weights.max())
        samples = [at.samples[i] for i in counted]
        self._shares, self._weights = at.shares, at.weights[counted]
        self._margins = np.concatenate([s.roots[0].real - s.roots.real for s in samples])
        owners = np.repeat(np.eye(len(samples)), [len(s.roots) for s in samples], axis=0)
        self._rows = np.hstack([np.vstack(objective.gradients(at, samples)), -owners])

    def best_step(self, radius: float) -> tuple[Reals, float]:
        """The step, and the fall of the objective that it promises."""
        from scipy.optimize import linprog

        count = len(self._shares)
        steps = [(max(-radius, -share), min(radius, 1 - share)) for share in self._shares]
        costs, rises = np.r_[np.zeros(count), self._weights], [(None, None)] * len(self._weights)
        found = linprog(costs, self._rows, self._margins, bounds=steps + rises)
        return (found.x[:count], -found.fun) if found.success else (np.zeros(count), 0.0)
