"""The figures of `confirm`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.commands.confirm.result import ConfirmResult
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.report.harmonics import harmonic_bars

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def drawings(result: ConfirmResult) -> dict[str, Drawing]:
    series = {"model": ("0.7", result.predicted_harmonics["q"])}
    if any(run.plateaus for run in result.runs):
        series["corrected"] = "C0", result.harmonics["q"]
    use = "would narrow the interval further" if result.confirmed else "is asked for"
    return {
        "amplitude": Drawing(
            "The amplitude and its interval after each forced run.", partial(_progress, result)
        ),
        "harmonics": Drawing(
            "The harmonics of the heat release on the cycle.",
            partial(harmonic_bars, series, "amplitude of q (-)"),
        ),
        "excitation": Drawing(f"The forcing that {use}.", partial(_excitation, result), True),
    }


def _progress(result: ConfirmResult, ax: "Axes") -> None:
    ax.plot(0, result.predicted.amplitude, "s", color="0.5", label="model alone")
    spent = np.cumsum([run.duration for run in result.runs])
    bounds = np.array([[r.amplitude_lower, r.amplitude_upper] for r in result.runs], float)
    if result.runs:
        ax.plot(spent, [run.amplitude for run in result.runs], "o-", color="C0", label="corrected")
        ax.vlines(spent, *bounds.T, color="C0")
    allowed = result.amplitude * (1 + result.tolerance * np.array([-1, 1]))
    ax.axhspan(*allowed, color="0.9", zorder=0, label="tolerance")
    ax.set(xlabel="forcing so far (s)", ylabel="amplitude of u (-)")
    marks.legend(ax)


def _excitation(result: ConfirmResult, ax: "Axes") -> None:
    time, u = (result.arrays[name].values for name in ("time", "u"))
    shown = marks.extremes(u)
    ax.plot(time[shown], u[shown], linewidth=1)
    ax.set(xlabel="time (s)", ylabel="u (-)")
