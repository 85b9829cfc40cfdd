"""What `train` returns for a table."""

from collections.abc import Callable
from typing import Any, ClassVar

from romflame.page.tables import Table
from romflame.results.result import ModelResult
from romflame.tabular.scores import BySet, TargetScores


class TableTrainResult(ModelResult):
    """An ensemble that was trained on a table, with its scores and its calibration."""

    kind: ClassVar[str] = "train_table"
    figures: ClassVar[str | None] = "romflame.report.train_table:drawings"

    members: int
    """The number of networks for each target."""
    interval: str
    """What the model's intervals are, such as "95%"."""
    losses: BySet
    """The mean squared errors for the first target, in the square of its unit."""
    r2: BySet
    """The coefficients of determination for the first target."""
    targets: tuple[TargetScores, ...]
    """The scores of every target."""
    leakage: dict[str, Any] | None = None
    """None, since a table has no overlapping windows. Results of version 0.1 hold empty fields."""

    def headline(self) -> str:
        held = " and ".join(
            f"{each.coverage.mean:.0%} of {each.points} points of {each.target.bare}"
            for each in self.targets
        )
        return (
            f"Trained {self.members} members. In cross-validation, {held} lie in their "
            f"{self.interval} intervals."
        )

    def tables(self) -> list[Table]:
        def table(title: str, columns: list[str], row: Callable[[TargetScores], Any]) -> Table:
            rows = [(each.target.label(), *row(each)) for each in self.targets]
            return Table(title, ["target", *columns], rows)

        return [
            table(
                "Fit",
                ["points", "scatter", "rms error", "rms error, held out", "R², held out"],
                lambda t: (t.points, t.scatter, *_roots(t.losses), t.r2.validation),
            ),
            table(
                f"Coverage of held-out values by the {self.interval} intervals",
                ["means", "means, uncalibrated", "single repeats", "factor on the spread"],
                lambda t: (*(f"{share:.0%}" for _, share in t.coverage), t.factor),
            ),
            table(
                "Spread of the members",
                ["total", "from measurement", "from initialisation and under-training"],
                lambda t: (value for _, value in t.spread),
            ),
            *(_families_table(each) for each in self.targets if each.families[0].choice),
        ]


def _roots(losses: BySet) -> list[float]:
    return [loss**0.5 for _, loss in losses if loss is not None]


def _families_table(scores: TargetScores) -> Table:
    rows = [
        (*each.choice.values(), each.width, each.misfit, each.excluded) for each in scores.families
    ]
    columns = [*scores.families[0].choice, "interval width", "misfit / scatter", "excluded"]
    return Table(f"Families for {scores.target.label()}, the one kept first", columns, rows)
