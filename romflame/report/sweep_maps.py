"""A sweep's figures over two keys: the stability map, and maps of other figures."""

from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.arrays import Flags, Reals
from romflame.page import marks
from romflame.report.branches import draw_boundaries
from romflame.report.sweep_grid import LABELS, Grid, Key

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import QuadMesh

_COLOURS = {
    "stable": "C0",
    "undetermined": "C8",
    "bistable": "C4",
    "limit_cycle": "C1",
    "quasi_periodic": "C2",
    "irregular": "C5",
    "growing": "C3",
    "diverged": "C6",
    "unsettled": "C8",
    "failed": marks.GREY,
}
_FEWEST_FOR_A_CURVE = 8
_MOST_CELLS = 400
"""Along a side. A page has no more pixels than that."""


def state_map(grid: Grid, across: Key, ax: "Axes") -> None:
    from matplotlib.colors import ListedColormap, to_rgba

    up, down = grid.states[0], grid.states[-1]
    one_way = ((up == "stable") != (down == "stable")) & (up != "failed") & (down != "failed")
    states = np.where(one_way, "bistable", up)
    present = [state for state in _COLOURS if (states == state).any()]
    colours = [to_rgba(_COLOURS[state], 0.3 if state == "stable" else 0.75) for state in present]
    codes = np.select([states == state for state in present], list(range(len(present))))
    scale = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(present) - 0.5}
    _cells(grid, across, codes.astype(float), ax, **scale)
    for state, colour in zip(present, colours, strict=True):
        ax.fill([], [], color=colour, linewidth=0, label=marks.words(state))
    _finish(grid, across, ax)


def figure_map(grid: Grid, across: Key, name: str, ax: "Axes") -> None:
    values = grid.figure(name)[0]
    scale: dict[str, Any] = {"vmin": 0}
    if name == "frequency":
        scale = {"vmin": 0.995 * np.nanmin(values), "vmax": 1.005 * np.nanmax(values)}
    elif name == "growth_rate":
        reach = np.nanmax(abs(values)) or 1.0
        scale = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    elif name == "probability_unstable":
        scale = {"vmin": 0, "vmax": 1}
    ax.figure.colorbar(_cells(grid, across, values, ax, **scale), ax=ax, label=LABELS[name])
    _dots(grid, across, grid.states[0] == "failed", ax, "x", color=marks.GREY, label="failed")
    _finish(grid, across, ax)


def _edges(key: Key, places: Reals) -> Reals:
    x = np.log(places) if key.logarithmic else places
    if x[0] == x[-1]:
        return np.linspace(x[0] - 0.5, x[0] + 0.5, len(x) + 1)
    padded = np.r_[2 * x[0] - x[1], x, 2 * x[-1] - x[-2]]
    middles = (padded[1:] + padded[:-1]) / 2
    return np.asarray(np.exp(middles) if key.logarithmic else middles)


def _cells(grid: Grid, across: Key, values: Reals, ax: "Axes", **scale: Any) -> "QuadMesh":
    rows, columns = (marks.thinned(np.arange(count), _MOST_CELLS) for count in values.shape)
    x, y = _edges(grid.along, grid.along.places[columns]), _edges(across, across.places[rows])
    return ax.pcolormesh(x, y, values[np.ix_(rows, columns)], rasterized=True, **scale)


def _dots(grid: Grid, across: Key, where: Flags, ax: "Axes", shape: str, **style: Any) -> None:
    """A mark on these cells or, where cells are tiny, on one of them in each patch."""
    rows, columns = np.nonzero(where)
    patches = 30 * (20 * rows // where.shape[0]) + 30 * columns // where.shape[1]
    if len(kept := np.unique(patches, return_index=True)[1]):
        ax.plot(grid.along.places[columns[kept]], across.places[rows[kept]], shape, **style)


def _finish(grid: Grid, across: Key, ax: "Axes") -> None:
    if all(key.numeric and len(key) >= _FEWEST_FOR_A_CURVE for key in (grid.along, across)):
        _neutral_curve(grid, across, ax)
    draw_boundaries(grid.result, grid.along.name, across.name, ax)
    style = {"color": "0.15", "markerfacecolor": "white", "markersize": 3.5, "markeredgewidth": 0.6}
    _dots(grid, across, grid.outside[0], ax, "s", label=marks.OUTSIDE, **style)
    grid.along.label(ax, "x")
    across.label(ax, "y")
    marks.legend(ax)


def _neutral_curve(grid: Grid, across: Key, ax: "Axes") -> None:
    growth = grid.figure("growth_rate")[0]
    if (growth < 0).any() and (growth > 0).any():
        rows, columns = (marks.thinned(np.arange(count), 100) for count in growth.shape)
        x, y, z = grid.along.places[columns], across.places[rows], growth[np.ix_(rows, columns)]
        if len(ax.contour(x, y, z, [0], colors="0.15", linewidths=1).get_paths()[0]):
            ax.plot([], [], color="0.15", linewidth=1, label="zero growth rate")
