"""`validate`: the report of `train` for any flame model, and an audit of a user's split."""

import json
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from romflame.arrays import Progress, Reals
from romflame.case.load import CaseLoader, FlameLike, resolve_flame
from romflame.case.schema import Case, CaseLike
from romflame.errors import InputError, located
from romflame.flame.history import HistoryFlame
from romflame.flame.interface import FlameModel
from romflame.hooks import Registry
from romflame.io.output_folder import Content
from romflame.learning.assessment import Assessment
from romflame.learning.leakage import check_leakage
from romflame.learning.metrics import References, Scored, assessed, cautions
from romflame.learning.preparation import Prepared, prepare, provenance_of
from romflame.learning.records import WHOLE
from romflame.learning.schema import Training, TrainingLike, training_table
from romflame.learning.trainer import trainer_of
from romflame.provenance import Provenance
from romflame.results.flame_report import outside_band, outside_range
from romflame.results.result import distinct
from romflame.settings import Overrides, validated


class ValidateResult(Assessment):
    """The scores of a given flame model on records, and the audit of their split."""

    kind: ClassVar[str] = "validate"
    figures: ClassVar[str | None] = "romflame.report.train:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("validate.json",)

    def files(self) -> dict[str, Content]:
        return {"validate.json": json.dumps(self.to_dict(), indent=2)}


def validate(
    model: CaseLike | FlameLike,
    records: TrainingLike,
    flame: str | None = None,
    overrides: Overrides | None = None,
    *,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> ValidateResult:
    """Drive a flame model with recorded u, and score it against the recorded q.

    Parameters
    ----------
    model
        What `load_flame` takes: a model file, a case, a table with a `type`, or a flame object.
    records
        What `train` takes. They are split into sets if they name a trainer, a split or rows.
        Otherwise they are all one test set.
    flame
        The name of a flame, if `model` is a case.
    overrides
        Values for dotted keys. Those that start with "flames." go to the model, which is
        "flames.given" if it is a file. The others go to the records.
    progress
        Called as `progress(done, total)` after each record.
    registry
        The plugins to use, by default those that are installed.

    Returns
    -------
    ValidateResult
        The mean squared error of q and R² on each set, beside those of a linear filter.
    """
    own = {key: value for key, value in (overrides or {}).items() if key.startswith("flames.")}
    loaded, name, origin = resolve_flame(model, flame, own, registry)
    table, source = training_table(
        records, {k: v for k, v in (overrides or {}).items() if k not in own}
    )
    loader = CaseLoader(Case(source=source), registry)
    with located(source):
        settings = _with_sets(validated(Training, table, loader.case.folder))
        sampling = trainer_of(settings, loader)
        prepared = prepare(settings, sampling, loader, history=_history(loaded))
        references = References.load(settings.compare, loader, loaded.traits.memory)
        leakage = check_leakage(prepared.recordings, prepared.sets, prepared.periodic)
        q = _driven(loaded, prepared, progress)
        scored = Scored.of(prepared, lambda each: q[each.ends])
        fields = assessed(prepared, leakage, scored, loaded, name, prepared.known, references)
    result, used = ValidateResult(**fields), provenance_of(settings, None, loader)
    traits = loaded.traits
    warnings = distinct(
        *traits.warnings,
        *_seen_before(prepared, loaded),
        *cautions(result, prepared),
        outside_band(name, traits, max(0.9 * result.band, traits.lowest_frequency)),
        outside_range(
            name, traits, max(0.9 * result.amplitude_range[1], (traits.amplitude_range or [0])[0])
        ),
    )
    provenance = Provenance(
        settings=used.settings | {"flames": origin.settings["flames"]},
        files=origin.files | used.files,
    )
    return result.model_copy(update={"warnings": warnings, "provenance": provenance})


def _with_sets(settings: Training) -> Training:
    if settings.model_fields_set & {"trainer", "split"}:
        return settings
    records = [
        each if each.set or each.rows else each.model_copy(update={"set": "test"})
        for each in settings.records
    ]
    return settings.model_copy(update={"records": tuple(records)})


def _history(flame: FlameModel) -> float:
    first = flame.members[0]
    return first.taps * first.dt if isinstance(first, HistoryFlame) else flame.traits.memory


def _driven(flame: FlameModel, prepared: Prepared, progress: Progress | None) -> Reals:
    """q for all records, end to end. Each starts from rest, a history before its first window."""
    answers = []
    for recording in prepared.recordings:
        answers.append(flame.drive(recording.u, recording.dt))
        if not (finite := np.isfinite(answers[-1])).all():
            time = recording.start + finite.argmin() * recording.dt
            raise InputError(f"{recording.place}: the model gives NaN or infinity at {time:g} s")
        if progress:
            progress(len(answers), len(prepared.recordings))
    return np.concatenate(answers)


def _seen_before(prepared: Prepared, flame: FlameModel) -> Iterator[str]:
    trained_on = {record for member in flame.members for record in member.traits.trained_on}
    for each in prepared.recordings:
        if each.fingerprint + WHOLE in trained_on and each.keys.set != "train":
            yield (
                f"The model was trained on all of {each.name}, so this is no test. The held-out "
                "scores are in the report of its training."
            )
        elif each.keys.set in ("test", "reference") and each.fingerprint in trained_on:
            yield (
                f"The model was trained on {each.name}, so this is no test. To score its sets "
                "apart, give the file a `trainer` or a `[split]`."
            )
