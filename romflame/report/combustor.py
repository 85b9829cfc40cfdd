"""The combustor drawn to scale, with its flames and probes."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from romflame.page.drawing import Drawing
from romflame.page.marks import GREY, letters_across, short
from romflame.results.geometry import Geometry

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POSITION = "distance from the inlet (m)"
_MOST_SLENDER = 40
"""In length over diameter. Anything thinner would be drawn as a line."""


def combustor_drawings(layout: Geometry | None) -> dict[str, Drawing]:
    if layout is None:
        return {}
    stretch = _stretch(layout)
    scale = "to scale" if stretch == 1 else f"with its radii stretched {stretch:g} times"
    low, high = (f"{pick(layout.temperature):.0f}" for pick in (min, max))
    gas = f"is at {low} K" if low == high else f"is shaded from {low} K to {high} K"
    key = "Wedges are flames, and triangles" if layout.flames else "Triangles"
    squares = " Squares are the other compact elements." if layout.fittings else ""
    caption = f"The combustor, {scale}. {key} on the wall are probes.{squares} The gas {gas}."
    return {"combustor": Drawing(caption, partial(_combustor, layout), wide=True)}


def places(named: Mapping[str, float | None]) -> dict[str, float]:
    return {name: x for name, x in named.items() if x is not None}


def _stretch(layout: Geometry) -> float:
    needed = sum(layout.length) / (2 * max(layout.radius) * _MOST_SLENDER)
    steps = np.outer(10.0 ** np.arange(8), [1, 2, 5]).ravel()
    return float(steps[np.searchsorted(steps, needed)])


def _combustor(layout: Geometry, ax: "Axes") -> None:
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import to_rgb

    start, radius = np.array(layout.x), np.array(layout.radius)
    end, stretch = start + layout.length, _stretch(layout)
    x, r = np.c_[start, end].ravel(), np.repeat(radius, 2)
    heat = np.array(layout.temperature) - min(layout.temperature)
    heat = heat[:, None] / max(heat.max(), 100)
    # Opaque, so that no seams show between the many pieces of a cone.
    tint, depth = (1 - heat) * to_rgb("C0") + heat * to_rgb("C1"), 0.15 + 0.35 * heat
    colours = (depth * tint + (1 - depth) * to_rgb(ax.get_facecolor())).clip(0, 1)
    corners = np.dstack([np.c_[start, end, end, start], radius[:, None] * [-1, -1, 1, 1]])
    ax.add_collection(PolyCollection(list(corners), facecolors=colours, edgecolors=colours, lw=0.5))
    ax.plot(x, np.c_[r, -r], color=GREY, linewidth=1.6)

    length, widest = end[-1] - start[0], radius.max()
    flames, probes = places(layout.flames), places(layout.probes)
    for at in flames.values():
        base = 0.8 * min(np.interp([at - 1e-9, at + 1e-9], x, r))
        tip = min(max(2.5 * base * stretch, 0.02 * length), 0.06 * length)
        ax.fill([at, at + tip, at], [-base, 0, base], color="C3", linewidth=0.8)
    if probes:
        at_probes = list(probes.values())
        ax.plot(at_probes, np.interp(at_probes, x, r), "v", color="C2", markersize=7)

    if layout.fittings:
        at_fittings = list(layout.fittings.values())
        ax.plot(at_fittings, np.interp(at_fittings, x, r), "s", color="C4", markersize=7)

    line = 2.6 * length / letters_across(ax) / stretch
    ax.set(xlim=(start[0] - 0.03 * length, end[-1] + 0.03 * length), xlabel=POSITION)
    ax.set(ylim=(-widest - 1.6 * line, widest + 2.0 * line), ylabel="radius (m)")
    ax.set_aspect(stretch)
    ax.set_yticks([-widest, 0, widest], [f"{widest:.3g}", "0", f"{widest:.3g}"])
    above = [(x, name, "C3") for name, x in flames.items()]
    above += [(x, name, "C2") for name, x in probes.items()]
    above += [(x, name, "C4") for name, x in layout.fittings.items()]
    _write(ax, above, widest + line)
    _write(ax, _elements(layout), -widest - 0.8 * line)


def _elements(layout: Geometry) -> list[tuple[float, str, str]]:
    """The middle and the name of each element, the longest first."""
    spans = []
    for name, group in groupby(range(len(layout.x)), layout.element.__getitem__):
        pieces = list(group)
        spans.append((sum(layout.length[i] for i in pieces), layout.x[pieces[0]], name))
    return [(x + length / 2, name, GREY) for length, x, name in sorted(spans, reverse=True)]


def _write(ax: "Axes", labels: Iterable[tuple[float, str, str]], y: float) -> None:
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
