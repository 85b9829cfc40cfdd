"""Gain and phase over frequency, and the point on them at which a combustor oscillates."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.io import Variable
from romflame.page import marks
from romflame.page.drawing import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABELS = {"gain": "gain |q/u| (-)", "phase": "phase of q/u (rad)"}
OUTSIDE_BAND = "outside the flame's band"


def part_of(values: Complexes, part: str) -> Reals:
    """The gain or the unwrapped phase of [curves, points]. What has no gain has no phase."""
    gain = abs(values)
    if part == "gain":
        return gain
    phase = np.full(values.shape, np.nan)
    for row, curve, strength in zip(phase, values, gain, strict=True):
        known = strength > 1e-3 * strength.max()
        row[known] = np.unwrap(np.angle(curve[known]))
    # Curves that start on either side of ±π belong together.
    starts = np.nan_to_num(phase[:, 0])
    return np.asarray(phase + (np.unwrap(starts) - starts)[:, None])


def finish(ax: "Axes", part: str, xlabel: str = marks.FREQUENCY) -> None:
    ax.set(xlabel=xlabel, ylabel=LABELS[part])
    if part == "gain":
        marks.from_zero(ax)
    elif np.ptp(ax.get_ylim()) < 0.2:
        ax.set_ylim(np.mean(ax.get_ylim()) + np.array([-0.1, 0.1]))


def operating_drawings(
    arrays: Mapping[str, Variable], frequency: float | None, band: float | None = None
) -> dict[str, Drawing]:
    if "describing" not in arrays or not frequency:
        return {}
    saturates = len(arrays["describing"].values) > 1
    when = "near rest and in the oscillation" if saturates else "near rest"
    captions = {
        "gain": f"The flame's describing function, {when}.",
        "phase": "Its phase. A lag is negative.",
    }
    return {
        part: Drawing(caption, partial(_operating_point, arrays, frequency, band, part))
        for part, caption in captions.items()
    }


def _operating_point(
    arrays: Mapping[str, Variable], frequency: float, band: float | None, part: str, ax: "Axes"
) -> None:
    frequencies, amplitudes = (arrays[f"describing.{k}"].values for k in ("frequency", "amplitude"))
    curves = part_of(arrays["describing"].values, part)
    for index, (curve, amplitude) in enumerate(zip(curves, amplitudes, strict=True)):
        style = "-" if index == len(curves) - 1 else "--"
        ax.plot(frequencies, curve, style, color="C0", label=f"amplitude {amplitude:.3g}")
    value = np.interp(frequency, frequencies, curves[-1])
    ax.plot(frequency, value, "o", color="C1", markersize=7, label=f"{frequency:.5g} Hz")
    finish(ax, part)
    ax.set_xlim(0, frequencies[-1])
    marks.shade_outside(ax, "x", 0, band, OUTSIDE_BAND)
    marks.legend(ax)
