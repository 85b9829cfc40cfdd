"""The points of a sweep, arranged along the one or two keys that a figure can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from romflame.arrays import Flags, Integers, Reals
from romflame.case.keys import labelled
from romflame.commands.sweep.result import SweepResult
from romflame.page import marks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABELS = marks.LABELS | {
    "threshold": "triggering amplitude (-)",
    "probability_unstable": "probability of instability (-)",
}


@dataclass(frozen=True)
class Key:
    """A key that was varied. Numbers stand at their values; anything else, side by side."""

    name: str
    values: Sequence[Any]

    @cached_property
    def numeric(self) -> bool:
        return all(type(v) in (int, float) for v in self.values) and np.isfinite(self.values).all()  # type: ignore[return-value]

    @cached_property
    def order(self) -> Integers:
        return np.argsort(self.values, kind="stable") if self.numeric else np.arange(len(self))

    @cached_property
    def places(self) -> Reals:
        """In ascending order."""
        return np.sort(np.array(self.values, float)) if self.numeric else self.order.astype(float)

    @cached_property
    def logarithmic(self) -> bool:
        x = self.places
        if not (self.numeric and len(x) > 2 and 0 < 30 * x[0] <= x[-1]):
            return False
        return bool(np.median(x) < (x[0] + x[-1]) / 6)

    def __len__(self) -> int:
        return len(self.values)

    def text(self, place: int) -> str:
        name = ".".join(self.name.split(".")[-2:])
        return f"{name} = {marks.short(self.values[self.order[place]])}"

    def label(self, ax: "Axes", axis: str) -> None:
        ax.set(**{f"{axis}label": labelled(self.name) if self.numeric else self.name})
        if not self.numeric:
            marks.name_ticks(ax, axis, self.values)
        elif self.logarithmic:
            ax.set(**{f"{axis}scale": "log"})
        elif (6 * np.diff(self.places) > np.ptp(self.places)).all():  # few, and well apart
            ticks = ax.set_xticks if axis == "x" else ax.set_yticks
            ticks(self.places, [f"{place:.5g}" for place in self.places])


@dataclass(frozen=True, eq=False)
class Grid:
    result: SweepResult
    along: Key
    across: Key | None
    fixed: tuple[Key, ...]
    """Any further keys that were varied. They stay at their first values."""
    index: Integers
    """Where each of [directions, across, along] stands in the result's arrays, flattened."""

    @classmethod
    def of(cls, result: SweepResult) -> Self:
        keys = [Key(name, values) for name, values in result.axes.items()]
        index = np.arange(len(result.points)).reshape(-1, *map(len, keys))
        # Curves run along the first key that varies, or the second if only that one is a number.
        ranked = sorted(range(len(keys)), key=lambda i: len(keys[i]) == 1)
        if len(index) == 1:
            ranked[:2] = sorted(ranked[:2], key=lambda i: (len(keys[i]) == 1, not keys[i].numeric))
        first, *others = ranked
        index = index.transpose(0, *(i + 1 for i in (*others, first)))
        along, varied = keys[first], [keys[i] for i in others if len(keys[i]) > 1]
        across = varied[0] if varied else None
        rows = across.order if across else [0]
        index = index.reshape(len(index), len(rows), -1, len(along))[:, rows, 0]
        return cls(result, along, across, tuple(varied[1:]), index[..., along.order])

    @property
    def both_ways(self) -> bool:
        return len(self.index) == 2

    @cached_property
    def points(self) -> NDArray[np.object_]:
        points = np.fromiter(self.result.points, object).reshape(
            self.result.arrays["state"].values.shape
        )
        if self.both_ways:  # they are listed in the order in which they were run
            points[1] = points[1, ::-1].copy()
        return points.take(self.index)

    @cached_property
    def states(self) -> NDArray[np.str_]:
        return self.result.arrays["state"].values.take(self.index)

    @cached_property
    def outside(self) -> Flags:
        flags = [point.in_range is False for point in self.points.ravel().tolist()]
        return np.reshape(flags, self.index.shape)

    def figure(self, name: str) -> Reals:
        """[directions, across, along], with NaN where a point does not have it."""
        stored = self.result.arrays.get(name)
        values = stored.values.take(self.index) if stored else np.full(self.index.shape, np.nan)
        if name == "amplitude" and self.result.over != "uncertainty":
            values[np.isin(self.states, marks.UNBOUNDED)] = np.nan
        return values

    def has(self, name: str, way: int | slice = slice(None)) -> bool:
        return bool(np.isfinite(self.figure(name)[way]).any())
