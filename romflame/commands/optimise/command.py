"""`optimise`: the search for a design, and the checks on what it found."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from romflame.arrays import Progress, Reals
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.keys import value_of
from romflame.case.schema import Case, CaseLike, load_case
from romflame.case.writing import stored_case
from romflame.commands.cycles import CyclesResult, cycles
from romflame.commands.modes import Mode
from romflame.commands.optimise.objective import Objective, Space, percentile_weights, scaled
from romflame.commands.optimise.result import Choice, OptimiseResult, Performance
from romflame.commands.optimise.search import best_design
from romflame.commands.uncertainty import uncertainty, window_of
from romflame.errors import InputError, located
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.hooks import Registry
from romflame.io import Variable
from romflame.results.result import distinct
from romflame.settings import Overrides
from romflame.studies.prior import Bounds, checked_bounds
from romflame.studies.sampling import MOST_SAMPLES, Sampling, member_count
from romflame.studies.variants import Variants

_USUAL_SAMPLES, _CHECKED_PER_SAMPLE, _PROFILE_POINTS = 64, 4, 17


def optimise(
    case: CaseLike,
    vary: Mapping[str, Bounds],
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    percentile: float = 95.0,
    samples: int | None = None,
    min_frequency: float = 0.0,
    max_frequency: float | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> OptimiseResult:
    """Choose keys within bounds so that the largest growth rate of any mode is least.

    With `[[uncertain]]` values or a flame ensemble, it minimises a percentile of that growth rate.
    The design is then checked on fresh samples, and searched for cycles that could be triggered.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, or a `Case`.
    vary
        The bounds (low, high) of each dotted key to choose. A key that is `[[uncertain]]` too keeps
        its scatter in proportion to the chosen value.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    percentile
        The percentile to minimise, from 50 to 99.9.
    samples
        How many samples judge each design; by default 64. The check takes four times as many.
    min_frequency, max_frequency
        The band in Hz whose modes count. By default it reaches as far as the acoustics and the
        flames hold.
    progress
        Is told how many descents are done, and how many there are.
    registry
        The plugins to use; by default those that are installed.
    """
    if not 50 <= percentile <= 99.9:
        raise InputError(f"percentile: expected 50 to 99.9, found {percentile:g}")
    given = load_case(case, overrides)
    variants = Variants(given, flame, registry)
    first, space = variants.loaded({}), _space(vary)
    objective = Objective(variants, space, window_of(first, min_frequency, max_frequency))
    initial = [value_of(first, key) for key in space.keys]
    start = np.nan_to_num(space.shares(np.array(initial, float)), nan=0.5)
    with located(given.source):
        _check_keys(space, first, given)
        if given.uncertain or member_count(first) > 1:
            usual = max(_USUAL_SAMPLES, member_count(first))
            sampling = Sampling.of(variants, first, usual if samples is None else samples)
            objective = replace(objective, sampling=sampling, percentile=percentile)
    variants.loaded(space.design(start))  # so that a misspelt key is named as such
    if (best := best_design(objective, start, progress)) is None:
        raise InputError("no design within the bounds has a mode in the window, in every sample")
    design = space.design(best.shares)
    uncertain = [scaled(value, design) for value in given.uncertain]
    chosen = given.updated(design | ({"uncertain": uncertain} if uncertain else {}))
    checks = {"flame": flame, "registry": registry}
    band = {"min_frequency": min_frequency, "max_frequency": max_frequency}
    (before, earlier), (after, later) = (
        _performance(c, objective, checks, band) for c in (given, chosen)
    )
    combustor = load_combustor(chosen, flame, registry=registry)
    found = cycles(combustor)
    result = OptimiseResult(
        parameters=tuple(_choices(space, best.shares, initial)),
        percentile=percentile if objective.sampling else None,
        before=before,
        after=after,
        state=found.state,
        threshold=found.threshold,
        cycles=found.cycles,
        uncertain=tuple(uncertain),
        failures=distinct(*found.undetermined, *_shortfalls(after, found, percentile)),
    )
    arrays, notes = stored_case(chosen, combustor, result.headline())
    arrays |= _profiles(objective, best.shares)
    if objective.sampling:
        arrays["growth_rate_before"] = Variable(earlier, ("sample",), "1/s")
        arrays["growth_rate_after"] = Variable(later, ("sample",), "1/s")
        marginal = best.samples[int(best.weights.argmax())].combustor
        notes += _triggered_in(marginal, percentile) if found.state == "stable" else []
    warnings = distinct(*notes, *found.warnings)
    return result.model_copy(
        update={"arrays": arrays, "warnings": warnings, "provenance": first.provenance}
    )


def _space(vary: Mapping[str, Bounds]) -> Space:
    if not (isinstance(vary, Mapping) and vary):
        raise InputError(f'vary: expected a dict like {{"KEY": (0.3, 0.4)}}, found {vary!r:.80}')
    for key, bounds in vary.items():
        if bounds is None or not np.isfinite(checked_bounds(key, bounds)).all():
            raise InputError(f"vary: expected both bounds, as {key}=LOW:HIGH")
    return Space(list(vary), *np.array(list(vary.values()), float).T)


def _check_keys(space: Space, first: Combustor, case: Case) -> None:
    for key in filter(first.ignores, space.keys):
        raise InputError(f"vary: {key} is of a flame that is not in use")
    for value in case.uncertain:
        for end in (0.0, 1.0):
            scaled(value, space.design(np.full(len(space.keys), end)))


def _choices(space: Space, shares: Reals, initial: list[float | None]) -> Iterator[Choice]:
    rows = zip(space.design(shares).items(), initial, space.low, space.high, shares, strict=True)
    for (key, value), was, low, high, share in rows:
        at_bound = bool(min(share, 1 - share) < 1e-3)
        yield Choice(key=key, value=value, initial=was, low=low, high=high, at_bound=at_bound)


def _performance(
    case: Case, objective: Objective, checks: dict[str, Any], band: dict[str, Any]
) -> tuple[Performance, Reals]:
    """And the worst growth rate of each fresh sample."""
    window = objective.window
    roots = window.searched(LinearLoop.of(load_combustor(case, **checks))).roots
    leader = None if (s := window.leader(roots)) is None else Mode.at(s)
    fields: dict[str, Any] = {
        "growth_rate": leader and leader.growth_rate,
        "frequency": leader and leader.frequency,
        "modes": tuple(map(Mode.at, roots[window.holds(roots)])),
    }
    if objective.sampling is None:
        return Performance(**fields), np.zeros(0)
    count = min(_CHECKED_PER_SAMPLE * len(objective.sampling.values), MOST_SAMPLES)
    fresh = case.updated({"run.seed": case.run.seed + 1})
    found = uncertainty(fresh, over="modes", samples=count, workers=1, **checks, **band)
    rates = found.arrays["growth_rate"].values
    if len(known := rates[np.isfinite(rates)]):
        fields["growth_rate_percentile"] = percentile_weights(known, objective.percentile) @ known
    return Performance(**fields, probability_unstable=found.probability), rates


def _shortfalls(after: Performance, found: CyclesResult, percentile: float) -> Iterator[str]:
    if (after.growth_rate or 0) > 0:
        yield "No design was found within the bounds that is stable."
    elif not found.linearly_stable:
        yield "A mode outside the chosen band of frequencies grows."
    elif (after.growth_rate_percentile or 0) > 0:
        yield f"The best design found is stable in fewer than {percentile:g}% of the samples."
    if found.linearly_stable and _can_be_triggered(found):
        yield f"The design is stable at rest, but {_trigger(found)}."


def _can_be_triggered(found: CyclesResult) -> bool:
    return found.state == "bistable" or found.threshold is not None


def _trigger(found: CyclesResult) -> str:
    size = f"an amplitude above {found.threshold:.3g}" if found.threshold else "a large disturbance"
    cycle = next((cycle for cycle in found.cycles if cycle.stable), None)
    if cycle is None:
        return f"{size} makes it grow"
    return f"{size} triggers a cycle at {cycle.frequency:.5g} Hz, amplitude {cycle.amplitude:.3g}"


def _triggered_in(sample: Combustor, percentile: float) -> list[str]:
    found = cycles(sample)
    if not (found.linearly_stable and _can_be_triggered(found)):
        return []
    return [f"In the sample at percentile {percentile:g}, {_trigger(found)}."]


def _profiles(objective: Objective, best: Reals) -> dict[str, Variable]:
    """The worst growth rate along each key through the design, at the case's own other values."""
    nominal, space = replace(objective, sampling=None), objective.space
    values, rates = np.empty((2, len(best), _PROFILE_POINTS + 1))
    for i, along in enumerate(np.eye(len(best), dtype=bool)):
        for j, share in enumerate(np.sort([*np.linspace(0, 1, _PROFILE_POINTS), best[i]])):
            judged = nominal.judged(shares := np.where(along, share, best))
            values[i, j], rates[i, j] = space.values(shares)[i], judged.value if judged else np.nan
    return {
        "key": Variable(np.array(space.keys), ("key",)),
        "profile_value": Variable(values, ("key", "place"), "as in the case"),
        "profile_growth_rate": Variable(rates, ("key", "place"), "1/s"),
    }
