"""Refusing a sweep that cannot work, before any point is solved."""

from collections.abc import Iterable, Mapping
from itertools import chain
from math import prod
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from romflame.case.combustor import Combustor, FlameChoice
from romflame.errors import InputError, choices, located
from romflame.settings import NonNegative, Positive, Settings, given_keys, validated
from romflame.studies.points import PointTable
from romflame.studies.sampling import MOST_SAMPLES
from romflame.studies.variants import Variants

MOST_POINTS = 100_000
_OPTIONS = {
    "run": (),
    "modes": ("max_frequency", "min_frequency", "max_growth", "amplitude"),
    "cycles": ("max_frequency", "max_amplitude", "harmonics", "searches"),
    "uncertainty": ("samples",),
}


class _Options(Settings):
    min_frequency: NonNegative = 0.0
    max_frequency: Positive | None = None
    max_growth: Positive | None = None
    amplitude: NonNegative = 0.0
    max_amplitude: Positive | None = None
    harmonics: Annotated[int, Field(ge=1)] | None = None
    searches: Annotated[int, Field(ge=2)] | None = None
    samples: Annotated[int, Field(ge=2, le=MOST_SAMPLES)] | None = None


def axis_of(table: PointTable, varied: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The first key that tells the rows of a table apart, or else their numbers."""
    keys = list(dict.fromkeys(chain(*table.points)))
    with located(table.path):
        if not keys:
            raise InputError("points: expected a column with a case key, found none")
        for key in varied.keys() & keys:
            raise InputError(f"{key} is a column of the points, and is varied too")
    for key in keys:
        values = [row.get(key) for row in table.points]
        if None not in values and len(set(map(repr, values))) == len(values):
            return {key: values}
    return {"point": list(range(1, len(table.points) + 1))}


def varied_values(vary: Mapping[str, Iterable[Any]] | None) -> dict[str, list[Any]]:
    """The values of each key, as JSON can hold them."""
    vary = {} if vary is None else vary
    if not (isinstance(vary, Mapping) and all(map(_is_several, vary.values()))):
        raise InputError(f'vary: expected a dict like {{"KEY": [0.3, 0.4]}}, found {vary!r:.80}')
    return {key: [_plain(value) for value in values] for key, values in vary.items()}


def _is_several(values: object) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value


def checked_options(
    axes: dict[str, list[Any]], over: str, hysteresis: bool, options: dict[str, Any]
) -> dict[str, Any]:
    """The options of the command that is swept over, once the sweep as a whole makes sense."""
    if over not in _OPTIONS:
        raise InputError(f"over: found {over!r}; {choices(over, _OPTIONS)}")
    if not axes:
        raise InputError("vary: expected keys to vary, or a table of points, found neither")
    count = prod(map(len, axes.values()))
    if not 1 <= count <= MOST_POINTS:
        raise InputError(f"vary: expected 1 to {MOST_POINTS:,} points, found {count:,}")
    if hysteresis and over != "run":
        raise InputError(f"hysteresis carries the state of a run along, so it is not for {over}")
    for name in options.keys() - set(_OPTIONS[over]):
        raise InputError(f"{over} has no option {name!r}; {choices(name, _OPTIONS[over])}")
    return given_keys(validated(_Options, options, key="option"))


def check_that_keys_act(keys: list[str], first: Combustor, over: str, flame: FlameChoice) -> None:
    """A key that something else overrules would give the same answer at every point."""
    uncertain = {value.key for value in first.case.uncertain} if over == "uncertainty" else set()
    swaps = [key for key in keys if key.endswith(".model") or key == "acoustics.inputs"]
    switched = {"acoustics.cold", "acoustics.flame_response"}.intersection(keys)
    for key in keys:
        if key in uncertain:
            raise InputError(f"vary: {key} is [[uncertain]] too, which would overrule the sweep")
        if key in swaps and flame is not None:
            raise InputError(f"vary: {key} would be overruled by the flame that was chosen")
        if first.ignores(key) and not (swaps or switched):
            in_use = choices(key.split(".")[1], first.flames_loaded)
            raise InputError(f"vary: {key} is of a flame that is not in use; {in_use}")


def first_that_loads(variants: Variants, grid: list[dict[str, Any]]) -> Combustor:
    """A key that is misspelt fails at every point, and is refused before any work is done."""
    tried = [grid[i] for i in dict.fromkeys([0, len(grid) // 2, len(grid) - 1, *range(len(grid))])]
    for values in tried[1:20]:
        try:
            return variants.loaded(values)
        except InputError:
            continue
    return variants.loaded(tried[0])
