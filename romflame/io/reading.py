"""The one way into a user's data file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from romflame.errors import InputError, located
from romflame.io.dataset import Dataset
from romflame.io.numpy_files import read_npy, read_npz
from romflame.io.openfoam import is_openfoam_file, read_openfoam
from romflame.io.source import DataFile
from romflame.io.text import read_text
from romflame.settings import validated

Reader = Callable[[DataFile], Dataset]

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_TABLE_KEYS = ("range", "header", "decimal")


def read_dataset(
    source: DataFile | Path | str, readers: Mapping[str, Reader] | None = None
) -> Dataset:
    """Open a data file. `readers`, by lower-case suffix such as ".tdms", go before the built-in."""
    if not isinstance(source, DataFile):
        source = validated(DataFile, {"path": source})
    suffix = source.path.suffix.lower()
    own = {f".{key.lower().lstrip('.')}": reader for key, reader in (readers or {}).items()}
    with located(source.path):
        dataset = own[suffix](source) if suffix in own else _read_built_in(source, suffix)
    stated = {dataset.name(key): unit for key, unit in source.units.items()}
    return replace(dataset, units={**dataset.units, **stated}) if stated else dataset


def _read_built_in(source: DataFile, suffix: str) -> Dataset:
    try:
        kind, reader, keys = _format(source.path, suffix)
        for key in ("sheet", *_TABLE_KEYS):
            if key not in keys and getattr(source, key) is not None:
                raise InputError(f"the key `{key}` does not apply to {kind}; leave it out")
        if reader in (read_text, read_openfoam):
            return reader(source)
        with _damage_explained(kind):
            return reader(source)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from None


@contextmanager
def _damage_explained(kind: str) -> Iterator[None]:
    """The libraries behind the binary formats raise almost anything on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot be read as {kind}: {error}") from error


def _format(path: Path, suffix: str) -> tuple[str, Reader, tuple[str, ...]]:
    """A format's name, its reader (whose library is imported only now), and the keys it takes."""
    if path.is_dir():
        return "OpenFOAM output", read_openfoam, ()
    if not path.is_file():
        raise InputError("expected a regular file or a folder")
    with path.open("rb") as stream:
        start = stream.read(len(_HDF5_SIGNATURE))
    if not start:
        raise InputError("found an empty file, expected data")
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"found a {suffix} file, expected .xlsx or CSV; save it as one of those")
    if suffix in (".xlsx", ".xlsm"):
        from romflame.io.workbook import read_workbook

        return "an Excel workbook", read_workbook, ("sheet", *_TABLE_KEYS)
    if start == _HDF5_SIGNATURE or suffix in (".h5", ".hdf5", ".hdf", ".he5"):
        from romflame.io.hdf5 import read_hdf5

        return "an HDF5 file", read_hdf5, ()
    if suffix == ".mat":
        from romflame.io.matlab import read_matlab

        return "a MATLAB file", read_matlab, ()
    if suffix in (".npy", ".npz"):
        return "a numpy file", read_npy if suffix == ".npy" else read_npz, ()
    if is_openfoam_file(path):
        return "OpenFOAM output", read_openfoam, ()
    return "a text table", read_text, _TABLE_KEYS
