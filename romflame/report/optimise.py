"""The figures of `optimise`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.case.keys import labelled
from romflame.commands.optimise.result import OptimiseResult
from romflame.page import marks
from romflame.page.drawing import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_KEYS = 6


def drawings(result: OptimiseResult) -> dict[str, Drawing]:
    caption = "The modes of the case as it was given, and of the chosen design."
    found = {"modes": Drawing(caption, partial(_modes, result), wide=not result.percentile)}
    if result.percentile:
        caption = "The worst growth rate of fresh samples, which the search never saw."
        found["samples"] = Drawing(caption, partial(_samples, result))
    caption = "The worst growth rate along one key, with the others as chosen"
    caption += ", and without scatter." if result.percentile else "."
    for position, choice in enumerate(result.parameters[:_MOST_KEYS]):
        found[choice.key] = Drawing(caption, partial(_profile, result, position))
    return found


def _modes(result: OptimiseResult, ax: "Axes") -> None:
    for design, style, label in ((result.before, "C3x", "before"), (result.after, "C0o", "after")):
        modes = design.modes[: marks.MOST_MARKS]
        ax.plot([m.frequency for m in modes], [m.growth_rate for m in modes], style, label=label)
    marks.zero_line(ax)
    ax.set(xlabel=marks.FREQUENCY, ylabel=marks.GROWTH)
    marks.legend(ax)


def _samples(result: OptimiseResult, ax: "Axes") -> None:
    for label, colour in (("before", "C3"), ("after", "C0")):
        rates = result.arrays[f"growth_rate_{label}"].values
        rates = np.sort(rates[np.isfinite(rates)])
        shown = marks.thinned(np.arange(len(rates)))
        ax.plot(rates[shown], 100 * (shown + 0.5) / max(len(rates), 1), color=colour, label=label)
    ax.axhline(result.percentile or 0, color=marks.GREY, linestyle=":", label="percentile")
    ax.axvline(0, color=marks.GREY, linewidth=0.8)
    ax.set(xlabel=f"worst {marks.GROWTH}", ylabel="samples below it (%)", ylim=(0, 100))
    marks.legend(ax)


def _profile(result: OptimiseResult, position: int, ax: "Axes") -> None:
    choice = result.parameters[position]
    x, y = (result.arrays[f"profile_{name}"].values[position] for name in ("value", "growth_rate"))
    ax.plot(x, y, "C0.-")
    ax.axvline(choice.value, color="C1", label="chosen")
    marks.zero_line(ax)
    scale = "log" if 0 < 10 * choice.low <= choice.high else "linear"
    ax.set(xlabel=labelled(choice.key), ylabel=f"worst {marks.GROWTH}", xscale=scale)
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    marks.legend(ax)
