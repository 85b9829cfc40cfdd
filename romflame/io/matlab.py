"""MATLAB files of any version. Structs and cells become paths: "data/InputData", "runs/0"."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.entries import Entry, in_memory
from romflame.io.matlab_variables import Unreadable, read_variables
from romflame.io.names import joined
from romflame.io.source import DataFile


def read_matlab(source: DataFile) -> Dataset:
    with source.path.open("rb") as stream:
        if stream.read(19) == b"# Created by Octave":
            raise InputError("found Octave's own text format, expected a file from `save -v7`")
    found = _Contents()
    found.add("", read_variables(source.path))
    return Dataset(
        source.path, found.arrays, found.attributes, found.units, nested=True, skipped=found.skipped
    )


@dataclass(frozen=True)
class _Contents:
    arrays: dict[str, Entry] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, value: Any, unit: Any = None) -> None:
        if isinstance(unit, str):
            self.units[name] = unit
        if isinstance(value, Entry):
            self.arrays[name] = value
        elif isinstance(value, Unreadable):
            self.skipped[name] = value.why
        elif isinstance(value, str):
            self.attributes[name] = value
        elif name and isinstance(value, dict) and {"InputData", "OutputData", "Ts"} <= set(value):
            for group, experiment in _experiments(name, value):
                self._add_iddata(group, experiment)
        elif isinstance(value, dict):
            for key, item in value.items():
                self.add(joined(name, key), item)
        elif isinstance(value, list) and not all(map(np.isscalar, value)):
            self.add(name, {str(position): item for position, item in enumerate(value)})
        elif np.size(value):
            self.arrays[name] = in_memory(np.asarray(value))

    def _add_iddata(self, group: str, data: Mapping[str, Any]) -> None:
        """The signals, and their time as any other file gives it: stamps, or a step."""
        for side in ("Input", "Output"):
            self.add(joined(group, f"{side}Data"), data[f"{side}Data"], data.get(f"{side}Unit"))
        instants = data.get("SamplingInstants", [])
        if str(data.get("Domain", "Time")).lower() != "time":
            self.add(joined(group, "Frequency"), instants)
            return
        samples = max(_shape(data["OutputData"])[:1] + _shape(data["InputData"])[:1], default=0)
        has_stamps = math.prod(_shape(instants)) == samples
        timing = {"time": instants} if has_stamps else {"Ts": data["Ts"]}
        if np.isscalar(data.get("Tstart")):
            timing["Tstart"] = data["Tstart"]
        for key, value in timing.items():
            self.add(joined(group, key), value, data.get("TimeUnit"))


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else np.shape(value)


def _experiments(name: str, data: dict[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """An iddata of several experiments has a cell of each, in the fields that differ."""
    if not isinstance(data["Ts"], list):
        yield name, data
        return
    differing = {"InputData", "OutputData", "Ts", "Tstart", "SamplingInstants"} & data.keys()
    for position in range(len(data["Ts"])):
        own = {key: data[key][position] for key in differing if len(data[key]) > position}
        yield joined(name, str(position)), data | own
