"""LabVIEW's text measurement files, .lvm: a header of tags, then segments with tags of their own.

A tag's row has a cell above each column. The X values are in one column, in one for each channel,
or only in the tags `X0` and `Delta_X`.
"""

import re
from collections.abc import Sequence

import numpy as np

from romflame.arrays import Reals
from romflame.decoding import read_text
from romflame.errors import InputError
from romflame.io.cells import parse_number
from romflame.io.dataset import Dataset
from romflame.io.entries import ArrayEntry, ChosenRows, Entry
from romflame.io.header import Row
from romflame.io.names import listed
from romflame.io.source import CellRange, DataFile
from romflame.io.table import TableColumn
from romflame.io.table_layout import TableLayout
from romflame.io.text_body import TextBody

SIGNATURE = re.compile("LabVIEW Measurement")
_X = "X_Value"
_NO_DATA = re.compile(r"\n(\*\*\*Start_Special(?s:.*?)(?:End_Special|\Z)|(?!NaN|Inf)[A-Za-z*].*)")

Segment = dict[str, Row]


def read_labview(source: DataFile) -> Dataset:
    """Channels that share their X values form a table. Otherwise each is a group with its own."""
    text = read_text(source.path)
    delimiter = "," if re.search(r"\nSeparator.Comma", text[:1000]) else "\t"
    segments, skipped = _segments(text, delimiter)
    tags = segments[0]
    names = [name for name in tags[_X].cells if name and name != "Comment"]
    stated = tags.get("Decimal_Separator") or tags.get("Delta_X") or tags[_X]
    decimal = "," if "," in stated.cell(1) else "."
    layout, area = (
        TableLayout(names, tags[_X].number + 1, decimal),
        CellRange(end_column=len(names)),
    )
    body = TextBody(source.path, layout, delimiter, area, skipped=skipped)
    blocks = body.blocks()
    columns = [TableColumn(layout, blocks, body.rows, i) for i in range(len(names))]
    channels: dict[str, tuple[Entry, Entry]] = {}
    stamps, units = columns[0], {}
    for i, name in enumerate(names):
        if name == _X:
            stamps = columns[i]
        elif not columns[i].is_empty:
            name += f" {i}" * (names.count(name) > 1)
            channels[name] = _channel(stamps, columns[i], segments, decimal)
            units[name] = _tag(tags, "Y_Unit_Label", i)
    if not channels:
        raise InputError("found a header, but no rows of numbers")
    is_time = _tag(tags, "X_Dimension", 1) in ("Time", "")
    x_unit = _tag(tags, "X_Unit_Label", 1) or "s" * is_time
    times = [time for time, _ in channels.values()]
    if all(np.array_equal(time.read(), times[0].read()) for time in times[1:]):
        arrays = {_X: times[0]} | {name: values for name, (_, values) in channels.items()}
        return Dataset(source.path, arrays, units=units | {_X: x_unit})
    arrays, paths = {}, dict[str, str]()
    for name, (time, values) in channels.items():
        arrays |= {f"{name}/{_X}": time, f"{name}/{name}": values}
        paths |= {f"{name}/{_X}": x_unit, f"{name}/{name}": units[name]}
    return Dataset(source.path, arrays, units=paths, nested=True)


def _segments(text: str, delimiter: str) -> tuple[list[Segment], list[int]]:
    """The tags of each segment, and the numbers of all lines that hold tags or notes."""
    segments: list[Segment] = []
    skipped: list[int] = []
    tags: Segment = {}
    number, start = 1, 0
    for match in _NO_DATA.finditer(text):
        number, start = number + text.count("\n", start, match.start(1)), match.start(1)
        skipped += range(number, number + match[1].count("\n") + 1)
        cells = [cell.strip() for cell in match[1].split(delimiter)]
        tags[cells[0]] = Row(number, cells)
        if cells[0] == _X:
            if segments and (found := tags[_X].filled) != segments[0][_X].filled:
                raise InputError(f"row {number}: found other channels than before: {listed(found)}")
            segments.append(dict(tags))
    if not segments:
        raise InputError(f"found no row that starts with {_X}, expected the names of the channels")
    return segments, skipped


def _tag(tags: Segment, key: str, column: int) -> str:
    return tags[key].cell(column) if key in tags else ""


def _channel(
    stamps: TableColumn, values: TableColumn, segments: Sequence[Segment], decimal: str
) -> tuple[Entry, Entry]:
    """The time and the values. A slower channel leaves cells empty in each segment."""
    if not stamps.is_empty:
        rows = np.flatnonzero(~np.isnan(stamps.read()))
        return ChosenRows(stamps, rows), ChosenRows(values, rows)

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
    return ArrayEntry(time), ChosenRows(values, rows)


def _clock(segments: Sequence[Segment], column: int) -> list[float]:
    """The seconds from the first segment to each, by the time of day, if all state it."""
    pattern = re.compile(r"(\d\d):(\d\d):(\d\d(?:\.\d+)?)")
    found = [pattern.match(_tag(tags, "Time", column).replace(",", ".")) for tags in segments]
    seconds = [3600 * int(each[1]) + 60 * int(each[2]) + float(each[3]) for each in found if each]
    return [(each - seconds[0]) % 86400 for each in seconds] if all(found) else []
