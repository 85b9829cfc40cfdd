"""Time romflame's reader beside the call that one would write for a file of known layout.

    python benchmarks/reading.py [--rows 2000000]

The files hold a synthetic record: time, u and q. Both sides end with these three columns as
arrays; romflame also finds the layout and checks that every value is finite. Each figure is the
best wall time of several alternating runs, with the libraries already imported.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.io
from timing import best_times

from romflame.io import read_dataset

NAMES = ["time", "u", "q"]
SHEET_ROWS = 20_000
SMALL_ROWS = 2_000

Case = tuple[str, Path, str, Callable[[Path], Any]]


def columns_of(table: Any) -> list[Any]:
    return [np.asarray(table[name]).ravel() for name in NAMES]


def with_h5py(path: Path) -> list[Any]:
    with h5py.File(path) as file:
        return columns_of(file)


def with_pandas(**options: str) -> Callable[[Path], list[Any]]:
    return lambda path: columns_of(pd.read_csv(path, **options))


def with_loadtxt(path: Path) -> Any:
    return np.loadtxt(path, delimiter=",", skiprows=1).T


def cases(folder: Path, rows: int) -> Iterator[Case]:
    noise = np.random.default_rng(0).normal(size=(2, rows))
    record = dict(zip(NAMES, [np.arange(rows) * 1e-6, *noise], strict=True))
    frame = pd.DataFrame(record)

    frame.to_csv(path := folder / "record.csv", index=False)
    yield "CSV", path, "pandas.read_csv", with_pandas()
    yield "CSV", path, "numpy.loadtxt", with_loadtxt
    frame.to_csv(path := folder / "commas.csv", index=False, sep=";", decimal=",")
    yield "CSV, decimal commas", path, "pandas.read_csv", with_pandas(sep=";", decimal=",")
    frame.to_csv(path := folder / "blanks.txt", index=False, sep=" ", float_format="%.6e")
    yield "Text, 7 digits", path, "pandas.read_csv", with_pandas(sep=r"\s+")
    frame.assign(run="a").to_csv(path := folder / "labels.csv", index=False)
    yield "CSV with a column of labels", path, "pandas.read_csv", with_pandas()
    frame[:SMALL_ROWS].to_csv(path := folder / "small.csv", index=False)
    yield f"CSV, {SMALL_ROWS} rows", path, "pandas.read_csv", with_pandas()
    frame[:SHEET_ROWS].to_excel(path := folder / "record.xlsx", index=False)
    yield f"xlsx, {SHEET_ROWS} rows", path, "read_excel", lambda p: columns_of(pd.read_excel(p))
    with h5py.File(path := folder / "record.h5", "w") as file:
        file.update(record)
    yield "HDF5", path, "h5py", with_h5py
    scipy.io.savemat(path := folder / "record.mat", record, do_compression=True)
    yield ".mat", path, "scipy.io.loadmat", lambda p: columns_of(scipy.io.loadmat(p))


def with_romflame(path: Path) -> list[Any]:
    dataset = read_dataset(path)
    return [dataset.array(name) for name in NAMES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print("| File | MB | romflame (s) | Other | Other (s) | Other / romflame |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for label, path, other, read in cases(Path(folder), options.rows):
            np.testing.assert_array_equal(with_romflame(path), read(path))
            sides = partial(with_romflame, path), partial(read, path)
            ours, theirs = best_times(*sides, repeats=options.repeats, wall=True)
            size = path.stat().st_size / 1e6
            print(
                f"| {label} | {size:.1f} | {ours:.3g} | {other} | {theirs:.3g} "
                f"| {theirs / ours:.2f} |"
            )


if __name__ == "__main__":
    main()
