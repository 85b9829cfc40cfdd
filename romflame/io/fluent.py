"""Fluent's report files and monitor histories, to which a restart appends its rows."""

import re
from dataclasses import replace

import numpy as np

from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.entries import chosen_rows
from romflame.io.lines import BLANKS, split_line
from romflame.io.names import listed
from romflame.io.source import CellRange
from romflame.io.stamps import surviving_lengths

SIGNATURE = re.compile(r'(?i)(?:".*\n){0,2}\(?"(?:time.step|flow.time|iteration)" +"')
_HEADER = re.compile(r'(?m)((?:^\(?".*\n)+)')


def as_one_table(text: str, area: CellRange) -> str:
    """Without repeated headers, and without the half line that a solver leaves when it is killed.

    Each line stays in its place, so that messages give the user's rows.
    """
    before, *parts = _HEADER.split(text)
    kept, expected, row = [before], list[str](), 0
    for header, rows in zip(parts[::2], parts[1::2], strict=True):
        names = split_line(header.splitlines()[-1], BLANKS)
        row += header.count("\n")
        if not expected or row - header.count("\n") < area.first_row:
            expected = names
        elif names == expected or row > (area.last_row or row):
            header = "\n" * header.count("\n")
        else:
            raise InputError(
                f"row {row}: found a restart with the columns {listed(names)}, expected "
                f'{listed(expected)} as before; choose one run, as with range = "{row}:"'
            )
        row += rows.count("\n")
        whole, _, last = rows.rstrip().rpartition("\n")
        if whole and len(last.split()) < len(names):
            rows = whole + "\n" * rows.count("\n", len(whole))
        kept += [header, rows]
    return "".join(kept)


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
