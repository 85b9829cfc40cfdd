"""HDF5 files, netCDF-4 among them. An array is read only when it is asked for."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, OnDemand, Selection, as_text
from romflame.io.limits import MAX_UNPACKED_BYTES, check_size, refusing
from romflame.io.names import joined
from romflame.io.source import DataFile

_COMPLEX_FIELDS = (("real", "imag"), ("re", "im"), ("r", "i"))
_UNIT_ATTRIBUTES = ("units", "unit", "Units", "Unit")
_SMALL_BYTES = 2**26
_ELSEWHERE = "keeps its values in other files; name one of those"
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_NETCDF_FILL = {
    **dict.fromkeys(("f4", "f8"), 15 * 2.0**119),
    "i2": 1 - 2**15,
    "i4": 1 - 2**31,
    "i8": 2 - 2**63,
    "u2": 2**16 - 1,
    "u4": 2**32 - 1,
    "u8": 2**64 - 2,
}


def stored_array(path: Path, stored: Any, field: str | None = None) -> Entry:
    name = stored.name

    def load(selection: Selection) -> NDArray[Any]:
        with refusing("HDF5"), h5py.File(path, "r") as file:
            return stored_values(file[name], selection, field)

    kind = stored.dtype[field] if field else stored.dtype
    return OnDemand(stored.shape + kind.shape, load, is_text=bool(h5py.check_string_dtype(kind)))


def stored_values(stored: Any, selection: Selection = (), field: str | None = None) -> NDArray[Any]:
    check_stored(stored)
    if not selection:
        check_size(stored.nbytes, 2 * MAX_UNPACKED_BYTES, "bytes")
    return _unpacked(np.asarray((stored.fields(field) if field else stored)[selection]), stored)


def check_stored(stored: Any) -> None:
    """HDF5 makes up, without a word, any values that were declared and never written."""
    if stored.is_virtual or stored.external:
        raise InputError(_ELSEWHERE)
    if _is_ragged(stored.dtype):
        raise InputError("it has rows of varying length, expected an array of numbers or text")
    if stored.nbytes < _SMALL_BYTES:
        return
    if stored.chunks:
        written = stored.id.get_num_chunks() * math.prod(stored.chunks)
    else:
        written = stored.id.get_storage_size() // stored.dtype.itemsize
    if 2 * written < stored.size:
        raise InputError(f"it declares {stored.size:,} values, but holds at most {written:,}")


def _is_ragged(kind: np.dtype[Any]) -> bool:
    """Damaged text passes for such a type, and reading it would crash the HDF5 library."""
    return h5py.check_vlen_dtype(kind) not in (None, str, bytes)


def _unpacked(values: NDArray[Any], stored: Any) -> NDArray[Any]:
    """Complex numbers from their two fields, and netCDF's packed numbers in their own units."""
    if values.dtype.names is not None and values.dtype.names in _COMPLEX_FIELDS:
        real, imaginary = values.dtype.names
        return np.asarray(values[real] + 1j * values[imaginary])
    if values.dtype.kind not in "iuf":
        return values
    attributes = attributes_of(stored)
    for mark in _missing_marks(stored, attributes, values):
        if (missing := values == mark).any():
            values = np.where(missing, np.nan, values)
    scale, offset = attributes.get("scale_factor"), attributes.get("add_offset")
    if isinstance(scale, int | float):
        values = values.astype(float) * scale
    if isinstance(offset, int | float):
        values = values.astype(float) + offset
    return np.asarray(values)


def _missing_marks(stored: Any, attributes: dict[str, Any], values: NDArray[Any]) -> list[Any]:
    """The values that netCDF writes in place of a missing sample."""
    kind = values.dtype
    stated = [np.ravel(attributes.get(key, ())) for key in ("_FillValue", "missing_value")]
    marks = [mark for each in stated if each.dtype.kind in "iuf" for mark in each]
    if default := _NETCDF_FILL.get(kind.str[1:]):
        if kind.kind == "f":
            marks += [] if float(values.max(initial=0)) < default else [default]
        # In a plain HDF5 file, such a whole number may well be a sample.
        elif not stored.dtype.names and (
            stored.fillvalue == default or "_NCProperties" in stored.file.attrs
        ):
            marks.append(default)
    return [kind.type(mark) if kind.kind == "f" else mark for mark in marks]


def read_hdf5(source: DataFile) -> Dataset:
    arrays: dict[str, Entry] = {}
    attributes, units, skipped = {}, {}, {}

    def note(name: str, node: Any) -> None:
        found = attributes_of(node)
        attributes.update({joined(name, key): value for key, value in found.items()})
        if not isinstance(node, h5py.Dataset) or node.shape is None:
            return
        if str(found.get("NAME")).startswith(_BARE_DIMENSION):
            skipped[name] = "is a netCDF dimension without values"
        elif node.is_virtual or node.external:
            skipped[name] = _ELSEWHERE
        elif node.dtype.names and node.dtype.names not in _COMPLEX_FIELDS:
            for field in node.dtype.names:
                arrays[joined(name, field)] = stored_array(source.path, node, field)
        else:
            arrays[name] = stored_array(source.path, node)
            if unit := next((found[key] for key in _UNIT_ATTRIBUTES if key in found), None):
                units[name] = as_text(unit)

    with h5py.File(source.path, "r") as file:
        names = [""]
        file.visit(names.append)
        for name in names:
            try:
                with refusing("HDF5"):
                    note(as_text(name), file[name or "/"])
            except InputError as error:
                skipped[as_text(name)] = str(error)
    return Dataset(source.path, arrays, attributes, units, nested=True, skipped=skipped)


def attributes_of(node: Any) -> dict[str, Any]:
    """Those that can be read, with single values as Python's own numbers and text."""
    values, stored = {}, node.attrs
    for key in stored:
        with suppress(OSError, TypeError):  # of a type that h5py cannot read
            if not (as_text(key).endswith("_LIST") or _is_ragged(stored.get_id(key).dtype)):
                values[as_text(key)] = _plain(stored[key])
    return {
        key: value
        for key, value in values.items()
        if key not in _UNIT_ATTRIBUTES or not isinstance(value, np.ndarray)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        # The shortest digits of a single-precision step are what was meant: 1e-05.
        value = float(str(value.flat[0])) if value.dtype == np.float32 else value.item()
    return as_text(value) if isinstance(value, bytes) else value
