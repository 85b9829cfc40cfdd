"""The result of `force`."""

from typing import TYPE_CHECKING, Any, ClassVar

from romflame.commands.force.inlet import inlet_table
from romflame.errors import InputError
from romflame.io.output_folder import Content
from romflame.page.tables import Table
from romflame.results.flame_report import FlameReport
from romflame.results.result import Record, Result

if TYPE_CHECKING:
    import pandas as pd

_RECORD = '[[records]]\npath = "force.h5"\nu = "{u}"\nq = "{q}"\nnormalised = true\n'


class ForcedRecord(Record):
    """One record that `force` made."""

    u: str
    """The name of its u in the result's arrays and files."""
    q: str | None
    """The name of its q, if a flame was driven."""
    amplitude: float
    """The peak of u."""
    frequency: float | None
    """Of a sine, in Hz."""
    crest_factor: float
    """The peak of u over its rms."""
    q_rms: float | None
    """The rms of q, if a flame was driven."""


class ForceResult(Result):
    """Forcing signals u, and a flame's answers q. `arrays` holds `time`, `u0`, `q0` and so on."""

    kind: ClassVar[str] = "force"
    figures: ClassVar[str | None] = "romflame.report.force:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("excitation.csv", "records.toml")

    records: tuple[ForcedRecord, ...]
    """A summary of each record."""
    band: tuple[float, float] | None
    """Of broadband forcing, or of the designed tone, in Hz."""
    dt: float
    """The step in s."""
    duration: float
    """Of each record, in s."""
    seed: int
    """Of the random phases."""
    velocity: float | None = None
    """ū in m/s, if the table for an inlet holds ū (1 + u) and not u."""
    flame: FlameReport | None = None
    """The flame that was driven, if any."""
    budget: float | None = None
    """The total time in s, if romflame designed the forcing."""
    highest_frequency: float | None = None
    """In Hz, up to where the harmonics and the noise of designed forcing reach."""
    reasons: tuple[str, ...] = ()
    """Where designed forcing spends its time, and why."""

    def files(self) -> dict[str, Content]:
        signals = {record.u: self.arrays[record.u].values for record in self.records}
        inlet = inlet_table(self.arrays["time"].values, signals, self.velocity)
        files: dict[str, Content] = {"excitation.csv": inlet}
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
        """The time and every signal, as columns."""
        import pandas as pd

        return pd.DataFrame({name: array.values for name, array in self.arrays.items()})

    def headline(self) -> str:
        count = len(self.records)
        kind = "broadband from {:g} to {:g} Hz".format(*self.band) if self.band else "sines"
        if self.budget and self.band:
            kind = "weak noise, then a tone that wanders up to {1:g} Hz".format(*self.band)
        if self.band and self.band[1] < (self.highest_frequency or 0):
            kind += f" with harmonics up to {self.highest_frequency:g} Hz"
        driven = f"through the flame {self.flame.model!r}" if self.flame else "without a flame"
        summary = (
            f"{count} record{'s' * (count > 1)} of {self.duration:.4g} s in steps of "
            f"{self.dt:.4g} s: {kind}, {driven}."
        )
        return " ".join([summary, *self.reasons])

    def tables(self) -> list[Table]:
        columns = ("u", "q", "amplitude", "frequency (Hz)", "crest factor", "rms of q")
        rows = [list(record.model_dump().values()) for record in self.records]
        flame = [self.flame.table(self.flame.model)] if self.flame else []
        return [Table("Records", columns, rows), *flame]
