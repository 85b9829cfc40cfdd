"""The amplitude of a run against what its ramp changes."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.commands.run.result import RunResult
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.report.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUANTITIES = {"strength": "strength of the flame (-)", "damping": "added damping (1/s)"}


def ramp_drawings(result: RunResult) -> dict[str, Drawing]:
    if not (Timeline(result).ramps and len(result.arrays["envelope"].values)):
        return {}
    caption = "The amplitude along the first ramp. It follows the linear limit with a delay."
    return {"ramp": Drawing(caption, partial(_along_the_ramp, result), wide=True)}


def _along_the_ramp(result: RunResult, ax: "Axes") -> None:
    line = Timeline(result)
    values, envelope = (result.arrays[name].values for name in (line.ramps[0], "envelope"))
    kept = marks.thinned(np.arange(len(values)), 2000)
    ax.plot(values[kept], envelope[kept], color="C0")
    for name, transition in (("onset", result.onset), ("extinction", result.extinction)):
        if transition:
            ax.axvline(transition.values[0], color="C3", linestyle="--", label="linear limit")
        if transition and transition.observed_values:
            style = "C1^" if name == "onset" else "C1v"
            ax.plot(transition.observed_values[0], transition.threshold, style, label=name)
    ax.set(xlabel=_QUANTITIES[line.ramps[0].rpartition(".")[2]])
    ax.set(ylabel=line.label(prefix="envelope of "))
    if values[0] > values[-1]:
        ax.invert_xaxis()  # so that time runs to the right
    marks.from_zero(ax)
    marks.legend(ax)
