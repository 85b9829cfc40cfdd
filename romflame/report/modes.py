"""The figures of `modes`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Flags, Integers
from romflame.commands.modes import ModesResult
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.report.combustor import combustor_drawings
from romflame.report.ducts import POSITION, places
from romflame.report.ring import pattern_drawings
from romflame.results.pattern import Pattern

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHAPES, _MOST_LABELS = 4, 12


def drawings(result: ModesResult) -> dict[str, Drawing]:
    flames = f" The flames are at amplitude {result.amplitude:g}." if result.amplitude else ""
    caption = f"The modes in the complex plane, over the window that was searched.{flames}"
    found = {"modes": Drawing(caption, partial(_plane, result), wide=True)}
    some = "the modes" if len(result.modes) <= _MOST_SHAPES else "the least stable modes"
    if "pressure" in result.arrays and (layout := result.layout):
        some += " in sector 0" * bool(layout.sectors)
        peak = "1\N{NO-BREAK SPACE}Pa." + " Branches are dashed." * bool(layout.branches)
        captions = {
            "pressure": f"The shapes of {some}, each scaled to a peak of {peak}",
            "velocity": "The velocity that goes with that pressure.",
        }
        found |= {k: Drawing(text, partial(_shapes, result, k)) for k, text in captions.items()}
    elif "signals" in result.arrays and _telling_signals(result).sum() > 1:
        caption = f"The shapes of {some}, each scaled to a peak of 1."
        found["shapes"] = Drawing(caption, partial(_at_signals, result), wide=True)
    return found | _around_the_ring(result) | combustor_drawings(result.layout)


def _around_the_ring(result: ModesResult) -> dict[str, Drawing]:
    if not ("signals" in result.arrays and result.layout and (count := result.layout.sectors)):
        return {}
    # Each sector's first flame or, in a ring without flames, its first probe.
    (index,), names = _leading(result, 1), result.arrays["signal"].values
    suffix = ".u" * bool(np.strings.endswith(names, ".u").any())
    own = (np.strings.find(names, f"[{sector}]") >= 0 for sector in range(count))
    signals, wanted = result.arrays["signals"].values[index], np.strings.endswith(names, suffix)
    waves = np.array([next(iter(signals[each & wanted]), 0j) for each in own])
    what = f"The least stable mode, at {result.modes[index].frequency:.5g} Hz,"
    return pattern_drawings(Pattern.of(waves / (abs(waves).max() or 1)), what)


def _leading(result: ModesResult, most: int) -> Integers:
    """The least stable modes, in order of frequency. A decay that does not oscillate comes last."""
    frequency, growth = (result.arrays[name].values for name in ("frequency", "growth_rate"))
    steady = (frequency == 0) & (growth <= 0)
    # Of two waves that spin either way with one eigenvalue, one stands for both.
    backwards = np.array([(mode.order or 0) < 0 for mode in result.modes], bool)
    mirrored = backwards & (abs(np.diff(growth + 1j * frequency, prepend=np.inf)) < 1e-6)
    ranked = np.lexsort((-growth.round(6), steady))
    return np.sort(ranked[~mirrored[ranked]][:most])


def _twins(result: ModesResult, index: int) -> list[int]:
    """The modes that coincide with this one, as the pairs of an annulus do."""
    roots = result.arrays["growth_rate"].values + 1j * result.arrays["frequency"].values
    return np.flatnonzero(abs(roots - roots[index]) < 1e-3).tolist()


def _label(result: ModesResult, index: int) -> str:
    twins, order = _twins(result, index), result.modes[index].order
    number = f" ({twins.index(index) + 1})" if len(twins) > 1 else ""
    number = number if order is None else f", order {order}"
    return f"{result.modes[index].frequency:.5g} Hz{number}"


def _plane(result: ModesResult, ax: "Axes") -> None:
    frequency, growth = (result.arrays[name].values for name in ("frequency", "growth_rate"))
    for chosen, style, label in ((growth > 0, "C3^", "grows"), (growth <= 0, "C0o", "decays")):
        if chosen.any():
            ax.plot(frequency[chosen], growth[chosen], style, label=label, clip_on=False)
    ends = np.r_[0, growth] if len(growth) else np.array([-1, 1]) * result.max_growth
    margin = 0.2 * max(np.ptp(ends), 1)
    bottom, top = ends.min() - margin, ends.max() + margin
    ax.set(xlim=(result.min_frequency, result.max_frequency), xlabel=marks.FREQUENCY)
    ax.set(ylim=(bottom, top), ylabel=marks.GROWTH)
    ax.axhspan(0, top, color="C3", alpha=0.06, linewidth=0)
    marks.zero_line(ax)
    room = 9 * (result.max_frequency - result.min_frequency) / marks.letters_across(ax)
    written: list[float] = []
    for index in sorted(_leading(result, _MOST_LABELS), key=lambda i: -growth[i]):
        if all(abs(frequency[index] - other) > room for other in written):
            written.append(frequency[index])
            count, place = len(_twins(result, index)), (frequency[index], growth[index])
            text = f"{count} × {frequency[index]:.5g} Hz".removeprefix("1 × ")
            marks.write_by(ax, text, *place, above=growth[index] > 0)
    if not result.modes:
        marks.note(ax, "No mode lies in this window.")
    marks.legend(ax)


def _shapes(result: ModesResult, quantity: str, ax: "Axes") -> None:
    x, shapes, layout = result.arrays["x"].values, result.arrays[quantity], result.layout
    assert layout is not None
    lines = result.arrays["branch"].values if layout.branches else np.full(len(x), "")
    starts = layout.starts()
    x = x + [starts[line] for line in lines]
    for colour, index in enumerate(_leading(result, _MOST_SHAPES)):
        for line in starts:
            style = (
                {"linestyle": "--", "linewidth": 1} if line else {"label": _label(result, index)}
            )
            own = lines == line
            ax.plot(x[own], abs(shapes.values[index, own]), color=f"C{colour}", **style)
    for name, at in places(layout.flames).items():
        at += starts[layout.lines.get(name, "")]
        ax.axvline(at, color=marks.GREY, linestyle=":", linewidth=1, label="flame")
    ax.set(xlabel=POSITION, ylabel=f"{quantity} amplitude ({shapes.units})", xlim=(0, x.max()))
    marks.from_zero(ax)
    marks.legend(ax)


def _telling_signals(result: ModesResult) -> Flags:
    """Without ducts, a shape is known at the flames or, if there are none, at the probes."""
    at_flames = np.strings.endswith(result.arrays["signal"].values, ".u")
    return at_flames if at_flames.any() else ~at_flames


def _at_signals(result: ModesResult, ax: "Axes") -> None:
    names, shown = result.arrays["signal"].values, _telling_signals(result)
    for colour, index in enumerate(_leading(result, _MOST_SHAPES)):
        shape = abs(result.arrays["signals"].values[index, shown])
        ax.plot(shape, "o-", color=f"C{colour}", linewidth=0.8, label=_label(result, index))
    marks.name_ticks(ax, "x", names[shown])
    ax.set(xlabel="signal", ylabel="relative amplitude (-)")
    marks.from_zero(ax)
    marks.legend(ax)
