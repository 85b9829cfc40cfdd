"""What `train` and `validate` say of a flame model, and how they put it."""

from collections.abc import Container

from pydantic import Field

from romflame.learning.describing_function import Describing
from romflame.learning.leakage import Leakage
from romflame.learning.schema import SetName
from romflame.page.tables import Table
from romflame.results.flame_report import FlameReport
from romflame.results.result import Record, Result

BySet = dict[SetName, float]


class Scores(Record):
    losses: BySet
    """The mean squared error of q."""
    r2: BySet


class RecordSummary(Record):
    name: str
    duration: float
    rms_u: float
    rms_q: float
    mean_u: float | None
    """What a raw signal was divided by, like `mean_q`."""
    mean_q: float | None
    loss: float | None
    """Over its windows in the test and reference sets."""


class Assessment(Result):
    """An ensemble is scored by the mean of its members."""

    members: int
    losses: BySet
    """The mean squared error of q."""
    r2: BySet
    baseline: Scores
    """Of the regularised FIR filter, fitted to the training set, or else to the windows scored."""
    leakage: Leakage
    windows: dict[SetName, int]
    dt: float
    taps: int
    history: float
    suggested_history: float | None
    band: float
    """The highest frequency of the forcing, in Hz."""
    amplitude_range: tuple[float, float]
    """The amplitudes of u that training, or else the windows scored, covered."""
    describing: Describing = Field(repr=False)
    records: tuple[RecordSummary, ...] = Field(repr=False)
    flame_report: FlameReport = Field(repr=False)

    def headline(self) -> str:
        judged = judged_set(self.losses)
        factor = self.baseline.losses[judged] / max(self.losses[judged], 1e-300)
        against = "about the same as"
        if not 1 / 1.1 < factor < 1.1:
            side = "smaller" if factor > 1 else "larger"
            against = f"{float(f'{max(factor, 1 / factor):.3g}'):,g} times {side} than"
        score = (
            f"R² is {self.r2[judged]:.4f} on the {judged} set, where the error is {against} that "
            "of a linear filter"
        )
        if not self.leakage.passed:
            return f"The leakage check failed. {score}."
        return f"No leakage. {score}." if self.leakage.similarity else f"{score}."

    def tables(self) -> list[Table]:
        columns = ["set", "windows", "loss", "R²", "FIR loss", "FIR R²", "similarity to training"]
        by_set = (self.windows, self.losses, self.r2, self.baseline.losses, self.baseline.r2)
        sets = [
            (name, *(each[name] for each in by_set), self.leakage.similarity.get(name))
            for name in self.losses
        ]
        columns_of_records = [
            "record", "duration (s)", "rms of u", "rms of q", "mean of u", "mean of q",
            "held-out loss",
        ]  # fmt: skip
        records = [list(each.model_dump().values()) for each in self.records]
        return [
            Table("Sets", columns, sets),
            Table("Model", (), [row for row in self._facts() if row[1] is not None]),
            Table("Records", columns_of_records, records),
        ]

    def _facts(self) -> list[tuple[str, object]]:
        describing, error = self.describing, self.describing.comparison_error
        return [
            ("members", self.members),
            ("path", self.flame_report.path),
            ("step (s)", self.dt),
            ("taps", self.taps),
            ("history (s)", self.history),
            ("history that the impulse response suggests (s)", self.suggested_history),
            ("band of the forcing (Hz)", self.band),
            ("amplitudes covered", self.amplitude_range),
            ("gain at 0 Hz", describing.low_frequency_gain),
            ("largest gain inside the band", describing.gain_inside_band),
            ("largest gain outside the band", describing.gain_outside_band),
            ("error against the reference", None if error is None else f"{error:.1%}"),
            ("samples that sets share", sum(self.leakage.shared_samples.values())),
            ("reference loss over test loss", self.leakage.loss_gap),
        ]


def judged_set(present: Container[SetName]) -> SetName:
    """The set that says most about unseen forcing. The reference set is never shuffled."""
    order: tuple[SetName, ...] = ("reference", "test", "validation", "train")
    return next(name for name in order if name in present)
