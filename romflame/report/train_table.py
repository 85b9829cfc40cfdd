"""The figures of `train` on a table, for each target."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Reals
from romflame.page.drawing import Drawing
from romflame.page.marks import thinned
from romflame.report.predict import draw_bands, label_axes, sweeps
from romflame.tabular.columns import Column
from romflame.tabular.model import TableModel
from romflame.tabular.result import TableTrainResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def drawings(result: TableTrainResult) -> dict[str, Drawing]:
    model, found = TableModel.load(result.model), dict[str, Drawing]()
    for index, scores in enumerate(result.targets):
        figures, name = _Figures(result, model, index), scores.target.bare
        own = {
            "fit": Drawing(
                f"{name}: measured means, and the intervals ({result.interval}) for the mean, "
                "dark, and for a new observation, light.",
                figures.fit,
            ),
            "errors": Drawing(
                f"{name}: each point's error while it was held out, with two standard errors of "
                "its measured mean.",
                figures.errors,
            ),
            "spread": Drawing(f"{name}: the two parts of the members' spread.", figures.spread),
            "families": Drawing(f"{name}: the families that were tried.", figures.families),
        }
        if not sweeps(figures.columns, figures.values("inputs"))[1]:
            del own["fit"]
        if not scores.families[0].choice:
            del own["families"]
        found |= {f"{name} {key}" if index else key: each for key, each in own.items()}
    return found


@dataclass(frozen=True)
class _Figures:
    result: TableTrainResult
    model: TableModel
    index: int

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.model.targets[self.index].columns

    @property
    def target(self) -> Column:
        return self.model.targets[self.index].target

    def values(self, name: str) -> Reals:
        return self.result.arrays[f"{name}_{self.index}"].values

    def fit(self, ax: "Axes") -> None:
        inputs = self.values("inputs")
        along, found = sweeps(self.columns, inputs)
        spaced = np.geomspace if self.columns[along].logarithmic else np.linspace
        for number, (label, rows) in enumerate(found):
            x, queries = inputs[rows, along], np.tile(inputs[rows[0]], (200, 1))
            queries[:, along] = spaced(x[0], x[-1], len(queries))
            (estimate,) = self.model.estimates(queries, [self.index])
            draw_bands(ax, queries[:, along], estimate, f"C{number}", label)
            ax.plot(x, self.values("measured")[rows], f"C{number}o", markersize=2.5)
        label_axes(ax, self.columns[along], self.target.label())

    def errors(self, ax: "Axes") -> None:
        measured = self.values("measured")
        rows = thinned(np.argsort(measured))
        error, noise = self.values("held_out") - measured, 2 * self.values("standard_error")
        ax.axhline(0, color="0.5", linewidth=0.8)
        ax.errorbar(measured[rows], error[rows], noise[rows], fmt="C0o", ms=3, elinewidth=0.6)
        ax.set(xlabel=self.target.label(), ylabel=self.target.label("error"))

    def spread(self, ax: "Axes") -> None:
        inputs = self.values("inputs")
        along, _ = sweeps(self.columns, inputs)
        rows = thinned(np.argsort(inputs[:, along]))
        for key, style, label in (
            ("std_measurement", "C0o", "measurement"),
            ("std_training", "C1s", "initialisation and under-training"),
        ):
            ax.plot(inputs[rows, along], self.values(key)[rows], style, markersize=3, label=label)
        ax.set_ylim(bottom=0)
        label_axes(ax, self.columns[along], self.target.label("std"))

    def families(self, ax: "Axes") -> None:
        families = self.result.targets[self.index].families
        for chosen, style, label in (
            ([each for each in families if not each.excluded], "C0o", "fits the data"),
            ([each for each in families if each.excluded], "C3x", "excluded"),
            (families[:1], "C1*", ", ".join(f"{k} {v}" for k, v in families[0].choice.items())),
        ):
            if chosen:
                points = np.array([(each.misfit, each.width) for each in chosen])
                ax.plot(*points.T, style, markersize=12 if "*" in style else 5, label=label)
        ax.axvline(1, color="0.5", linewidth=0.8)
        ax.set(xlabel="misfit / scatter", ylabel=self.target.label("interval width"))
        ax.legend(fontsize="small")
