"""The figures of `sensitivity`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.commands.sensitivity.result import SensitivityResult
from romflame.page import marks
from romflame.page.drawing import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_KEYS, _MOST_LINES = 12, 4


def drawings(result: SensitivityResult) -> dict[str, Drawing]:
    found = {}
    for position in result.leading[:2]:
        mode = result.modes[position]
        caption = f"What moves the growth rate of the mode at {mode.frequency:.5g} Hz."
        bars = partial(
            _bars,
            mode.ranked,
            "growth_rate_per_percent",
            f"growth rate at {mode.frequency:.4g} Hz (1/s)",
        )
        found[f"mode_{position}"] = Drawing(caption, bars)
    for position, cycle in enumerate(result.cycles[:2]):
        caption = f"What moves the amplitude of the cycle at {cycle.frequency:.5g} Hz."
        bars = partial(
            _bars,
            cycle.ranked,
            "amplitude_per_percent",
            f"amplitude at {cycle.frequency:.4g} Hz (%)",
        )
        found[f"cycle_{position}"] = Drawing(caption, bars)
    if "damper" in result.arrays:
        for line in list(dict.fromkeys(result.arrays["branch"].values.tolist()))[:_MOST_LINES]:
            where = f"the branch {line}" if line else "the combustor"
            caption = f"The effect of a small absorbing opening along {where}. Lowest is best."
            drawing = Drawing(caption, partial(_dampers, result, line), wide=not line)
            found[f"damper_{line}".removesuffix("_")] = drawing
    return found


def _bars(ranked: Sequence[Any], field: str, figure: str, ax: "Axes") -> None:
    shown = ranked[:_MOST_KEYS]
    changes = np.array([getattr(each, field) for each in shown], float)
    ax.barh(np.arange(len(shown)), changes, 0.6, color=np.where(changes > 0, "C3", "C0").tolist())
    ax.axvline(0, color=marks.GREY, linewidth=0.8)
    marks.name_ticks(ax, "y", [each.key for each in shown])
    ax.set(xlabel=f"{figure} per percent", ylabel="key")


def _dampers(result: SensitivityResult, line: str, ax: "Axes") -> None:
    """Of a ring with unequal sectors, each mode is drawn in the sector where it is damped best."""
    x, sector, effects = (result.arrays[name].values for name in ("x", "sector", "damper"))
    on_line = result.arrays["branch"].values == line
    for colour, position in enumerate(result.leading):
        row = effects[position]
        best = sector[on_line][np.nan_to_num(row[on_line]).argmin()]
        shown, label = on_line & (sector == best), f"{result.modes[position].frequency:.5g} Hz"
        label += f", sector {best}" if sector.any() else ""
        ax.plot(x[shown], row[shown], color=f"C{colour}", label=label)
    names = result.arrays["element"].values[on_line & (sector == 0)]
    for at in x[on_line & (sector == 0)][1:][names[1:] != names[:-1]]:
        ax.axvline(at, color=marks.GREY, linestyle=":", linewidth=1, label="joint")
    marks.zero_line(ax)
    start = f"the start of {line}" if line else "the inlet"
    ax.set(xlabel=f"distance from {start} (m)", ylabel="growth rate (1/s per cm²)")
    marks.legend(ax)
