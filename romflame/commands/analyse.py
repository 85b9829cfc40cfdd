"""`analyse`: the verdict on a measured or CFD signal, from the same code that judges a run."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from romflame.arrays import Reals
from romflame.case.reference import Recording, Reference
from romflame.errors import InputError, choices, located
from romflame.hooks import Registry, installed_registry
from romflame.io import Signal, Variable, checked_step, read_signal
from romflame.io.result_file import is_store
from romflame.page.tables import Table
from romflame.provenance import Provenance, file_hashes
from romflame.results.agreement import Agreement, against_reference, complaints
from romflame.results.oscillation import OscillationResult, measured
from romflame.results.result import Record, load_result
from romflame.settings import given_keys, validated
from romflame.signals.growth_rate import Method, Undecided
from romflame.signals.linear_growth import linear_growth
from romflame.signals.recorded import Ended, RecordVerdict, judge_record
from romflame.timedomain.recorder import MOST_SAMPLES


class EndedCycle(Record):
    """A steady oscillation that stopped before the record did."""

    frequency: float
    """In Hz."""
    amplitude: float
    """The peak value at the fundamental, in the units of the signal."""
    time: float
    """When it stopped, in s from the start of the window."""


class AnalyseResult(OscillationResult):
    """The verdict on a recorded signal, in the signal's own units."""

    kind: ClassVar[str] = "analyse"
    figures: ClassVar[str | None] = "romflame.report.analyse:drawings"

    rms: float
    """Of the whole window, about its mean."""
    growth_rate_interval: tuple[float, float] | None = None
    """The 95% interval of `growth_rate`, in 1/s."""
    growth_rate_method: Method | None = None
    """What it was found from: a ring-down or an onset, or the noise of a stable mode or a cycle."""
    growth_rate_undecided: str | None = None
    """Why the record cannot tell the growth rate, if it cannot."""
    frequency_std: float | None = None
    """The standard deviation of `frequency` in Hz, from the same fit as the growth rate."""
    ended: EndedCycle | None = None
    """A steady oscillation that stopped before the record did."""
    caveats: tuple[str, ...] = ()
    """What the headline adds, such as a loud line that was left out."""

    def headline(self) -> str:
        text = self._verdict()
        is_said = self.growth_rate_method == "transient" and self.state != "limit_cycle"
        if self.growth_rate_interval and not is_said:
            low, high = self.growth_rate_interval
            if self.state != "stable":
                text += f" Its growth rate at rest is {self.growth_rate:.3g} 1/s."
            text = f"{text[:-1]} (95%: {low:.3g} to {high:.3g})."
        return " ".join([text, *self.caveats])

    def tables(self) -> list[Table]:
        verdict, *others = super().tables()
        rows = list(verdict.rows)
        if self.growth_rate_method:
            rows.append(("growth rate, 95% interval (1/s)", self.growth_rate_interval))
            rows.append(("growth rate found from", self.growth_rate_method.replace("_", " ")))
        elif self.growth_rate_undecided:
            rows.append(("no growth rate, because", self.growth_rate_undecided))
        return [verdict._replace(rows=rows), *others]

    def _verdict(self) -> str:
        if not (cycle := self.ended):
            return super().headline()
        rate = (
            "" if self.growth_rate is None else f", at a growth rate of {self.growth_rate:.4g} 1/s"
        )
        return (
            f"Stable at the end. A steady oscillation at {cycle.frequency:.5g} Hz, amplitude "
            f"{cycle.amplitude:.4g}, stopped after {cycle.time:.3g} s{rate}."
        )


def analyse(
    source: str | Path | Recording | ArrayLike,
    *,
    harmonics: int = 5,
    against: OscillationResult | str | Path | None = None,
    against_probe: str | None = None,
    registry: Registry | None = None,
    **keys: Any,
) -> AnalyseResult:
    """Give the verdict on a measured or CFD signal, with its linear growth rate.

    The growth rate σ comes from a ring-down or an onset, if the record holds one. Otherwise it
    comes from the noise: from the correlation exp(σ τ) of a stable mode, or from the drift and
    diffusion of a limit cycle's amplitude.

    Parameters
    ----------
    source
        A data file, a `Recording`, or an array of samples.
    harmonics
        How many harmonics to report, the fundamental included.
    against
        The result of a run, or its file, to compare with this signal.
    against_probe
        The signal of that run to compare: "u", "q" or the name of a probe.
    registry
        The plugins whose file readers are used. By default, those that are installed.
    **keys
        The keys of a `Recording`, such as `column`, `dt` (s), `start` and `stop` (s), `scale` and
        `band` (Hz). For an array, `time` may be an array of time stamps in s.

    Returns
    -------
    AnalyseResult
        The state, frequency, amplitude, harmonics and growth rate, in the signal's own units.
    """
    from scipy.linalg import norm  # which does not overflow on a record that blew up

    if not 1 <= harmonics <= 32:
        raise InputError(f"harmonics: expected 1 to 32, found {harmonics}")
    if isinstance(source, str | Path | Recording):
        given = given_keys(source) if isinstance(source, Recording) else {"path": source}
        recording = validated(Recording, given | keys)
        signal, place = _read(recording, registry or installed_registry()), recording.path
    else:
        time = keys.pop("time", None)
        recording, place = validated(Recording, keys | {"path": "."}), None
        signal = _from_array(source, time, recording)
    with located(place):
        values, dt = recording.samples(signal)
    # Names become those of variables in the result file.
    name = signal.name.replace("/", " ").strip()
    if name.isdecimal() or name in ("signal", "time", "harmonic", "harmonics", "."):
        name = "recorded"
    reading = judge_record(values, dt)
    fields, arrays = measured(reading.verdict, {name: reading.signal}, dt, harmonics)
    growth, notes = _growth(reading, dt)
    kept = values[-MOST_SAMPLES:]
    time = recording.start + (np.arange(len(kept)) + len(values) - len(kept)) * dt
    arrays["time"] = Variable(time, ("time",), "s")
    arrays[name] = Variable(kept, ("time",), signal.unit or "as recorded")
    settings = recording.model_dump(mode="json", exclude=None if place else {"path"})
    result = AnalyseResult(
        **fields | growth,
        duration=len(values) * dt,
        rms=float(norm(values - values.mean()) / np.sqrt(len(values))),
        ended=EndedCycle(**reading.ended._asdict()) if reading.ended else None,
        caveats=reading.caveats,
        warnings=(*reading.notes, *notes, *_ended_note(reading.ended)),
        provenance=Provenance(settings=settings, files=file_hashes(signal.files)),
        arrays=arrays,
    )
    if against is None:
        return result
    checks = _held_to(result, against, against_probe)
    return result.model_copy(update={"reference": checks, "failures": tuple(complaints(checks))})


def _growth(reading: RecordVerdict, dt: float) -> tuple[dict[str, Any], list[str]]:
    """The fields of the result that describe the growth rate, and any warning about it."""
    try:
        found = linear_growth(reading, dt)
    except Undecided as reason:
        refused = {"growth_rate": None} if reading.transient else {}
        return refused | {"growth_rate_undecided": str(reason)}, []
    fields = {
        "growth_rate": found.value,
        "growth_rate_interval": found.interval,
        "growth_rate_method": found.method,
        "frequency_std": found.frequency_error,
    }
    if reading.verdict.state == "stable":
        fields["frequency"] = found.frequency
    return fields, [found.note] if found.note else []


def _ended_note(cycle: Ended | None) -> list[str]:
    if cycle is None:
        return []
    return [
        f"The record holds a limit cycle or a forced oscillation that was switched off after "
        f"{cycle.time:.3g} s. Judge that part with stop = {cycle.time:.3g}."
    ]


def _read(recording: Recording, registry: Registry) -> Signal:
    """Of romflame's own runs, by default the signal that was judged, and only its unbroken end."""
    result = load_result(recording.path) if is_store(recording.path) else None
    if not isinstance(result, OscillationResult):
        return read_signal(recording, registry.readers)
    name = str(recording.column or recording.probe or result.judged)
    if name not in result.signals:
        raise InputError(f"{recording.path}: found no {name!r}; {choices(name, result.signals)}")
    first = max(np.flatnonzero(np.diff(result.time) > 1.5 * result.dt) + 1, default=0)
    values, unit = result.signals[name][first:] * recording.scale, result.arrays[name].units
    unit_left = unit if recording.scale == 1 else None
    return Signal(result.time[first:], values, result.dt, unit_left, name, (recording.path,))


def _from_array(source: ArrayLike, time: ArrayLike | None, recording: Recording) -> Signal:
    values = np.asarray(source, float) * recording.scale
    if values.ndim != 1 or len(values) < 2:
        raise InputError(f"expected one signal, found an array of shape {values.shape}")
    if not np.isfinite(values).all():
        raise InputError(f"sample {np.isfinite(values).argmin()} is NaN or infinite")
    stamps: Reals
    if time is not None:
        stamps = np.asarray(time, float)
        if stamps.shape != values.shape:
            raise InputError(f"time: expected {len(values)} values, found {stamps.shape}")
        dt = checked_step(stamps, recording.dt, lambda i: f"time[{i}]")
    elif recording.dt:
        stamps, dt = np.arange(len(values)) * recording.dt, recording.dt
    else:
        raise InputError("an array needs `dt`, or `time` with a stamp for each sample")
    return Signal(stamps, values, dt, None, "recorded", ())


def _held_to(
    recorded: AnalyseResult, prediction: OscillationResult | str | Path, probe: str | None
) -> tuple[Agreement, ...]:
    run = prediction if isinstance(prediction, OscillationResult) else load_result(prediction)
    if not isinstance(run, OscillationResult):
        raise InputError(f"{prediction}: expected the result of a run, found that of {run.kind}")
    known = [*(run.harmonics or ["u", "q", *run.signals])]
    if probe not in known:
        raise InputError(
            f"name the simulated signal to compare with; {choices(probe or '', known)}"
        )
    amplitudes = next(iter((recorded.harmonics or {}).values()), ())
    shown = Reference.shown_by(recorded.state, recorded.frequency, amplitudes)
    return against_reference(run, Reference(probe=probe, **shown))
