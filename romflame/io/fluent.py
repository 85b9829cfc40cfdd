"""Fluent's report files and monitor histories, to which a restart appends its rows."""

import re
from dataclasses import replace

import numpy as np

from romflame.io.dataset import Dataset
from romflame.io.entries import chosen_rows
from romflame.io.stamps import surviving_lengths

SIGNATURE = re.compile(r'(?i)(?:".*\n){0,2}\(?"(?:time.step|flow.time|iteration)" +"')
_HEADER = re.compile(r'(?m)^(?:\(?".*\n)+')


def without_repeated_headers(text: str) -> str:
    """Each line stays in its place, so that messages give the user's rows."""
    top = header.end() if (header := _HEADER.match(text)) else 0
    return text[:top] + _HEADER.sub(lambda lines: "\n" * lines[0].count("\n"), text[top:])


def without_overlap(table: Dataset) -> Dataset:
    """Each run ends where a later one starts."""
    stamps = table.find("flow time")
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
    runs = np.split(np.arange(len(time)), np.flatnonzero(restarts) + 1)
    lengths = surviving_lengths([time[run] for run in runs])
    kept = np.concatenate([run[:length] for run, length in zip(runs, lengths, strict=True)])
    return replace(
        table, arrays={name: chosen_rows(table.entry(name), kept) for name in table.names}
    )
