"""The result file: HDF5 with named dimensions and units, so that xarray opens it as it is."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.errors import InputError

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Variable:
    """An array with a name for each axis. One that is named after its axis is that coordinate."""

    values: NDArray[Any]
    dims: tuple[str, ...]
    units: str = "1"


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

    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with h5py.File(path) as file:
        return "romflame_format" in file.attrs


def read_store(path: Path) -> tuple[str, dict[str, Any], dict[str, Variable]]:
    """The kind, documents and variables that `write_store` was given."""
    import h5py

    try:
        with h5py.File(path) as file:
            attributes = dict(file.attrs)
            version = attributes.pop("romflame_format", None)
            if version is None:
                raise InputError(f"{path}: expected a result that romflame wrote")
            if version > FORMAT:
                raise InputError(
                    f"{path}: found format {version}, but this version reads up to {FORMAT}; "
                    "upgrade romflame"
                )
            for name in file:
                if not _is_inside(file, name):
                    raise InputError(
                        f"{path}: {name!r} refers to data elsewhere, which no result does"
                    )
            variables = {
                name: _variable(data) for name, data in file.items() if "axes" in data.attrs
            }
    except OSError as error:
        raise InputError(f"{path}: cannot be read as HDF5: {error}") from None
    kind = attributes.pop("romflame_kind")
    return kind, {name: json.loads(text) for name, text in attributes.items()}, variables


def _is_inside(file: Any, name: str) -> bool:
    import h5py

    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        return False
    node = file[name]
    return not (isinstance(node, h5py.Dataset) and (node.external or node.is_virtual))


def _variable(data: Any) -> Variable:
    values = np.array(data.asstr()[()], str) if data.dtype.kind == "O" else np.asarray(data[()])
    return Variable(values, tuple(json.loads(data.attrs["axes"])), data.attrs["units"])
