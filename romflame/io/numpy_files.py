"""numpy's .npy and .npz files. Nothing in them is unpickled."""

from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.entries import in_memory, matrix_column, series_count
from romflame.io.limits import MAX_COLUMNS, MAX_UNPACKED_BYTES, check_size, refusing
from romflame.io.names import joined
from romflame.io.source import DataFile

_PICKLED = "holds Python objects, which are never unpickled; save plain arrays"


def read_npy(source: DataFile) -> Dataset:
    """A table: by its fields if it has them, otherwise by position."""
    try:
        values = np.lib.format.open_memmap(source.path, mode="r")
    except ValueError as error:
        if "greater than file size" in str(error):
            raise InputError("it declares more values than it holds") from None
        raise InputError(_PICKLED if "Python objects" in str(error) else str(error)) from None
    if values.dtype.names:
        return Dataset(source.path, _fields("", values))
    whole, count = in_memory(values), series_count(values.shape)
    check_size(count, MAX_COLUMNS, "columns")
    columns = {str(position): matrix_column(whole, position) for position in range(count)}
    return Dataset(source.path, columns or {"0": whole}, named=False)


def read_npz(source: DataFile) -> Dataset:
    arrays, skipped = {}, {}
    with source.path.open("rb") as stream, NpzFile(stream, allow_pickle=False) as archive:
        unpacked = sum(member.file_size for member in archive.zip.infolist()) if archive.zip else 0
        check_size(unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
        for name in archive.files:
            try:
                with refusing("an array"):
                    arrays.update(_fields(name, np.asarray(archive[name])))
            except InputError as error:
                skipped[name] = _PICKLED if "pickle" in str(error) else f"is left out: {error}"
    return Dataset(source.path, arrays, nested=True, skipped=skipped)


def _fields(name: str, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    fields = values.dtype.names or ()
    return {joined(name, field): values[field] for field in fields} or {name: values}
