"""The figures of `uncertainty`. Groups are never merged, and keep their colours throughout."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from romflame.arrays import Integers
from romflame.case.keys import labelled
from romflame.commands.uncertainty import UncertaintyResult
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.studies.statistics import Group

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_GROUPS, _MOST_KEYS = 8, 6


def drawings(result: UncertaintyResult) -> dict[str, Drawing]:
    caption = "How the samples end, in groups of one state and one mode."
    found = {"groups": Drawing(caption, partial(_shares, result))}
    for name in marks.LABELS:
        if any(getattr(group, name) for group in result.groups[:_MOST_GROUPS]):
            caption = f"The {marks.words(name)} by group, with whiskers for {result.interval}."
            found[name] = Drawing(caption, partial(_histogram, result, name))
    if any(each.growth_rate is not None for each in result.importance[1:]):
        caption = "The share of the variance that each uncertain input explains alone."
        found["importance"] = Drawing(caption, partial(_importance, result))
    keys = [each.key for each in result.importance if each.key in result.arrays]
    keys = (keys or [name for name in result.arrays if name not in marks.LABELS])[:_MOST_KEYS]
    for key in keys if "growth_rate" in found else ():
        caption = "The growth rate of each sample."
        found[key] = Drawing(caption, partial(_against, result, key))
    return found


def _name(group: Group) -> str:
    at = f", {group.frequency.mean:.4g} Hz" if group.frequency else ""
    return marks.words(group.state) + at + (f", {group.pattern}" if group.pattern else "")


def _groups(result: UncertaintyResult, figure: str) -> Iterator[tuple[Group, str, Integers]]:
    """Each group that has this figure, its colour, and its samples that have it."""
    for index, group in enumerate(result.groups[:_MOST_GROUPS]):
        if getattr(group, figure):
            samples = np.array(group.samples)
            yield group, f"C{index}", samples[np.isfinite(result.arrays[figure].values[samples])]


def _shares(result: UncertaintyResult, ax: "Axes") -> None:
    shown, total = result.groups[:_MOST_GROUPS], len(result.samples)
    bars = [(_name(group), len(group.samples), f"C{i}") for i, group in enumerate(shown)]
    rest = sum(len(group.samples) for group in result.groups[_MOST_GROUPS:])
    failed = total - sum(len(group.samples) for group in result.groups)
    bars += [(name, n, marks.GREY) for name, n in (("other groups", rest), ("failed", failed)) if n]
    for row, (name, count, colour) in enumerate(bars):
        ax.barh(row, 100 * count / total, 0.35, color=colour, align="edge")
        ax.text(1, row - 0.06, f"{name}: {count:,} of {total:,}", fontsize="small", va="bottom")
    ax.set(xlim=(0, 100), xlabel="share of the samples (%)", ylabel="group", yticks=[])
    ax.set_ylim(max(len(bars), 3) - 0.4, -0.6)


def _histogram(result: UncertaintyResult, figure: str, ax: "Axes") -> None:
    values, groups = result.arrays[figure].values, list(_groups(result, figure))
    pooled = np.concatenate([values[samples] for *_, samples in groups])
    # Values that differ only by rounding share a bin.
    pad = max(2e-3 * abs(pooled).max() - np.ptp(pooled), 0) / 2
    bins = int(np.clip(3 * np.sqrt(len(pooled)), 15, 60))
    edges = np.histogram_bin_edges(pooled, bins, (pooled.min() - pad, pooled.max() + pad))
    stacked = np.cumsum([np.histogram(values[samples], edges)[0] for *_, samples in groups], axis=0)
    tallest, below = stacked.max(), np.zeros(bins)
    for index, ((group, colour, _), top) in enumerate(zip(groups, stacked, strict=True)):
        ax.stairs(top, edges, baseline=below, fill=True, color=colour, label=_name(group))
        below, spread, y = top, getattr(group, figure), tallest * (1.1 + 0.07 * index)
        ax.plot(spread.mean, y, "o", color=colour, markersize=4)
        if spread.upper is not None:
            ax.plot([spread.lower, spread.upper], [y, y], "|-", color=colour)
    if figure == "growth_rate":
        ax.axvline(0, color=marks.GREY, linewidth=0.8)
    ax.set(xlabel=marks.LABELS[figure], ylabel="samples")
    ax.locator_params(axis="y", integer=True)
    marks.legend(ax)


def _importance(result: UncertaintyResult, ax: "Axes") -> None:
    shown = result.importance[:12]
    for offset, name in ((-0.2, "growth_rate"), (0.2, "amplitude")):
        shares = 100 * np.array([getattr(each, name) for each in shown], float)
        if np.isfinite(shares).any():
            ax.barh(np.arange(len(shown)) + offset, shares, 0.38)[0].set_label(marks.words(name))
    marks.name_ticks(ax, "y", [each.key for each in shown])
    ax.set(xlim=(0, 100), xlabel="share of the variance (%)", ylabel="input")
    marks.legend(ax)


def _against(result: UncertaintyResult, key: str, ax: "Axes") -> None:
    x, y = result.arrays[key].values, result.arrays["growth_rate"].values
    for group, colour, samples in _groups(result, "growth_rate"):
        kept = marks.thinned(samples, max(round(2 * marks.MOST_MARKS * group.share), 20))
        ax.plot(x[kept], y[kept], "o", color=colour, markersize=3, label=_name(group))
    marks.zero_line(ax)
    ax.set(xlabel=labelled(key), ylabel=marks.GROWTH)
    marks.legend(ax)
