"""The branches, bifurcations and stability boundary of a sweep over `cycles`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.arrays import Reals
from romflame.commands.sweep.diagram import NAMES, Bifurcation, CycleBranch, Kind
from romflame.commands.sweep.result import SweepResult
from romflame.page.marks import GREY, thinned

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHAPES: dict[Kind, str] = {
    "hopf": "o",
    "fold": "D",
    "period_doubling": "v",
    "torus": "*",
    "branch_point": "P",
}
_MARK: Mapping[str, Any] = {"color": "C3", "markersize": 6, "zorder": 3}


def stretches(branch: CycleBranch, name: str, stable: bool) -> Reals:
    """[points, 2] of the stable or the unstable parts, with a row of NaN after each.

    Each runs on to the first point of the next, so that the branch has no gaps.
    """
    flags = np.array(branch.stable)
    starts = [0, *(np.flatnonzero(flags[1:] != flags[:-1]) + 1)]
    points = np.c_[branch.value, getattr(branch, name)]
    parts = [
        np.vstack([points[thinned(np.arange(start, min(end + 1, len(flags))))], [np.nan] * 2])
        for start, end in zip(starts, [*starts[1:], len(flags)], strict=True)
        if flags[start] == stable
    ]
    return np.vstack([np.empty((0, 2)), *parts])


def is_on_line(result: SweepResult, values: Mapping[str, Any], point: Mapping[str, Any]) -> bool:
    """Whether the keys other than the one that was followed have the same values."""
    return all(value == point[key] for key, value in values.items() if key != result.followed)


def mark_bifurcations(found: Sequence[Bifurcation], x: str, y: str, ax: "Axes") -> None:
    """`x` is a key, and `y` a key or a figure. Those that change no stability are hollow."""
    for kind, shape in _SHAPES.items():
        for loses in (True, False):
            places = [
                (each.values[x], each.values[y] if y in each.values else getattr(each, y))
                for each in found
                if (each.kind, each.loses_stability) == (kind, loses)
            ]
            if places:
                fill = "full" if loses else "none"
                ax.plot(
                    *zip(*places, strict=True), shape, label=NAMES[kind], fillstyle=fill, **_MARK
                )


def draw_rest(
    x: Reals, stable: Sequence[bool | None], hopfs: Sequence[float], joined: bool, ax: "Axes"
) -> None:
    """The state of rest, whose stability changes at the `hopfs`. None is unknown."""
    for wanted, dashes, label in ((True, "-", "stable rest"), (False, "--", "unstable rest")):
        places = [(value, is_stable is wanted) for value, is_stable in zip(x, stable, strict=True)]
        places = sorted([*places, *((value, True) for value in hopfs)])
        line = np.array([value if is_drawn else np.nan for value, is_drawn in places])
        if wanted in stable:
            style, fill = dashes if joined else "o", "full" if wanted else "none"
            ax.plot(line, 0 * line, style, color=GREY, fillstyle=fill, label=label)


def draw_boundaries(result: SweepResult, x: str, y: str, ax: "Axes") -> None:
    for curve in result.boundaries:
        ax.plot(curve.values[x], curve.values[y], color="0.15", lw=1.2, label="stability boundary")
    changes = [b for b in result.bifurcations if b.loses_stability and b.kind != "hopf"]
    mark_bifurcations(changes if result.boundaries else [], x, y, ax)
