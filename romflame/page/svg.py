"""The figures of a page as SVG, in the page's own style, and quickly.

matplotlib spends its time on ticks, layout engines and mathtext. So margins are fixed, ticks are
few, powers of ten are plain text, and each figure is rendered once and then cropped.
"""

import gc
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import floor, log10
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.page.drawing import Drawing, draw

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.transforms import Bbox

_COLOURS = "2166ac e07b1a 2a9164 c9302c 7b59b0 8c5a44 d063a7 69707a b3a215 1fa5bd"
_INK = "#333a44"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "romflame",
    "savefig.dpi": 144,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": _INK,
    "figure.frameon": False,
    "axes.prop_cycle": f"cycler(color={['#' + colour for colour in _COLOURS.split()]})",
    "axes.edgecolor": "#8a919c",
    "axes.labelcolor": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.offset_threshold": 5,
    "xtick.color": "#8a919c",
    "ytick.color": "#8a919c",
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "lines.markersize": 5,
}
_FONT = "<style>text{font-family:system-ui,sans-serif!important}</style>"
_HALF, _WIDE, _HEIGHT = 396, 812, 216
_LEFT, _RIGHT, _BOTTOM, _TOP = 58, 14, 38, 120
"""Sizes and margins, in points. What a legend leaves of the top margin is cropped."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@contextmanager
def page_style() -> Iterator[None]:
    """A page looks the same whoever makes it, so the user's style is set aside meanwhile."""
    # Collecting would walk the compiler's heap several times, for a third of the page's cost.
    collecting = gc.isenabled()
    gc.disable()
    try:
        import matplotlib

        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
            # The browser sets the text, and has fonts for other scripts.
            warnings.filterwarnings("ignore", "Glyph .* missing|.*does not support")
            yield
    finally:
        if collecting:
            gc.enable()


def svg(drawing: Drawing) -> str:
    from matplotlib.figure import Figure

    width, height = _WIDE if drawing.wide else _HALF, _HEIGHT + _TOP
    figure = Figure(figsize=(width / 72, height / 72), dpi=72)
    figure.subplots_adjust(_LEFT / width, _BOTTOM / height, 1 - _RIGHT / width, _HEIGHT / height)
    draw(drawing, figure.add_subplot(), legend_above=True)
    for ax in figure.axes:
        _few_ticks(ax.xaxis, 10 if drawing.wide else 6)
        _few_ticks(ax.yaxis, 6)
    inked: list[Bbox] = []

    def measure(event: Any) -> None:
        inked.append(figure.get_tightbbox(event.renderer))

    figure.canvas.mpl_connect("draw_event", measure)
    file = io.StringIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    left, bottom, right, top = np.multiply(inked[-1].padded(0.04).extents, 72)
    left, right = min(left, 0), max(right, width)
    box = f"{left:.1f} {height - top:.1f} {right - left:.1f} {top - bottom:.1f}"
    body = re.split(r"<svg[^>]*>", file.getvalue(), maxsplit=1)[1]
    body = re.sub(r"[\x00-\x08\x0b-\x1f]", "", body)  # XML cannot hold these
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {spaces} viewBox="{box}">{_FONT}{body}'


def _few_ticks(axis: "Axis", most: int) -> None:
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
