"""The combustor with its flames and probes: a chain to scale, or a graph line by line."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.page.drawing import Drawing
from romflame.page.marks import letters_across, short
from romflame.report.ducts import POSITION, draw_line, legend_sentences, write_labels
from romflame.results.geometry import Geometry

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SLENDER = 40
"""In length over diameter. Anything thinner would be drawn as a line."""
_WIDEST = 0.22
"""The largest radius in a graph, whose rows lie 1 apart."""
_MOST_LABELLED_ROWS = 5


def combustor_drawings(layout: Geometry | None) -> dict[str, Drawing]:
    if layout is None:
        return {}
    if layout.branches:
        what = f"One of the ring's {layout.sectors} sectors" if layout.sectors else "The combustor"
        caption = (
            f"{what}, with a row for each branch. Lengths are to scale, and radii to a scale of "
            f"their own, up to {max(layout.radius):.3g} m. Dots are junctions."
        )
        draw = partial(_graph, layout)
    else:
        stretch = _stretch(layout)
        scale = "to scale" if stretch == 1 else f"with its radii stretched {stretch:g} times"
        caption, draw = f"The combustor, {scale}.", partial(_chain, layout)
    return {"combustor": Drawing(f"{caption} {legend_sentences(layout)}", draw, wide=True)}


def _stretch(layout: Geometry) -> float:
    needed = sum(layout.length) / (2 * max(layout.radius) * _MOST_SLENDER)
    steps = np.outer(10.0 ** np.arange(8), [1, 2, 5]).ravel()
    return float(steps[np.searchsorted(steps, needed)])


def _chain(layout: Geometry, ax: "Axes") -> None:
    length, widest, stretch = sum(layout.length), max(layout.radius), _stretch(layout)
    tip = np.array([2.5 * stretch, 0.02 * length, 0.06 * length])
    above, below = draw_line(ax, layout, "", (0, 0), 1.0, tip)
    line = 2.6 * length / letters_across(ax) / stretch
    ax.set(xlim=(-0.03 * length, 1.03 * length), xlabel=POSITION)
    ax.set(ylim=(-widest - 1.6 * line, widest + 2.0 * line), ylabel="radius (m)")
    ax.set_aspect(stretch)
    ax.set_yticks([-widest, 0, widest], [f"{widest:.3g}", "0", f"{widest:.3g}"])
    write_labels(ax, above, widest + line)
    write_labels(ax, below, -widest - 0.8 * line)


def _graph(layout: Geometry, ax: "Axes") -> None:
    starts, rows = layout.starts(), {name: -i for i, name in enumerate(("", *layout.branches))}
    ends = dict(starts)
    for name, length in zip(layout.element, layout.length, strict=True):
        ends[layout.lines.get(name, "")] += length
    width, nodes = max(ends.values()), {}
    for name, x in layout.junctions.items():
        nodes[name] = starts[line := layout.lines.get(name, "")] + x, rows[line]
    margin = 0.25 if any(link.next_sector for link in layout.branches.values()) else 0.05
    ax.set(xlim=(-0.05 * width, (1 + margin) * width), xlabel=POSITION)
    ax.set(ylim=(0.45 - len(rows), 0.6), ylabel="line")
    ax.set_yticks(list(rows.values()), [short(name or "main") for name in rows])
    ax.grid(False)

    tip, scale = np.array([0.3, 0.02, 0.04]) * width, _WIDEST / max(layout.radius)
    for line, row in rows.items():
        above, below = draw_line(ax, layout, line, (starts[line], row), scale, tip)
        above += [(x, name, "black") for name, (x, y) in nodes.items() if y == row]
        if len(rows) <= _MOST_LABELLED_ROWS:
            write_labels(ax, above, row + _WIDEST + 0.14)
            write_labels(ax, below, row - _WIDEST - 0.12)

    pipe = partial(ax.plot, color="0.35", linewidth=1.0, linestyle="--", zorder=0.5)
    for name, link in layout.branches.items():
        row, outside = rows[name], ends[name] + 0.02 * width
        pipe([starts[name]] * 2, [nodes[link.start][1], row])
        if link.next_sector:
            text = f"→ {short(link.end)}, next sector"
            ax.text(outside, row, text, va="center", size="small")
        elif link.end:
            # It turns between two rows, where it crosses no duct.
            x, y = nodes[link.end]
            turn = row + (0.5 if y >= row else -0.5)
            pipe([ends[name], outside, outside, x, x], [row, row, turn, turn, y])
    ax.plot(*zip(*nodes.values(), strict=True), "o", color="black", markersize=5)
