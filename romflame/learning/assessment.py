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
    """How well a model predicts q."""

    losses: BySet
    """The mean squared error of q, by set."""
    r2: BySet
    """One less the mean squared error over the variance of q, by set."""


class RecordSummary(Record):
    """One record, and how well the model predicts it."""

    name: str
    """As the training file gives it, or else from its place there."""
    duration: float
    """In s."""
    rms_u: float
    """The rms of u'/ū."""
    rms_q: float
    """The rms of Q'/Q̄."""
    mean_u: float | None
    """What a raw u was divided by."""
    mean_q: float | None
    """What a raw q was divided by."""
    loss: float | None
    """The mean squared error over its windows in the test and reference sets."""


class Assessment(Result):
    """A flame model's scores on records. An ensemble is scored by the mean of its members."""

    members: int
    """How many members the model has."""
    losses: BySet
    """The mean squared error of q, by set."""
    r2: BySet
    """One less the mean squared error over the variance of q, by set."""
    baseline: Scores
    """The scores of the linear filter that best fits the training set, or else all windows."""
    leakage: Leakage
    """The leakage check."""
    windows: dict[SetName, int]
    """How many windows each set has."""
    dt: float
    """The time between taps, in s."""
    taps: int
    """The samples in a history."""
    history: float
    """How far the model looks back, in s."""
    suggested_history: float | None
    """The history in s that the impulse response calls for, if the records show it."""
    band: float
    """The highest frequency of the forcing, in Hz."""
    amplitude_range: tuple[float, float]
    """The amplitudes of u that training, or else the windows scored, covered."""
    describing: Describing = Field(repr=False)
    """Checks of the model's describing function."""
    records: tuple[RecordSummary, ...] = Field(repr=False)
    """A summary of each record."""
    flame_report: FlameReport = Field(repr=False)
    """How the model runs, and what it covers."""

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
