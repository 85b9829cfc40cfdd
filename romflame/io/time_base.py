"""Where a file keeps the time of a signal: in stamps beside it, or as a step."""

import math
import re
from collections.abc import Iterator

import numpy as np

from romflame.arrays import Reals
from romflame.errors import InputError, located
from romflame.io.cells import NUMBER, parse_number
from romflame.io.dataset import Dataset
from romflame.io.names import Name, folded, listed
from romflame.io.table_layout import REMARKS
from romflame.io.units import converted, is_time_unit

_TIME_NAMES = frozenset(
    {"time", "t", "times", "tout", "flow time", "physical time", "timestamp", "time stamp"}
)
_COUNTERS = frozenset(
    {"time step", "timestep", "step", "iteration", "iter", "index", "sample", "delta time", "dt"}
)
_STEP_NAMES = frozenset(
    {"dt", "delta t", "deltat", "time step", "timestep", "sample interval", "increment"}
)
_RATE_NAMES = frozenset({"fs", "sample rate", "samplerate", "sampling rate", "sampling frequency"})
_SHORT_UNIT = re.compile(
    r"(?<!\d )(?:\b|(?<=_))(?:ms|[µμ]s|(?<=[\[(])us|[mu]sec|m(?:illi|icro)seconds?)\b"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?")


def _is_time(name: Name) -> bool:
    return folded(name.bare) in _TIME_NAMES and name.bare != "T"


def is_bookkeeping(name: Name) -> bool:
    """Time, or a count of steps: never the signal, unless the user says so."""
    return _is_time(name) or folded(name.bare) in _COUNTERS


def _scopes(name: str, dataset: Dataset) -> Iterator[str]:
    """A signal's path, then the groups around it, the nearest first."""
    parts = name.split("/") if dataset.nested else []
    yield from ("/".join(parts[:count]) for count in range(len(parts), -1, -1))


def find_stamps(dataset: Dataset, signal: str, has_dt: bool) -> str | None:
    """The nearest column that is time by its name, or else by its unit."""
    for scope in _scopes(signal, dataset):
        near = [name for name in dataset.parsed_names.values() if name.group == scope]
        near = [name for name in near if name.written != signal]
        named = list(filter(_is_time, near))
        timed = [n for n in near if is_time_unit(dataset.unit(n.written)) and not is_bookkeeping(n)]
        states_step = _stated(dataset, scope, _STEP_NAMES | _RATE_NAMES, "Ts") is not None
        has_step = has_dt or states_step
        # T is a temperature, unless nothing else gives the time.
        capital = [n for n in near if n.bare == "T" and not (has_step or dataset.unit(n.written))]
        for names in (named, timed, capital):
            found = [name.written for name in names if math.prod(dataset.shape(name.written)) > 1]
            if len(found) > 1:
                raise dataset.refusal(
                    f"the time could be any of {listed(found)}; name it as `time`"
                )
            if found:
                return found[0]
        if states_step:
            break
    return None


def read_stamps(dataset: Dataset, name: str) -> Reals:
    """Seconds, from numbers or from dates as ISO 8601 writes them."""
    remark = _SHORT_UNIT.search(str(dataset.attributes.get(REMARKS, "")))
    if remark and dataset.unit(name) is None:
        raise InputError(
            f"{dataset.path}: {name!r} has no unit, but the text above the table mentions "
            f'{remark[0]!r}; state it, as in units = {{ "{name}" = "ms" }}, or give the row of '
            "names as `header`"
        )
    try:
        return dataset.array(name, "s").squeeze()
    except InputError:
        if not _starts_with_date(dataset, name):
            raise
    return _seconds_from_dates(dataset, name)


def _starts_with_date(dataset: Dataset, name: str) -> bool:
    with located(f"{dataset.path}: {name!r}"):
        return bool(_DATE.match(next(dataset.entry(name).texts(), "")))


def _seconds_from_dates(dataset: Dataset, name: str) -> Reals:
    texts = dataset.text(name)
    for index, text in enumerate(texts):
        if not _DATE.fullmatch(text.removesuffix("Z")):
            raise InputError(
                f"{dataset.place(name, index)}: found {text!r:.60}, expected seconds, "
                "or a date and time such as 2024-05-31 14:03:07.25"
            )
    try:
        dates = np.array([text.removesuffix("Z") for text in texts], "datetime64[ns]")
    except ValueError as error:
        raise InputError(f"{dataset.path}: {name!r}: {error}") from None
    return np.asarray((dates - np.datetime64(0, "s")) / np.timedelta64(1, "s"), float)


def find_step(dataset: Dataset, signal: str) -> tuple[float, float] | None:
    """The time of the first sample and the step, from the nearest dt, Ts or sample rate."""
    for scope in _scopes(signal, dataset):
        start = _stated(dataset, scope, frozenset(), "Tstart")
        first = _quantity(dataset, start, "s") if start else 0.0
        for key, unit in (
            (_stated(dataset, scope, _STEP_NAMES, "Ts"), "s"),
            (_stated(dataset, scope, _RATE_NAMES), "Hz"),
        ):
            if key:
                value = _quantity(dataset, key, unit)
                if not 0 < value < math.inf:
                    raise InputError(f"{dataset.path}: {key!r}: found {value:g}, expected above 0")
                return first, value if unit == "s" else 1 / value
    return None


def _stated(dataset: Dataset, scope: str, names: frozenset[str], exact: str = "") -> str | None:
    """The attribute or single number in a group that has one of these names."""
    attributes = [Name.parse(key, dataset.nested) for key in dataset.attributes]
    for name in [*attributes, *dataset.parsed_names.values()]:
        if name.group != scope or not (folded(name.bare) in names or name.bare == exact):
            continue
        if name.written in dataset.attributes or math.prod(dataset.shape(name.written)) == 1:
            return name.written
    return None


def _quantity(dataset: Dataset, key: str, unit: str) -> float:
    if key not in dataset.attributes:
        return float(dataset.array(key, unit).real.item())
    text = str(dataset.attributes[key])
    match = re.fullmatch(rf"([-+]?{NUMBER})\s*\[?([^\d,.\]][^\]]*)?\]?", text)
    with located(f"{dataset.path}: {key!r}"):
        if not match:
            raise InputError(
                f"found {text!r:.60}, expected a number; give `dt`, with time = 'none'"
            )
        written = match[2] or Name.parse(key, dataset.nested).unit
        return float(converted(np.array(parse_number(match[1])), written, unit))
