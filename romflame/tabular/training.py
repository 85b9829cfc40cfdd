"""`train` on a table: an ensemble for each target, calibrated, in one model file."""

import json
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from romflame.arrays import Progress, Reals
from romflame.errors import InputError, located
from romflame.hooks import installed_registry
from romflame.io import Dataset, ModelInfo, Variable, model_bytes
from romflame.io.folder import Content
from romflame.results import Provenance, Record, Result, Table, file_hashes
from romflame.settings import validated
from romflame.tabular.columns import open_table
from romflame.tabular.crossing import few_levels
from romflame.tabular.family import Family, train_family
from romflame.tabular.fitting import assign_folds
from romflame.tabular.graphs import joined
from romflame.tabular.measurements import Measurements, read_measurements
from romflame.tabular.model import TargetDetails, interval_name
from romflame.tabular.resampling import Noise, estimate_noise
from romflame.tabular.schema import TableSource, TableTraining
from romflame.tabular.scores import BySet, TargetScores, point_arrays
from romflame.tabular.selection import point_weights, ranking
from romflame.tabular.trainer import TableTrainer

_UNCALIBRATED = (
    "The intervals are ±1 standard deviation of members that each saw single repeats. "
    "They are not calibrated."
)


class NoLeakage(Record):
    """Leakage is a matter of overlapping windows, which a table does not have."""

    passed: None = None
    similarity: BySet = BySet()


class TableTrainResult(Result):
    kind: ClassVar[str] = "train_table"
    other_files: ClassVar[tuple[str, ...]] = ("model.onnx", "report.json")

    members: int
    interval: str
    losses: BySet
    """Of the first target, like `r2`."""
    r2: BySet
    leakage: NoLeakage = NoLeakage()
    targets: tuple[TargetScores, ...]

    @property
    def model(self) -> bytes:
        """The content of model.onnx."""
        return self.arrays["model"].values.tobytes()

    @classmethod
    def page_name(cls) -> str:
        return "report.html"

    def files(self) -> dict[str, Content]:
        return {"model.onnx": self.model, "report.json": json.dumps(self.to_dict(), indent=2)}

    def headline(self) -> str:
        held = " and ".join(
            f"{each.coverage.mean:.0%} of {each.points} points of {each.target.bare}"
            for each in self.targets
        )
        return f"{self.members} members; held out, {held} lie in their {self.interval} intervals."

    def tables(self) -> list[Table]:
        def table(title: str, columns: list[str], row: Callable[[TargetScores], Any]) -> Table:
            rows = [(each.target.label(), *row(each)) for each in self.targets]
            return Table(title, ["target", *columns], rows)

        return [
            table(
                "Fit",
                ["points", "scatter", "rms error", "rms error, held out", "R², held out"],
                lambda t: (t.points, t.scatter, *_roots(t.losses), t.r2.validation),
            ),
            table(
                f"Coverage of held-out values by the {self.interval} intervals",
                ["means", "means, uncalibrated", "single repeats", "factor on the spread"],
                lambda t: (*(f"{share:.0%}" for _, share in t.coverage), t.factor),
            ),
            table(
                "Spread of the members",
                ["total", "from measurement", "from initialisation and under-training"],
                lambda t: (value for _, value in t.spread),
            ),
            *(_families_table(each) for each in self.targets if each.families[0].choice),
        ]


def _roots(losses: BySet) -> list[float]:
    return [loss**0.5 for _, loss in losses if loss is not None]


def _families_table(scores: TargetScores) -> Table:
    rows = [
        (*each.choice.values(), each.width, each.misfit, each.excluded) for each in scores.families
    ]
    columns = [*scores.families[0].choice, "interval width", "misfit / scatter", "excluded"]
    return Table(f"Families for {scores.target.label()}, the one kept first", columns, rows)


class _Trained(NamedTuple):
    data: Measurements
    noise: Noise
    best: Family
    scores: TargetScores


def train_table(
    table: Mapping[str, Any], source: str | Path | None = None, progress: Progress | None = None
) -> TableTrainResult:
    """Train on a parsed training file, whose relative paths start in the folder of `source`."""
    with located(source):
        settings = validated(TableTraining, table, Path(source).parent if source else None)
        with located("trainer"):
            kind = installed_registry().table_trainers.require(settings.trainer)
        trainer: TableTrainer = validated(kind, settings.model, key="model")
        choices = settings.selection.choices if settings.selection else [{}]
        trainers = [validated(kind, settings.model | each, key="selection") for each in choices]
    dataset = _dataset(settings.table)
    targets, warnings = read_measurements(dataset, settings.table, trainer.logarithms)
    with located(source):
        weights = [point_weights(data, settings.selection) for data in targets]
    done = count(1)

    def trained(data: Measurements, weights: Reals) -> _Trained:
        rng = np.random.default_rng([trainer.seed, 1])
        fold = assign_folds(data, trainer.folds, rng)
        noise, families = estimate_noise(data, trainer, fold, rng), []
        for each in trainers:
            families.append(train_family(data, noise, fold, each))
            if progress:
                progress(next(done), len(targets) * len(trainers))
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


def _dataset(source: TableSource) -> Dataset:
    if source.path:
        return open_table(source)
    if isinstance(source.data, str | Path):
        raise InputError(f"table.data: found {str(source.data)!r}; a file is named by `path`")
    return open_table(source.data, source.units)


def _result(
    trained: list[_Trained], trainer: TableTrainer, warnings: list[str], provenance: Provenance
) -> TableTrainResult:
    misses = [_miss(each.scores) for each in trained if each.scores.families[0].excluded]
    lasting = [*misses, *dict.fromkeys(text for each in trained for text in _untested(each.data))]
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
        provenance=provenance.model_dump(mode="json"),
        details={"targets": [each.model_dump(mode="json") for each in details]},
    )
    parts = [(best.graph, data.columns, data.target) for data, _, best, _ in trained]
    content = model_bytes(joined(parts, trainer.members), info)
    arrays = {"model": Variable(np.frombuffer(content, np.uint8), ("byte",))}
    for index, (data, noise, best, _) in enumerate(trained):
        arrays |= point_arrays(data, noise, best, index)
    first = trained[0].scores
    failures = misses if first.families[0].choice else []
    return TableTrainResult(
        members=trainer.members,
        interval=interval_name(details[0].calibration),
        losses=first.losses,
        r2=first.r2,
        targets=tuple(each.scores for each in trained),
        warnings=tuple(text for text in [*warnings, *lasting] if text not in failures),
        failures=tuple(failures),
        provenance=provenance,
        arrays=arrays,
    )


def _miss(scores: TargetScores) -> str:
    closest = scores.families[0]
    who = "Even the closest family" if closest.choice else "The ensemble"
    return (
        f"{who} misses {scores.target.name!r} by {closest.misfit:.3g} times its scatter; "
        "try more nodes or epochs."
    )


def _untested(data: Measurements) -> list[str]:
    return [
        f"{data.columns[column].name!r} has only two values, so the intervals between them are "
        "untested."
        for column, levels in few_levels(data).items()
        if len(levels) == 2
    ]
