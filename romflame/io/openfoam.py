"""OpenFOAM's postProcessing output: one file, or a folder with all its restarts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.decoding import decode
from romflame.errors import InputError, located
from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, Index, Selection
from romflame.io.limits import MAX_TEXT_BYTES, check_size
from romflame.io.lines import BLANKS
from romflame.io.names import joined, listed
from romflame.io.source import DataFile
from romflame.io.stamps import surviving_lengths
from romflame.io.table import TableColumn
from romflame.io.table_layout import TableLayout
from romflame.io.text_body import TextBody

_TIME_FOLDER = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
_PROBE = re.compile(r"Probe\s+(\d+)\s+\((.*?)\)")
_NO_BRACKETS = bytes.maketrans(b"()", b"  ")
_LONGEST_LINE = 2**24
# What OpenFOAM writes for a probe outside the mesh is near the largest number of its precision.
_NOT_FOUND = -1e30


class _Run:
    """The file that one start of the solver wrote. Only its header is read at first."""

    def __init__(self, path: Path) -> None:
        self.path, self.first_row = path, 1
        self.comments: list[str] = []
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            while (line := stream.readline(_LONGEST_LINE)).startswith("#") or line == "\n":
                self.comments += filter(None, [line.lstrip("#").strip()])
                self.first_row += 1
        self.first_line = line.strip()
        self.has_time = bool(self.comments) and self.comments[-1].split()[0] == "Time"
        top = "".join(self.comments[:1])
        self.is_probes = bool(_PROBE.match(top) or re.match(r"x\s+-?\d", top))
        probes = filter(None, map(_PROBE.match, self.comments))
        self.locations = {f"probe {match[1]}": match[2] for match in probes}

    @cached_property
    def columns(self) -> dict[str, range]:
        """Each name with the values that it covers in a row: one, or a vector's three."""
        sizes = list(_group_sizes(self.first_line))
        labels = re.findall(r"[^\s(]*\([^)]*\)|\S+", self.comments[-1])[1:]
        if self.is_probes:
            numbered = [c.split()[1:] for c in self.comments if re.match(r"Probe[\s\d]+$", c)]
            numbers = labels or (numbered[0] if numbered else range(len(sizes) - 1))
            labels = [f"probe {number}" for number in numbers]
        if len(labels) + 1 == sum(sizes):
            sizes = [1] * sum(sizes)
        if len(labels) + 1 != len(sizes) or len(set(labels)) < len(labels) or sizes[0] != 1:
            raise InputError(
                f"{self.path}: row {self.first_row} has {len(sizes) - 1} values or vectors after "
                f"the time, expected one for each distinct name in the header: {listed(labels)}"
            )
        spans = zip(["Time", *labels], accumulate(sizes), sizes, strict=True)
        return {name: range(end - size, end) for name, end, size in spans}

    @cached_property
    def table(self) -> list[TableColumn]:
        width = sum(map(len, self.columns.values()))
        check_size(self.path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
        text = decode(self.path.read_bytes().translate(_NO_BRACKETS))
        # A solver that is still running, or was killed, leaves half a line.
        if 0 < len(text[(end := text.rfind("\n") + 1) :].split()) < width:
            text = text[:end]
        return TextBody(text, TableLayout([""] * width, self.first_row), BLANKS).columns()

    def read(self, position: int) -> NDArray[Any]:
        with located(self.path):
            return self.table[position].read()

    @cached_property
    def time(self) -> NDArray[Any]:
        return self.read(0).real


def _group_sizes(line: str) -> Iterator[int]:
    depth = size = 0
    for token in re.findall(r"[()]|[^\s()]+", line):
        depth += (token == "(") - (token == ")")
        size += token not in "()"
        if depth == 0:
            yield size
            size = 0


class _Series(Entry):
    """One probe or quantity through the runs, oldest first. Each ends where a later one starts."""

    def __init__(self, runs: Sequence[_Run], positions: range) -> None:
        self.runs, self.positions, self.files = runs, positions, tuple(run.path for run in runs)

    @cached_property
    def parts(self) -> list[tuple[_Run, int]]:
        return list(zip(self.runs, surviving_lengths([r.time for r in self.runs]), strict=True))

    @cached_property
    def shape(self) -> Index:  # type: ignore[override]
        rows = sum(length for _, length in self.parts)
        return (rows, len(self.positions)) if len(self.positions) > 1 else (rows,)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        parts = [np.column_stack([*map(run.read, self.positions)])[:n] for run, n in self.parts]
        values = (np.concatenate(parts) if parts[1:] else parts[0]).reshape(self.shape)
        if (outside := values <= _NOT_FOUND).any():
            index = tuple(np.argwhere(outside)[0])
            raise InputError(
                f"{self.place(index)}: found {values[index]:g}, which OpenFOAM writes for a probe "
                "outside the mesh; expected a value"
            )
        return values[selection]

    def place(self, index: Index) -> str:
        row = index[0]
        for run, length in self.parts:
            if row < length:
                return f"{run.table[0].place((row,))} of {run.path.parent.name}/{run.path.name}"
            row -= length
        raise IndexError(index)


def is_openfoam_file(path: Path) -> bool:
    """Probes, or vectors in brackets. Its other files are ordinary tables."""
    run = _Run(path)
    return run.has_time and (run.is_probes or bool(re.search(r"\s\([-+\d(]\S* ", run.first_line)))


def read_openfoam(source: DataFile) -> Dataset:
    """Names are "FIELD/Time" and "FIELD/probe 0", behind their function's if there are several."""
    path = source.path
    fields = _fields(path) if path.is_dir() else {_field(path): [_Run(path)]}
    arrays: dict[str, Entry] = {}
    attributes, skipped = dict[str, str](), {}
    for field, runs in fields.items():
        try:
            kept = _history(runs)
        except InputError as error:
            skipped[field] = f"cannot be read: {error}"
            continue
        arrays |= {joined(field, name): _Series(kept, at) for name, at in kept[0].columns.items()}
        attributes |= {f"{field}/{name}/location": at for name, at in kept[0].locations.items()}
    if not arrays:
        raise InputError(
            "; ".join(f"{field!r} {why}" for field, why in skipped.items())
            or "found a folder without OpenFOAM's time folders; expected a data file, "
            "or a folder such as postProcessing/probes"
        )
    files = tuple(run.path for runs in fields.values() for run in runs)
    return Dataset(path, arrays, attributes, files=files, nested=True, skipped=skipped)


def _history(runs: Sequence[_Run]) -> list[_Run]:
    written = [run for run in runs if run.first_line]
    if not written:
        raise InputError("found a header, but no rows of numbers")
    for run in written:
        if (run.columns, run.locations) != (written[0].columns, written[0].locations):
            raise InputError(
                f"{run.path} has other columns or probe locations than {written[0].path}, "
                "expected the same in every restart; name one of the files"
            )
    return [run for i, run in enumerate(written) if not _is_abandoned(run, written[:i])]


def _is_abandoned(run: _Run, earlier: Sequence[_Run]) -> bool:
    """Whether the solver went back to an earlier time after this run, and then overtook it.

    A run inside a longer one may also be the newer of the two. It must be if only the longer one
    reached the time that it starts from.
    """
    if len(earlier) < 2:
        return False
    *ends, own_end = (each.time.max(initial=-np.inf) for each in (*earlier, run))
    # The solver may have gone on after its last row, until the next one was nearly due.
    reaches = [end + np.diff(each.time[-2:]).sum() for each, end in zip(earlier, ends, strict=True)]
    start = float(run.path.parent.name)
    parent = next((i for i, reach in enumerate(reaches) if reach >= start * (1 - 1e-9)), len(ends))
    later = zip(earlier[parent + 1 :], ends[parent + 1 :], strict=True)
    return any(end > own_end and other.path.parent != run.path.parent for other, end in later)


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
            if path.is_file() and not path.name.startswith(".") and (run := _Run(path)).has_time:
                fields["/".join([*time.parent.relative_to(folder).parts, _field(path)])].append(run)
    return dict(sorted(fields.items()))
