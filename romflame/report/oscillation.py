"""The figures of a signal and its verdict, which `run` and `analyse` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Reals
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.page.marks import extremes, legend, shade_outside
from romflame.report.describing import OUTSIDE_BAND
from romflame.report.timeline import Timeline
from romflame.results.flame_report import FlameReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_SAMPLES = 64
_MOST_PERIODS_AS_A_LINE = 120
_MOST_ORBIT_POINTS = 4000
_COARSE_PERIOD = 10
"""With fewer samples to a period, straight lines between them would invent a shape."""


@dataclass(frozen=True)
class SignalFigures:
    timeline: Timeline
    flame: FlameReport | None = None
    """The flame whose u is judged."""

    def drawings(self, together: Sequence[str]) -> dict[str, Drawing]:
        """`together` names the signals whose periods are drawn on one axis."""
        line = self.timeline
        whole = "The whole record."
        if len(line.parts) > 1:
            whole += " Of a long run's middle, only the envelope is kept."
        found = {"trace": Drawing(whole, self.trace, wide=True)}
        if len(line.values) < _FEWEST_SAMPLES:
            return found
        slope = "; the growth rate is its slope" if line.visible_rate else ""
        which = "The first periods of the decay" if line.rings_down else "The last periods"
        loop = " A limit cycle is one closed loop." if line.result.state == "limit_cycle" else ""
        return found | {
            "envelope": Drawing(f"The amplitude over time{slope}.", self.envelope),
            "spectrum": Drawing(
                f"The spectrum {'of the decay' if line.rings_down else 'at the end'}.",
                self.spectrum,
            ),
            "periods": Drawing(f"{which}.", partial(self.periods, together)),
            "portrait": Drawing(f"The phase portrait.{loop}", self.portrait),
        }

    def trace(self, ax: "Axes") -> None:
        line, time = self.timeline, self.timeline.result.time
        few = len(line.values) <= max(_MOST_PERIODS_AS_A_LINE * line.period, 1000)
        # Many steady periods would beat against the blocks, so they are drawn as a band.
        if len(line.parts) == 1 and (few or line.rings_down):
            kept = extremes(line.values, 1500)
            ax.plot(time[kept], line.values[kept], color="C0", linewidth=0.8)
        else:
            for index, outline in enumerate(line.outlines):
                gap = index == 1 and len(line.outlines) == 3
                style = {"alpha": 0.25, "label": "envelope only"} if gap else {"alpha": 0.7}
                ax.fill_between(*outline, color="C0", linewidth=0, **style)
                ax.plot(outline.time, np.c_[outline.low, outline.high], color="C0", linewidth=0.8)
        ax.set(xlabel="time (s)", ylabel=line.label())
        ax.margins(x=0, y=0.08)
        if self.flame and self.flame.amplitude_range:
            high = self.flame.amplitude_range[1]
            if high < 1.5 * ax.get_ylim()[1]:
                ax.update_datalim([(time[0], -1.05 * high), (time[0], 1.05 * high)])
                ax.autoscale_view()
            shade_outside(ax, "y", -high, high, marks.OUTSIDE)
        legend(ax)

    def envelope(self, ax: "Axes") -> None:
        line = self.timeline
        outline, rate = line.transient(), line.visible_rate
        ax.set(xlabel="time (s)", ylabel=line.label(prefix="envelope of "))
        top = outline.amplitude.max()
        if not top > 0:
            marks.note(ax, "The signal stays at rest.")
            return
        shown = outline.amplitude > 1e-12 * outline.amplitude[outline.amplitude > 0][0]
        time, amplitude = outline.time[shown], outline.amplitude[shown]
        ax.plot(time, amplitude, color="C0")
        # Before the kick has arrived, the signal is far smaller than anything of interest.
        begun = min(len(time) // 50 + 2, len(time) // 2) if "envelope" in line.result.arrays else 0
        time, amplitude = time[begun:], amplitude[begun:]
        least = amplitude.min()
        if rate and abs(rate) * np.ptp(time) > np.log(top / least) / 4 > 0.05:
            # Through the last point on the early side of the middle, clear of the first transient.
            middle = np.sqrt(least) * np.sqrt(amplitude.max())
            at = np.flatnonzero(amplitude <= middle if rate > 0 else amplitude >= middle)[-1]
            ends = time[at] + np.log(np.array([least, top]) / amplitude[at]) / rate
            ends = ends.clip(time[0], time[-1])
            fitted = amplitude[at] * np.exp(rate * (ends - time[at]))
            ax.plot(ends, fitted, "--", color="C1", label=f"growth rate {rate:.4g} 1/s")
        ax.set_yscale("log")
        ax.set_ylim(least / 1.6, top * 1.6)
        if self.flame and self.flame.amplitude_range:
            shade_outside(ax, "y", *self.flame.amplitude_range, marks.OUTSIDE)
        legend(ax)

    def spectrum(self, ax: "Axes") -> None:
        line, result, spectrum = self.timeline, self.timeline.result, self.timeline.spectrum
        heights = np.array(next(iter((result.harmonics or {}).values()), ()))
        tallest = spectrum.amplitudes.max()
        strong = np.flatnonzero(spectrum.amplitudes >= 0.05 * tallest)[-1] * spectrum.spacing
        top = max((max(len(heights), 3) + 0.6) / (line.period * result.dt), 1.2 * strong)
        amplitudes = spectrum.amplitudes[: round(top / spectrum.spacing) + 2]
        kept = extremes(amplitudes)
        ax.plot(kept * spectrum.spacing, amplitudes[kept], color="C0", linewidth=0.9)
        floor = float(max(1e-6 * tallest, np.quantile(amplitudes, 0.05) / 3))
        if result.frequency and len(heights):
            frequencies = result.frequency * np.arange(1, len(heights) + 1)
            peaks = np.maximum(spectrum.near(frequencies), floor)
            label = f"f = {result.frequency:.5g} Hz and its harmonics"
            ax.plot(frequencies, peaks, "o", color="C1", fillstyle="none", label=label)
            for order, place in enumerate(zip(frequencies[:10], peaks, strict=False), 1):
                marks.write_by(ax, marks.order_name(order), *place)
        elif result.frequency:
            label = f"{result.frequency:.5g} Hz"
            ax.axvline(result.frequency, color="C1", linestyle=":", label=label)
        if second := result.second_frequency:
            ax.axvline(second, color="C2", linestyle=":", label=f"{second:.5g} Hz")
        ax.set(xlabel=marks.FREQUENCY, ylabel=line.label(prefix="amplitude of "))
        ax.set(yscale="log", xlim=(0, kept[-1] * spectrum.spacing))
        ax.set_ylim(floor / 1.5, tallest * max((tallest / floor) ** 0.12, 1.5))
        if self.flame:
            shade_outside(ax, "x", self.flame.lowest_frequency, self.flame.band, OUTSIDE_BAND)
        legend(ax)

    def _count(self, periodic: int, other: int) -> int:
        """How many periods to show."""
        result = self.timeline.result
        repeats = result.state == "limit_cycle" or (result.state == "stable" and result.amplitude)
        return periodic if repeats else other

    def periods(self, names: Sequence[str], ax: "Axes") -> None:
        line, result = self.timeline, self.timeline.result
        part = line.periods(self._count(3, 8 if line.rings_down else 16))
        time = 1e3 * result.dt * np.arange(part.stop - part.start)
        for index, name in enumerate(names):
            values = result.arrays[name].values[part]
            kept, style = extremes(values), ".-" if line.period < _COARSE_PERIOD else "-"
            label = marks.short(name) if len(names) > 1 else None
            ax.plot(time[kept], values[kept], style, color=f"C{index}", linewidth=1.2, label=label)
        units = result.arrays[names[0]].units
        shared = {"1": "relative fluctuation (-)", "Pa": "pressure (Pa)"}.get(units, units)
        ax.set_ylabel(shared if len(names) > 1 else line.label(names[0]))
        ax.set_xlabel(f"time after {result.time[part.start]:.5g} s (ms)")
        ax.margins(x=0)
        legend(ax)

    def portrait(self, ax: "Axes") -> None:
        line = self.timeline
        values = line.values[line.periods(self._count(20, 15 if line.rings_down else 80))]
        lag = int(np.clip(round(line.period / 4), 1, len(values) // 4))
        self._orbit(values[lag:], values[:-lag], ax)
        ax.set_ylabel(f"the same, {1e3 * lag * line.result.dt:.3g} ms earlier")
        ax.set_aspect("equal", adjustable="datalim")

    def against_judged(self, name: str, ax: "Axes") -> None:
        line = self.timeline
        part = line.periods(self._count(20, 40))
        self._orbit(line.values[part], line.result.arrays[name].values[part], ax)
        ax.set_ylabel(line.label(name))

    def _orbit(self, x: Reals, y: Reals, ax: "Axes") -> None:
        stride = -(-len(x) // _MOST_ORBIT_POINTS)
        style = "." if self.timeline.period < _COARSE_PERIOD else "-"
        ax.plot(x[::stride], y[::stride], style, color="C0", linewidth=0.7, markersize=2)
        ax.set_xlabel(self.timeline.label())
