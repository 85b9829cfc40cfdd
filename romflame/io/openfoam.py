"""OpenFOAM's postProcessing output: one file, or a folder with all its restarts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.decoding import open_text
from romflame.errors import InputError, located
from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, Selection
from romflame.io.lines import BLANKS
from romflame.io.names import joined, listed
from romflame.io.source import DataFile
from romflame.io.stamps import surviving_lengths
from romflame.io.table import TableColumn
from romflame.io.table_layout import TableLayout
from romflame.io.text_body import TextBody

_TIME_FOLDER = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
_PROBE = re.compile(r"Probe\s+(\d+)\s+\((.*?)\)")
_LONGEST_LINE = 2**24
# What OpenFOAM writes for a probe outside the mesh is near the largest number of its precision.
_NOT_FOUND = -1e30


@dataclass(frozen=True)
class _Run:
    """The file that one start of the solver wrote."""

    path: Path
    comments: tuple[str, ...]
    first_line: str
    first_row: int

    @classmethod
    def of(cls, path: Path) -> "_Run":
        comments: list[str] = []
        row = 1
        with open_text(path) as stream:
            while (line := stream.readline(_LONGEST_LINE)).startswith("#") or line == "\n":
                comments += filter(None, [line.lstrip("#").strip()])
                row += 1
        return cls(path, tuple(comments), line.strip(), row)

    @property
    def is_probes(self) -> bool:
        first = self.comments[0] if self.comments else ""
        return bool(_PROBE.match(first) or re.match(r"x\s+-?\d", first))

    @property
    def has_time(self) -> bool:
        return bool(self.comments) and self.comments[-1].split()[0] == "Time"

    @property
    def locations(self) -> dict[str, str]:
        matches = map(_PROBE.match, self.comments)
        return {f"probe {match[1]}": match[2] for match in matches if match}

    @cached_property
    def columns(self) -> dict[str, range]:
        """Each name with the values that it covers in a row: one, or a vector's three."""
        sizes = list(_group_sizes(self.first_line))
        labels = re.findall(r"[^\s(]*\([^)]*\)|\S+", self.comments[-1])[1:]
        if self.is_probes:
            numbered = [
                line.split()[1:] for line in self.comments if re.match(r"Probe[\s\d]+$", line)
            ]
            numbers = labels or (numbered[0] if numbered else range(len(sizes) - 1))
            labels = [f"probe {number}" for number in numbers]
        if len(labels) + 1 == sum(sizes):
            sizes = [1] * sum(sizes)
        if len(labels) + 1 != len(sizes) or len(set(labels)) < len(labels):
            raise InputError(
                f"{self.path}: row {self.first_row} has {len(sizes) - 1} values or vectors after "
                f"the time, expected one for each distinct name in the header: {listed(labels)}"
            )
        ends = np.cumsum(sizes).tolist()
        spans = [range(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        return dict(zip(["Time", *labels], spans, strict=True))

    @cached_property
    def values(self) -> list[TableColumn]:
        width = sum(map(len, self.columns.values()))

        def without_brackets(text: str) -> str:
            text = text.replace("(", " ").replace(")", " ")
            whole, _, unfinished = text.rpartition("\n")
            # A solver that is still running, or was killed, leaves half a line.
            return whole if 0 < len(unfinished.split()) < width else text

        layout = TableLayout([""] * width, self.first_row)
        body = TextBody(self.path, layout, BLANKS, tidy=without_brackets)
        with located(self.path):
            blocks = body.blocks()
        return [TableColumn(layout, blocks, body.rows, position) for position in range(width)]

    @property
    def end(self) -> float:
        return float(self.read(0).real.max(initial=-np.inf))

    def read(self, position: int) -> NDArray[Any]:
        column = self.values[position]
        with located(self.path):
            return column.read()


def _group_sizes(line: str) -> Iterator[int]:
    depth = size = 0
    for token in re.findall(r"[()]|[^\s()]+", line):
        depth += (token == "(") - (token == ")")
        size += token not in "()"
        if depth == 0:
            yield size
            size = 0


@dataclass(frozen=True)
class _History:
    """The runs of one field, oldest first. Each ends where a later one starts."""

    runs: Sequence[_Run]

    @cached_property
    def lengths(self) -> list[int]:
        return surviving_lengths([run.read(0) for run in self.runs])


@dataclass(frozen=True, eq=False)
class _Series(Entry):
    history: _History
    positions: range

    @property
    def shape(self) -> tuple[int, ...]:
        rows = sum(self.history.lengths)
        return (rows, len(self.positions)) if len(self.positions) > 1 else (rows,)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(run.path for run in self.history.runs)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        parts = [
            np.column_stack([run.read(position)[:length] for position in self.positions])
            for run, length in zip(self.history.runs, self.history.lengths, strict=True)
        ]
        values = np.concatenate(parts).reshape(self.shape)
        if (outside := np.argwhere(values <= _NOT_FOUND)).size:
            index = tuple(outside[0])
            raise InputError(
                f"{self.place(index)}: found {values[index]:g}, which OpenFOAM writes for a probe "
                "outside the mesh; expected a value"
            )
        return values[selection]

    def place(self, index: tuple[int, ...]) -> str:
        ends = np.cumsum(self.history.lengths)
        which = int(np.searchsorted(ends, index[0], side="right"))
        run, start = self.history.runs[which], ends[which] - self.history.lengths[which]
        row = run.values[0].place((index[0] - int(start),))
        return f"{row} of {run.path.parent.name}/{run.path.name}"


def is_openfoam_file(path: Path) -> bool:
    """Probes, or vectors in brackets. Its other files are ordinary tables."""
    run = _Run.of(path)
    return run.has_time and (run.is_probes or bool(re.search(r"\s\([-+\d(]\S* ", run.first_line)))


def read_openfoam(source: DataFile) -> Dataset:
    """Names are "FIELD/Time" and "FIELD/probe 0", behind their function's if there are several."""
    is_folder = source.path.is_dir()
    fields = _fields(source.path) if is_folder else {_field(source.path): [_Run.of(source.path)]}
    arrays: dict[str, Entry] = {}
    attributes, skipped = {}, {}
    for field, runs in fields.items():
        try:
            history = _history(runs)
        except InputError as error:
            skipped[field] = f"cannot be read: {error}"
            continue
        for name, positions in history.runs[0].columns.items():
            arrays[joined(field, name)] = _Series(history, positions)
        for name, location in history.runs[0].locations.items():
            attributes[f"{field}/{name}/location"] = location
    if not arrays:
        raise InputError(
            "; ".join(f"{field!r} {why}" for field, why in skipped.items())
            or "found a folder without OpenFOAM's time folders; expected a data file, "
            "or a folder such as postProcessing/probes"
        )
    files = tuple(run.path for runs in fields.values() for run in runs)
    return Dataset(source.path, arrays, attributes, files=files, nested=True, skipped=skipped)


def _history(runs: Sequence[_Run]) -> _History:
    written = [run for run in runs if run.first_line]
    if not written:
        raise InputError("found a header, but no rows of numbers")
    columns, locations = written[0].columns, written[0].locations
    for run in written[1:]:
        if (run.columns, run.locations) != (columns, locations):
            raise InputError(
                f"{run.path} has other columns or probe locations than {written[0].path}, "
                "expected the same in every restart; name one of the files"
            )
    return _History([run for i, run in enumerate(written) if not _is_abandoned(run, written[:i])])


def _is_abandoned(run: _Run, earlier: Sequence[_Run]) -> bool:
    """Whether the solver went back to an earlier time after this run, and then overtook it.

    A run inside a longer one may also be the newer of the two. It must be if only the longer one
    reached the time that it starts from.
    """
    if len(earlier) < 2:
        return False
    start, ends = float(run.path.parent.name), [each.end for each in earlier]
    parent = next((i for i, end in enumerate(ends) if end >= start * (1 - 1e-9)), len(ends))
    return any(
        end > run.end and other.path.parent != run.path.parent
        for other, end in zip(earlier[parent + 1 :], ends[parent + 1 :], strict=True)
    )


def _field(path: Path) -> str:
    """A second run from the same time writes volFieldValue_0.dat beside volFieldValue.dat."""
    if path.suffix != ".dat":  # probes are never renamed, so p_0 is a field of its own
        return path.name
    return path.stem.removesuffix(f"_{path.parent.name}")


def _fields(folder: Path) -> dict[str, list[_Run]]:
    if (folder / "postProcessing").is_dir():
        folder /= "postProcessing"
    below = [path for pattern in ("*/", "*/*/", "*/*/*/") for path in folder.glob(pattern)]
    times = [path for path in below if _TIME_FOLDER.fullmatch(path.name) and path.is_dir()]
    if not times and _TIME_FOLDER.fullmatch(folder.name):
        times, folder = [folder], folder.parent
    fields = defaultdict(list)
    for time in sorted(times, key=lambda path: (path.parent, float(path.name))):
        for path in sorted(time.iterdir(), key=lambda path: (len(path.name), path.name)):
            if path.is_file() and not path.name.startswith(".") and (run := _Run.of(path)).has_time:
                fields["/".join([*time.parent.relative_to(folder).parts, _field(path)])].append(run)
    return dict(sorted(fields.items()))
