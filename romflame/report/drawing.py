"""Figures that can be drawn on any matplotlib axis, in whatever style the user has set."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

from romflame.errors import InputError, choices
from romflame.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Drawing(NamedTuple):
    caption: str
    draw: Callable[["Axes"], None]
    wide: bool = False


def drawings(result: Result) -> dict[str, Drawing]:
    return dict(import_module(f"romflame.report.{result.kind}").drawings(result))


def draw(drawing: Drawing, ax: "Axes") -> None:
    import matplotlib

    # Names from users' files are text, also where they hold a dollar sign.
    with matplotlib.rc_context({"text.parse_math": False}):
        drawing.draw(ax)


def plot(result: Result, figure: str | None = None, ax: "Axes | None" = None) -> "Figure":
    """All figures of a result side by side, or the one named. With `ax` alone, the first."""
    chosen = drawings(result)
    if figure is not None or ax is not None:
        name = figure or next(iter(chosen), "")
        if name not in chosen:
            raise InputError(f"no figure is named {name!r}; {choices(name, chosen)}")
        chosen = {name: chosen[name]}
    if not chosen:
        raise InputError("this result has nothing to draw")
    axes = [ax] if ax is not None else _grid(len(chosen))
    for drawing, axis in zip(chosen.values(), axes, strict=True):
        draw(drawing, axis)
    return cast("Figure", axes[0].get_figure(root=True))


def _grid(count: int) -> list["Axes"]:
    from matplotlib import pyplot

    columns, rows = min(count, 2), -(-count // 2)
    size = None if count == 1 else (5.5 * columns, 3.4 * rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
