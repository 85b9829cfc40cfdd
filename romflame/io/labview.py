"""LabVIEW's text measurement files, .lvm: a header of tags, then segments with tags of their own.

A tag's row has a cell above each column. The X values are in one column, in one for each channel,
or only in the tags `X0` and `Delta_X`.
"""

import re
from collections.abc import Sequence

import numpy as np

from romflame.arrays import Reals
from romflame.errors import InputError
from romflame.io.cells import parse_number
from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, chosen_rows, in_memory
from romflame.io.names import joined, listed
from romflame.io.source import CellRange, DataFile
from romflame.io.table import TableColumn
from romflame.io.table_layout import TableLayout
from romflame.io.text_body import TextBody

SIGNATURE = re.compile("LabVIEW Measurement")
_X = "X_Value"
_NO_DATA = re.compile(r"\n(\*\*\*Start_Special(?s:.*?)(?:End_Special.*|\Z)|(?!NaN|Inf)[A-Za-z*].*)")

Segment = dict[str, list[str]]
"""The cells of each tag's row."""


def read_labview(source: DataFile, text: str) -> Dataset:
    """Channels that share their X values form a table. Otherwise each is a group with its own."""
    delimiter = "," if re.search(r"\nSeparator.Comma", text[:1000]) else "\t"
    segments = _segments(text, delimiter)
    tags = segments[0]
    names = [name for name in tags[_X] if name and name != "Comment"]
    decimal = "," if "," in (_tag(tags, "Decimal_Separator") or _tag(tags, "Delta_X")) else "."
    layout = TableLayout(names, text.count("\n", 0, text.find(f"\n{_X}")) + 3, decimal)
    numbers = _NO_DATA.sub(lambda lines: "\n" * lines[0].count("\n"), text)
    columns = TextBody(numbers, layout, delimiter, CellRange(end_column=len(names))).columns()
    channels, stamps = {}, columns[0]
    for i, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name == _X:
            stamps = column
        elif not column.is_empty():
            own_name = f"{name} {i}" if names.count(name) > 1 else name
            unit = _tag(tags, "Y_Unit_Label", i)
            channels[own_name] = (*_channel(stamps, column, segments, decimal), unit)
    times = [time.read() for time, _, _ in channels.values()]
    nested = not all(np.array_equal(time, times[0]) for time in times)
    x_unit = _tag(tags, "X_Unit_Label") or ("s" if _tag(tags, "X_Dimension") in "Time" else "")
    arrays, units = {}, {}
    for name, (time, values, unit) in channels.items():
        x, y = (joined(name if nested else "", each) for each in (_X, name))
        arrays[x], arrays[y], units[x], units[y] = time, values, x_unit, unit
    return Dataset(source.path, arrays, units=units, nested=nested)


def _segments(text: str, delimiter: str) -> list[Segment]:
    segments: list[Segment] = []
    tags: Segment = {}
    for line in _NO_DATA.findall(text):
        cells = [cell.strip() for cell in line.rstrip(f" {delimiter}").split(delimiter)]
        tags[cells[0]] = cells
        if cells[0] == _X:
            if segments and cells != segments[0][_X]:
                raise InputError(f"found a segment with other channels, {listed(cells)}")
            segments.append(dict(tags))
    if not segments:
        raise InputError(f"found no row that starts with {_X}, expected the names of the channels")
    return segments


def _tag(tags: Segment, key: str, column: int = 1) -> str:
    return "".join(tags.get(key, [])[column : column + 1])


def _channel(
    stamps: TableColumn, values: TableColumn, segments: Sequence[Segment], decimal: str
) -> tuple[Entry, Entry]:
    """The time and the values. A slower channel leaves cells empty in each segment."""
    if not stamps.is_empty():
        rows = np.flatnonzero(~np.isnan(stamps.read()))
        return chosen_rows(stamps, rows), chosen_rows(values, rows)

    def numbers(key: str) -> Reals:
        found = [parse_number(_tag(tags, key, values.position), decimal) for tags in segments]
        if not all(isinstance(each, float) and abs(each) < 1e100 for each in found):
            raise InputError(f"found neither X values nor a number as {key} in each segment")
        return np.array(found)

    given = np.flatnonzero(~np.isnan(values.read()))
    counts, starts, step = numbers("Samples").clip(0), numbers("X0"), numbers("Delta_X")[0]
    rows = given if len(given) == counts.sum() else np.arange(given[-1] + 1)
    if len(segments) > 1 and np.ptp(starts) == 0:
        starts += _clock(segments, values.position) or 0.0
    # Delta_X has only six decimals, so the starts of the segments give the step more closely.
    mean_step = (starts[-1] - starts[0]) / max(counts[:-1].sum(), 1)
    if abs(mean_step - step) <= min(5e-7, 0.005 * step):
        step = mean_step
    index, firsts = np.arange(len(rows)), np.cumsum(counts) - counts
    segment = np.searchsorted(firsts, index, side="right") - 1
    time = starts[segment] + (index - firsts[segment]) * step
    return in_memory(time), chosen_rows(values, rows)


def _clock(segments: Sequence[Segment], column: int) -> list[float]:
    """The seconds from the first segment to each, by the time of day, if all state it."""
    pattern = re.compile(r"(\d\d):(\d\d):(\d\d(?:\.\d+)?)")
    found = [pattern.match(_tag(tags, "Time", column).replace(",", ".")) for tags in segments]
    seconds = [3600 * int(each[1]) + 60 * int(each[2]) + float(each[3]) for each in found if each]
    return [(each - seconds[0]) % 86400 for each in seconds] if all(found) else []
