"""The figures of `response`."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Complexes, Integers, Reals
from romflame.commands.response import FAINT, ResponseResult
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.report.describing import OUTSIDE_BAND, finish, part_of
from romflame.report.harmonics import harmonic_bars

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES, _MOST_BANDS, _MOST_HARMONICS = 6, 3, 5


def drawings(result: ResponseResult) -> dict[str, Drawing]:
    frequency, amplitude = (result.arrays[name].values for name in ("frequency", "amplitude"))
    along = "frequency" if len(frequency) > 1 or len(amplitude) == 1 else "amplitude"
    main, members = _Cut(result, along), result.arrays.get("members")
    bands = f" Bands hold the middle 95% of the {len(members.values)} members." if members else ""
    found = {
        "gain": Drawing(f"The describing function.{bands}", partial(main.curves, "gain")),
        "phase": Drawing("Its phase. A lag is negative.", partial(main.curves, "phase")),
    }
    if along == "frequency" and len(amplitude) > 1:
        draw = partial(_Cut(result, "amplitude").curves, "gain")
        found["saturation"] = Drawing("How the gain changes with the amplitude.", draw)
    q = abs(result.arrays["harmonics"].values)
    if q[..., 1:].max(initial=0) > FAINT * q.max():
        caption = f"The harmonics of q, forced at {main.label(main.rows[-1])}."
        bars = partial(harmonic_bars, {"q": ("C0", q[0, 0])}, "amplitude of q (-)")
        found["harmonics"] = Drawing(caption, main.harmonics if len(main.x) > 1 else bars)
    return found


@dataclass(frozen=True)
class _Cut:
    """Curves along the frequency or the amplitude, for some values of the other."""

    result: ResponseResult
    along: str

    @property
    def across(self) -> str:
        return "amplitude" if self.along == "frequency" else "frequency"

    @cached_property
    def columns(self) -> Integers:
        return np.argsort(self.result.arrays[self.along].values)

    @cached_property
    def rows(self) -> Integers:
        return np.argsort(self.result.arrays[self.across].values)

    @property
    def x(self) -> Reals:
        return self.result.arrays[self.along].values[self.columns]

    def label(self, row: int) -> str:
        value = self.result.arrays[self.across].values[row]
        return f"amplitude {value:.3g}" if self.across == "amplitude" else f"{value:.4g} Hz"

    def _table(self, values: Complexes, rows: Integers) -> Complexes:
        """[..., amplitudes, frequencies] as [..., rows, columns]."""
        turned = values if self.along == "frequency" else values.swapaxes(-1, -2)
        return turned[..., rows, :][..., self.columns]

    def curves(self, part: str, ax: "Axes") -> None:
        members = self.result.arrays.get("members")
        rows = marks.thinned(self.rows, _MOST_BANDS if members else _MOST_CURVES)
        mean = self._table(self.result.describing_function, rows)
        for index, (row, curve) in enumerate(zip(rows, part_of(mean, part), strict=True)):
            self._line(ax, curve, f"C{index}", self.label(row))
            if not members:
                continue
            kept = marks.thinned(np.arange(len(curve)))
            each = self._table(members.values, rows[index : index + 1])[:, 0, kept]
            turned = curve[kept] + np.angle(each * mean[index, kept].conj())
            ends = np.quantile(abs(each) if part == "gain" else turned, [0.025, 0.975], axis=0)
            band = ax.fill_between if len(kept) > 1 else partial(ax.vlines, linewidth=8)
            band(self.x[kept], *ends, color=f"C{index}", alpha=0.25, edgecolor=None)
        finish(ax, part, self._xlabel)
        self._shade(ax)

    def harmonics(self, ax: "Axes") -> None:
        q = np.moveaxis(self.result.arrays["harmonics"].values, -1, 0)[:_MOST_HARMONICS]
        heights = abs(self._table(q, self.rows[-1:])[:, 0])
        floor = FAINT * heights.max()
        for order, curve in enumerate(heights, 1):
            if curve.max() > floor:
                self._line(ax, np.maximum(curve, floor), f"C{order - 1}", marks.order_name(order))
        ax.set(
            xlabel=self._xlabel, ylabel="amplitude of q (-)", yscale="log" if floor else "linear"
        )
        self._shade(ax)

    @property
    def _xlabel(self) -> str:
        return marks.FREQUENCY if self.along == "frequency" else marks.AMPLITUDE

    def _line(self, ax: "Axes", y: Reals, colour: str, label: str) -> None:
        kept = marks.extremes(y)
        style = "o-" if len(y) <= 15 else "-"
        ax.plot(self.x[kept], y[kept], style, color=colour, markersize=4, label=label)

    def _shade(self, ax: "Axes") -> None:
        flame = self.result.flame
        band, limits = (
            (flame.lowest_frequency, flame.band or np.inf),
            flame.amplitude_range or (0.0, np.inf),
        )
        low, high = band if self.along == "frequency" else limits
        if self.x[0] < low * (1 - 1e-6) or self.x[-1] > high * (1 + 1e-6):
            label = OUTSIDE_BAND if self.along == "frequency" else marks.OUTSIDE
            marks.shade_outside(ax, "x", low, high, label)
        marks.legend(ax)
