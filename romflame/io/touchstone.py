"""Touchstone files (.s1p, .s2p, .ts), which hold a scattering matrix over frequency."""

from itertools import product

from romflame.io.dataset import Dataset
from romflame.io.source import DataFile


def read_touchstone(source: DataFile) -> Dataset:
    """Return the columns `frequency [Hz]`, `S11`, `S12`, ..., with complex values."""
    from skrf.io.touchstone import Touchstone  # type: ignore[import-untyped, unused-ignore]

    frequency, s = Touchstone(source.path).get_sparameter_arrays()
    ports = range(s.shape[1])
    entries = {f"S{i + 1}{j + 1}": s[:, i, j] for i, j in product(ports, ports)}
    return Dataset(source.path, {"frequency [Hz]": frequency, **entries}, {"waves": "power"})
