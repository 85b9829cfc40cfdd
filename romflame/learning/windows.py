"""Windows of u with their q: what a trainer learns from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from romflame.arrays import Flags, Integers, Reals

_BATCH_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class Windows:
    """The histories [u(t), u(t - dt), ..., u(t - (taps - 1) dt)], each with q(t).

    Only the signals and the place of each window are held, and no window crosses two records.
    """

    u: Reals
    """All records of u end to end, in float32."""
    q: Reals
    """The same of q."""
    ends: Integers
    """The place of each window's newest sample, in rising order. Resampling repeats places."""
    taps: int
    """The samples in a history."""
    dt: float
    """The time between taps, in s."""
    starts: Integers
    """The place at which each record starts."""
    centred: Flags
    """For each record, whether its q counts from its own mean, and so is off by a constant."""

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, which: slice | list[int] | Integers | Flags) -> Self:
        return self.at_places(self.ends[which])

    def at_places(self, ends: Integers) -> Self:
        """The windows of the same signals that end at these places."""
        return replace(self, ends=ends)

    def histories(self, every: int = 1) -> Reals:
        """[windows, taps], newest first, or only `every` so many taps.

        For many windows, take `batches` in turn.
        """
        newest_first = sliding_window_view(self.u, self.taps)[:, ::-every]
        return np.asarray(newest_first[self.ends - self.taps + 1])

    @property
    def targets(self) -> Reals:
        """Each window's q."""
        return self.q[self.ends]

    @property
    def records(self) -> Integers:
        """The record that each window is from."""
        return np.searchsorted(self.starts, self.ends, "right") - 1

    def batches(self) -> Iterator[Self]:
        """The windows in parts whose histories are small enough to hold in memory."""
        size = ceil(_BATCH_VALUES / self.taps)
        return (self[start : start + size] for start in range(0, len(self), size))

    def __matmul__(self, filters: Reals) -> Reals:
        """histories() @ filters, without ever holding all the histories."""
        filters = filters.astype(np.float32)
        return np.concatenate([batch.histories() @ filters for batch in self.batches()])

    def at_most(self, count: int) -> Self:
        """So many windows, spread evenly."""
        return self[np.arange(count) * len(self) // count] if len(self) > count else self

    def frequency_below(self, share: Reals | float) -> Any:
        """The frequency in Hz below which this share of the variance of u lies."""
        u = self.u[self.samples()]
        power = np.cumsum(abs(np.fft.rfft(u - u.mean())) ** 2, dtype=float)
        return np.interp(share * power[-1], power, np.fft.rfftfreq(len(u), self.dt))

    def samples(self) -> Flags:
        """For each place, whether some window holds it."""
        edges = np.bincount(self.ends - self.taps + 1, minlength=len(self.u) + 1)
        edges -= np.bincount(self.ends + 1, minlength=len(self.u) + 1)
        return edges.cumsum()[:-1] > 0

    def alone(self) -> Self:
        """The same windows, on signals that are 0 wherever they do not need them."""
        q = np.zeros_like(self.q)
        q[self.ends] = self.targets
        return replace(self, u=self.u * self.samples(), q=q)

    def resampled(self, block: float, random: np.random.Generator) -> Self:
        """A circular block bootstrap: each record's windows, drawn in runs of `block` seconds."""
        length, drawn = ceil(block / self.dt), []
        for ends in filter(len, np.split(self.ends, np.searchsorted(self.ends, self.starts[1:]))):
            firsts = random.integers(len(ends), size=ceil(len(ends) / length))
            runs = (firsts[:, None] + np.arange(length)) % len(ends)
            drawn.append(ends[runs.ravel()[: len(ends)]])
        return self.at_places(np.sort(np.concatenate(drawn)))

    def offsets(self, errors: Reals) -> Reals:
        """For each record, the mean of its windows' `errors` if it is centred, and else 0."""
        records, count = self.records, len(self.starts)
        totals = np.bincount(records, errors, count)
        return np.asarray(self.centred * totals / np.bincount(records, minlength=count).clip(1))
