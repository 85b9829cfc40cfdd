"""National Instruments' TDMS files. A channel is read only when it is asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from numpy.typing import NDArray

from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, Selection
from romflame.io.limits import refusing
from romflame.io.source import DataFile


@dataclass(frozen=True)
class _Channel(Entry):
    path: Path
    group: str
    name: str
    length: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length,)

    def read(self, selection: Selection = ()) -> NDArray[Any]:
        with refusing("a TDMS channel"), self.path.open("rb") as stream:
            return np.asarray(TdmsFile.open(stream)[self.group][self.name][:])[selection]


def read_tdms(source: DataFile) -> Dataset:
    """Names are "GROUP/CHANNEL". A waveform's start and step become its `Tstart` and `dt`."""
    with source.path.open("rb") as stream:
        file = TdmsFile.read_metadata(stream)
    arrays, units, attributes = {}, {}, dict(file.properties)
    for group in file.groups():
        attributes |= {f"{group.name}/{key}": value for key, value in group.properties.items()}
        for channel in filter(len, group.channels()):
            name, stated = f"{group.name}/{channel.name}", dict(channel.properties)
            arrays[name] = _Channel(source.path, group.name, channel.name, len(channel))
            units[name] = str(stated.get("unit_string", ""))
            for key, own in (("wf_increment", "dt"), ("wf_start_offset", "Tstart")):
                if key in stated:
                    stated[own] = f"{stated[key]} {stated.get('wf_xunit_string', '')}".strip()
            attributes |= {f"{name}/{key}": value for key, value in stated.items()}
    return Dataset(source.path, arrays, attributes, units, nested=True)
