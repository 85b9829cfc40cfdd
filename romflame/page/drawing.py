"""Figures that can be drawn on any matplotlib axis, in whatever style the user has set."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, cast

from romflame.errors import InputError, choices
from romflame.page.marks import lift_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Drawing(NamedTuple):
    caption: str
    draw: Callable[["Axes"], None]
    wide: bool = False
    """Whether it takes a whole row, where others stand in pairs."""


def draw(drawing: Drawing, ax: "Axes", legend_above: bool) -> None:
    from matplotlib.ticker import FixedLocator

    earlier = len(ax.texts)
    locators = {axis: axis.get_major_locator() for axis in (ax.xaxis, ax.yaxis)}
    drawing.draw(ax)
    if legend_above:
        lift_legend(ax)
    texts = [ax.xaxis.label, ax.yaxis.label, *ax.texts[earlier:]]
    if legend := ax.get_legend():
        texts += [legend.get_title(), *legend.get_texts()]
    for axis, before in locators.items():
        if (locator := axis.get_major_locator()) is not before and isinstance(
            locator, FixedLocator
        ):
            texts += [tick.label1 for tick in axis.get_major_ticks()]
    # Names from users' files are text, also where they hold a dollar sign. Numbers on the axes are
    # left alone, since matplotlib writes powers of ten as mathematics.
    for text in texts:
        text.set_parse_math(False)
        text.set_usetex(False)


def plot(
    chosen: dict[str, Drawing], figure: str | None = None, ax: "Axes | None" = None
) -> "Figure":
    """All figures of a result side by side, or the one named. With `ax` alone, the first."""
    if not chosen:
        raise InputError("this result has nothing to draw")
    if figure is not None or ax is not None:
        name = figure or next(iter(chosen))
        if name not in chosen:
            raise InputError(f"no figure is named {name!r}; {choices(name, chosen)}")
        chosen = {name: chosen[name]}
    axes = [ax] if ax is not None else _grid(chosen.values())
    for drawing, axis in zip(chosen.values(), axes, strict=True):
        draw(drawing, axis, legend_above=len(axes) > 1)
    return cast("Figure", axes[0].get_figure(root=True))


def _grid(chosen: Iterable[Drawing]) -> list["Axes"]:
    from matplotlib import pyplot

    cells, free = list[tuple[int, int]](), 1
    for drawing in chosen:
        first = free + (drawing.wide and free % 2 == 0)
        cells.append((first, first + drawing.wide))
        free = cells[-1][1] + 1
    if len(cells) == 1:
        return [pyplot.figure(layout="constrained").add_subplot()]
    figure = pyplot.figure(figsize=(11, 3.2 * (free // 2)), layout="constrained")
    return [figure.add_subplot(free // 2, 2, span) for span in cells]
