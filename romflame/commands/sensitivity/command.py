"""`sensitivity`: the derivatives of modes and limit cycles, from their adjoints."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from romflame.arrays import Complexes, Progress, Reals
from romflame.case.combustor import Combustor, FlameChoice
from romflame.case.keys import numeric_keys, value_of
from romflame.case.schema import CaseLike, load_case
from romflame.commands.modes import ModesResult, modes
from romflame.commands.sensitivity.result import (
    CycleSensitivity,
    DamperPlace,
    SensitiveCycle,
    SensitiveMode,
    Sensitivity,
    SensitivityResult,
    by_size,
)
from romflame.errors import InputError, choices, located
from romflame.freqdomain.cycle_adjoint import FollowedCycle
from romflame.freqdomain.cycle_search import CycleSearch, Found
from romflame.freqdomain.damper_map import damper_map
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.io import Variable
from romflame.results.result import distinct
from romflame.settings import Overrides
from romflame.studies.derivatives import Derivatives
from romflame.studies.variants import Variants

_LARGEST_AMPLITUDE, _SQUARE_CM = 5.0, 1e-4


def sensitivity(
    case: CaseLike,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    keys: Iterable[str] | None = None,
    max_frequency: float | None = None,
    max_growth: float | None = None,
    min_frequency: float = 0.0,
    cycles: bool = True,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> SensitivityResult:
    """Differentiate every mode and limit cycle with respect to the numeric keys of a case.

    An eigenvalue s of T(s, p) x = 0 has the derivative ds/dp = -yᴴ ∂T/∂p x / (yᴴ ∂T/∂s x), where y
    is the left null vector. A limit cycle is differentiated by the adjoint of its harmonic balance.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, or a `Case`.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    keys
        Dotted keys; by default every numeric one. In a ring, "KEY@3" is the value in one sector,
        and "KEY@all" stands for that of each sector in turn.
    max_frequency, max_growth, min_frequency
        The window of `modes`, in Hz and 1/s.
    cycles
        Whether to look for limit cycles too.
    progress
        Is told how many keys are done, and how many there are.
    registry
        The plugins to use; by default those that are installed.
    """
    variants = Variants(load_case(case, overrides), flame, registry)
    combustor = variants.loaded({})
    with located(combustor.case.source):
        values = numeric_keys(combustor) if keys is None else dict(_chosen(combustor, keys))
    window: dict[str, Any] = {"max_frequency": max_frequency, "min_frequency": min_frequency}
    linear = modes(combustor, max_growth=max_growth, shapes=False, **window)
    roots = np.array([complex(m.growth_rate, 2 * np.pi * m.frequency) for m in linear.modes])
    found, notes = _cycles(combustor, linear) if cycles else ([], [])
    followed = [FollowedCycle(combustor, each.orbit, each.order) for each in found]
    derivatives, by_key = Derivatives(combustor, variants.around({}), roots, followed), {}
    for done, (key, value) in enumerate(values.items(), 1):
        try:
            by_key[key] = derivatives.by(key, value)
        except InputError:
            if keys is not None:  # otherwise it is a default that does not apply to this rig
                raise
        if progress:
            progress(done, len(values))
    if not by_key:
        raise InputError("keys: expected at least one numeric key, found none")
    values = {key: values[key] for key in by_key}
    of_roots, of_cycles = (np.stack(each, axis=-1) for each in zip(*by_key.values(), strict=True))
    places, arrays = _dampers(derivatives)
    counts = {i: len(space.modes) for space in derivatives.adjoint.spaces for i in space.modes}
    return SensitivityResult(
        modes=tuple(
            SensitiveMode(
                **dict(mode),
                multiplicity=counts[i],
                sensitivities=_of_mode(values, of_roots[i], ranked=keys is None),
                best_damper=places[i] if places else None,
            )
            for i, mode in enumerate(linear.modes)
        ),
        cycles=tuple(
            _of_cycle(values, cycle, each.stable, own, ranked=keys is None)
            for cycle, each, own in zip(followed, found, of_cycles, strict=True)
        ),
        values=values,
        warnings=distinct(*linear.warnings, *notes, *_gaps(roots, of_roots, of_cycles)),
        provenance=combustor.provenance,
        arrays=arrays,
    )


def _chosen(combustor: Combustor, keys: Iterable[str]) -> Iterator[tuple[str, float]]:
    for given in [keys] if isinstance(keys, str) else keys:
        sectors = range(combustor.acoustics.sectors or 1) if given.endswith("@all") else ()
        for key in [f"{given.removesuffix('all')}{sector}" for sector in sectors] or [given]:
            if (value := value_of(combustor, key)) is None:
                known = choices(key, numeric_keys(combustor))
                raise InputError(f"{key} is no number of this rig or of its flames in use; {known}")
            yield key, value


def _cycles(combustor: Combustor, window: ModesResult) -> tuple[list[Found], list[str]]:
    top = min(window.max_frequency, combustor.acoustics.max_frequency)
    search = CycleSearch(LinearStability(combustor), top, _LARGEST_AMPLITUDE, thorough=False)
    try:
        found = [each for each in search.cycles() if each.orbit.frequency >= window.min_frequency]
    except InputError as error:
        return [], [f"Limit cycles were left out: {error}"]
    found.sort(key=lambda each: (not each.stable, -each.orbit.amplitude))
    return found, search.omissions


def _of_mode(
    values: dict[str, float], derivatives: Complexes, ranked: bool
) -> tuple[Sensitivity, ...]:
    found = [
        Sensitivity(
            key=key,
            frequency=derivative.imag / (2 * np.pi),
            growth_rate=derivative.real,
            frequency_per_percent=derivative.imag / (2 * np.pi) * value / 100,
            growth_rate_per_percent=derivative.real * value / 100,
        )
        for (key, value), derivative in zip(values.items(), derivatives.tolist(), strict=True)
    ]
    return tuple(by_size(found, "growth_rate_per_percent") if ranked else found)


def _of_cycle(
    values: dict[str, float], cycle: FollowedCycle, stable: bool, derivatives: Reals, ranked: bool
) -> SensitiveCycle:
    frequency, amplitude = cycle.figures
    found = [
        CycleSensitivity(
            key=key, frequency=f, amplitude=a, amplitude_per_percent=a * value / amplitude
        )
        for (key, value), (f, a) in zip(values.items(), derivatives.T, strict=True)
    ]
    ordered = tuple(by_size(found, "amplitude_per_percent") if ranked else found)
    return SensitiveCycle(
        frequency=frequency, amplitude=amplitude, stable=stable, sensitivities=ordered
    )


def _dampers(derivatives: Derivatives) -> tuple[list[DamperPlace | None], dict[str, Variable]]:
    """The best place for each mode, and the effect at every place."""
    combustor = derivatives.combustor
    if combustor.case.inlet and combustor.case.inlet.reflection in (0, "anechoic"):
        # No wave comes from such an inlet, so the one that a damper would send has no equation.
        combustor = derivatives.load({"inlet.reflection": 1e-4}, combustor)
        roots = LinearLoop.of(combustor).polished(derivatives.roots)
        derivatives = replace(derivatives, combustor=combustor, roots=roots)
    acoustics = combustor.acoustics
    if not (acoustics.segments and len(derivatives.roots)):
        return [], {}
    found = damper_map(combustor, LinearLoop.of(combustor), derivatives.adjoint)
    effects, segments = (
        found.shifts.real * _SQUARE_CM,
        [acoustics.segments[i] for i in found.segment],
    )
    unequal = any(each.sector for each in segments)
    names = np.array([s.element + f"[{s.sector}]" * unequal for s in segments])
    starts = {name: found.x[names == name].min() for name in dict.fromkeys(names.tolist())}
    places = [
        DamperPlace(element=str(names[i]), x=found.x[i] - starts[names[i]], growth_rate=row[i])
        if np.isfinite(row[i])
        else None
        for row, i in zip(effects, effects.argmin(axis=1), strict=True)
    ]
    return places, {
        "x": Variable(found.x, ("place",), "m"),
        "element": Variable(names, ("place",)),
        "branch": Variable(np.array([each.line for each in segments]), ("place",)),
        "sector": Variable(np.array([each.sector for each in segments]), ("place",)),
        "damper": Variable(effects, ("mode", "place"), "1/s per cm²"),
    }


def _gaps(roots: Complexes, of_roots: Complexes, of_cycles: Reals) -> Iterator[str]:
    for root in roots[np.isnan(of_roots).all(axis=1)]:
        yield (
            f"The mode at {root.imag / (2 * np.pi):.5g} Hz has no derivatives: two modes merge "
            "there, or it is a pole of a flame that is not coupled."
        )
    if np.isnan(of_cycles).any():
        yield "A cycle of a ring with equal sectors has no derivative for the key of one sector."
