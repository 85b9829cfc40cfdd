"""`train` on a table: an ensemble for each target, calibrated, in one model file."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from romflame.arrays import Progress, Reals
from romflame.errors import InputError, located
from romflame.hooks import Registry, installed_registry
from romflame.io import Dataset, ModelInfo, Variable, model_bytes, read_dataset
from romflame.provenance import Provenance, file_hashes
from romflame.settings import validated
from romflame.tabular.bootstrap import Noise, estimate_noise
from romflame.tabular.columns import open_table
from romflame.tabular.cross_validation import few_levels
from romflame.tabular.family import STAGES, Family, train_family
from romflame.tabular.fitting import assign_folds
from romflame.tabular.graphs import joined
from romflame.tabular.measurements import Measurements, read_measurements
from romflame.tabular.model import TargetDetails
from romflame.tabular.result import TableTrainResult
from romflame.tabular.schema import TableSource, TableTraining
from romflame.tabular.scores import TargetScores, point_arrays
from romflame.tabular.selection import point_weights, ranking
from romflame.tabular.trainer import TableTrainer

__all__ = ["TableTrainResult", "train_table"]

_UNCALIBRATED = (
    "The intervals are ±1 standard deviation of members that each saw single repeats. "
    "They are not calibrated."
)


class _Trained(NamedTuple):
    data: Measurements
    noise: Noise
    best: Family
    scores: TargetScores


def train_table(
    table: Mapping[str, Any],
    source: str | Path | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> TableTrainResult:
    """Train on a parsed training file, whose relative paths start in the folder of `source`."""
    registry = registry or installed_registry()
    with located(source):
        settings = validated(TableTraining, table, Path(source).parent if source else None)
        with located("trainer"):
            kind = registry.table_trainers.require(settings.trainer)
        trainer: TableTrainer = validated(kind, settings.model, key="model")
        choices = settings.selection.choices if settings.selection else [{}]
        trainers = [validated(kind, settings.model | each, key="selection") for each in choices]
    dataset = _dataset(settings.table, registry)
    targets, warnings = read_measurements(dataset, settings.table, trainer.logarithms)
    with located(source):
        weights = [point_weights(data, settings.selection) for data in targets]
    done = count(1)

    def stage_done() -> None:
        if progress:
            progress(next(done), STAGES * len(targets) * len(trainers))

    def trained(data: Measurements, weights: Reals) -> _Trained:
        rng = np.random.default_rng([trainer.seed, 1])
        fold = assign_folds(data, trainer.folds, rng)
        noise = estimate_noise(data, trainer, fold, rng)
        families = [train_family(data, noise, fold, each, stage_done) for each in trainers]
        ranked = ranking(data, weights, choices, families)
        best = ranked[0][1]
        return _Trained(
            data, noise, best, TargetScores.of(data, noise, best, [r for r, _ in ranked])
        )

    provenance = Provenance(
        settings=settings.model_dump(mode="json") | {"model": trainer.model_dump(mode="json")},
        files=file_hashes(dataset.files if settings.table.path else ()),
    )
    return _result(list(map(trained, targets, weights)), trainer, warnings, provenance)


def _dataset(source: TableSource, registry: Registry) -> Dataset:
    if source.path:
        return read_dataset(source, registry.readers)
    if isinstance(source.data, str | Path):
        raise InputError(f"table.data: found {str(source.data)!r}; a file is named by `path`")
    return open_table(source.data, source.units)


def _result(
    trained: list[_Trained], trainer: TableTrainer, warnings: list[str], provenance: Provenance
) -> TableTrainResult:
    misfits = [_misfit(each.scores) for each in trained if each.scores.families[0].excluded]
    lasting = [*misfits, *dict.fromkeys(text for each in trained for text in _untested(each.data))]
    lasting += [] if trainer.resample == "mean" else [_UNCALIBRATED]
    details = [
        TargetDetails(target=data.target, columns=data.columns, calibration=best.calibration)
        for data, _, best, _ in trained
    ]
    info = ModelInfo(
        kind="table",
        inputs=tuple(column.name for column in details[0].columns),
        targets=tuple(each.target.name for each in details),
        warnings=tuple(lasting),
        provenance=provenance.without_folders(),
        details={"targets": [each.model_dump(mode="json") for each in details]},
    )
    parts = [(best.graph, data.columns, data.target) for data, _, best, _ in trained]
    content = model_bytes(joined(parts, trainer.members), info)
    arrays = {"model": Variable(np.frombuffer(content, np.uint8), ("byte",))}
    for index, (data, noise, best, _) in enumerate(trained):
        arrays |= point_arrays(data, noise, best, index)
    warnings = [*warnings, *filter(None, (_stray(each.data, each.best) for each in trained))]
    first = trained[0].scores
    failures = misfits if first.families[0].choice else []
    return TableTrainResult(
        members=trainer.members,
        interval=details[0].calibration.interval,
        losses=first.losses,
        r2=first.r2,
        targets=tuple(each.scores for each in trained),
        warnings=tuple(text for text in [*warnings, *lasting] if text not in failures),
        failures=tuple(failures),
        provenance=provenance,
        arrays=arrays,
    )


def _misfit(scores: TargetScores) -> str:
    closest = scores.families[0]
    who = "Even the closest family" if closest.choice else "The ensemble"
    return (
        f"{who} misses {scores.target.name!r} by {closest.misfit:.3g} times its scatter; "
        "try more nodes or epochs."
    )


def _stray(data: Measurements, best: Family) -> str | None:
    if best.stray is None:
        return None
    place = zip(data.columns, data.inputs[best.stray], strict=True)
    return (
        f"{data.target.name!r} is {data.mean[best.stray]:.5g} at "
        f"{', '.join(f'{column.bare} = {value:g}' for column, value in place)}, where the other "
        f"points give {best.held_out[best.stray]:.5g}. Such misses widen all intervals "
        f"{best.calibration.factor:.0f} times: check the value, or measure more points near it."
    )


def _untested(data: Measurements) -> list[str]:
    return [
        f"{data.columns[column].name!r} has only two values, so the intervals between them are "
        "untested."
        for column, levels in few_levels(data).items()
        if len(levels) == 2
    ]
