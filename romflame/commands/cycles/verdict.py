"""The state of a combustor and its warnings, from its cycles and its modes at rest."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from romflame.case.combustor import Combustor
from romflame.commands.cycles.result import Cycle, CyclesResult
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.freqdomain.linear_stability import LinearStability
from romflame.results.flame_report import (
    left_open_by_a_table,
    outside_band,
)
from romflame.results.result import distinct


class AtRest(NamedTuple):
    """All that the verdict takes from the modes at rest."""

    stable: bool
    doubts: tuple[str, ...]
    """Why the verdict is undetermined."""
    rivalry: str | None
    """The warning that several modes grow, between which a table cannot decide."""
    outside: tuple[str | None, ...]
    """The failure if every mode that grows lies outside the flames' band."""

    @classmethod
    def of(cls, rest: LinearStability) -> Self:
        combustor, growing = rest.combustor, rest.growing
        has_table = any(model.traits.single_tone for model in combustor.flames)
        return cls(
            not len(growing),
            tuple(rest.doubts(not len(growing))),
            left_open_by_a_table(growing) if has_table else None,
            _outside_the_band(combustor, (growing.imag / (2 * np.pi)).tolist()),
        )


def ranking(cycle: Cycle) -> tuple[bool, float]:
    """The stable cycles come first, each group by falling amplitude."""
    return not cycle.stable, -cycle.amplitude


def verdict(
    search: CycleSearch, rest: AtRest, found: Sequence[tuple[Cycle, list[str | None]]]
) -> CyclesResult:
    """The result without its arrays, for cycles that are ranked, each with its warnings."""
    combustor = search.combustor
    warnings = [text for cycle, texts in found if cycle.stable for text in texts]
    warnings += search.omissions
    if combustor.linear:
        warnings.append("No flame is nonlinear, so nothing limits an amplitude.")
    stable, outside = [cycle.frequency for cycle, _ in found if cycle.stable], rest.outside
    if stable and not rest.stable:
        outside = _outside_the_band(combustor, stable)
    return CyclesResult(
        cycles=tuple(cycle for cycle, _ in found),
        linearly_stable=rest.stable,
        undetermined=rest.doubts,
        failures=distinct(*rest.doubts, *outside),
        facts=dict(combustor.acoustics.facts),
        max_frequency=search.max_frequency,
        max_amplitude=search.max_amplitude,
        warnings=distinct(*combustor.all_warnings, *warnings, rest.rivalry),
    )


def _outside_the_band(combustor: Combustor, frequencies: list[float]) -> tuple[str | None, ...]:
    """If the rig oscillates, but nowhere that its flame models cover."""
    flames = list(zip(combustor.acoustics.flames, combustor.flames, strict=True))
    each = [
        tuple(outside_band(port.model, model.traits, f) for port, model in flames)
        for f in frequencies
        if f
    ]
    return each[0] if each and all(map(any, each)) else ()
