"""The figures of `force`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.commands.force.result import ForcedRecord, ForceResult
from romflame.page import marks
from romflame.page.drawing import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_RECORDS = 6
_MOST_POINTS = 1500


def drawings(result: ForceResult) -> dict[str, Drawing]:
    figures = {
        "signals": Drawing("The start of the strongest record.", partial(_signals, result), True),
        "excitation": Drawing("The spectrum of u.", partial(_spectra, result, "u")),
    }
    if result.budget:
        figures["signals"] = Drawing("The whole record.", partial(_whole, result), True)
    if result.flame:
        caption = "The spectrum of q. What lies outside that of u, the flame has made."
        figures["heat_release"] = Drawing(caption, partial(_spectra, result, "q"))
    return figures


def _highest(result: ForceResult, record: ForcedRecord) -> float:
    return result.highest_frequency or (result.band[1] if result.band else record.frequency or 0.0)


def _whole(result: ForceResult, ax: "Axes") -> None:
    for name in filter(None, (result.records[0].u, result.records[0].q)):
        shown = marks.extremes(values := result.arrays[name].values)
        ax.plot(result.arrays["time"].values[shown], values[shown], linewidth=0.7, label=name)
    ax.set(xlabel="time (s)", ylabel="relative fluctuation (-)")
    ax.legend(loc="upper left")


def _signals(result: ForceResult, ax: "Axes") -> None:
    record = max(result.records, key=lambda record: record.amplitude)
    end = round((40 if result.band else 10) / _highest(result, record) / result.dt)
    shown = slice(0, end, -(-end // _MOST_POINTS))
    for name in filter(None, (record.u, record.q)):
        ax.plot(result.arrays["time"].values[shown], result.arrays[name].values[shown], label=name)
    ax.set(xlabel="time (s)", ylabel="relative fluctuation (-)")
    ax.legend(loc="upper right")


def _spectra(result: ForceResult, signal: str, ax: "Axes") -> None:
    records = result.records[:: -(-len(result.records) // _MOST_RECORDS)]
    top = (2.5 if result.band else 4.5) * max(_highest(result, record) for record in records)
    for record in records:
        values = result.arrays[getattr(record, signal)].values
        # Broadband is periodic over the record, so a window would only ruffle its flat spectrum.
        window = (np.ones if result.band and not result.budget else np.hanning)(len(values))
        density = 2 * result.dt * abs(np.fft.rfft(values * window)[1:]) ** 2 / (window @ window)
        density = density[: max(2, round(top * result.duration))]
        group = -(-len(density) // (200 if result.band else _MOST_POINTS))
        density = density[: len(density) // group * group].reshape(-1, group).mean(axis=1)
        frequency = (np.arange(len(density)) * group + (group + 1) / 2) / result.duration
        sine = f" at {record.frequency:g} Hz" if record.frequency else ""
        floor = 1e-8 * density.max() + 1e-300
        ax.semilogy(frequency, np.maximum(density, floor), label=f"{record.amplitude:g}{sine}")
    ax.set(xlabel="frequency (Hz)", ylabel=f"spectral density of {signal} (1/Hz)")
    ax.legend(title="amplitude", loc="upper right")
