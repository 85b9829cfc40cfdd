"""`sweep`: any case keys, over `run`, `modes`, `cycles` or `uncertainty`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any, Literal

from romflame.arrays import Progress
from romflame.case.combustor import FlameChoice
from romflame.case.schema import CaseLike, load_case
from romflame.commands.sweep.analyses import JOBS, ensemble
from romflame.commands.sweep.checks import (
    axis_of,
    check_that_keys_act,
    checked_options,
    first_that_loads,
    varied_values,
)
from romflame.commands.sweep.lines import Lines
from romflame.commands.sweep.result import SweepPoint, SweepResult
from romflame.errors import InputError
from romflame.hooks import Registry
from romflame.provenance import file_hashes
from romflame.settings import Overrides
from romflame.studies.checkpoint import Checkpoint
from romflame.studies.parallel import Job, Outcome, Workers, outcome_of
from romflame.studies.points import PointTable, TableLike
from romflame.studies.sampling import Sampling
from romflame.studies.variants import Study, Variants, portable, warnings_of

Analysis = Literal["run", "modes", "cycles", "uncertainty"]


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

    Over `cycles`, each branch of limit cycles is followed along the first key that takes any real
    number, by pseudo-arclength continuation. The result then has `branches` and `bifurcations`,
    and with two such keys the `boundaries` of stability.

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
        Those of the command named by `over`, such as {"max_frequency": 500}. Over `cycles`,
        "searches" is the number of values of the key at which isolated branches are looked for.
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
    varied = varied_values(vary)
    table = None if points is None else PointTable.read(points, registry)
    rows = table.points if table else [{}]
    axes = (axis_of(table, varied) if table else {}) | varied
    options = checked_options(axes, over, hysteresis, dict(options or {}))
    searches = options.pop("searches", None)
    variants = Variants(load_case(case, overrides), flame, registry)
    combinations = [dict(zip(varied, each, strict=True)) for each in product(*varied.values())]
    grid = [row | combination for row in rows for combination in combinations]
    first = first_that_loads(variants, grid)
    check_that_keys_act([*dict.fromkeys(chain(*rows)), *varied], first, over, flame)

    def prepare(values: Overrides) -> Job:
        if over != "uncertainty":
            return partial(JOBS[over], portable(variants.loaded(values)), **options)
        sampling = Sampling.of(variants, variants.loaded(values), options.get("samples"))
        return partial(
            ensemble,
            [portable(sampling.combustor(i, values)) for i in range(len(sampling.values))],
            sampling.values,
        )

    fingerprint = repr((variants.fingerprint(first), over, options, _named_files(variants, grid)))
    journal = Checkpoint(Path(checkpoint) if checkpoint else None)
    with Workers(workers, scheduler) as team:
        study = Study(team, journal, fingerprint, len(grid) * (1 + hysteresis), progress)
        lines = None if over != "cycles" or table else Lines.of(variants, varied, options, searches)
        diagram: dict[str, Any] = {}
        found: Sequence[tuple[dict[str, Any], Outcome, str | None]]
        if lines:
            outcomes, diagram = lines.followed(study, grid, prepare)
            found = [(*pair, None) for pair in zip(grid, outcomes, strict=True)]
        elif hysteresis:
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
    warnings = (*warnings_of(outcomes, "points"), *diagram.pop("warnings", ()))
    files = first.provenance.files | file_hashes(table.files if table else ())
    provenance = first.provenance.model_copy(update={"files": files})
    return SweepResult.of(over, axes, solved, warnings, provenance, **diagram)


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
