"""From the keys of a training file to sets of windows, deciding from training data alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor
from typing import Any

import numpy as np

from romflame.case.load import CaseLoader
from romflame.errors import InputError
from romflame.learning.excitation import forcing_band, is_periodic, is_tonal
from romflame.learning.fir_identification import longest_history, response_span
from romflame.learning.normalising import normalised
from romflame.learning.records import FlameRecord, read_records
from romflame.learning.schema import Split, Training
from romflame.learning.splits import (
    Sets,
    as_windows,
    fitting_part,
    is_trained_on,
    split_windows,
    with_short_ones_whole,
)
from romflame.learning.trainer import Trainer
from romflame.learning.windows import Windows
from romflame.provenance import Provenance
from romflame.signals.resample import PASS_BAND

_STEPS_PER_PERIOD = 16
"""At the top of the band. Resampling then keeps q up to six times that frequency."""
_FEWEST_STEPS_PER_PERIOD = 6
_MOST_TAPS = 50_000
_MOST_PERIODS = 250


@dataclass(frozen=True, eq=False)
class Prepared:
    recordings: Sequence[FlameRecord]
    """Normalised, at the windows' step."""
    sets: Sets
    band: float
    suggested_history: float | None
    periodic: tuple[int, ...]
    """The positions of the records whose forcing is like itself throughout."""

    @property
    def known(self) -> Windows:
        """The training set, or where there is none, the first."""
        return next(iter(self.sets.values()))


def prepare(
    training: Training, sampling: Trainer, loader: CaseLoader, history: float | None = None
) -> Prepared:
    """`history` is that of a model which exists already. Windows then keep the records' own step,
    so that the model gets u as it was recorded, and a row keeps its meaning."""
    split = training.split
    recordings = read_records(training.records, loader.registry.readers)
    # Where the history is found from the records, all have had a say in it, and none is a test.
    if known_history := sampling.history or history:
        needed = _shortest_split(known_history, split)
        recordings = with_short_ones_whole(recordings, split, needed, deal=True)
    recordings = normalised(recordings, [fitting_part(each, split) for each in recordings])
    loader.uses(*(file for each in recordings for file in each.files))
    seen = _seen_parts(recordings, split)
    band = sampling.band or max(forcing_band(each.u, each.dt) for each in seen)
    _check_band(band, recordings, sampling.dt)
    working_step = _model_step(max(each.dt for each in recordings), band)
    dt = sampling.dt or (working_step if history is None else min(each.dt for each in recordings))
    seen = [each.at_step(working_step) for each in seen]
    broadband = [each for each in seen if not is_tonal(each.u)]
    suggested = _suggested_history(broadband, band) if broadband else None
    if history is None:
        history = suggested
    elif any(map(is_trained_on, recordings)):
        history = max(history, 4 * dt)
    else:  # with no split to audit, the baseline may look further back than the model
        history = max(history, suggested or 4 * dt)
    history = sampling.history or history
    if history is None:
        raise InputError(
            "model.history: give the length of the flame's impulse response in s. The records do "
            "not show it: that takes broadband forcing which q follows, several times as long"
        )
    taps = round(history / dt)
    if not 4 <= taps <= _MOST_TAPS or history * band > _MOST_PERIODS:
        raise InputError(
            f"model.history: expected 4 to {_MOST_TAPS:,} steps of {dt:g} s, and at most "
            f"{_MOST_PERIODS} periods at {band:g} Hz, found {history:g} s"
        )
    recordings = [each.at_step(dt) for each in recordings]
    needed = _shortest_split(history + 2 * dt * max(each.blur for each in recordings), split)
    recordings = with_short_ones_whole(recordings, split, needed, deal=False)
    sets = split_windows(recordings, split, taps)
    periodic = [i for i, each in enumerate(recordings) if is_periodic(each.u, dt, band, history)]
    return Prepared(recordings, sets, band, suggested, tuple(periodic))


def provenance_of(training: Training, trainer: Trainer | None, loader: CaseLoader) -> Provenance:
    left_out: Any = {"model": True, "compare": {"flame"}} | ({} if trainer else {"trainer": True})
    settings = training.model_dump(mode="json", exclude_none=True, exclude=left_out)
    loaded = loader.provenance()
    if "given" in loaded.settings["flames"]:
        settings["compare"]["flame"] = loaded.settings["flames"]["given"]
    if trainer:
        settings["model"] = trainer.model_dump(mode="json", exclude_none=True, fallback=repr)
    return Provenance(settings=settings, files=loaded.files)


def _shortest_split(history: float, split: Split) -> float:
    """The duration in s of a record whose smallest block holds one window, and a little more."""
    return 1.3 * history / min(filter(None, split.shares))


def _seen_parts(recordings: Sequence[FlameRecord], split: Split) -> list[FlameRecord]:
    parts = [(each, fitting_part(each, split)) for each in recordings]
    parts = [(each, part) for each, part in parts if is_trained_on(each)] or parts
    return [replace(each, u=each.u[part], q=each.q[part]) for each, part in parts]


def _check_band(band: float, recordings: Sequence[FlameRecord], dt: float | None) -> None:
    coarsest = max(recordings, key=lambda each: each.dt)
    if band > PASS_BAND / coarsest.dt * (1 + 1e-9):
        raise InputError(
            f"{coarsest.place}: its step of {coarsest.dt:g} s carries forcing up to "
            f"{PASS_BAND / coarsest.dt:.4g} Hz, but the band is {band:g} Hz; lower model.band"
        )
    if dt and band * dt > 1 / 4:
        raise InputError(
            f"model.dt: expected at most {1 / (4 * band):.3g} s, which is 4 steps to a period at "
            f"the top of the band, {band:g} Hz, found {dt:g}"
        )


def _model_step(step: float, band: float) -> float:
    """A whole multiple of the records' step, or a whole fraction of one that is very coarse."""
    multiple = floor(1.05 / (_STEPS_PER_PERIOD * band * step))
    dt = step * multiple if multiple else step / ceil(_FEWEST_STEPS_PER_PERIOD * band * step)
    return float(f"{dt:.12g}")


def _suggested_history(recordings: Sequence[FlameRecord], band: float) -> float | None:
    dt = recordings[0].dt
    taps = round(longest_history(band, max(each.duration for each in recordings)) / dt)
    if taps < 8:
        return None
    ends = [np.arange(taps - 1, len(each.u)) for each in recordings]
    if not (span := response_span(as_windows(recordings, ends, taps), band)):
        return None
    onset, end = span
    # A tail too faint to show in broadband still moves a limit cycle by a few percent.
    return float(f"{end + min(1.5 * (end - onset), end) + 1 / band:.2g}")
