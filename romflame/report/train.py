"""The figures of `train` on flame records."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.learning.assessment import Assessment, judged_set
from romflame.learning.schema import SETS
from romflame.page.drawing import Drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_RECORDS = 30


def drawings(result: Assessment) -> dict[str, Drawing]:
    dots = " Dots are the reference." if result.describing.comparison else ""
    figures: dict[str, tuple[str, Callable[..., None]]] = {
        "signal": (
            f"The start of the {judged_set(result.losses)} set, in the record forced hardest.",
            _signal,
        ),
        "split": ("The set of the window that ends at each time. Gaps belong to none.", _split),
        "losses": ("The mean squared error of each set, beside a linear filter's.", _losses),
        "similarity": (
            "How close each set's windows come to some training window. Without leakage, all "
            "sets are alike.",
            _similarity,
        ),
        "gain": (f"The gain of the describing function.{dots}", partial(_curves, "gain")),
        "phase": (f"Its phase; a lag is negative.{dots}", partial(_curves, "phase")),
        "second_harmonic": (f"q at twice the forcing frequency.{dots}", partial(_curves, 2)),
        "third_harmonic": (f"q at three times the forcing frequency.{dots}", partial(_curves, 3)),
        "outside_band": ("The gain at rest, inside the band and beyond it.", _outside_band),
        "amplitudes": ("The amplitudes of u in the windows; shaded is the range.", _amplitudes),
    }
    if not result.leakage.similarity:
        del figures["similarity"]
    return {
        name: Drawing(caption, partial(draw, result), wide=name in ("signal", "split"))
        for name, (caption, draw) in figures.items()
    }


def _signal(result: Assessment, ax: "Axes") -> None:
    time = result.arrays["time"].values
    ax.plot(time, result.arrays["baseline"].values, color="0.7", lw=1, label="FIR baseline")
    ax.plot(time, result.arrays["q"].values, color="C0", label="recorded")
    ax.plot(time, result.arrays["predicted"].values, color="C1", ls="--", label="model")
    ax.set(xlabel="time (s)", ylabel="q (-)")
    ax.legend(loc="upper right", ncols=3)


def _split(result: Assessment, ax: "Axes") -> None:
    labels, records = result.arrays["split"].values, result.records[:_MOST_RECORDS]
    for row, record in enumerate(records):
        starts = np.flatnonzero(np.diff(labels[row], prepend=-2))
        runs = np.column_stack([starts, np.diff(starts, append=labels.shape[1])])
        for name in result.losses:
            own = runs[labels[row, starts] == SETS.index(name)] * record.duration / labels.shape[1]
            style: dict[str, Any] = {"facecolor": f"C{SETS.index(name)}", "linewidth": 0}
            ax.broken_barh(own.tolist(), (row - 0.4, 0.8), label=None if row else name, **style)
    ax.set_yticks(range(len(records)), [record.name[-30:] for record in records])
    ax.set(
        xlabel="time from the record's start (s)", ylabel="record", ylim=(len(records) - 0.5, -0.5)
    )
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)


def _losses(result: Assessment, ax: "Axes") -> None:
    places = np.arange(len(result.losses))
    for shift, losses, label, colour in (
        (-0.2, result.losses, "model", "C1"),
        (0.2, result.baseline.losses, "FIR baseline", "0.7"),
    ):
        heights = np.maximum(list(losses.values()), 1e-30)
        ax.bar_label(
            ax.bar(places + shift, heights, 0.4, label=label, color=colour),
            fmt="%.1e",
            size="x-small",
        )
    ax.set_xticks(places, list(result.losses))
    ax.set(xlabel="set", ylabel="mean squared error of q (-)", yscale="log")
    ax.set_ylim(ax.get_ylim()[0] / 2, ax.get_ylim()[1] * 4)
    ax.legend(loc="upper right", ncols=2)


def _similarity(result: Assessment, ax: "Axes") -> None:
    similarity = result.leakage.similarity
    colours = [f"C{SETS.index(name)}" for name in similarity]
    ax.bar_label(ax.bar(list(similarity), list(similarity.values()), color=colours), fmt="%.3f")
    ax.set(xlabel="set", ylabel="mean maximum cosine similarity (-)", ylim=(0, 1.1))


def _curves(quantity: str | int, result: Assessment, ax: "Axes") -> None:
    """The gain, the phase, or the harmonic of that number."""
    frequency, amplitudes = (result.arrays[name].values for name in ("frequency", "amplitude"))
    q = result.arrays["harmonics"].values
    if isinstance(quantity, int):
        label, curves = f"amplitude of q at {quantity}f (-)", abs(q[..., quantity - 1])
    elif quantity == "gain":
        label, curves = "gain (-)", abs(q[..., 0]) / amplitudes[:, None]
    else:
        label, curves = "phase (rad)", np.unwrap(np.angle(q[..., 0]))
    points = result.describing.comparison
    nearest = [abs(amplitudes - point.amplitude).argmin() for point in points]
    for row, (amplitude, curve) in enumerate(zip(amplitudes, curves, strict=True)):
        ax.plot(frequency, curve, color=f"C{row}", label=f"{amplitude:g}")
        own = [point for point, level in zip(points, nearest, strict=True) if level == row]
        at = np.array([point.frequency for point in own])
        if isinstance(quantity, int):
            values = np.array([point.reference_harmonics[quantity - 1] for point in own])
            values[values < 1e-6] = np.nan  # a table knows of no harmonics
        else:
            values = np.array([getattr(point, f"reference_{quantity}") for point in own])
        if quantity == "phase":
            values += 2 * np.pi * np.round((np.interp(at, frequency, curve) - values) / (2 * np.pi))
        ax.plot(at, values, ".", color=f"C{row}")
    ax.set(xlabel="frequency (Hz)", ylabel=label)
    ax.legend(title="amplitude")


def _outside_band(result: Assessment, ax: "Axes") -> None:
    frequency, gain = (result.arrays[f"rest.{name}"].values for name in ("frequency", "gain"))
    ax.axvspan(0, result.band, color="C0", alpha=0.12, lw=0, label="band of the forcing")
    ax.semilogy(frequency, np.maximum(gain, 1e-4 * gain.max() + 1e-30), color="C0")
    ax.set(xlabel="frequency (Hz)", ylabel="gain (-)", xlim=(0, frequency[-1]))
    ax.legend(loc="upper right")


def _amplitudes(result: Assessment, ax: "Axes") -> None:
    amplitude, share = (result.arrays[f"covered.{name}"].values for name in ("amplitude", "share"))
    ax.axvspan(*result.amplitude_range, color="C0", alpha=0.12, lw=0)
    ax.bar(amplitude, share, amplitude[1] - amplitude[0], color="C0")
    ax.set(xlabel="amplitude of u (-)", ylabel="share of the windows (-)", xlim=(0, None))
