"""MATLAB files of any version. Structs and cells become paths: "data/InputData", "runs/0"."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pymatreader
import scipy.sparse
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.entries import ArrayEntry, Entry, Selection, as_text
from romflame.io.limits import MAX_UNPACKED_BYTES, check_size
from romflame.io.names import joined
from romflame.io.source import DataFile

_OBJECT_REFERENCE = 0xDD000000
_OPAQUE = "is a MATLAB object that only MATLAB can open; save its numbers as plain arrays"
_NUMERIC_CLASSES = (b"double", b"single", b"int", b"uint", b"logical")


@dataclass(frozen=True, eq=False)
class _SparseMatrix(Entry):
    matrix: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(length for length in self.matrix.shape if length != 1)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        return np.asarray(self.matrix.toarray().squeeze()[selection])


@dataclass(frozen=True, eq=False)
class _Transposed(Entry):
    """An array of version 7.3, which is HDF5 with the axes in reverse."""

    stored: Entry

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(length for length in self.stored.shape[::-1] if length != 1)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        given = iter(selection)
        full = [
            0 if length == 1 else next(given, slice(None)) for length in self.stored.shape[::-1]
        ]
        return self.stored.read(tuple(full[::-1])).T


@dataclass(frozen=True)
class _Contents:
    arrays: dict[str, Entry] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, value: Any) -> None:
        if isinstance(value, Entry):
            self.arrays[name] = value
        elif scipy.sparse.issparse(value):
            self.arrays[name] = _SparseMatrix(value)
        elif isinstance(value, str):
            self.attributes[name] = value
        elif _is_opaque(value):
            label = value.get("s0") if isinstance(value, dict) and name == "None" else None
            self.skipped[as_text(label[0]) if label else name] = _OPAQUE
        elif isinstance(value, dict) and {"InputData", "OutputData", "Ts"} <= value.keys():
            for group, experiment in _experiments(name, value):
                self._add_iddata(group, experiment)
        elif isinstance(value, dict):
            for key, item in value.items():
                self.add(joined(name, key), item)
        elif isinstance(value, list) and not all(map(np.isscalar, value)):
            for position, item in enumerate(value):
                self.add(joined(name, str(position)), item)
        elif np.size(value):
            self.arrays[name] = ArrayEntry(np.asarray(value))

    def _add_iddata(self, group: str, data: Mapping[str, Any]) -> None:
        """The signals, and their time as any other file gives it: stamps, or a step."""
        for side in ("Input", "Output"):
            self.add(joined(group, f"{side}Data"), data[f"{side}Data"])
            if isinstance(unit := data.get(f"{side}Unit"), str):
                self.units[joined(group, f"{side}Data")] = unit
        instants = data.get("SamplingInstants", ())
        samples = max(np.shape(data["OutputData"])[:1] + np.shape(data["InputData"])[:1], default=0)
        if str(data.get("Domain", "Time")).lower() != "time":
            self.add(joined(group, "Frequency"), instants)
            return
        timing = {"time": instants} if np.size(instants) == samples else {"Ts": data["Ts"]}
        if np.size(data.get("Tstart", ())) == 1:
            timing["Tstart"] = data["Tstart"]
        for key, value in timing.items():
            self.add(joined(group, key), value)
            if isinstance(unit := data.get("TimeUnit"), str):
                self.units[joined(group, key)] = unit


def _experiments(name: str, data: dict[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """An iddata of several experiments has a cell of each, in the fields that differ."""
    if not isinstance(data["Ts"], list):
        yield name, data
        return
    differing = {"InputData", "OutputData", "Ts", "Tstart", "SamplingInstants"} & data.keys()
    for position in range(len(data["Ts"])):
        own = {key: data[key][position] for key in differing if len(data[key]) > position}
        yield joined(name, str(position)), data | own


def _is_opaque(value: Any) -> bool:
    if isinstance(value, dict):
        return "_TypeSystem" in value or {"s0", "s1", "s2", "arr"} == value.keys()
    if isinstance(value, np.ndarray) and value.dtype == np.uint32 and value.size:
        return bool(value.flat[0] == _OBJECT_REFERENCE)
    return value is None


def read_matlab(source: DataFile) -> Dataset:
    with source.path.open("rb") as stream:
        start = stream.read(128)
    if start.startswith(b"# Created by Octave"):
        raise InputError("found Octave's own text format, expected a file from `save -v7`")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about objects, which are listed as skipped
        if start[124:] in (b"\x00\x02IM", b"\x02\x00MI"):
            variables = _variables_on_demand(source.path)
        else:
            check_size(source.path.stat().st_size, MAX_UNPACKED_BYTES, "bytes")
            variables = pymatreader.read_mat(source.path)
    found = _Contents()
    for name, value in variables.items():
        if not name.startswith("__"):
            found.add(name, value)
    return Dataset(
        source.path, found.arrays, found.attributes, found.units, nested=True, skipped=found.skipped
    )


def _variables_on_demand(path: Path) -> dict[str, Any]:
    """Plain arrays stay in the file until they are asked for; pymatreader opens the rest."""
    import h5py

    from romflame.io.hdf5 import StoredArray

    variables: dict[str, Any] = {}
    with h5py.File(path, "r") as file:
        for name in (name for name in file if not name.startswith("#")):
            node = file[name]
            is_numeric = node.attrs.get("MATLAB_class", b"").startswith(_NUMERIC_CLASSES)
            if isinstance(node, h5py.Dataset) and is_numeric and "MATLAB_empty" not in node.attrs:
                variables[name] = _Transposed(StoredArray(path, name, node.shape))
            else:
                variables[name] = _sorted(pymatreader.read_mat(path, [name])[name])
    return variables


def _sorted(value: Any) -> Any:
    """pymatreader gives the fields of version 7.3 in an order that changes from run to run."""
    if isinstance(value, list):
        return [_sorted(item) for item in value]
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value
