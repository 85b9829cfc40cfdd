"""The ticks, numbers and label of an axis, written straight to SVG.

matplotlib chooses the ticks and words them. Drawing them, as five artists each, would take it
longer than all the rest of a figure.
"""

from html import escape
from math import floor, log10
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axis import Axis

FONT_SIZE, INK, FRAME = 9.5, "#333a44", "#8a919c"
_TICK, _GAP, _LETTER = 3.5, 3.5, 0.6 * FONT_SIZE
"""The length of a tick, the space around its number, and the width of a digit, in points."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Ruler(NamedTuple):
    markup: str
    extents: tuple[float, float, float, float]
    """Left, bottom, right and top, in points from the figure's lower left corner."""


def choose_ticks(axis: "Axis", most: int) -> None:
    """At most about so many ticks, with powers of ten as plain text."""
    from matplotlib import ticker

    locator = axis.get_major_locator()
    if isinstance(locator, ticker.AutoLocator):
        locator.set_params(nbins=min(most, max(axis.get_tick_space(), 2)), steps=[1, 2, 5, 10])
    elif axis.get_scale() == "log":
        low, high = sorted(axis.get_view_interval())
        if high < 5 * low:
            axis.set_major_locator(ticker.MaxNLocator(most))
        elif high < 300 * low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        else:
            axis.set_major_locator(ticker.LogLocator(numticks=most + 1))
        plain = low >= 3e-4 and high < 3e5
        axis.set_major_formatter(lambda x, _: f"{x:g}" if plain or x <= 0 else _power_of_ten(x))
        axis.set_minor_locator(ticker.NullLocator())


def _power_of_ten(value: float) -> str:
    exponent = floor(log10(value) + 1e-9)
    factor = f"{value / 10.0**exponent:g}×".removeprefix("1×")
    return f"{factor}10{str(exponent).translate(_SUPERSCRIPTS)}"


def is_plain(axis: "Axis") -> bool:
    """Whether it shows numbers, below or left of a rectangle. Any other is left to matplotlib."""
    from matplotlib.ticker import FixedLocator

    return (
        axis.axes.name == "rectilinear"
        and axis.axes.axison
        and axis.get_visible()
        and axis.get_label_position() in ("bottom", "left")
        and not isinstance(axis.get_major_locator(), FixedLocator)
    )


def ruler(axis: "Axis") -> Ruler:
    """For a plain axis of a figure with 72 dots to the inch, once the axes have their place."""
    left, bottom, right, top = axis.axes.bbox.extents
    height, label = axis.axes.get_figure(root=True).bbox.height, axis.get_label_text()  # type: ignore[union-attr]
    horizontal = axis is axis.axes.xaxis
    places, numbers, offset = _ticks(axis, *((left, right) if horizontal else (bottom, top)))
    width = _LETTER * max(map(len, numbers), default=0)

    def text(words: str, x: float, y: float, anchor: str = "middle", turn: int = 0) -> str:
        place = f'transform="translate({x:.1f} {height - y:.1f}) rotate({turn})"'
        return f'<text {place} text-anchor="{anchor}">{escape(words)}</text>' if words else ""

    if horizontal:
        ticks = [f"M{x:.1f} {height - bottom:.1f}v{_TICK}" for x in places]
        line = bottom - _TICK - _GAP - 0.8 * FONT_SIZE
        texts = [text(number, x, line) for x, number in zip(places, numbers, strict=True)]
        line -= FONT_SIZE + _GAP
        texts += [text(label, (left + right) / 2, line), text(offset, right, line, "end")]
        extents = left, line - 0.3 * FONT_SIZE, max(places, default=left) + width / 2, top
    else:
        ticks = [f"M{left:.1f} {height - y:.1f}h{-_TICK}" for y in places]
        edge, lines = left - _TICK - _GAP, np.subtract(places, 0.35 * FONT_SIZE)
        texts = [text(number, edge, y, "end") for y, number in zip(lines, numbers, strict=True)]
        edge -= width + _GAP + 0.25 * FONT_SIZE
        middle, reach = (bottom + top) / 2, 0.45 * _LETTER * len(label)
        texts += [text(label, edge, middle, turn=-90), text(offset, left, top + _GAP, "start")]
        highest = max(top + (_GAP + FONT_SIZE if offset else FONT_SIZE / 2), middle + reach)
        extents = edge - FONT_SIZE, min(bottom, middle - reach), right, highest
    path = f'<path d="{"".join(ticks)}" stroke="{FRAME}" stroke-width="0.8"/>'
    return Ruler(f'<g fill="{INK}" font-size="{FONT_SIZE}">{path}{"".join(texts)}</g>', extents)


def _ticks(axis: "Axis", first: float, last: float) -> tuple[list[float], list[str], str]:
    """The places of the ticks between two points, their numbers, and what all those leave out."""
    values, formatter = axis.get_majorticklocs(), axis.get_major_formatter()
    numbers = formatter.format_ticks(list(values))
    ends = axis.get_transform().transform(axis.get_view_interval())
    places = first + (last - first) * (axis.get_transform().transform(values) - ends[0]) / (
        ends[1] - ends[0]
    )
    shown = np.flatnonzero((places > first - 1e-6) & (places < last + 1e-6))
    return places[shown].tolist(), [numbers[i] for i in shown], formatter.get_offset()
