"""The one way into a user's data file: it finds the format, and calls its reader."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from romflame.decoding import decode, read_text
from romflame.errors import InputError, located
from romflame.io import fluent, labview, text_body
from romflame.io.dataset import Dataset
from romflame.io.limits import MAX_TEXT_BYTES, check_size, refusing
from romflame.io.openfoam import is_openfoam_file, read_openfoam
from romflame.io.source import DataFile
from romflame.io.text import read_plain_table, read_table
from romflame.settings import validated

Reader = Callable[[DataFile], Dataset]
"""A function that opens one format. It raises `InputError` for a file that it cannot read."""


_TABLE_KEYS = ("range", "header", "decimal")
_WORKBOOK = "workbook:read_workbook"
# Readers as "module:function", so that their libraries are imported only when they are needed.
_BY_SUFFIX = {
    **dict.fromkeys((".xlsx", ".xlsm"), ("an Excel workbook", _WORKBOOK)),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), ("an HDF5 file", "hdf5:read_hdf5")),
    **dict.fromkeys((".s1p", ".s2p", ".ts"), ("a Touchstone file", "touchstone:read_touchstone")),
    ".mat": ("a MATLAB file", "matlab:read_matlab"),
    ".npy": ("a numpy file", "numpy_files:read_npy"),
    ".npz": ("a numpy file", "numpy_files:read_npz"),
    ".wav": ("a WAV file", "wav:read_wav"),
    ".tdms": ("a TDMS file", "tdms:read_tdms"),
}
_OPENING_LINES = 1000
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
    with located(source.path), refusing("a data file", OSError):
        dataset = readers[own[suffix]](source) if readers and suffix in own else _built_in(source)
    stated = {dataset.name(key): unit for key, unit in source.units.items()}
    return replace(dataset, units={**dataset.units, **stated}) if stated else dataset


def _built_in(source: DataFile) -> Dataset:
    path, suffix = source.path, source.path.suffix.lower()
    if path.is_dir():
        return read_openfoam(_without_other_keys(source, "OpenFOAM output"))
    if not path.is_file():
        raise InputError("expected a regular file or a folder")
    with path.open("rb") as stream:
        start = stream.read(len(_HDF5_SIGNATURE))
    if not start:
        raise InputError("found an empty file, expected data")
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"found a {suffix} file, expected .xlsx or CSV; save it as one of those")
    if start[:4] in (b"CDF\1", b"CDF\2", b"CDF\5"):
        raise InputError("found classic netCDF, expected netCDF-4; convert it with `nccopy -k nc4`")
    if found := _BY_SUFFIX.get(".h5" if start == _HDF5_SIGNATURE else suffix):
        kind, name = found
        reader: Reader = pkgutil.resolve_name(f"{__package__}.{name}")
        keys = ("sheet", *_TABLE_KEYS) if name == _WORKBOOK else ()
        with refusing(kind):
            return reader(_without_other_keys(source, kind, *keys))
    if b"#" in start and is_openfoam_file(path):
        return read_openfoam(_without_other_keys(source, "OpenFOAM output"))
    return _read_text_file(_without_other_keys(source, "a text table", *_TABLE_KEYS))


def _read_text_file(source: DataFile) -> Dataset:
    check_size(size := source.path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
    table = None
    if size >= text_body.LARGE_BYTES:
        with source.path.open("rb") as stream:
            text = decode(b"".join(islice(stream, _OPENING_LINES)))
        table = None if labview.SIGNATURE.match(text) else read_plain_table(source, text)
    if table is None:
        text = read_text(source.path)
        if labview.SIGNATURE.match(text) and not (source.range or source.header):
            return labview.read_labview(source, text)
        is_fluent = fluent.SIGNATURE.match(text)
        table = read_table(source, fluent.as_one_table(text, source.area) if is_fluent else text)
    return fluent.without_overlap(table) if fluent.SIGNATURE.match(text) else table


def _without_other_keys(source: DataFile, kind: str, *keys: str) -> DataFile:
    for key in ("sheet", *_TABLE_KEYS):
        if key not in keys and getattr(source, key) is not None:
            raise InputError(f"the key `{key}` does not apply to {kind}; leave it out")
    return source
