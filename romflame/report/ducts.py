"""The parts that the drawings of a chain and of a graph share."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Reals
from romflame.page.marks import GREY, letters_across, short
from romflame.results.geometry import Geometry

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POSITION = "distance from the inlet (m)"

Label = tuple[float, str, str]
"""A place, a name and its colour."""


def places(named: Mapping[str, float | None]) -> dict[str, float]:
    return {name: x for name, x in named.items() if x is not None}


def legend_sentences(layout: Geometry) -> str:
    low, high = (f"{pick(layout.temperature):.0f}" for pick in (min, max))
    gas = f"is at {low} K" if low == high else f"is shaded from {low} K to {high} K"
    key = "Wedges are flames, and triangles" if layout.flames else "Triangles"
    squares = " Squares are the other compact elements." if layout.fittings else ""
    return f"{key} on the wall are probes.{squares} The gas {gas}."


def draw_line(
    ax: "Axes", layout: Geometry, line: str, origin: tuple[float, float], scale: float, tip: Reals
) -> tuple[list[Label], list[Label]]:
    """The main line or a branch, with its radii times `scale`. Returns the labels for above and
    below it. A flame's wedge is `tip[0]` times as long as its base, within the bounds `tip[1:]`."""
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import to_rgb

    own = np.array([layout.lines.get(name, "") == line for name in layout.element])
    start, radius = origin[0] + np.array(layout.x)[own], scale * np.array(layout.radius)[own]
    end, axis = start + np.array(layout.length)[own], origin[1]
    x, r = np.c_[start, end].ravel(), np.repeat(radius, 2)
    heat = np.array(layout.temperature) - min(layout.temperature)
    heat = heat[own, None] / max(heat.max(), 100)
    # Opaque, so that no seams show between the many pieces of a cone.
    tint, depth = (1 - heat) * to_rgb("C0") + heat * to_rgb("C1"), 0.15 + 0.35 * heat
    colours = (depth * tint + (1 - depth) * to_rgb(ax.get_facecolor())).clip(0, 1)
    corners = np.dstack([np.c_[start, end, end, start], axis + radius[:, None] * [-1, -1, 1, 1]])
    ax.add_collection(PolyCollection(list(corners), facecolors=colours, edgecolors=colours, lw=0.5))
    ax.plot(x, axis + np.c_[r, -r], color=GREY, linewidth=1.6)

    def here(named: Mapping[str, float | None], lines: Mapping[str, str]) -> dict[str, float]:
        return {k: origin[0] + at for k, at in places(named).items() if lines.get(k, "") == line}

    flames, fittings = here(layout.flames, layout.lines), here(layout.fittings, layout.lines)
    probes = here(layout.probes, layout.probe_lines)
    for at in flames.values():
        base = 0.8 * min(np.interp([at - 1e-9, at + 1e-9], x, r))
        wedge = at + np.array([0, np.clip(tip[0] * base, *tip[1:]), 0])
        ax.fill(wedge, axis + np.array([-base, 0, base]), color="C3", linewidth=0.8)
    for marked, style in ((probes, "C2v"), (fittings, "C4s")):
        if along := list(marked.values()):
            ax.plot(along, axis + np.interp(along, x, r), style, markersize=7)
    kinds = (flames, "C3"), (probes, "C2"), (fittings, "C4")
    above = [(at, name, colour) for named, colour in kinds for name, at in named.items()]
    return above, _ducts(np.array(layout.element)[own].tolist(), start, end)


def _ducts(names: list[str], start: Reals, end: Reals) -> list[Label]:
    """The middle and the name of each duct, the longest first."""
    spans = []
    for name, group in groupby(range(len(names)), names.__getitem__):
        pieces = list(group)
        spans.append((end[pieces[-1]] - start[pieces[0]], start[pieces[0]], name))
    return [(x + length / 2, name, GREY) for length, x, name in sorted(spans, reverse=True)]


def write_labels(ax: "Axes", labels: Iterable[Label], y: float) -> None:
    """Each name by its place, moved aside a little if it must be, and left out if it cannot."""
    letter = float(np.ptp(ax.get_xlim())) / letters_across(ax)
    taken: list[tuple[float, float]] = []
    for x, name, colour in labels:
        half = (len(short(name)) + 2) * letter / 2
        for middle in x + letter * np.outer(np.arange(10), [1, -1]).ravel():
            if all(abs(middle - other) >= half + reach for other, reach in taken):
                taken.append((middle, half))
                ax.text(middle, y, short(name), ha="center", va="center", size="small", c=colour)
                break
