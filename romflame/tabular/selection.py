"""Choosing among families: the narrowest intervals, of those that fit the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from romflame.arrays import Reals
from romflame.errors import InputError, located
from romflame.results.result import Record
from romflame.tabular.columns import column_named
from romflame.tabular.family import Family
from romflame.tabular.measurements import Measurements
from romflame.tabular.schema import Selection


class Ranked(Record):
    """One family of ensembles, as `[selection]` ranks it."""

    choice: dict[str, Any]
    """The keys of `[model]` that set this family apart."""
    width: float
    """Of the interval for the mean: its weighted average over the points."""
    misfit: float
    """The error of its mean, over the scatter of one repeat."""
    excluded: bool
    """Whether that error rules it out."""


def point_weights(data: Measurements, selection: Selection | None) -> Reals:
    inside = np.ones(len(data.mean), bool)
    if selection is None:
        return inside.astype(float)
    for key, (low, high) in selection.region.items():
        with located("selection.region"):
            values = data.inputs[:, column_named(data.columns, key, "input")]
        inside &= (low <= values) & (values <= high)
    if not inside.any():
        ranges = ", ".join(f"{c.name} from {c.low:g} to {c.high:g}" for c in data.columns)
        raise InputError(
            f"selection.region: holds no point of {data.target.name!r}, which has {ranges}"
        )
    return np.where(inside, 1.0, selection.elsewhere)


def misfit_limit(data: Measurements) -> float:
    """1, unless means of so few repeats would often lie that far from the true curve."""
    return float(max(1, np.sqrt(np.mean(1 / data.count)) * (1 + np.sqrt(2 / len(data.mean)))))


def ranking(
    data: Measurements,
    weights: Reals,
    choices: Sequence[dict[str, Any]],
    families: Sequence[Family],
) -> list[tuple[Ranked, Family]]:
    """The best first. Excluded families follow, by their misfit."""
    rows = [
        Ranked(
            choice=choice,
            width=2 * float(np.average(family.half_width, weights=weights)),
            misfit=family.misfit,
            excluded=family.misfit > misfit_limit(data),
        )
        for choice, family in zip(choices, families, strict=True)
    ]
    return sorted(
        zip(rows, families, strict=True),
        key=lambda pair: (pair[0].excluded and pair[0].misfit, pair[0].width),
    )
