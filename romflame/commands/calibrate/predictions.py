"""What a case predicts for each measurement: it is matched to its mode, and that is followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from romflame.arrays import Complexes, Integers, Reals
from romflame.case.combustor import Combustor
from romflame.commands.calibrate.measurements import MeasuredRow
from romflame.commands.modes import trusted_frequency
from romflame.errors import InputError
from romflame.freqdomain.cycle_adjoint import FollowedCycle
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop
from romflame.freqdomain.following import Window, followed
from romflame.freqdomain.linear_stability import LinearStability
from romflame.studies.derivatives import Derivatives, Load
from romflame.studies.variants import Variants

_BAND = 1.4
"""A measurement's mode is looked for within this factor of its frequency."""
_LARGEST_AMPLITUDE = 5.0


@dataclass(frozen=True, eq=False)
class AtPoint:
    """The modes and cycles of the rows that share an operating point."""

    rows: Sequence[MeasuredRow]
    combustor: Combustor
    load: Load
    fitted: dict[str, float]
    modes: Eigenvalues
    matched: Integers
    """The mode of each row."""
    cycles: Sequence[FollowedCycle | None]
    """That of each row, if it oscillates and the model has a cycle."""

    @cached_property
    def derivatives(self) -> tuple[Complexes, Reals]:
        """[modes, keys], and [cycles that exist, figures, keys]."""
        cycles = [cycle for cycle in self.cycles if cycle]
        return Derivatives(self.combustor, self.load, self.modes.roots, cycles).by_each(self.fitted)

    def values(self) -> list[Any]:
        cycles = [cycle.figures for cycle in self.cycles if cycle]
        return self._measured(self.modes.roots, cycles, offset=1.0)

    def jacobian(self) -> list[Any]:
        return self._measured(*self.derivatives, offset=0.0)

    def _measured(self, roots: Complexes, cycles: Any, offset: float) -> list[Any]:
        """Each measured quantity from those of the modes and cycles, or from their derivatives."""
        found, figures = [], iter(cycles)
        for row, mode, cycle in zip(self.rows, self.matched, self.cycles, strict=True):
            s = roots[mode]
            each = {"frequency": s.imag / (2 * np.pi), "growth_rate": s.real}
            if cycle:
                each["frequency"], each["amplitude"] = next(figures)
            elif "amplitude" in row.values:
                # Without a cycle the growth rate leads the way to one: the amplitude goes on below
                # zero for a mode that decays, and is large for a mode that runs away.
                root, size = self.modes.roots[mode], row.values["amplitude"]
                if root.real > 0:
                    size = max(size, 10 * row.errors.get("amplitude", 0.1))
                each["amplitude"] = size * (100 * s.real / abs(root) + 3 * offset * (root.real > 0))
            found += [each[name] for name in row.values]
        return found


@dataclass(frozen=True, eq=False)
class Predicted:
    x: Reals
    points: list[AtPoint]

    @cached_property
    def values(self) -> Reals:
        return np.array([value for point in self.points for value in point.values()])

    @cached_property
    def jacobian(self) -> Reals:
        return np.array([row for point in self.points for row in point.jacobian()])


@dataclass(frozen=True)
class RigModel:
    variants: Variants
    keys: Sequence[str]
    points: Sequence[Sequence[MeasuredRow]]
    """The rows, by operating point."""

    @property
    def rows(self) -> list[MeasuredRow]:
        """In the order of the predictions."""
        return [row for rows in self.points for row in rows]

    def __call__(self, x: Reals, near: Predicted | None) -> Predicted:
        fitted = dict(zip(self.keys, x.tolist(), strict=True))
        earlier = near.points if near else [None] * len(self.points)
        step = x - near.x if near else x
        return Predicted(
            x, [self._at(*each, fitted, step) for each in zip(self.points, earlier, strict=True)]
        )

    def _at(
        self,
        rows: Sequence[MeasuredRow],
        near: AtPoint | None,
        fitted: dict[str, float],
        step: Reals,
    ) -> AtPoint:
        overrides = rows[0].point | fitted
        combustor = self.variants.loaded(overrides, near.combustor if near else None)
        loop = LinearLoop.of(combustor)
        if near and (modes := _moved(loop, near, step)):
            matched, cycles = near.matched, [c and c.moved_to(combustor) for c in near.cycles]
        else:
            (modes, matched), cycles = _matched(combustor, rows), [None] * len(rows)
        missing = {i: row for i, row in enumerate(rows) if row.oscillates and not cycles[i]}
        if missing and not combustor.linear:
            for i, cycle in zip(missing, _cycles(combustor, [*missing.values()]), strict=True):
                cycles[i] = cycle
        load = self.variants.around(overrides)
        return AtPoint(rows, combustor, load, fitted, modes, matched, cycles)


def _moved(loop: LinearLoop, near: AtPoint, step: Reals) -> Eigenvalues | None:
    """None unless every mode is close to where its derivatives point, given their spacing."""
    if any("frequency" not in row.values for row in near.rows):
        return None  # which mode is least stable may change with any step
    guesses = near.modes.roots + np.nan_to_num(near.derivatives[0]) @ step
    found = followed(loop, Eigenvalues(guesses, near.modes.orders))
    return found if found and abs(found.roots - guesses).max() < 1 / loop.sector_delay else None


def _matched(combustor: Combustor, rows: Sequence[MeasuredRow]) -> tuple[Eigenvalues, Integers]:
    """The mode nearest to each row, or for one without a frequency the least stable."""
    frequencies = np.array([row.values.get("frequency", np.nan) for row in rows])
    decay = max(-row.values.get("growth_rate", 0) for row in rows)
    windows = [Window(0, np.nanmax([*_BAND * frequencies, trusted_frequency(combustor)]))]
    if np.isfinite(frequencies).all():
        band = frequencies.min() / _BAND, frequencies.max() * _BAND
        windows.insert(0, Window(*band, depth=max(200, 2 * decay)))
    searches = (window.searched(LinearLoop.of(combustor)) for window in windows)
    if (found := next((each for each in searches if len(each.roots)), None)) is None:
        raise InputError(f"{rows[0].place}: the case has no mode to match this measurement to")
    found = found.where(np.argsort(-found.orders, kind="stable"))
    nearest = [_distances(row, found.roots).round(4).argmin() for row in rows]
    chosen, matched = np.unique(nearest, return_inverse=True)
    return found.where(chosen), matched


def _distances(row: MeasuredRow, roots: Complexes) -> Reals:
    if "frequency" not in row.values:
        return -roots.real
    # A peak without a growth rate is seldom that of a strongly damped mode.
    apart = (
        roots.real - row.values["growth_rate"]
        if "growth_rate" in row.values
        else roots.real.clip(max=0) / 3
    )
    return np.asarray(np.hypot(roots.imag - 2 * np.pi * row.values["frequency"], apart))


def _cycles(combustor: Combustor, rows: Sequence[MeasuredRow]) -> list[FollowedCycle | None]:
    """For each row the cycle nearest in frequency that holds its amplitude, or the largest."""
    rest = LinearStability(combustor)
    at_rest = [not (row.values.get("amplitude") or len(rest.growing)) for row in rows]
    if all(at_rest):  # it stays there, even if it could be triggered
        return [None] * len(rows)
    top = max(_BAND * row.values.get("frequency", np.inf) for row in rows)
    search = CycleSearch(
        rest, min(top, trusted_frequency(combustor)), _LARGEST_AMPLITUDE, thorough=False
    )
    found = sorted(
        (c for c in search.cycles() if c.slope < 0),
        key=lambda c: (not c.stable, -c.orbit.amplitude),
    )
    chosen: list[FollowedCycle | None] = []
    for row, rests in zip(rows, at_rest, strict=True):
        wanted = row.values.get("frequency")
        gaps = [abs(np.log(c.orbit.frequency / (wanted or c.orbit.frequency))) for c in found]
        if rests or min(gaps, default=np.inf) > np.log(_BAND):
            chosen.append(None)
        else:
            best = found[np.argmin(gaps)]
            chosen.append(FollowedCycle(combustor, best.orbit, best.order, row.probe))
    return chosen
