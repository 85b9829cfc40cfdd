"""The result file: HDF5 with named dimensions and units, so that xarray opens it as it is."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError, located
from romflame.io.limits import MAX_UNPACKED_BYTES, check_size, refusing

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Variable:
    """An array with a name for each axis. One that is named after its axis is that coordinate."""

    values: NDArray[Any]
    """Numbers or text."""
    dims: tuple[str, ...]
    """The name of each axis."""
    units: str = "1"
    """The unit of the values; "1" if they have none."""


def write_store(
    path: Path, kind: str, documents: Mapping[str, Any], variables: Mapping[str, Variable]
) -> None:
    """`documents` become JSON attributes of the file, and `variables` its datasets."""
    import h5py

    with h5py.File(path, "w", track_order=True) as file:
        file.attrs.update(romflame_format=FORMAT, romflame_kind=kind)
        file.attrs.update({name: json.dumps(value) for name, value in documents.items()})
        for name, variable in variables.items():
            values = variable.values
            file[name] = values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
            file[name].attrs.update(units=variable.units, axes=json.dumps(variable.dims))
        for name, variable in variables.items():
            for axis, dim in enumerate(variable.dims):
                if dim not in file:
                    file[dim] = np.arange(variable.values.shape[axis], dtype=np.int32)
                file[dim].make_scale(dim)
                if dim != name:
                    file[name].dims[axis].attach_scale(file[dim])


def is_store(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path) if path.is_file() else nullcontext() as file:
            return file is not None and "romflame_format" in file.attrs
    except (OSError, KeyError, RuntimeError):
        return False


def read_store(path: Path) -> tuple[str, dict[str, Any], dict[str, Variable]]:
    """The kind, documents and variables that `write_store` was given.

    What a user has added to the file, such as an attribute with a note, is passed over.
    """
    import h5py

    from romflame.io.hdf5 import attributes_of

    with located(path), refusing("HDF5"), h5py.File(path) as file:
        texts = attributes_of(file)
        version, kind = texts.pop("romflame_format", None), texts.pop("romflame_kind", None)
        if version is None or not isinstance(kind, str):
            raise InputError("expected a result that romflame wrote")
        if version > FORMAT:
            raise InputError(
                f"found format {version}, but this version reads up to {FORMAT}; upgrade romflame"
            )
        for name in file:
            if not _is_inside(file, name):
                raise InputError(f"{name!r} refers to data elsewhere, which no result does")
        arrays = {name: data for name, data in file.items() if isinstance(data, h5py.Dataset)}
        check_size(sum(data.nbytes for data in arrays.values()), 4 * MAX_UNPACKED_BYTES, "bytes")
        variables = {}
        for name, data in arrays.items():
            stated = attributes_of(data)
            if isinstance(dims := _document(stated.get("axes")), list):
                variables[name] = Variable(_values(data), tuple(dims), stated["units"])
        return kind, {name: _document(text) for name, text in texts.items()}, variables


def _document(text: Any) -> Any:
    """What a text in JSON says, or None."""
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return None


def _is_inside(file: Any, name: str) -> bool:
    import h5py

    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        return False
    node = file[name]
    return not (isinstance(node, h5py.Dataset) and (node.external or node.is_virtual))


def _values(data: Any) -> NDArray[Any]:
    from romflame.io.hdf5 import check_stored

    with located(repr(data.name.lstrip("/"))):
        check_stored(data)
    return np.array(data.asstr()[()], str) if data.dtype.kind == "O" else np.asarray(data[()])
