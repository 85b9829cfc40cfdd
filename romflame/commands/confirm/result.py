"""The result of `confirm`."""

from typing import ClassVar

from pydantic import Field

from romflame.commands.confirm.observations import CONFIDENCE
from romflame.commands.cycles import CycleEstimate
from romflame.commands.force.inlet import inlet_table
from romflame.io.output_folder import Content
from romflame.page.tables import Table
from romflame.results.result import Record, Result


class ForcedRun(Record):
    """One record, and the cycle as it was known once that had been read."""

    name: str
    """The record's name."""
    duration: float
    """In s."""
    plateaus: int
    """The stretches of steady forcing that had settled, and were used."""
    settled: bool
    """Whether q had settled on all of its plateaus."""
    as_asked: bool
    """Whether its u was the forcing that the records before it called for."""
    frequency: float
    """Of the cycle, in Hz."""
    amplitude: float
    """Of the fundamental of u on the cycle."""
    amplitude_lower: float | None = None
    """The lower end of its 99% interval, if there is one yet."""
    amplitude_upper: float | None = None
    """The upper end."""


class ConfirmResult(Result):
    """A limit cycle, corrected by forced runs of the real flame, and the run to make next."""

    kind: ClassVar[str] = "confirm"
    figures: ClassVar[str | None] = "romflame.report.confirm:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("excitation.csv",)

    confirmed: bool
    """Whether the interval of the amplitude lies within the tolerance."""
    frequency: float
    """In Hz."""
    amplitude: float
    """Of the fundamental of u."""
    amplitude_lower: float | None = None
    """The lower end of its 99% interval. None until a record has given one."""
    amplitude_upper: float | None = None
    """The upper end."""
    frequency_lower: float | None = None
    """The lower end of the frequency's 99% interval, in Hz."""
    frequency_upper: float | None = None
    """The upper end, in Hz."""
    tolerance: float
    """The relative half-width of the interval that counts as confirmed."""
    harmonics: dict[str, tuple[float, ...]]
    """The amplitudes of u, q and every probe on the corrected cycle, the fundamental first."""
    predicted: CycleEstimate
    """The cycle of the flame model alone."""
    predicted_harmonics: dict[str, tuple[float, ...]] = Field(repr=False)
    """Its harmonics."""
    alternatives: tuple[CycleEstimate, ...] = ()
    """The model's other stable cycles, which have to be confirmed one by one."""
    runs: tuple[ForcedRun, ...] = ()
    """The records, in the order given."""
    next_duration: float
    """The length in s of the forcing in excitation.csv."""
    remaining_duration: float
    """An estimate of all the forcing still needed, in s, as far as noise decides that."""
    velocity: float | None = None
    """ū in m/s, if excitation.csv holds ū (1 + u) and not u."""

    def files(self) -> dict[str, Content]:
        time, u = (self.arrays[name].values for name in ("time", "u"))
        return {"excitation.csv": inlet_table(time, {"u": u}, self.velocity)}

    def headline(self) -> str:
        cycle = f"a limit cycle at {self.frequency:.5g} Hz, amplitude {self.amplitude:.4g}"
        if self.amplitude_upper:
            cycle += (
                f" ({CONFIDENCE:.0%} interval: {self.amplitude_lower:.4g} to "
                f"{self.amplitude_upper:.4g})"
            )
        if self.confirmed:
            spent = sum(run.duration for run in self.runs)
            return (
                f"Confirmed {cycle}, after {spent:.3g} s of forcing. The model alone gave "
                f"{self.predicted.amplitude:.4g}. No more runs are needed."
            )
        if self.failures:
            return f"Not confirmed. {self.failures[0]}"
        known = "The records so far give" if self.amplitude_upper else "The best estimate is"
        text = (
            f"Not confirmed yet. {known} {cycle}. Force the flame for {self.next_duration:.3g} s "
            "with excitation.csv, then call `confirm` again with all records."
        )
        if self.remaining_duration > 1.5 * self.next_duration:
            text += (
                f" At this level of noise, ±{100 * self.tolerance:g}% will take about "
                f"{self.remaining_duration:.2g} s more."
            )
        return text

    def tables(self) -> list[Table]:
        columns = (
            "record", "duration (s)", "plateaus used", "settled", "u as asked", "frequency (Hz)",
            "amplitude", "lower", "upper",
        )  # fmt: skip
        model = ("the model alone", *[None] * 4, *self.predicted.model_dump().values(), None, None)
        runs = [tuple(run.model_dump().values()) for run in self.runs]
        count = len(self.harmonics["u"])
        tables = [
            Table("The cycle after each run", columns, [model, *runs]),
            Table(
                "Harmonics",
                ("signal", "f", *(f"{k}f" for k in range(2, count + 1))),
                [(name, *sizes) for name, sizes in self.harmonics.items()],
            ),
            Table(
                "Other stable cycles of the model: choose one with --frequency",
                ("frequency (Hz)", "amplitude"),
                [(each.frequency, each.amplitude) for each in self.alternatives],
            ),
        ]
        return [table for table in tables if table.rows]
