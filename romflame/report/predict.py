"""The figures of `predict`: each target with its bands."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from romflame.arrays import Integers, Reals
from romflame.commands.predict import Prediction, PredictResult
from romflame.page.drawing import Drawing
from romflame.page.marks import thinned
from romflame.tabular.columns import Column
from romflame.tabular.model import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 6


class Sweep(NamedTuple):
    """Rows that differ in one input only, in its order."""

    label: str
    rows: Integers


def sweeps(columns: Sequence[Column], inputs: Reals) -> tuple[int, list[Sweep]]:
    """The input with the most values, and some sweeps along it: none if the rows are scattered."""
    along = int(np.argmax([len(np.unique(values)) for values in inputs.T]))
    fixed, group = np.unique(np.delete(inputs, along, axis=1), axis=0, return_inverse=True)
    if len(inputs) < 3 * len(fixed):
        return along, []
    others, found = [*columns[:along], *columns[along + 1 :]], []
    for index in thinned(np.arange(len(fixed)), MOST_CURVES):
        rows = np.flatnonzero(group == index)
        parts = zip(others, fixed[index], strict=True)
        label = ", ".join(f"{c.bare} {value:g} {c.unit or ''}".strip() for c, value in parts)
        found.append(Sweep(label, thinned(rows[np.argsort(inputs[rows, along])])))
    return along, found


def draw_bands(ax: "Axes", x: Reals, estimate: Estimate, colour: str, label: str) -> None:
    style = {"color": colour, "linewidth": 0}
    ax.fill_between(x, estimate.observation_lower, estimate.observation_upper, alpha=0.12, **style)  # type: ignore[arg-type]
    ax.fill_between(x, estimate.lower, estimate.upper, alpha=0.35, **style)  # type: ignore[arg-type]
    ax.plot(x, estimate.mean, color=colour, linewidth=1, label=label)


def label_axes(ax: "Axes", along: Column | None, y: str) -> None:
    ax.set(xlabel=along.label() if along else "row", ylabel=y)
    if along and along.logarithmic:
        ax.set_xscale("log")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small")


def drawings(result: PredictResult) -> dict[str, Drawing]:
    return {
        each.target.bare: Drawing(
            f"{each.target.bare}, with the intervals ({result.interval}) for its mean, dark, and "
            "for a new observation, light.",
            partial(_prediction, result, each),
            wide=len(result.predictions) == 1,
        )
        for each in result.predictions
    }


def _prediction(result: PredictResult, prediction: Prediction, ax: "Axes") -> None:
    whole = Estimate(*(np.array(getattr(prediction, key)) for key in Estimate._fields))
    inputs = result.arrays["inputs"].values
    along, found = sweeps(result.inputs, inputs)
    x = inputs[:, along] if found else np.arange(1.0, len(inputs) + 1)
    for index, (label, rows) in enumerate(found):
        draw_bands(ax, x[rows], whole.at(rows), f"C{index}", label)
    rows = np.concatenate([each.rows for each in found] or [thinned(np.arange(len(x)))])
    if not found:
        for lower, upper, alpha in ((*whole[4:6], 0.25), (*whole[2:4], 0.8)):
            ax.vlines(x[rows], lower[rows], upper[rows], "C0", linewidth=3, alpha=alpha)
        ax.plot(x[rows], whole.mean[rows], "C0o", markersize=4)
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    if len(beyond := rows[whole.outside[rows]]):
        ax.plot(x[beyond], whole.mean[beyond], "x", color="0.3", label="outside the training range")
    label_axes(ax, result.inputs[along] if found else None, prediction.target.label())
