"""`sweep`: any case keys, over `run`, `modes`, `cycles` or `uncertainty`."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice
from romflame.case.schema import CaseLike, load_case
from romflame.commands.cycles import cycles
from romflame.commands.modes import modes
from romflame.commands.run.outcomes import reached_from_rest
from romflame.commands.run.summaries import brief, sample
from romflame.commands.sweep.result import SweepPoint, SweepResult
from romflame.commands.uncertainty import summary_of
from romflame.errors import InputError, choices, located
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.provenance import file_hashes
from romflame.settings import NonNegative, Overrides, Positive, Settings, given_keys, validated
from romflame.studies.checkpoint import Checkpoint
from romflame.studies.parallel import Job, Outcome, Workers, outcome_of
from romflame.studies.points import PointTable, TableLike
from romflame.studies.sampling import MOST_SAMPLES, Sampling
from romflame.studies.variants import Study, Variants, portable, warnings_of

MOST_POINTS = 100_000
Analysis = Literal["run", "modes", "cycles", "uncertainty"]


class _Options(Settings):
    min_frequency: NonNegative = 0.0
    max_frequency: Positive | None = None
    max_growth: Positive | None = None
    amplitude: NonNegative = 0.0
    max_amplitude: Positive | None = None
    harmonics: Annotated[int, Field(ge=1)] | None = None
    samples: Annotated[int, Field(ge=2, le=MOST_SAMPLES)] | None = None


def sweep(
    case: CaseLike,
    vary: Mapping[str, Iterable[Any]] | None = None,
    over: Analysis = "run",
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    points: TableLike | None = None,
    hysteresis: bool = False,
    options: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | Path | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> SweepResult:
    """Solve a case for every combination of values of its keys.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, or a `Case`.
    vary
        The values of each dotted key, such as {"elements.plenum.length": [0.3, 0.4]}.
    over
        The command that is solved at each point.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, which hold at every point.
    points
        A table of keys that move together, with a row for each operating point: a data file, a
        dict of columns, a list of rows or a DataFrame. Each row is combined with `vary`.
    hysteresis
        Whether to sweep the points, or else the first key, up and then down. Each run then starts
        in the oscillation that the last one ended on.
    options
        Those of the command named by `over`, such as {"max_frequency": 500}.
    workers
        How many local cores to use; by default all.
    scheduler
        The address of a Dask cluster to use instead.
    checkpoint
        A file that points are added to as they finish. Those found there are not solved again.
    progress
        Is told how many points are done, and how many there are.
    registry
        The plugins to use; by default those that are installed.
    """
    vary = {} if vary is None else vary
    if not (isinstance(vary, Mapping) and all(map(_is_several, vary.values()))):
        raise InputError(f'vary: expected a dict like {{"KEY": [0.3, 0.4]}}, found {vary!r:.80}')
    varied = {key: [_plain(value) for value in values] for key, values in vary.items()}
    table = None if points is None else PointTable.read(points, registry)
    rows = table.points if table else [{}]
    axes = (_axis_of(table, varied) if table else {}) | varied
    options = dict(options or {})
    _check(axes, over, hysteresis, options)
    options = given_keys(validated(_Options, options, key="option"))
    variants = Variants(load_case(case, overrides), flame, registry)
    combinations = [dict(zip(varied, each, strict=True)) for each in product(*varied.values())]
    grid = [row | combination for row in rows for combination in combinations]
    first = _first_that_loads(variants, grid)
    _check_that_keys_act([*dict.fromkeys(chain(*rows)), *varied], first, over, flame)

    def prepare(values: Overrides) -> Job:
        if over != "uncertainty":
            return partial(_JOBS[over], portable(variants.loaded(values)), **options)
        sampling = Sampling.of(variants, variants.loaded(values), options.get("samples"))
        return partial(
            _ensemble,
            [portable(sampling.combustor(i, values)) for i in range(len(sampling.values))],
            sampling.values,
        )

    fingerprint = repr((variants.fingerprint(first), over, options, _named_files(variants, grid)))
    journal = Checkpoint(Path(checkpoint) if checkpoint else None)
    with Workers(workers, scheduler) as team:
        study = Study(team, journal, fingerprint, len(grid) * (1 + hysteresis), progress)
        if hysteresis:
            found = _up_and_down(study, grid, len(next(iter(axes.values()))), prepare)
        else:
            found = [
                (*pair, None) for pair in zip(grid, study.outcomes(grid, prepare), strict=True)
            ]
    outcomes = [outcome for _, outcome, _ in found]
    if all("error" in outcome for outcome in outcomes):
        raise InputError(f"every point failed; the first: {outcomes[0]['error']}")
    solved = [
        SweepPoint(
            values=values,
            direction=direction,
            **{k: v for k, v in outcome.items() if k in SweepPoint.model_fields},
        )
        for values, outcome, direction in found
    ]
    warnings = tuple(warnings_of(outcomes, "points"))
    files = first.provenance.files | file_hashes(table.files if table else ())
    provenance = first.provenance.model_copy(update={"files": files})
    return SweepResult.of(over, axes, solved, warnings, provenance)


def _axis_of(table: PointTable, varied: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The first key that tells the rows of a table apart, or else their numbers."""
    keys = list(dict.fromkeys(chain(*table.points)))
    with located(table.path):
        if not keys:
            raise InputError("points: expected a column with a case key, found none")
        for key in varied.keys() & keys:
            raise InputError(f"{key} is a column of the points, and is varied too")
    for key in keys:
        values = [row.get(key) for row in table.points]
        if None not in values and len(set(map(repr, values))) == len(values):
            return {key: values}
    return {"point": list(range(1, len(table.points) + 1))}


def _is_several(values: object) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value


def _check(
    axes: dict[str, list[Any]], over: str, hysteresis: bool, options: dict[str, Any]
) -> None:
    if over not in _OPTIONS:
        raise InputError(f"over: found {over!r}; {choices(over, _OPTIONS)}")
    if not axes:
        raise InputError("vary: expected keys to vary, or a table of points, found neither")
    count = prod(map(len, axes.values()))
    if not 1 <= count <= MOST_POINTS:
        raise InputError(f"vary: expected 1 to {MOST_POINTS:,} points, found {count:,}")
    if hysteresis and over != "run":
        raise InputError(f"hysteresis carries the state of a run along, so it is not for {over}")
    for name in options.keys() - set(_OPTIONS[over]):
        raise InputError(f"{over} has no option {name!r}; {choices(name, _OPTIONS[over])}")


def _check_that_keys_act(keys: list[str], first: Combustor, over: str, flame: FlameChoice) -> None:
    """A key that something else overrules would give the same answer at every point."""
    uncertain = {value.key for value in first.case.uncertain} if over == "uncertainty" else set()
    swaps = [key for key in keys if key.endswith(".model") or key == "acoustics.inputs"]
    switched = {"acoustics.cold", "acoustics.flame_response"}.intersection(keys)
    for key in keys:
        if key in uncertain:
            raise InputError(f"vary: {key} is [[uncertain]] too, which would overrule the sweep")
        if key in swaps and flame is not None:
            raise InputError(f"vary: {key} would be overruled by the flame that was chosen")
        if first.ignores(key) and not (swaps or switched):
            in_use = choices(key.split(".")[1], first.flames_loaded)
            raise InputError(f"vary: {key} is of a flame that is not in use; {in_use}")


def _first_that_loads(variants: Variants, grid: list[dict[str, Any]]) -> Combustor:
    """A key that is misspelt fails at every point, and is refused before any work is done."""
    tried = [grid[i] for i in dict.fromkeys([0, len(grid) // 2, len(grid) - 1, *range(len(grid))])]
    for values in tried[1:20]:
        try:
            return variants.loaded(values)
        except InputError:
            continue
    return variants.loaded(tried[0])


def _named_files(variants: Variants, grid: list[dict[str, Any]]) -> Any:
    """What text values, such as the name of a flame or a path, bring in at other points."""
    texts = ({k: v for k, v in values.items() if isinstance(v, str | dict)} for values in grid)
    named = {repr(each): each for each in texts if each}
    return [
        outcome_of(lambda: dict(variants.loaded(grid[0] | each).provenance))  # noqa: B023
        for each in named.values()
    ]


def _up_and_down(
    study: Study, grid: list[dict[str, Any]], length: int, prepare: Callable[[Overrides], Job]
) -> list[tuple[dict[str, Any], Outcome, str | None]]:
    """Step by step along the first key, with all values of the other keys side by side."""
    lines, found = len(grid) // length, []
    oscillations: list[Any] = [None] * lines
    for direction, steps in (("up", range(length)), ("down", reversed(range(length)))):
        for step in steps:
            row = grid[step * lines : (step + 1) * lines]
            started = [
                v | ({"run.start": s} if s else {}) for v, s in zip(row, oscillations, strict=True)
            ]
            outcomes = study.outcomes(started, prepare)
            oscillations = [
                s if "error" in o else o.get("oscillation")
                for s, o in zip(oscillations, outcomes, strict=True)
            ]
            found += [
                (values, outcome, direction) for values, outcome in zip(row, outcomes, strict=True)
            ]
    return list(found)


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
    kept = {"frequency", "amplitude", "in_range", "pattern"}
    outcome = {
        "state": result.state,
        "cycles": [cycle.model_dump(include=kept | {"stable"}) for cycle in result.cycles],
        "threshold": result.threshold,
        "warnings": [*result.failures, *result.warnings],
    }
    if stable := [cycle for cycle in result.cycles if cycle.stable]:
        outcome |= reached_from_rest(stable, combustor).model_dump(include=kept)
    return outcome | ({"in_range": False} if result.failures else {})


def _ensemble(combustors: list[Combustor], values: list[dict[str, float]]) -> Outcome:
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


_JOBS: dict[str, Callable[..., Outcome]] = {"run": brief, "modes": _modes, "cycles": _cycles}
_OPTIONS = {
    "run": (),
    "modes": ("max_frequency", "min_frequency", "max_growth", "amplitude"),
    "cycles": ("max_frequency", "max_amplitude", "harmonics"),
    "uncertainty": ("samples",),
}
