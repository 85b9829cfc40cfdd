"""The figures of `cycles`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.commands.cycles import CyclesResult
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.report.describing import operating_drawings
from romflame.report.harmonics import harmonic_bars
from romflame.report.ring import pattern_drawings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def drawings(result: CyclesResult) -> dict[str, Drawing]:
    caption = f"Every limit cycle in the window that was searched. {result.stability_test}"
    found = {"cycles": Drawing(caption, partial(_cycles, result), wide=True)}
    if not result.cycles:
        return found
    first = result.cycles[0]
    which = f"the {'stable' if first.stable else 'unstable'} cycle at {first.frequency:.5g} Hz"
    series = {name: (f"C{index}", first.harmonics[name]) for index, name in enumerate("uq")}
    found["periods"] = Drawing(f"Two periods of {which}.", partial(_periods, result))
    found["harmonics"] = Drawing("Its harmonics.", partial(harmonic_bars, series, "amplitude (-)"))
    found |= pattern_drawings(first.pattern, "That cycle")
    return found | operating_drawings(result.arrays, first.frequency)


def _cycles(result: CyclesResult, ax: "Axes") -> None:
    cycles = result.cycles
    hollow = {"fillstyle": "none", "markersize": 8}
    for chosen, style, keys, label in (
        ([c for c in cycles if c.stable], "C0o", {"markersize": 8}, "stable"),
        ([c for c in cycles if not c.stable], "C3o", hollow, "unstable"),
        ([c.describing_function for c in cycles], "C1+", {"ms": 7}, "with one harmonic"),
        ([c.table for c in cycles], "C2x", {}, "from the raw table"),
        ([c for c in cycles if not c.in_range], "s", marks.OUT_OF_RANGE, marks.OUTSIDE),
    ):
        if points := [(each.frequency, each.amplitude) for each in chosen if each]:
            ax.plot(*zip(*points, strict=True), style, label=label, **keys)
    top = max((cycle.amplitude for cycle in cycles), default=result.max_amplitude)
    ax.set(xlim=(0, result.max_frequency), xlabel=marks.FREQUENCY)
    ax.set(ylim=(0, 1.2 * top if cycles else top), ylabel=marks.AMPLITUDE)
    if not cycles:
        marks.note(ax, "No limit cycle lies in this window.")
    marks.legend(ax)


def _periods(result: CyclesResult, ax: "Axes") -> None:
    names, harmonics = result.arrays["signal"].values, result.arrays["harmonics"].values[0]
    turns = np.linspace(0, 2, 400)
    waves = np.exp(2j * np.pi * np.outer(np.arange(1, harmonics.shape[1] + 1), turns))
    time = 1e3 * turns / result.cycles[0].frequency
    first_q = list(names).index(f"{names[0].removesuffix('.u')}.q")
    for colour, row in enumerate((0, first_q)):
        ax.plot(time, (harmonics[row] @ waves).real, f"C{colour}", label=marks.short(names[row]))
    ax.set(xlabel="time (ms)", ylabel="relative fluctuation (-)", xlim=(0, time[-1]))
    marks.legend(ax)
