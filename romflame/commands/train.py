"""`train`: split the records, let a trainer fit, and check what it made."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.arrays import Progress
from romflame.case.load import CaseLoader, flame_in
from romflame.case.schema import Case
from romflame.errors import InputError, located
from romflame.flame.interface import FlameModel
from romflame.hooks import Registry
from romflame.io import ModelInfo, Variable, model_bytes, new_session
from romflame.learning.assessment import Assessment
from romflame.learning.excitation import amplitude_range, covered_regions
from romflame.learning.leakage import check_leakage
from romflame.learning.metrics import Predictor, References, assessed, cautions, stray_gain
from romflame.learning.preparation import Prepared, prepare, provenance_of
from romflame.learning.schema import Training, TrainingLike, training_table
from romflame.learning.splits import is_trained_on
from romflame.learning.trainer import Fitted, Task, Trainer, trainer_of
from romflame.learning.windows import Windows
from romflame.page.tables import Table, fact_tables
from romflame.results.result import ModelResult, distinct
from romflame.settings import Overrides, validated

if TYPE_CHECKING:
    from romflame.tabular.result import TableTrainResult


class TrainResult(Assessment, ModelResult):
    kind: ClassVar[str] = "train"
    figures: ClassVar[str | None] = "romflame.report.train:drawings"

    trainer: str
    facts: dict[str, Any] = Field(default_factory=dict)
    """What the trainer says of its fit."""
    coverage: tuple[tuple[float, float, float, float], ...] = ()
    """Where the training set has forcing: from and to in Hz, and between which amplitudes."""
    velocity: float | None = None
    """The mean of u in m/s, if the records were raw."""
    caveats: tuple[str, ...] = ()

    def headline(self) -> str:
        return " ".join([super().headline(), *self.caveats])

    @cached_property
    def flame(self) -> FlameModel:
        """The trained flame, as a case would load it from model.onnx."""
        return flame_in(self.model)

    def tables(self) -> list[Table]:
        columns = "from (Hz)", "to (Hz)", "smallest amplitude", "largest amplitude"
        covered = [Table("Coverage", columns, self.coverage)] if self.coverage else []
        return super().tables() + covered + fact_tables(self.facts, f"Trainer {self.trainer}")


def train(
    training: TrainingLike,
    overrides: Overrides | None = None,
    *,
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> "TrainResult | TableTrainResult":
    """Train a flame model on `[[records]]`, or an ensemble on a `[table]`.

    `training` is a training file, a dict of its keys, a list of records, or a result of `force`.
    In a record, `u`, `q` and `time` may be arrays.
    """
    table, source = training_table(training, overrides)
    if "table" in table and "records" not in table:
        from romflame.tabular.training import train_table

        return train_table(table, source, progress, registry)
    loader = CaseLoader(Case(source=source), registry)
    with located(source):
        settings = validated(Training, table, loader.case.folder)
        trainer = trainer_of(settings, loader)
        trainer.check()
        prepared = prepare(settings, trainer, loader)
        return _trained(settings, trainer, prepared, loader, progress or (lambda done, total: None))


def _trained(
    settings: Training, trainer: Trainer, prepared: Prepared, loader: CaseLoader, progress: Progress
) -> TrainResult:
    sets, windows = prepared.sets, prepared.known
    if missing := [name for name in ("train", "validation") if name not in sets]:
        raise InputError(
            f'records: no window is in the {missing[0]} set; give a record set = "{missing[0]}", '
            "or leave one to be split"
        )
    references = References.load(settings.compare, loader, windows.taps * windows.dt)
    leakage = check_leakage(prepared.recordings, sets, prepared.periodic)
    fitted = trainer.fit(Task(windows.alone(), sets["validation"].alone(), prepared.band, progress))
    provenance = provenance_of(settings, trainer, loader)
    trained_on = [each for each in prepared.recordings if is_trained_on(each)]
    velocities = [each.velocity for each in trained_on if each.velocity]
    info = ModelInfo(
        dt=windows.dt,
        band=prepared.band,
        band_limited=fitted.band_limited,
        amplitude_range=amplitude_range(windows),
        provenance=provenance.without_folders(),
        details={
            "records": [each.fingerprint for each in trained_on],
            "coverage": covered_regions(windows, prepared.band),
            "velocity": float(np.median(velocities)) if velocities else None,
            "caveats": fitted.caveats,
        },
    )
    with located(f"the trainer {settings.trainer!r}"):
        content, predict = _checked(fitted, info, windows)
        flame = flame_in(content)
    fields = assessed(prepared, leakage, flame, settings.trainer, predict, references)
    evidence = {key: info.details[key] for key in ("coverage", "velocity", "caveats")}
    result = TrainResult(**fields, **evidence, trainer=settings.trainer, facts=dict(fitted.facts))
    lasting = tuple(_lasting_cautions(result))
    leaks = [f"This model failed its leakage check. {text}" for text in leakage.findings[:1]]
    covered = (0.0, result.amplitude_range[1]) if flame.traits.linear else result.amplitude_range
    info = info.model_copy(update={"warnings": (*leaks, *lasting), "amplitude_range": covered})
    model = Variable(np.frombuffer(model_bytes(fitted.graph, info), np.uint8), ("model.byte",))
    changes = {
        "warnings": distinct(*fitted.caveats, *cautions(result, prepared), *lasting),
        "provenance": provenance,
        "arrays": result.arrays | {"model": model},
    }
    return result.model_copy(update=changes)


def _checked(fitted: Fitted, info: ModelInfo, windows: Windows) -> tuple[bytes, Predictor]:
    """The file's content, and the mean of its members as onnxruntime alone gives it."""
    try:
        content = model_bytes(fitted.graph, info)
        session = new_session(content)
        trial = session.run(["q"], {"u_history": windows[[0, -1]].histories()})[0]
        if trial.ndim != 2 or len(trial) != 2 or not np.isfinite(trial).all():
            raise ValueError(f"found {trial!r:.80} for two histories")
    except Exception as error:  # onnx and onnxruntime have a class of their own for each cause
        raise InputError(
            f"expected a graph from `u_history` [batch, {windows.taps}] to a finite `q` [batch, "
            f"members]: {error}"
        ) from error

    def predict(windows: Windows) -> Any:
        answers = (
            session.run(["q"], {"u_history": each.histories()}) for each in windows.batches()
        )
        return np.concatenate([q.mean(axis=1, dtype=float) for (q,) in answers])

    return content, predict


def _lasting_cautions(result: TrainResult) -> Iterator[str]:
    """What every later use of the model has to repeat."""
    yield from stray_gain(result.describing)
    if result.history < 0.5 * (result.suggested_history or 0):
        yield (
            f"The model's history, {result.history:.3g} s, is shorter than the flame's response: "
            f"the records suggest {result.suggested_history:.3g} s."
        )
    if result.describing.change_to_rest > 0.2:
        yield (
            f"The flame is nonlinear already at the weakest forcing it was trained on, "
            f"{result.amplitude_range[0]:.2g}, so growth rates and linear stability are "
            "extrapolated. A weakly forced record would settle them."
        )
