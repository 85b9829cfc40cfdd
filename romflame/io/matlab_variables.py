"""The variables of a MATLAB file, with structs as dicts and cells as lists.

scipy reads versions 4 to 7, and h5py version 7.3. One variable's fault does not spoil the others.
"""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.io import matlab

from romflame.errors import InputError
from romflame.io.entries import Entry, OnDemand, Selection, as_text
from romflame.io.limits import MAX_UNPACKED_BYTES, MAX_VALUES, check_size, refusing
from romflame.io.matlab_tags import checked_variable

_OBJECT_REFERENCE = 0xDD000000


@dataclass(frozen=True)
class Unreadable:
    why: str = "is a MATLAB object that only MATLAB can open; save its numbers as plain arrays"


def read_variables(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about objects, which are listed as skipped
        version = matlab.matfile_version(stream)[0]
        if version == 2:
            import h5py

            with h5py.File(path, "r") as file:
                seen = set[Any]()
                return {name: _from_hdf5(file, name, path, seen) for name in file if name[0] != "#"}
        check_size(path.stat().st_size, MAX_UNPACKED_BYTES, "bytes")
        if version == 0:
            return _from_scipy(stream)
        variables: dict[str, Any] = {}
        for name, part in matlab.varmats_from_mat(stream):
            try:
                with refusing("a variable"):
                    variables |= _from_scipy(checked_variable(part)) if name else {}
            except InputError as error:
                variables[name] = Unreadable(f"is left out: {error}")
        return variables


def _from_scipy(stream: Any) -> dict[str, Any]:
    variables = {}
    for name, value in matlab.loadmat(stream, squeeze_me=True).items():
        if isinstance(value, matlab.MatlabOpaque) and "s0" in value.dtype.names:
            name = as_text(value["s0"].flat[0])  # scipy calls it "None"
        if not name.startswith("__"):
            variables[name] = _plain(value)
    return variables


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction):
        return Unreadable()
    if scipy.sparse.issparse(value):
        return _dense(value)
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.names:
        return {name: _plain(np.asarray(value[name])) for name in value.dtype.names}
    if value.dtype == object:
        return [_plain(item) for item in value] if value.ndim else _plain(value.item())
    return value


def _from_hdf5(group: Any, key: Any, path: Path, seen: set[Any]) -> Any:
    try:
        with refusing("a variable"):
            return _node(group[key], path, seen)
    except InputError as error:
        return Unreadable(f"is left out: {error}")


def _node(node: Any, path: Path, seen: set[Any]) -> Any:
    """Arrays of numbers stay in the file until they are asked for."""
    from romflame.io.hdf5 import attributes_of, stored_array, stored_values

    stated = attributes_of(node)
    if "MATLAB_sparse" in stated:
        parts = [stored_values(node[key]) if key in node else () for key in ("data", "ir", "jc")]
        shape = int(stated["MATLAB_sparse"]), len(parts[2]) - 1
        return _dense(scipy.sparse.csc_array(tuple(parts), shape))
    if "MATLAB_empty" in stated:
        return np.empty(0)
    is_struct = not hasattr(node, "shape")
    if is_struct or node.dtype == object:
        if node in seen:  # MATLAB writes each only once, and a loop would never end
            raise InputError("it is damaged")
        seen.add(node)
    if is_struct:
        return {name: _from_hdf5(node, name, path, seen) for name in node}
    if node.dtype == object:
        items = [_from_hdf5(node.file, each, path, seen) for each in stored_values(node).flat]
        return items[0] if len(items) == 1 else items
    if stated.get("MATLAB_class") == "char":
        letters = stored_values(node).T
        lines = ["".join(map(chr, line)) for line in letters.reshape(len(letters), -1).tolist()]
        return "".join(lines) if max(node.shape) == node.size else lines
    if node.dtype == np.uint32 and node.size and node[(0,) * node.ndim] == _OBJECT_REFERENCE:
        return Unreadable()
    if node.size == 1:
        return stored_values(node).item()
    return _transposed(stored_array(path, node))


def _transposed(stored: Entry) -> Entry:
    """Version 7.3 is HDF5 with the axes in reverse."""
    lengths = stored.shape[::-1]

    def load(selection: Selection) -> NDArray[Any]:
        given = iter(selection)
        full = [0 if length == 1 else next(given, slice(None)) for length in lengths]
        return stored.read(tuple(full[::-1])).T

    return OnDemand(tuple(length for length in lengths if length != 1), load)


def _dense(matrix: Any) -> Entry:
    def load(selection: Selection) -> NDArray[Any]:
        check_size(math.prod(matrix.shape), MAX_VALUES, "values")
        with refusing("a sparse matrix"):
            # Indexed by numpy, since scipy would write wherever a damaged index points.
            sparse, dense = matrix.tocsc(), np.zeros(matrix.shape, matrix.dtype)
            columns = np.repeat(np.arange(dense.shape[1]), np.diff(sparse.indptr))
            dense[sparse.indices, columns] = sparse.data
            return dense.squeeze()[selection]

    return OnDemand(tuple(length for length in matrix.shape if length != 1), load)
