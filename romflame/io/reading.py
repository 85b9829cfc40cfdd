"""The one way into a user's data file: it finds the format, and calls its reader."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from romflame.decoding import open_text
from romflame.errors import InputError, located
from romflame.io import fluent, labview
from romflame.io.dataset import Dataset
from romflame.io.limits import refusing
from romflame.io.openfoam import is_openfoam_file
from romflame.io.source import DataFile
from romflame.settings import validated

Reader = Callable[[DataFile], Dataset]
"""A function that opens one format. It raises `InputError` for a file that it cannot read."""


class _Format(NamedTuple):
    kind: str
    reader: str
    """As "module:function" in this package, so that its library is imported only when needed."""
    keys: tuple[str, ...] = ()
    damage: type[Exception] = Exception
    """What its reader raises for a damaged file, besides `InputError`."""


_TABLE_KEYS = ("range", "header", "decimal")
_TABLE = _Format("a text table", "text:read_table", _TABLE_KEYS, OSError)
_FLUENT = _Format("a Fluent history", "fluent:read_fluent", _TABLE_KEYS, OSError)
_LABVIEW = _Format("a LabVIEW file", "labview:read_labview", damage=OSError)
_OPENFOAM = _Format("OpenFOAM output", "openfoam:read_openfoam", damage=OSError)
_HDF5 = _Format("an HDF5 file", "hdf5:read_hdf5")
_WORKBOOK = _Format("an Excel workbook", "workbook:read_workbook", ("sheet", *_TABLE_KEYS))
_TOUCHSTONE = _Format("a Touchstone file", "touchstone:read_touchstone")
_BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xlsm"), _WORKBOOK),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), _HDF5),
    **dict.fromkeys((".s1p", ".s2p", ".ts"), _TOUCHSTONE),
    ".mat": _Format("a MATLAB file", "matlab:read_matlab"),
    ".npy": _Format("a numpy file", "numpy_files:read_npy"),
    ".npz": _Format("a numpy file", "numpy_files:read_npz"),
    ".wav": _Format("a WAV file", "wav:read_wav"),
    ".tdms": _Format("a TDMS file", "tdms:read_tdms"),
}
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def read_dataset(
    source: DataFile | Path | str, readers: Mapping[str, Reader] | None = None
) -> Dataset:
    """Open a data file of any format.

    Parameters
    ----------
    source
        A path, or a `DataFile` with the keys that settle what the file leaves open.
    readers
        Further readers by suffix, such as ".raw". They go before the built-in ones.

    Raises
    ------
    InputError
        If the file is damaged, too large, or can be read in more than one way.
    """
    if not isinstance(source, DataFile):
        source = validated(DataFile, {"path": source})
    suffix = source.path.suffix.lower()
    own = {f".{key.lower().lstrip('.')}": key for key in readers or ()}
    with located(source.path):
        dataset = readers[own[suffix]](source) if readers and suffix in own else _built_in(source)
    stated = {dataset.name(key): unit for key, unit in source.units.items()}
    return replace(dataset, units={**dataset.units, **stated}) if stated else dataset


def _built_in(source: DataFile) -> Dataset:
    given = [key for key in ("sheet", *_TABLE_KEYS) if getattr(source, key) is not None]
    with refusing("a data file", OSError):
        found = _format(source.path)
    if found is _LABVIEW and given:
        found = _TABLE
    if misplaced := [key for key in given if key not in found.keys]:
        raise InputError(f"the key `{misplaced[0]}` does not apply to {found.kind}; leave it out")
    reader: Reader = pkgutil.resolve_name(f"{__package__}.{found.reader}")
    with refusing(found.kind, found.damage):
        return reader(source)


def _format(path: Path) -> _Format:
    if path.is_dir():
        return _OPENFOAM
    if not path.is_file():
        raise InputError("expected a regular file or a folder")
    suffix = path.suffix.lower()
    with path.open("rb") as stream:
        start = stream.read(len(_HDF5_SIGNATURE))
    if not start:
        raise InputError("found an empty file, expected data")
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"found a {suffix} file, expected .xlsx or CSV; save it as one of those")
    if start == _HDF5_SIGNATURE:
        return _HDF5
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    with open_text(path) as text:
        opening = text.read(4096)
    if labview.SIGNATURE.match(opening):
        return _LABVIEW
    if fluent.SIGNATURE.match(opening):
        return _FLUENT
    return _OPENFOAM if opening.lstrip().startswith("#") and is_openfoam_file(path) else _TABLE
