"""National Instruments' TDMS files. A channel is read only when it is asked for."""

from functools import partial
from pathlib import Path
from typing import Any

from nptdms import TdmsFile
from nptdms.types import String

from romflame.io.dataset import Dataset
from romflame.io.entries import OnDemand, Selection
from romflame.io.limits import refusing
from romflame.io.source import DataFile


def read_tdms(source: DataFile) -> Dataset:
    """Names are "GROUP/CHANNEL". A waveform's start and step become its `Tstart` and `dt`."""
    with source.path.open("rb") as stream:
        file = TdmsFile.read_metadata(stream)
    arrays, units, attributes = {}, {}, dict(file.properties)
    for group in file.groups():
        attributes |= {f"{group.name}/{key}": value for key, value in group.properties.items()}
        for channel in filter(len, group.channels()):
            name, stated = f"{group.name}/{channel.name}", dict(channel.properties)
            load = partial(_values, source.path, channel)
            arrays[name] = OnDemand((len(channel),), load, is_text=channel.data_type is String)
            units[name] = str(stated.get("unit_string", ""))
            if stated.get("wf_increment") == 1 and stated.get("wf_xunit_string", "s") == "s":
                del stated["wf_increment"]  # LabVIEW's default, for values that came without a step
            for key, own in (("wf_increment", "dt"), ("wf_start_offset", "Tstart")):
                if key in stated:
                    stated[own] = f"{stated[key]} {stated.get('wf_xunit_string', '')}".strip()
            attributes |= {f"{name}/{key}": value for key, value in stated.items()}
    return Dataset(source.path, arrays, attributes, units, nested=True)


def _values(path: Path, channel: Any, selection: Selection) -> Any:
    with refusing("a TDMS channel"), path.open("rb") as stream:
        return TdmsFile.open(stream)[channel.group_name][channel.name][:][selection]
