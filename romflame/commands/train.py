"""`train`: split the records, let a trainer fit, and check what it made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from romflame.arrays import Progress
from romflame.case.load import CaseLoader, flame_in
from romflame.case.schema import Case
from romflame.errors import InputError, located
from romflame.flame.interface import FlameModel
from romflame.hooks import Registry
from romflame.io import ModelInfo, Variable, model_bytes
from romflame.learning.assessment import Assessment
from romflame.learning.excitation import amplitude_range, covered_regions
from romflame.learning.leakage import check_leakage
from romflame.learning.metrics import References, Scored, assessed, cautions, stray_gain
from romflame.learning.prediction import checked_predictor, rms_error
from romflame.learning.preparation import Prepared, prepare, provenance_of
from romflame.learning.records import WHOLE
from romflame.learning.schema import Training, TrainingLike, training_table
from romflame.learning.splits import final_windows, is_kept_out, is_trained_on
from romflame.learning.trainer import Task, Trainer, trainer_of
from romflame.page.tables import Table, fact_tables
from romflame.results.result import ModelResult, distinct
from romflame.settings import Overrides, validated

if TYPE_CHECKING:
    from romflame.tabular.result import TableTrainResult

_MOST_FINAL_ERROR = 1.25
"""Over the error before the final fit. That fit has no validation set to show if it diverges."""


class TrainResult(Assessment, ModelResult):
    """A trained flame model, its scores on held-out data, and the leakage check."""

    kind: ClassVar[str] = "train"
    figures: ClassVar[str | None] = "romflame.report.train:drawings"

    trainer: str
    """The name of the trainer."""
    final_fit: bool = False
    """Whether the saved model was fitted again to all sets, after the losses had been taken."""
    facts: dict[str, Any] = Field(default_factory=dict)
    """What the trainer says of its fit."""
    coverage: tuple[tuple[float, float, float, float], ...] = ()
    """Where the model has seen forcing: from and to in Hz, and between which amplitudes."""
    velocity: float | None = None
    """The mean of u in m/s, if the records were raw."""
    caveats: tuple[str, ...] = ()
    """Limits of the model that every verdict with it repeats."""

    def headline(self) -> str:
        final = "After these scores were taken, the model was fitted again to all sets."
        return " ".join([super().headline(), *[final] * self.final_fit, *self.caveats])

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
    more_records: Sequence[Any] = (),
    registry: Registry | None = None,
    progress: Progress | None = None,
) -> "TrainResult | TableTrainResult":
    """Train a flame model on `[[records]]`, or an ensemble on a `[table]`.

    Parameters
    ----------
    training
        A training file, a dict of its keys, a list of records, or a result of `force`. In a
        record, `u`, `q` and `time` may be arrays.
    overrides
        Values for dotted keys of the training file, such as {"model.effort": 2}.
    more_records
        Records to add to those of `training`, such as the runs of `confirm`: data files, training
        files, or dicts.
    registry
        The plugins to use, by default those that are installed.
    progress
        Called as `progress(done, total)` while the trainer works.

    Returns
    -------
    TrainResult or TableTrainResult
        The report. Its `model` is the content of the ONNX file, and `save` writes both.
    """
    table, source = training_table(training, overrides, more_records)
    if "table" in table and "records" not in table:
        from romflame.tabular.training import train_table

        return train_table(table, source, progress, registry)
    loader = CaseLoader(Case(source=source), registry)
    with located(source):
        settings = validated(Training, table, loader.case.folder)
        trainer = trainer_of(settings, loader)
        trainer.check()
        # Threads would change the rounding, and a fit magnifies that.
        with threadpool_limits(1, "blas"):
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
    provenance, origin = (
        provenance_of(settings, trainer, loader),
        f"the trainer {settings.trainer!r}",
    )
    with located(origin):
        predict = checked_predictor(fitted, windows)
        scored = Scored.of(prepared, predict)
    trained_on = [each for each in prepared.recordings if is_trained_on(each)]
    fingerprints = [each.fingerprint for each in trained_on]
    final_fit, spoilt = False, list[str]()
    # Only now, with every score taken, may the trainer see the held-out sets.
    if trainer.final_fit and fitted.final_fit:
        every = final_windows(prepared.recordings, sets)
        final = fitted.final_fit(every.alone())
        with located(origin):
            errors = [rms_error(each, every) for each in (predict, checked_predictor(final, every))]
        if final_fit := errors[1] <= _MOST_FINAL_ERROR * errors[0]:
            fitted, windows = replace(final, facts={**fitted.facts, **final.facts}), every
            used = (each for each in prepared.recordings if not is_kept_out(each))
            fingerprints += [each.fingerprint + WHOLE for each in used]
        else:
            spoilt.append(
                f"The final fit raised the rms error on all sets from {errors[0]:.3g} to "
                f"{errors[1]:.3g}, so the model from before it is saved."
            )
    velocities = [each.velocity for each in trained_on if each.velocity]
    info = ModelInfo(
        dt=windows.dt,
        band=prepared.band,
        band_limited=fitted.band_limited,
        amplitude_range=amplitude_range(windows),
        provenance=provenance.without_folders(),
        details={
            "records": fingerprints,
            "coverage": covered_regions(windows, prepared.band),
            "velocity": float(np.median(velocities)) if velocities else None,
            "caveats": fitted.caveats,
        },
    )
    with located(origin):
        flame = flame_in(model_bytes(fitted.graph, info))
    fields = assessed(prepared, leakage, scored, flame, settings.trainer, windows, references)
    fields |= {"final_fit": final_fit}
    evidence = {key: info.details[key] for key in ("coverage", "velocity", "caveats")}
    result = TrainResult(**fields, **evidence, trainer=settings.trainer, facts=dict(fitted.facts))
    lasting = tuple(_lasting_cautions(result))
    leaks = [f"This model failed its leakage check. {text}" for text in leakage.findings[:1]]
    covered = (0.0, result.amplitude_range[1]) if flame.traits.linear else result.amplitude_range
    info = info.model_copy(update={"warnings": (*leaks, *lasting), "amplitude_range": covered})
    model = Variable(np.frombuffer(model_bytes(fitted.graph, info), np.uint8), ("model.byte",))
    changes = {
        "warnings": distinct(*fitted.caveats, *cautions(result, prepared), *lasting, *spoilt),
        "provenance": provenance,
        "arrays": result.arrays | {"model": model},
    }
    return result.model_copy(update=changes)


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
