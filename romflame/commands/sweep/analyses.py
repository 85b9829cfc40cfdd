"""What a sweep solves at a point, for each command that it can be over."""

from collections.abc import Callable
from functools import partial
from typing import Any

from romflame.case.combustor import Combustor
from romflame.commands.cycles import Cycle, CyclesResult, cycles
from romflame.commands.modes import modes
from romflame.commands.run.outcomes import reached_from_rest
from romflame.commands.run.summaries import brief, sample
from romflame.commands.uncertainty import summary_of
from romflame.freqdomain.linear_stability import LinearStability
from romflame.studies.parallel import Outcome, outcome_of
from romflame.studies.variants import warnings_of


def _modes(combustor: Combustor, **options: Any) -> Outcome:
    result = modes(combustor, shapes=False, **options)
    leader = result.least_stable
    state = "growing" if leader and leader.growth_rate > 0 else "stable"
    # A window that the user chose is a question about that window alone.
    doubts = LinearStability(combustor).doubts(
        state == "stable" and not options.keys() - {"max_growth"}
    )
    return {
        "state": "undetermined" if doubts else state,
        "modes": [dict(mode) for mode in result.modes],
        "warnings": [*doubts, *result.warnings],
        **dict(leader or {}),
        **({"in_range": False} if doubts else {}),
    }


def _cycles(combustor: Combustor, **options: Any) -> Outcome:
    result = cycles(combustor, **options)
    stable = [cycle for cycle in result.cycles if cycle.stable]
    return cycles_outcome(result, reached_from_rest(stable, combustor) if stable else None)


def cycles_outcome(result: CyclesResult, reached: Cycle | None) -> Outcome:
    """A point over `cycles`. Its own figures are those of the cycle that a run has `reached`."""
    kept = {"frequency", "amplitude", "in_range", "pattern"}
    outcome = {
        "state": result.state,
        "linearly_stable": result.linearly_stable,
        "cycles": [cycle.model_dump(include=kept | {"stable"}) for cycle in result.cycles],
        "threshold": result.threshold,
        "warnings": [*result.failures, *result.warnings],
        **(reached.model_dump(include=kept) if reached else {}),
    }
    return outcome | ({"in_range": False} if result.failures else {})


def ensemble(combustors: list[Combustor], values: list[dict[str, float]]) -> Outcome:
    outcomes = [outcome_of(partial(sample, combustor)) for combustor in combustors]
    summary = summary_of(outcomes, values)
    spreads = {name: getattr(summary, name) for name in ("frequency", "amplitude", "growth_rate")}
    return {
        "state": summary.groups[0].state,
        "warnings": warnings_of(outcomes, "samples"),
        "probability_unstable": summary.probability_unstable,
        "in_range": all(outcome.get("in_range", "error" in outcome) for outcome in outcomes),
        "spreads": {name: dict(spread) for name, spread in spreads.items() if spread},
        **{name: spread.mean for name, spread in spreads.items() if spread},
    }


JOBS: dict[str, Callable[..., Outcome]] = {"run": brief, "modes": _modes, "cycles": _cycles}
