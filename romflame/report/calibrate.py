"""The figures of `calibrate`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Reals
from romflame.case.keys import labelled
from romflame.commands.calibrate.result import CalibrateResult, label_of, words
from romflame.page import marks
from romflame.page.drawing import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def drawings(result: CalibrateResult) -> dict[str, Drawing]:
    found = {}
    for name in result.rms:
        caption = f"The measured {words(name)} ±2 standard deviations, and the model's."
        found[name.replace(" ", "_")] = Drawing(caption, partial(_comparison, result, name))
    caption = "Predicted minus measured. Right errors keep 95% of the residuals inside the band."
    found["residuals"] = Drawing(caption, partial(_residuals, result))
    if len(result.parameters) > 1:
        caption = "The two keys that are most correlated, with the region that holds 95%."
        found["pair"] = Drawing(caption, partial(_pair, result))
        found["correlations"] = Drawing("The correlations of the keys.", partial(_matrix, result))
    return found


def _places(result: CalibrateResult) -> tuple[Reals, str]:
    """The rows along the one number that varies between them, or else by position."""
    keys = dict.fromkeys(key for point in result.points for key in point)
    columns = {key: [point.get(key) for point in result.points] for key in keys}
    varied = [key for key, cells in columns.items() if len(set(map(repr, cells))) > 1]
    numeric = [key for key in varied if all(type(cell) is float for cell in columns[key])]
    if len(numeric) == 1:
        return np.array(columns[numeric[0]]), labelled(numeric[0])
    return np.arange(len(result.points), dtype=float), "row of the table, from 0"


def _comparison(result: CalibrateResult, series: str, ax: "Axes") -> None:
    own = [each for each in result.residuals if each.series == series]
    table = np.array([(r.row, r.measured, r.std, r.predicted, r.before) for r in own], float)
    row, measured, std, predicted, before = table[marks.thinned(np.arange(len(own)), 150)].T
    places, label = _places(result)
    x = places[row.astype(int)]
    ax.vlines(x, measured - 2 * std, measured + 2 * std, color="C0", linewidth=1)
    ax.plot(x, measured, "o", color="C0", markersize=4, label="measured")
    ax.plot(x, predicted, "x", color="C1", label="calibrated")
    ax.plot(x, before, "+", color=marks.GREY, label="before")
    ax.set(xlabel=label, ylabel=label_of(series))
    marks.legend(ax)


def _residuals(result: CalibrateResult, ax: "Axes") -> None:
    places, label = _places(result)
    ax.axhspan(-2, 2, color=marks.GREY, alpha=0.15, linewidth=0)
    for colour, name in enumerate(result.rms):
        own = [each for each in result.residuals if each.series == name]
        table = np.array([(r.row, r.predicted - r.measured, r.left_out, r.std) for r in own], float)
        row, fitted, left_out, std = table[marks.thinned(np.arange(len(own)), 150)].T
        x = places[row.astype(int)]
        ax.plot(x, fitted / std, "o", color=f"C{colour}", markersize=4, label=words(name))
        ax.plot(x, left_out / std, "_", color=f"C{colour}")
    ax.plot([], [], "_", color=marks.GREY, label="row left out")
    marks.zero_line(ax)
    ax.set(xlabel=label, ylabel="residual (standard deviations)")
    marks.legend(ax)


def _pair(result: CalibrateResult, ax: "Axes") -> None:
    strengths = np.triu(abs(np.array(result.correlations)) + 1, 1)
    i, j = np.unravel_index(strengths.argmax(), strengths.shape)
    first, second = result.parameters[i], result.parameters[j]
    turn, radius = np.linspace(0, 2 * np.pi, 100), np.sqrt(2 * np.log(20))
    x = first.value + radius * first.std * np.cos(turn)
    y = second.value + radius * second.std * np.cos(turn + np.arccos(result.correlations[i][j]))
    ax.fill(x, y, color="C1", alpha=0.3, linewidth=0, label="95%")
    ax.plot(first.value, second.value, "o", color="C1", label="fitted")
    for other in result.other_optima:
        ax.plot(other.values[first.key], other.values[second.key], "s", color="C3", label="as good")
    ax.set(xlabel=labelled(first.key), ylabel=labelled(second.key))
    ax.locator_params(axis="x", nbins=5)
    marks.legend(ax)


def _matrix(result: CalibrateResult, ax: "Axes") -> None:
    count = len(result.parameters)
    edges = np.arange(count + 1) - 0.5
    cells = ax.pcolormesh(edges, edges, result.correlations, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.figure.colorbar(cells, ax=ax, label="correlation (-)")
    marks.name_ticks(ax, "y", [f"{p.key}: {n}" for n, p in enumerate(result.parameters, 1)])
    marks.name_ticks(ax, "x", range(1, count + 1))
    ax.set(xlabel="number of the key", ylabel="key")
