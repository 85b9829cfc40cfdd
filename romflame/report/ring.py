"""How an oscillation is spread around a ring."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.results.pattern import Pattern

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NUMBERS = 24


def pattern_drawings(pattern: Pattern | None, what: str = "The oscillation") -> dict[str, Drawing]:
    """`what` is the subject of the caption."""
    if pattern is None:
        return {}
    ring = (
        f"{what} is {pattern}. Each burner is a disc whose radius is its amplitude, and whose hand "
        "is its phase."
    )
    wave = "The same at two instants a quarter period apart, between which a spinning wave moves."
    return {
        "ring": Drawing(ring, partial(_ring, pattern)),
        "pattern": Drawing(wave, partial(_instants, pattern)),
    }


def _ring(pattern: Pattern, ax: "Axes") -> None:
    from matplotlib.collections import LineCollection, PolyCollection

    def points(z: np.ndarray) -> list[np.ndarray]:
        return list(np.stack([z.real, z.imag], axis=-1))

    count, circle = len(pattern.amplitudes), np.exp(2j * np.pi * np.linspace(0, 1, 61))
    centres, room = (
        np.exp(2j * np.pi * np.arange(count) / count),
        0.9 * np.sin(np.pi / max(count, 8)),
    )
    sizes = room * np.array(pattern.amplitudes) / (max(pattern.amplitudes) or 1)
    ax.plot(circle.real, circle.imag, color=marks.GREY, linewidth=0.8, zorder=0.5)
    discs = centres[:, None] + sizes[:, None] * circle[:: 1 + count // 40]
    ax.add_collection(PolyCollection(points(discs), facecolors="C0", edgecolors="C0", alpha=0.4))
    hands = np.c_[centres, centres + sizes * np.exp(1j * np.array(pattern.phases))]
    ax.add_collection(LineCollection(points(hands), colors="C3", linewidths=1.5))
    for sector in range(0, count, -(-count // _MOST_NUMBERS)):
        at = (1.14 + room) * centres[sector]
        ax.text(at.real, at.imag, str(sector), ha="center", va="center", size="small")
    ax.text(0, 0, pattern.kind, ha="center", va="center")
    reach = 1.3 + room
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect=1)
    ax.set(xlabel="sectors, counted anticlockwise", ylabel="phase 0 points right")


def _instants(pattern: Pattern, ax: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator

    sizes, sectors = np.array(pattern.amplitudes), np.arange(len(pattern.amplitudes))
    waves, marker = sizes * np.exp(1j * np.array(pattern.phases)), "o" * (len(sizes) <= 50)
    ax.fill_between(sectors, -sizes, sizes, color=marks.GREY, alpha=0.2, lw=0, label="amplitude")
    ax.plot(sectors, waves.real, f"C0{marker}-", linewidth=1, label="at the peak")
    ax.plot(sectors, (1j * waves).real, f"C1{marker}--", linewidth=1, label="a quarter later")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    ax.set(xlabel="sector", ylabel="fundamental at the burner")
    marks.legend(ax)
