"""A sweep's figures along one key: bifurcation diagrams, and their like for other figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from romflame.arrays import Flags, Integers, Reals
from romflame.commands.sweep.diagram import Bifurcation
from romflame.commands.sweep.result import SweepPoint
from romflame.freqdomain.same_mode import mode_gap
from romflame.page import marks
from romflame.page.marks import GREY, thinned
from romflame.report.branches import draw_rest, is_on_line, mark_bifurcations, stretches
from romflame.report.sweep_grid import LABELS, Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 6
_MOST_DOTS = 50
_NOT_PERIODIC = {"quasi_periodic": "D", "irregular": "*", "unsettled": "p"}
_REST_IS_STABLE = {"stable": True, "bistable": True, "limit_cycle": False, "growing": False}


def draw_lines(grid: Grid, name: str, ax: "Axes") -> None:
    values = grid.figure(name)
    if name == "amplitude":
        values[np.isnan(values) & (grid.states == "stable")] = 0
    rows = thinned(np.arange(values.shape[1]), MOST_CURVES // len(values))
    curves = []
    for index, row in enumerate(rows):
        for way in range(len(values)):
            label = grid.across.text(row) if grid.across else ""
            if grid.both_ways:
                label = f"{label}, {('up', 'down')[way]}".removeprefix(", ")
            colour = f"C{index if grid.across else way}"
            curves.append(_Curve(grid, way, row, values[way, row], name, colour, label, ax))
    for step in (_Curve.draw, _Curve.mark):  # so that the legend lists all curves first
        for curve in curves:
            step(curve)
    ax.set_ylabel(LABELS[name])
    ax.update_datalim([(x, 0) for x in grid.along.places[[0, -1]]], updatey=False)
    ax.autoscale_view()
    grid.along.label(ax, "x")
    if name == "growth_rate":
        marks.zero_line(ax)
    elif name == "frequency":
        marks.at_least(ax, "y")
    elif name == "probability_unstable":
        ax.set_ylim(-0.04, 1.04)
    else:
        marks.from_zero(ax)
    marks.legend(ax)


@dataclass(frozen=True)
class _Curve:
    """One row of the grid, in one direction."""

    grid: Grid
    way: int
    row: int
    y: Reals
    name: str
    colour: str
    label: str
    ax: "Axes"

    @property
    def x(self) -> Reals:
        return self.grid.along.places

    @property
    def points(self) -> Sequence[SweepPoint]:
        return self.grid.points[self.way, self.row]  # type: ignore[no-any-return]

    @property
    def states(self) -> NDArray[np.str_]:
        return self.grid.states[self.way, self.row]  # type: ignore[no-any-return]

    @property
    def has_branches(self) -> bool:
        return self.grid.result.over == "cycles" and self.name != "threshold"

    def draw(self) -> None:
        over = self.grid.result.over
        if self.has_branches:
            self._branches()
        else:
            self._line()
        if over == "uncertainty":
            self._band()
        elif over == "modes" and not self.grid.across:
            self._other_modes()

    def mark(self) -> None:
        """The points that are not what the line suggests."""
        y, states = self.y, self.states
        if self.has_branches:
            mark_bifurcations(self._bifurcations, self.grid.along.name, self.name, self.ax)
            for rank in range(max(len(self.points[i].cycles or ()) for i in self._some)):
                self._mark(self._beyond(rank), True, "s", marks.OUTSIDE, **marks.OUT_OF_RANGE)
        else:
            outside = self.grid.outside[self.way, self.row]
            self._mark(y, outside, "s", marks.OUTSIDE, **marks.OUT_OF_RANGE)
        for state, shape in _NOT_PERIODIC.items():
            self._mark(y, states == state, shape, marks.words(state), color="C4", markersize=7)
        edge = {"transform": self.ax.get_xaxis_transform(), "clip_on": False}
        self._mark(np.zeros(len(y)), states == "failed", "x", "failed", color="C3", **edge)
        if self.name == "amplitude":
            label = "no stable cycle" if self.has_branches else "keeps growing"
            unbounded = np.isin(states, marks.UNBOUNDED) & np.isnan(y)
            self._mark(np.full(len(y), 0.98), unbounded, "^", label, color=self.colour, **edge)

    def _style(self, dashed: bool = False) -> dict[str, Any]:
        along, marker = self.grid.along, "o"
        if self.grid.both_ways:
            rising = along.order[0] <= along.order[-1]
            marker = ">" if rising != bool(self.way) else "<"
        return {
            "color": self.colour,
            "linestyle": ("--" if dashed else "-") if along.numeric else "none",
            "marker": marker,
            "markersize": 4 if marker == "o" and along.numeric else 6,
            "fillstyle": "none" if dashed else "full",
        }

    def _plot(self, x: Reals, y: Reals, label: str, dashed: bool = False) -> None:
        """Where points are too many to mark, those are marked that no line would show."""
        style = self._style(dashed)
        if len(self.x) > _MOST_DOTS and self.grid.along.numeric:
            known = np.pad(np.isfinite(y), 1)
            dots = thinned(np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:]))
            arrows = thinned(np.arange(len(y)), 12 * self.grid.both_ways)
            style["markevery"] = [*dots, *arrows]
        self.ax.plot(x, y, label=label, **style)

    def _line(self) -> None:
        kept = marks.extremes(self.y)
        x, y = self.x[kept], self.y[kept]
        if self.name == "frequency":
            jumps = np.flatnonzero(mode_gap(y[:-1], y[1:]) > 2) + 1
            x, y = np.insert(x, jumps, np.nan), np.insert(y, jumps, np.nan)
        alone = "least stable mode" if self.grid.result.over == "modes" else ""
        self._plot(x, y, self.label or alone, dashed=bool(self.way))

    def _mark(self, y: Reals, where: Flags | bool, shape: str, label: str, **style: Any) -> None:
        """Where points are dense, one mark stands for all those near it."""
        found = np.flatnonzero(where & np.isfinite(y))
        if len(kept := found[np.unique(_MOST_DOTS * found // len(y), return_index=True)[1]]):
            self.ax.plot(self.x[kept], y[kept], shape, label=label, **style)

    @property
    def _some(self) -> Integers:
        return thinned(np.arange(len(self.x)))

    def _band(self) -> None:
        spreads = [(self.points[i].spreads or {}).get(self.name) for i in self._some]
        ends = np.array([(s.lower, s.upper) if s else (None, None) for s in spreads], float).T
        x, known = self.x[self._some], np.pad(np.isfinite(ends[0]), 1)
        if not known.any():
            return
        joined = (known[:-2] | known[2:]) & self.grid.along.numeric
        style: dict[str, Any] = {"color": self.colour, "alpha": 0.25}
        self.ax.fill_between(x, ends[0], ends[1], joined, lw=0, label="95% of the spread", **style)
        self.ax.vlines(x[~joined], *ends[:, ~joined], linewidth=8, **style)

    def _other_modes(self) -> None:
        found = [
            (self.x[i], getattr(mode, self.name))
            for i in thinned(self._some, 150)
            for mode in sorted(self.points[i].modes or (), key=lambda m: -m.growth_rate)[:12]
            if mode.frequency != self.points[i].frequency
        ]
        if found:
            style: dict[str, Any] = {"color": GREY, "markersize": 2, "zorder": 1}
            self.ax.plot(*zip(*found, strict=True), "o", label="other modes", **style)

    @property
    def _is_followed(self) -> bool:
        return self.grid.result.followed == self.grid.along.name

    @property
    def _bifurcations(self) -> list[Bifurcation]:
        result, point = self.grid.result, self.points[0].values
        found = result.bifurcations if self._is_followed else ()
        return [each for each in found if is_on_line(result, each.values, point)]

    def _branches(self) -> None:
        """Cycles that were searched point by point are not joined, since nothing says how."""
        result, point = self.grid.result, self.points[0].values
        branches = [each for each in result.branches if is_on_line(result, each.held, point)]
        for stable, kind in ((True, "stable"), (False, "unstable")):
            style = self._style(dashed=not stable)
            if self._is_followed:
                parts = [stretches(branch, self.name, stable) for branch in branches]
                path, style["marker"] = np.vstack([np.empty((0, 2)), *parts]), "none"
            else:
                cycles = [(i, cycle) for i in self._some for cycle in self.points[i].cycles or ()]
                places = [
                    (self.x[i], getattr(c, self.name)) for i, c in cycles if c.stable == stable
                ]
                path, style["linestyle"] = np.array(places), "none"
            if len(path):
                label = (self.label if stable else "") if self.label else f"{kind} cycle"
                self.ax.plot(*path.T, label=label, **style)
        if self.name == "amplitude" and not self.grid.across:
            hopfs = [b for b in self._bifurcations if b.kind == "hopf" and b.loses_stability]
            onsets = [each.values[self.grid.along.name] for each in hopfs]
            stable_at = [_REST_IS_STABLE.get(state) for state in self.states[self._some]]
            draw_rest(self.x[self._some], stable_at, onsets, self.grid.along.numeric, self.ax)

    def _beyond(self, rank: int) -> Reals:
        """At each point, the cycle of this rank, if it lies outside the flame's range."""
        y = np.full(len(self.x), np.nan)
        for i in self._some:
            for cycle in (self.points[i].cycles or ())[rank : rank + 1]:
                y[i] = np.nan if cycle.in_range else getattr(cycle, self.name)
        return y
