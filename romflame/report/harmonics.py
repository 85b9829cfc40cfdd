"""The harmonics of several signals side by side."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from romflame.page import marks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAINTEST = 1e-5
"""Of the tallest. A bar below it is left out."""


def harmonic_bars(
    series: Mapping[str, tuple[str, Sequence[float]]], ylabel: str, ax: "Axes"
) -> None:
    """For each name, a colour and its amplitudes, the fundamental first."""
    count = max(len(heights) for _, heights in series.values())
    tallest = max(max(heights) for _, heights in series.values()) or 1.0
    floor, width = _FAINTEST * tallest, 0.8 / len(series)
    for index, (name, (colour, heights)) in enumerate(series.items()):
        lefts = np.arange(len(heights)) - 0.4 + index * width
        x = (lefts[:, None] + [0, 0, 0.9 * width, 0.9 * width]).ravel()
        y = np.maximum(np.outer(heights, [0, 1, 1, 0]).ravel(), floor)
        ax.fill(x, y, color=colour, linewidth=0, label=marks.short(name))
    marks.name_ticks(ax, "x", map(marks.order_name, range(1, count + 1)))
    ax.set(xlabel="harmonic", ylabel=ylabel, yscale="log", ylim=(floor, 2 * tallest))
    marks.legend(ax)
