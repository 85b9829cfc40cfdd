"""The variables of a MATLAB file, with structs as dicts and cells as lists.

scipy reads versions 4 to 7, and h5py version 7.3. One variable's fault does not spoil the others.
"""

import io
import math
import struct
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.io import matlab

from romflame.errors import InputError
from romflame.io.entries import Entry, Selection, as_text
from romflame.io.limits import MAX_UNPACKED_BYTES, MAX_VALUES, check_size, refusing

_OBJECT_REFERENCE = 0xDD000000
# The codes of versions 5 to 7: types of elements, classes of arrays, and a flag.
_PLAIN_TYPES, _MATRIX, _COMPRESSED = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}), 14, 15
_CHAR, _SPARSE, _FUNCTION, _COMPLEX = 4, 5, 16, 0x800


@dataclass(frozen=True)
class Unreadable:
    why: str = "is a MATLAB object that only MATLAB can open; save its numbers as plain arrays"


@dataclass(frozen=True, eq=False)
class _SparseMatrix(Entry):
    matrix: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(length for length in self.matrix.shape if length != 1)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        check_size(math.prod(self.shape), MAX_VALUES, "values")
        with refusing("a sparse matrix"):
            # Indexed by numpy, since scipy would write wherever a damaged index points.
            sparse, dense = self.matrix.tocsc(), np.zeros(self.matrix.shape, self.matrix.dtype)
            columns = np.repeat(np.arange(dense.shape[1]), np.diff(sparse.indptr))
            dense[sparse.indices, columns] = sparse.data
            return np.asarray(dense.squeeze()[selection])


@dataclass(frozen=True, eq=False)
class _Transposed(Entry):
    """An array of version 7.3, which is HDF5 with the axes in reverse."""

    stored: Entry

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(length for length in self.stored.shape[::-1] if length != 1)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        given = iter(selection)
        full = [0 if n == 1 else next(given, slice(None)) for n in self.stored.shape[::-1]]
        return self.stored.read(tuple(full[::-1])).T


def read_variables(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about objects, which are listed as skipped
        version = matlab.matfile_version(stream)[0]
        if version == 2:
            import h5py

            with h5py.File(path, "r") as file:
                return {name: _from_hdf5(file, name, path) for name in file if name[0] != "#"}
        check_size(path.stat().st_size, MAX_UNPACKED_BYTES, "bytes")
        if version == 0:
            return _from_scipy(stream)
        variables: dict[str, Any] = {}
        for name, part in matlab.varmats_from_mat(stream):
            try:
                with refusing("a variable"):
                    variables |= _from_scipy(_checked(part.getvalue())) if name else {}
            except InputError as error:
                variables[name] = Unreadable(f"is left out: {error}")
        return variables


def _checked(file: bytes) -> io.BytesIO:
    """A file of one variable, unpacked. scipy trusts its tags, and crashes on a damaged one."""
    order = "<" if file[126:128] == b"IM" else ">"
    body = file[128:]
    if struct.unpack_from(f"{order}I", body)[0] == _COMPRESSED:
        body = zlib.decompressobj().decompress(memoryview(body)[8:], MAX_UNPACKED_BYTES)
    at = parts_due = 0
    while at + 8 <= len(body):
        kind, size = struct.unpack_from(f"{order}II", body, at)
        at += 8
        if kind == _MATRIX and parts_due <= 0:
            if size:
                flags, _, _, length = struct.unpack_from(f"{order}4I", body, at + 8)
                at, array_class = at + 16, flags & 0xFF
                if array_class <= _CHAR:  # cells, structs and text take a byte each, or more
                    count = math.prod(struct.unpack_from(f"{order}{length // 4}I", body, at + 8))
                    check_size(count, max(len(body), 10**6), "elements declared")
                if _CHAR <= array_class < _FUNCTION:  # shape, name, values; imaginary part, indices
                    parts_due = 3 + bool(flags & _COMPLEX) + 2 * (array_class == _SPARSE)
        elif kind & 0xFFFF in _PLAIN_TYPES:
            at += 0 if kind >> 16 else size + -size % 8  # a small element lies within its tag
            parts_due -= 1
        else:
            raise InputError("it is damaged")
    return io.BytesIO(file[:128] + body)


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
        return _SparseMatrix(value)
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.names:
        return {name: _plain(np.asarray(value[name])) for name in value.dtype.names}
    if value.dtype == object:
        return [_plain(item) for item in value] if value.ndim else _plain(value.item())
    return value


def _from_hdf5(group: Any, key: Any, path: Path) -> Any:
    try:
        with refusing("a variable"):
            return _node(group[key], path)
    except InputError as error:
        return Unreadable(f"is left out: {error}")


def _node(node: Any, path: Path) -> Any:
    """Arrays of numbers stay in the file until they are asked for."""
    from romflame.io.hdf5 import StoredArray, stored_values

    kind = as_text(node.attrs.get("MATLAB_class", ""))
    if "MATLAB_sparse" in node.attrs:
        parts = [stored_values(node[key]) if key in node else () for key in ("data", "ir", "jc")]
        shape = int(node.attrs["MATLAB_sparse"]), len(parts[2]) - 1
        return _SparseMatrix(scipy.sparse.csc_array(tuple(parts), shape))
    if not hasattr(node, "shape"):
        return {name: _from_hdf5(node, name, path) for name in node}
    if "MATLAB_empty" in node.attrs:
        return np.empty(0)
    if node.dtype == object:
        items = [_from_hdf5(node.file, each, path) for each in stored_values(node).flat]
        return items[0] if len(items) == 1 else items
    if kind == "char":
        letters = stored_values(node).T
        lines = ["".join(map(chr, line)) for line in letters.reshape(len(letters), -1).tolist()]
        return "".join(lines) if max(node.shape) == node.size else lines
    if node.dtype == np.uint32 and node.size and node[(0,) * node.ndim] == _OBJECT_REFERENCE:
        return Unreadable()
    if node.size == 1:
        return stored_values(node).item()
    return _Transposed(StoredArray(path, node.name, node.shape))
