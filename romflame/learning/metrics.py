"""Holding a flame model to records: the same for every trainer, and for a model from elsewhere."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from romflame.arrays import Reals
from romflame.case.load import CaseLoader
from romflame.errors import located
from romflame.flame.interface import FlameModel
from romflame.io import Variable
from romflame.learning.assessment import Assessment, RecordSummary, Scores, judged_set
from romflame.learning.describing_function import Describing, Sine, describe, measured_sine
from romflame.learning.excitation import amplitude_range, local_amplitudes
from romflame.learning.fir_identification import fitted_taps
from romflame.learning.leakage import Leakage
from romflame.learning.normalising import normalised
from romflame.learning.preparation import Prepared
from romflame.learning.records import read_records
from romflame.learning.schema import SETS, Comparison, SetName
from romflame.learning.windows import Windows
from romflame.results.flame_report import FlameReport

Predictor = Callable[[Windows], Reals]

_MOST_VALUES = 200_000_000
"""Of the histories of one set. Beyond that, its loss is taken over windows spread evenly."""
_SHOWN_PLACES, _SHOWN_HISTORIES = 1000, 8


@dataclass(frozen=True, eq=False)
class References:
    flame: FlameModel | None
    sines: Sequence[Sine]

    @classmethod
    def load(cls, keys: Comparison, loader: CaseLoader, settling: float) -> "References":
        with located("compare.flame"):
            flame = None if keys.flame is None else loader.flame(keys.flame)
        recordings = read_records(keys.records, loader.registry.readers, "compare.records")
        loader.uses(*(file for each in recordings for file in each.files))
        whole = normalised(recordings, [slice(None)] * len(recordings))
        return cls(flame, [measured_sine(each, settling) for each in whole])


@dataclass(frozen=True, eq=False)
class Scored:
    """A model's errors on each set, beside those of the best linear filter."""

    sets: dict[SetName, Windows]
    errors: Mapping[SetName, Reals]
    baseline: Scores
    excerpt: dict[str, Variable]

    @classmethod
    def of(cls, prepared: Prepared, predict: Predictor) -> "Scored":
        known = prepared.known
        taps, most = fitted_taps(known, prepared.band), _MOST_VALUES // known.taps
        sets = {name: each.at_most(most) for name, each in prepared.sets.items()}
        predictors = [_levelled(each, sets) for each in (predict, lambda windows: windows @ taps)]
        errors, linear = ({n: p(s) - s.targets for n, s in sets.items()} for p in predictors)
        return cls(sets, errors, _scores(sets, linear), _excerpt(prepared, *predictors))


def assessed(
    prepared: Prepared,
    leakage: Leakage,
    scored: Scored,
    flame: FlameModel,
    name: str,
    known: Windows,
    references: References,
) -> dict[str, Any]:
    """The fields of an `Assessment`, except its warnings and provenance.

    `known` are the windows that `flame` was fitted to, or else those that it was scored on.
    """
    sets, errors = scored.sets, scored.errors
    scores, covered = _scores(sets, errors), amplitude_range(known)
    describing, arrays = describe(flame, prepared.band, covered, references.flame, references.sines)
    if {"test", "reference"} <= sets.keys():
        gap = scores.losses["reference"] / max(scores.losses["test"], 1e-300)
        leakage = leakage.model_copy(update={"loss_gap": gap})
    counts, edges = np.histogram(local_amplitudes(known), 40)
    arrays |= _time_line(prepared) | scored.excerpt
    arrays["covered.amplitude"] = Variable((edges[1:] + edges[:-1]) / 2, ("covered.amplitude",))
    arrays["covered.share"] = Variable(counts / counts.sum(), ("covered.amplitude",))
    kernel = flame.members[0].kernel(flame.traits.dt or known.dt)
    return dict(scores) | {
        "members": len(flame.members),
        "baseline": scored.baseline,
        "leakage": leakage,
        "windows": {name: len(each) for name, each in prepared.sets.items()},
        "dt": known.dt,
        "taps": known.taps,
        "history": float(f"{known.taps * known.dt:.6g}"),
        "suggested_history": prepared.suggested_history,
        "band": prepared.band,
        "amplitude_range": covered,
        "describing": describing,
        "records": tuple(_summaries(prepared, sets, errors)),
        "flame_report": FlameReport.of(name, flame.traits, kernel),
        "failures": leakage.findings,
        "arrays": arrays,
    }


def _levelled(predict: Predictor, sets: dict[SetName, Windows]) -> Predictor:
    """Where q counts from a record's own mean, so does the prediction: that over the earliest
    set that the record is in, which is the training set if it can be."""
    pending = next(iter(sets.values())).centred.copy()
    offsets = np.zeros(len(pending))
    for windows in sets.values():
        own = np.unique(windows.records)
        if len(own := own[pending[own]]):
            offsets[own] = windows.offsets(predict(windows) - windows.targets)[own]
            pending[own] = False
    return lambda windows: predict(windows) - offsets[windows.records]


def _scores(sets: dict[SetName, Windows], errors: Mapping[SetName, Reals]) -> Scores:
    losses = {name: float(np.mean(each**2)) for name, each in errors.items()}
    spreads = {name: float(each.targets.var(dtype=float)) + 1e-300 for name, each in sets.items()}
    return Scores(losses=losses, r2={name: 1 - losses[name] / spreads[name] for name in sets})


def _summaries(
    prepared: Prepared, sets: dict[SetName, Windows], errors: Mapping[SetName, Reals]
) -> Iterator[RecordSummary]:
    held = [name for name in SETS[2:] if name in sets]
    for number, each in enumerate(prepared.recordings):
        own = np.concatenate([[], *(errors[name][sets[name].records == number] for name in held)])
        yield RecordSummary(
            name=each.name,
            duration=each.duration,
            rms_u=each.u.std(),
            rms_q=each.q.std(),
            mean_u=each.means and each.means[0],
            mean_q=each.means and each.means[1],
            loss=np.mean(own**2) if len(own) else None,
        )


def _time_line(prepared: Prepared) -> dict[str, Variable]:
    """At even times of each record, the position in `SETS` of the window that ends there, or -1."""
    known = prepared.known
    labels = np.full(len(known.u), -1, np.int8)
    for name, windows in prepared.sets.items():
        labels[windows.ends] = SETS.index(name)
    lengths = np.diff([*known.starts, len(labels)])[:, None]
    places = known.starts[:, None] + lengths * np.arange(_SHOWN_PLACES) // _SHOWN_PLACES
    return {"split": Variable(labels[places], ("record", "split.place"))}


def _excerpt(prepared: Prepared, model: Predictor, baseline: Predictor) -> dict[str, Variable]:
    """The start of the judged set, in the record that is forced hardest."""
    windows = prepared.sets[judged_set(prepared.sets)]
    number = max(np.unique(windows.records), key=lambda i: prepared.recordings[i].u.std())
    windows = windows[windows.records == number]
    span = _SHOWN_HISTORIES * max(windows.taps, ceil(5 / (prepared.band * windows.dt)))
    windows = windows[windows.ends < windows.ends[0] + span].at_most(_SHOWN_PLACES)
    time = prepared.recordings[number].start + (windows.ends - windows.starts[number]) * windows.dt
    signals = {"q": windows.targets, "predicted": model(windows), "baseline": baseline(windows)}
    return {"time": Variable(time, ("time",), "s")} | {
        name: Variable(values, ("time",)) for name, values in signals.items()
    }


def cautions(result: Assessment, prepared: Prepared) -> Iterator[str]:
    """What is odd about the records, or about the model's answer to them."""
    for recording in prepared.recordings:
        yield from recording.warnings
    if names := [prepared.recordings[number].name for number in prepared.periodic]:
        yield (
            f"The forcing is periodic in {', '.join(names[:3])}{' and more' * (len(names) > 3)}. "
            "It is like itself under any split, so similarity is not judged there, and held-out "
            "losses there say nothing about other forcing."
        )
    judged = judged_set(result.losses)
    if not result.r2[judged] > 0.3:
        yield (
            f"The model explains little of q (R² {result.r2[judged]:.2g}). The flame may be too "
            "nonlinear for it; or u and q are swapped, on different clocks, or not normalised."
        )
    elif "train" in result.losses and result.losses[judged] > 1.2 * result.baseline.losses[judged]:
        yield f"A linear filter does better than this model on the {judged} set."
    yield from stray_gain(result.describing)


def stray_gain(describing: Describing) -> Iterator[str]:
    if describing.gain_outside_band > 1.2 * describing.gain_inside_band:
        yield (
            f"The model's gain is higher outside the band ({describing.gain_outside_band:.3g}) "
            f"than inside ({describing.gain_inside_band:.3g}), which can wake modes that the flame "
            "would not. Check that the history is long enough, and that q does not lead u."
        )
