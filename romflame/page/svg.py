"""The figures of a page as SVG, in the page's own style, and quickly.

matplotlib spends its time on ticks, layout engines and mathtext. So margins are fixed, the
numbers on the axes are written by `rulers`, and each figure is rendered once and then cropped.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.page.drawing import Drawing, draw
from romflame.page.rulers import FONT_SIZE, FRAME, INK, choose_ticks, is_plain, ruler

if TYPE_CHECKING:
    from matplotlib.axis import Axis

_COLOURS = "2166ac e07b1a 2a9164 c9302c 7b59b0 8c5a44 d063a7 69707a b3a215 1fa5bd"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "romflame",
    "savefig.dpi": 144,
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "figure.frameon": False,
    "axes.prop_cycle": f"cycler(color={['#' + colour for colour in _COLOURS.split()]})",
    "axes.edgecolor": FRAME,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.offset_threshold": 5,
    "xtick.color": FRAME,
    "ytick.color": FRAME,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.markersize": 5,
}
_FONT = "<style>text{font-family:system-ui,sans-serif!important}</style>"
_HALF, _WIDE, _HEIGHT = 396, 812, 216
_LEFT, _RIGHT, _BOTTOM, _TOP, _PAD = 58, 14, 38, 120, 3
"""Sizes and margins, in points. What a legend leaves of the top margin is cropped."""


@contextmanager
def page_style() -> Iterator[None]:
    """A page looks the same whoever makes it, so the user's style is set aside meanwhile."""
    import matplotlib

    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        # The browser sets the text, and has fonts for other scripts.
        warnings.filterwarnings("ignore", "Glyph .* missing|.*does not support")
        yield


def svg(drawing: Drawing) -> str:
    from matplotlib.figure import Figure

    width, height = _WIDE if drawing.wide else _HALF, _HEIGHT + _TOP
    figure = Figure(figsize=(width / 72, height / 72), dpi=72)
    figure.subplots_adjust(_LEFT / width, _BOTTOM / height, 1 - _RIGHT / width, _HEIGHT / height)
    draw(drawing, figure.add_subplot(), legend_above=True)
    plain: list[Axis] = []
    for ax in figure.axes:
        choose_ticks(ax.xaxis, 10 if drawing.wide else 6)
        choose_ticks(ax.yaxis, 6)
        plain += filter(is_plain, [ax.xaxis, ax.yaxis])
        for spine in ax.spines.values():
            spine.set_in_layout(False)  # or measuring it would make the ticks after all
    for axis in plain:
        axis.set_visible(False)
    inked: list[Any] = []

    def measure(event: Any) -> None:
        inked.append(figure.get_tightbbox(event.renderer).extents * 72)

    figure.canvas.mpl_connect("draw_event", measure)
    file = io.StringIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    rulers = [ruler(axis) for axis in plain]
    extents = np.array([inked[-1], *(each.extents for each in rulers)])
    (left, bottom), (right, top) = extents.min(axis=0)[:2] - _PAD, extents.max(axis=0)[2:] + _PAD
    left, right = min(left, 0), max(right, width)
    box = f"{left:.1f} {height - top:.1f} {right - left:.1f} {top - bottom:.1f}"
    body = re.split(r"</?svg\b[^>]*>", file.getvalue())[1] + "".join(each.markup for each in rulers)
    body = re.sub(r"[\x00-\x08\x0b-\x1f]", "", body)  # XML cannot hold these
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {spaces} viewBox="{box}">{_FONT}{body}</svg>'
