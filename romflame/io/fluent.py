"""Fluent's report files and monitor histories, to which a restart appends its rows."""

import re
from dataclasses import replace

import numpy as np

from romflame.io.dataset import Dataset
from romflame.io.entries import ChosenRows
from romflame.io.source import DataFile
from romflame.io.stamps import surviving_lengths
from romflame.io.text import read_table

SIGNATURE = re.compile(r'(?i)(?:".*\n){0,2}\(?"(?:time.step|flow.time|iteration)" +"')
_HEADER_LINE = re.compile(r'(?m)^\(?".*')


def read_fluent(source: DataFile) -> Dataset:
    """Each run ends where a later one starts."""
    table = read_table(source, lambda text: _HEADER_LINE.sub("", text) if '"' in text else text)
    first, stamps = table.entry(0), table.find("flow time")
    counter = table.find("iteration") or table.find("time step")
    if not (clock := stamps or counter):
        return table
    time = table.array(clock)
    # Stamps may be rounded into duplicates, so only a counter shows that a step is repeated.
    restarts = np.diff(time) < 0
    if counter and np.median(steps := np.diff(table.array(counter), prepend=-np.inf)) > 0:
        restarts |= (steps[1:] <= 0) & (np.diff(time) == 0)
    if not restarts.any():
        return table
    runs = np.split(np.arange(first.shape[0]), np.flatnonzero(restarts) + 1)
    lengths = surviving_lengths([time[run] for run in runs])
    kept = np.concatenate([run[:length] for run, length in zip(runs, lengths, strict=True)])
    return replace(
        table, arrays={name: ChosenRows(table.entry(name), kept) for name in table.names}
    )
