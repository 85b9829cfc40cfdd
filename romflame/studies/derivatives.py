"""The derivatives of modes and limit cycles with respect to any numeric keys of a case."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor
from romflame.case.keys import size_of
from romflame.errors import InputError
from romflame.freqdomain.adjoint import Adjoint
from romflame.freqdomain.cycle_adjoint import FollowedCycle
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop
from romflame.freqdomain.following import followed
from romflame.settings import Overrides

_STEP = 2e-6
"""Relative. It balances the curvature of exp(-s τ) against the rounding in flame models."""
_ACROSS_FITS = 0.02
"""The same to either side, where the key has a table fitted anew: a fit is not smooth in it."""

Load = Callable[[Overrides, Combustor], Combustor]
"""Builds the combustor with these further overrides, and may take its acoustics from another."""


@dataclass(frozen=True, eq=False)
class Derivatives:
    """Those of some `roots` and `cycles` of a combustor. Each key costs one more to be built."""

    combustor: Combustor
    load: Load
    roots: Complexes
    cycles: Sequence[FollowedCycle] = ()

    @cached_property
    def adjoint(self) -> Adjoint:
        return Adjoint.of(LinearLoop.of(self.combustor), self.roots)

    def by_each(self, values: Mapping[str, float]) -> tuple[Complexes, Reals]:
        """[roots, keys] and [cycles, figures, keys], for keys that have these values."""
        of_roots, of_cycles = zip(*map(self.by, values, values.values()), strict=True)
        return np.stack(of_roots, axis=-1), np.stack(of_cycles, axis=-1)

    def by(self, key: str, value: float) -> tuple[Complexes, Reals]:
        """[roots] and [cycles, figures], per unit of a key that has this value."""
        step = _STEP * max(abs(value), size_of(key, value) / 5)
        try:
            nudged = self.load({key: value + step}, self.combustor)
        except InputError:  # it stands at its upper limit
            nudged = self.load({key: value + (step := -step)}, self.combustor)
        if _fit_errors(nudged) != _fit_errors(self.combustor):
            wide = step * _ACROSS_FITS / _STEP
            try:
                return self._between(key, value - wide, value + wide)
            except InputError:  # one of the two is beyond its limit
                return self._between(key, value, value + wide)
        shifts = self.adjoint.derivatives(LinearLoop.of(nudged), step)
        if shifts is None:  # the equations change their form at this very value
            return self._between(key, value + 10 * step, value + 20 * step)
        figures = [cycle.derivatives(nudged, step) for cycle in self.cycles]
        return shifts, np.reshape(figures, (-1, 2))

    def _between(self, key: str, low: float, high: float) -> tuple[Complexes, Reals]:
        """From the solutions at two values of the key."""
        near, far = (self.load({key: value}, self.combustor) for value in (low, high))
        start = Eigenvalues(self.roots, np.zeros(len(self.roots), int))
        first, second = (followed(LinearLoop.of(each), start) for each in (near, far))
        shifts = second.roots - first.roots if first and second else self.roots * np.nan
        figures = np.full((len(self.cycles), 2), np.nan)
        for row, cycle in enumerate(self.cycles):
            before = cycle.moved_to(near)
            if before and (after := before.moved_to(far)):
                figures[row] = after.figures - before.figures
        return shifts / (high - low), figures / (high - low)


def _fit_errors(combustor: Combustor) -> list[float]:
    """Those of its measured ends and two-ports."""
    facts = combustor.acoustics.facts
    return [value for name, value in facts.items() if name.endswith("fit_rms_error")]
