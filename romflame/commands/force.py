"""`force`: drive a flame with sines or broadband, for training or for the inlet of a CFD run."""

from math import ceil
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from romflame.arrays import Progress, Reals
from romflame.case.load import FlameLike, resolve_flame
from romflame.case.schema import CaseLike
from romflame.errors import InputError
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.traits import Traits
from romflame.hooks import Registry
from romflame.io import Variable, csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table
from romflame.provenance import Provenance
from romflame.results.flame_report import FlameReport, outside_band, outside_range
from romflame.results.result import Record, Result, distinct
from romflame.settings import NonNegative, Overrides, Positive, Settings, validated
from romflame.signals.excitation import broadband

if TYPE_CHECKING:
    import pandas as pd

MOST_SAMPLES = 100_000_000
MOST_RECORDS = 1000
_RECORD = '[[records]]\npath = "force.h5"\nu = "{u}"\nq = "{q}"\nnormalised = true\n'
_Several = Annotated[tuple[Positive, ...], Field(min_length=1)]


class _Forcing(Settings):
    amplitude: _Several = (0.1,)
    frequency: _Several | None = None
    band: tuple[NonNegative, Positive] | None = None
    duration: Positive | None = None
    dt: Positive | None = None
    seed: Annotated[int, Field(ge=0)] = 0
    velocity: Positive | None = None


class ForcedRecord(Record):
    u: str
    """The name of its u in the result's arrays and files."""
    q: str | None
    amplitude: float
    """The peak of u."""
    frequency: float | None
    """Of a sine, in Hz."""
    crest_factor: float
    """The peak of u over its rms."""
    q_rms: float | None


class ForceResult(Result):
    kind: ClassVar[str] = "force"
    figures: ClassVar[str | None] = "romflame.report.force:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("excitation.csv", "records.toml")

    records: tuple[ForcedRecord, ...]
    band: tuple[float, float] | None
    """Of broadband forcing, in Hz."""
    dt: float
    duration: float
    seed: int
    velocity: float | None = None
    """ū in m/s, if the table for an inlet holds ū (1 + u) and not u."""
    flame: FlameReport | None = None

    def files(self) -> dict[str, Content]:
        # Rounding shortens the table, and leaves more digits than a solver resolves.
        inlet = {"time [s]": self.arrays["time"].values.round(15)}
        for name in (record.u for record in self.records):
            u = self.arrays[name].values
            values = self.velocity * (1 + u) if self.velocity else u
            inlet[f"{name} [m/s]" if self.velocity else name] = values.round(12)
        files: dict[str, Content] = {"excitation.csv": csv_text(inlet)}
        if self.flame:
            tables = (_RECORD.format(u=record.u, q=record.q) for record in self.records)
            files["records.toml"] = "\n".join(tables)
        return files

    def record_tables(self) -> list[dict[str, Any]]:
        """The records, as `train` takes them."""
        if self.flame is None:
            raise InputError("this result of `force` holds only u; force a flame to get q as well")
        return [
            {"u": self.arrays[each.u].values, "q": self.arrays[str(each.q)].values}
            | {"dt": self.dt, "normalised": True}
            for each in self.records
        ]

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({name: array.values for name, array in self.arrays.items()})

    def headline(self) -> str:
        count = len(self.records)
        kind = "broadband from {:g} to {:g} Hz".format(*self.band) if self.band else "sines"
        driven = f"through the flame {self.flame.model!r}" if self.flame else "without a flame"
        return (
            f"{count} record{'s' * (count > 1)} of {self.duration:.4g} s in steps of "
            f"{self.dt:.4g} s: {kind}, {driven}."
        )

    def tables(self) -> list[Table]:
        columns = ("u", "q", "amplitude", "frequency (Hz)", "crest factor", "rms of q")
        rows = [list(record.model_dump().values()) for record in self.records]
        flame = [self.flame.table(self.flame.model)] if self.flame else []
        return [Table("Records", columns, rows), *flame]


def force(
    case: CaseLike | FlameLike | None = None,
    frequency: ArrayLike | None = None,
    amplitude: ArrayLike | None = None,
    flame: str | None = None,
    overrides: Overrides | None = None,
    *,
    band: ArrayLike | None = None,
    duration: float | None = None,
    dt: float | None = None,
    seed: int = 0,
    velocity: float | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> ForceResult:
    """Drive a flame from rest: a record for each peak amplitude of u, and each sine's frequency.

    Without frequencies the forcing is broadband up to `band`, or over (lowest, highest), in Hz;
    by default over the flame's own. Without a `case`, only the excitation is made.
    """
    if case is None and (flame or overrides):
        raise InputError("a flame or a setting is given, but no case")
    model, name, provenance = (
        (None, "", Provenance())
        if case is None
        else resolve_flame(case, flame, overrides, registry)
    )
    traits = model.traits if model else Traits(memory=0)
    lists = {"frequency": frequency, "amplitude": amplitude, "band": band}
    keys = {key: np.ravel(values).tolist() for key, values in lists.items() if values is not None}
    if len(keys.get("band", ())) == 1:
        keys["band"].insert(0, 0.0)
    keys |= {"duration": duration, "dt": dt, "seed": seed, "velocity": velocity}
    forcing = validated(_Forcing, keys)
    span = _span(forcing, traits)
    samples, dt = _time_grid(forcing, span, traits)
    time, kernel = np.arange(samples) * dt, model.stepped(dt) if model else None
    arrays, records = {"time": Variable(time, ("time",), "s")}, list[ForcedRecord]()
    wanted = [(a, f) for a in forcing.amplitude for f in forcing.frequency or [None]]
    for number, (peak, sine) in enumerate(wanted):
        random = np.random.default_rng([seed, number])
        u = peak * (
            np.sin(2 * np.pi * sine * time) if sine else broadband(span, samples, dt, random)
        )
        q = _answer(kernel, u, dt, peak) if kernel else None
        records.append(
            ForcedRecord(
                u=f"u{number}",
                q=None if q is None else f"q{number}",
                amplitude=peak,
                frequency=sine,
                crest_factor=peak / _rms(u),
                q_rms=None if q is None else _rms(q),
            )
        )
        arrays[f"u{number}"] = Variable(u, ("time",))
        if q is not None:
            arrays[f"q{number}"] = Variable(q, ("time",))
        if progress:
            progress(number + 1, len(wanted))
    cautions = [outside_band(name, traits, value) for value in forcing.frequency or span[1:]]
    cautions += [outside_range(name, traits, value) for value in forcing.amplitude]
    return ForceResult(
        records=tuple(records),
        band=None if forcing.frequency else span,
        dt=dt,
        duration=samples * dt,
        seed=seed,
        velocity=velocity,
        flame=FlameReport.of(name, traits, kernel) if kernel else None,
        warnings=distinct(*traits.warnings, *cautions),
        provenance=provenance.with_settings(force=forcing.model_dump(mode="json")),
        arrays=arrays,
    )


def _span(forcing: _Forcing, traits: Traits) -> tuple[float, float]:
    """The lowest and the highest frequency that is forced."""
    if forcing.frequency and forcing.band:
        raise InputError("expected one of frequency, for sines, and band, found both")
    if forcing.frequency:
        return min(forcing.frequency), max(forcing.frequency)
    if not forcing.band:
        if not traits.band:
            raise InputError("expected a band, or a frequency for sines: no flame states its own")
        return traits.lowest_frequency, traits.band
    if forcing.band[0] >= forcing.band[1]:
        raise InputError(f"band: expected the lower frequency first, found {list(forcing.band)}")
    return forcing.band


def _time_grid(forcing: _Forcing, span: tuple[float, float], traits: Traits) -> tuple[int, float]:
    # A flame's own step spares the change of rate, as long as it resolves the harmonics of q.
    own = traits.dt if traits.dt and traits.dt * span[1] <= 1 / 16 else None
    dt = forcing.dt or own or 1 / (32 * span[1])
    if dt * span[1] > 1 / 4:
        raise InputError(
            f"dt: expected at most {1 / (4 * span[1]):.3g} s, which is 4 steps to a period at "
            f"{span[1]:g} Hz, found {dt:g}"
        )
    duration = forcing.duration or (traits.memory + 20 / span[0] if forcing.frequency else 1.0)
    records = len(forcing.amplitude) * len(forcing.frequency or [0])
    if records > MOST_RECORDS or not 4 <= duration / dt <= MOST_SAMPLES / records:
        raise InputError(
            f"expected at most {MOST_RECORDS} records of at least 4 samples, and {MOST_SAMPLES:,} "
            f"samples in all, found {records} of {duration / dt:.3g} (a duration of {duration:g} s "
            f"with dt = {dt:g} s)"
        )
    return ceil(duration / dt - 1e-6), dt


def _answer(kernel: Kernel, u: Reals, dt: float, amplitude: float) -> Reals:
    q = Runner([kernel]).drive(u)
    if not np.isfinite(q).all():
        raise InputError(
            f"the flame model gives NaN or infinity at t = {np.isfinite(q).argmin() * dt:g} s "
            f"and amplitude {amplitude:g}"
        )
    return q


def _rms(signal: Reals) -> float:
    return float(np.sqrt(signal @ signal / len(signal)))
