"""What many figures share: legends, notes, shading, and ways to draw fewer points."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.arrays import Integers, Reals

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

GREY = "0.5"
"""Shows on a light background and on a dark one."""
MOST_MARKS, MOST_BLOCKS = 400, 500
FREQUENCY, GROWTH, AMPLITUDE = "frequency (Hz)", "growth rate (1/s)", "amplitude of u (-)"
LABELS = {"amplitude": AMPLITUDE, "frequency": FREQUENCY, "growth_rate": GROWTH}
UNBOUNDED = ("growing", "diverged")
"""The states that have an amplitude only by where they were stopped."""
OUTSIDE = "outside the flame's range"
OUT_OF_RANGE: Mapping[str, Any] = {"color": GREY, "fillstyle": "none", "markersize": 11}
"""The style of the frame around such a point."""
_LONGEST_NAME = 28


def thinned(rows: Integers, most: int = MOST_MARKS) -> Integers:
    """Evenly spaced among `rows`, with the first and the last."""
    return rows.take(np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int))


def extremes(values: Reals, blocks: int = MOST_BLOCKS) -> Integers:
    """The ends, and where each block has its least and its greatest value: no peak is lost."""
    size = -(-len(values) // blocks)
    if size <= 2:
        return np.arange(len(values))
    table = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    starts, missing = np.arange(len(table)) * size, np.isnan(table)
    least = np.where(missing, np.inf, table).argmin(axis=1)
    greatest = np.where(missing, -np.inf, table).argmax(axis=1)
    return np.unique(np.r_[0, starts + least, starts + greatest, len(values) - 1])


def short(name: object) -> str:
    """The end of a long name is kept, since that is where paths and dotted keys differ."""
    text = f"{name:.4g}" if isinstance(name, float) else " ".join(str(name).split())
    return text if len(text) <= _LONGEST_NAME else f"…{text[1 - _LONGEST_NAME :]}"


def words(state: str) -> str:
    return state.replace("quasi_", "quasi-").replace("_", " ")


def order_name(order: int) -> str:
    return "f" if order == 1 else f"{order}f"


def letters_across(ax: "Axes") -> float:
    """About how many small letters fit side by side on the axis."""
    from matplotlib import rcParams

    return float(ax.bbox.width * 72 / ax.figure.dpi / (0.48 * rcParams["font.size"]))


def legend(ax: "Axes") -> None:
    """With each label once, also those that start with an underscore, as a user's name may."""
    named: dict[str, Artist] = {}
    for artist in (*ax.lines, *ax.collections, *ax.patches):
        label = str(artist.get_label())
        if label and not label.startswith(("_child", "_nolegend")):
            named.setdefault(label, artist)
    if named:
        ax.legend(list(named.values()), list(named), fontsize="small")


def lift_legend(ax: "Axes") -> None:
    """Set the legend in rows above the axis, where it hides no data and a title would stand."""
    if not (inside := ax.get_legend()):
        return
    labels = [text.get_text() for text in inside.get_texts()]

    def fits(columns: int) -> bool:
        parts = np.array_split([len(label) + 6 for label in labels], columns)
        return bool(sum(part.max() for part in parts) <= letters_across(ax))

    ax.legend(
        list(filter(None, inside.legend_handles)),
        labels,
        title=inside.get_title().get_text() or None,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=next(filter(fits, range(len(labels), 0, -1)), 1),
        fontsize="small",
        title_fontsize="small",
        alignment="left",
        frameon=False,
        borderaxespad=0.2,
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.2,
    )


def note(ax: "Axes", text: str) -> None:
    """Says why a figure is empty."""
    ax.text(0.5, 0.6, text, transform=ax.transAxes, ha="center", va="center", color=GREY)


def write_by(ax: "Axes", text: str, x: float, y: float, above: bool = True) -> None:
    offset, side = ((0, 5), "bottom") if above else ((0, -6), "top")
    ax.annotate(
        text, (x, y), offset, textcoords="offset points", ha="center", va=side, size="small"
    )


def zero_line(ax: "Axes") -> None:
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)


def shade_outside(ax: "Axes", axis: str, low: float, high: float | None, label: str) -> None:
    """Grey wherever the view of the "x" or "y" axis lies outside an interval. Call it last."""
    start, end = ax.get_xlim() if axis == "x" else ax.get_ylim()
    span = ax.axvspan if axis == "x" else ax.axhspan
    for first, last in ((start, min(low, end) if low else start), (max(high or end, start), end)):
        if first < last:
            span(first, last, color=GREY, alpha=0.15, linewidth=0, zorder=0, label=label)
    ax.set(**{f"{axis}lim": (start, end)})


def name_ticks(ax: "Axes", axis: str, names: Iterable[object]) -> None:
    """Names at 0, 1, 2 and so on; along y they read from the top."""
    labels = [short(name) for name in names]
    places = np.arange(len(labels))[:: -(-len(labels) // 16)]
    shown = [labels[place] for place in places]
    if axis == "y":
        ax.set_yticks(places, shown)
        ax.set_ylim(len(labels) - 0.5, -0.5)
        return
    style: dict[str, Any] = {}
    if 1.3 * len(shown) * max(map(len, shown)) > letters_across(ax):
        style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, shown, **style)
    ax.set_xlim(-0.5, len(labels) - 0.5)


def from_zero(ax: "Axes") -> None:
    """Start the y axis just below zero, so that what lies at zero still shows."""
    top = ax.dataLim.y1 if ax.dataLim.y1 > 0 else 1.0
    ax.set_ylim(-0.03 * top, 1.1 * top)


def at_least(ax: "Axes", axis: str, share: float = 0.01) -> None:
    """Widen a view that is so narrow that it would blow rounding errors up to a trend."""
    low, high = ax.get_xlim() if axis == "x" else ax.get_ylim()
    middle = (low + high) / 2
    half = share * abs(middle) / 2
    if high - low < 2 * half:
        ax.set(**{f"{axis}lim": (middle - half, middle + half)})
