"""Which windows of the records go to which set."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from romflame.arrays import Integers
from romflame.errors import InputError
from romflame.learning.records import FlameRecord
from romflame.learning.schema import SETS, SetName, Split
from romflame.learning.windows import Windows

Sets = dict[SetName, Windows]
"""The sets that have any windows, in their usual order."""


def with_short_ones_whole(
    recordings: Sequence[FlameRecord], split: Split, needed: float, deal: bool
) -> list[FlameRecord]:
    """Records under `needed` seconds are too short to split, and go whole to the training set.

    If that leaves none to split, and `deal` allows it, they are dealt out to all sets.
    """
    free = [i for i, each in enumerate(recordings) if not (each.keys.set or each.keys.rows)]
    short = [i for i in free if recordings[i].duration < needed]
    names = dict[int, SetName].fromkeys(short, "train")
    if len(short) == len(recordings):
        if not deal or len(short) < len(SETS):
            return list(recordings)
        counts = [max(round(share * len(short)), share > 0) for share in split.shares[1:]]
        held_out = [name for name, n in zip(SETS[1:], counts, strict=True) for _ in range(n)]
        order = np.random.default_rng(split.seed).permutation(short).tolist()
        names |= zip(order[1:], held_out, strict=False)
    return [
        replace(each, keys=each.keys.model_copy(update={"set": names[i]}), dealt=True)
        if i in names
        else each
        for i, each in enumerate(recordings)
    ]


def is_kept_out(recording: FlameRecord) -> bool:
    """Whether the user has set a record, or rows of it, aside even from the final fit."""
    tested = recording.keys.set in ("test", "reference") and not recording.dealt
    return tested or bool(recording.given)


def final_windows(recordings: Sequence[FlameRecord], sets: Sets) -> Windows:
    """Every window that the final fit may use, those across the borders of blocks included."""
    train = sets["train"]
    ends = [train.ends, sets["validation"].ends] + [
        start + np.arange(train.taps - 1, len(each.u))
        for start, each in zip(train.starts, recordings, strict=True)
        if not is_kept_out(each)
    ]
    return train.at_places(np.unique(np.concatenate(ends)))


def fitting_part(recording: FlameRecord, split: Split) -> slice:
    """The samples that means, band and history may be taken from. A record that is held out
    whole gives all of its own, but only to its own means."""
    count = len(recording.u)
    if recording.keys.set or (recording.given and "train" not in recording.given):
        return slice(0, count)
    if recording.given:
        places = _places(recording, "train").clip(0, count - 2)
        return slice(int(places.min()), int(places.max()) + 2)
    return slice(0, max(int(split.train * count), 2))


def is_trained_on(recording: FlameRecord) -> bool:
    given = recording.given
    return "train" in given if given else recording.keys.set in (None, "train")


def as_windows(recordings: Sequence[FlameRecord], ends: Sequence[Integers], taps: int) -> Windows:
    """`ends` count within each record."""
    starts = np.cumsum([0, *(len(each.u) for each in recordings[:-1])])
    return Windows(
        u=np.concatenate([each.u for each in recordings], dtype=np.float32),
        q=np.concatenate([each.q for each in recordings], dtype=np.float32),
        ends=np.concatenate([start + own for start, own in zip(starts, ends, strict=True)]),
        taps=taps,
        dt=recordings[0].dt,
        starts=starts,
        centred=np.array([each.centred for each in recordings]),
    )


def split_windows(recordings: Sequence[FlameRecord], split: Split, taps: int) -> Sets:
    random = np.random.default_rng(split.seed)
    chosen = [_ends(recording, split, taps, random) for recording in recordings]
    every = as_windows(recordings, [np.arange(len(each.u)) for each in recordings], taps)
    sets = {}
    for name in SETS:
        parts = [
            at + ends[name] for at, ends in zip(every.starts, chosen, strict=True) if name in ends
        ]
        if parts:
            sets[name] = every[np.concatenate(parts)]
    return sets


def _ends(
    recording: FlameRecord, split: Split, taps: int, random: np.random.Generator
) -> dict[SetName, Integers]:
    count, history = len(recording.u), taps * recording.dt
    found = (
        f"{recording.place}: the record has {count} samples at the model's step, "
        f"{recording.duration:.4g} s"
    )
    if count < taps:
        raise InputError(f"{found}; expected more than the history of {history:.4g} s")
    if recording.keys.set:
        return {recording.keys.set: np.arange(taps - 1, count)}
    if recording.given:
        places = {name: np.unique(_places(recording, name)) for name in recording.given}
        ends = {name: each[(each >= taps - 1) & (each < count)] for name, each in places.items()}
        if empty := [name for name, each in ends.items() if not len(each)]:
            raise InputError(
                f"{recording.place}: rows.{empty[0]}: found no row with a whole history of "
                f"{history:.4g} s before it"
            )
        return ends
    ends = _blocks(count, split, taps, recording.blur)
    if not all(map(len, ends.values())):
        needed = (taps + 2 * recording.blur) * recording.dt / min(filter(None, split.shares))
        raise InputError(
            f"{found}; expected at least {needed:.3g} s, so that each set's share is longer than "
            f"the history of {history:.4g} s. Shorten model.history, or give the whole record to "
            'one set, as with set = "train"'
        )
    if split.policy == "shuffled":
        pool = random.permutation(np.arange(taps - 1, ends["test"][-1] + 1))
        cuts = np.cumsum(split.shares[:2]) / sum(split.shares[:3]) * len(pool)
        ends |= zip(SETS, map(np.sort, np.split(pool, cuts.astype(int))), strict=False)
    return ends


def _blocks(count: int, split: Split, taps: int, blur: int) -> dict[SetName, Integers]:
    """Each window lies inside its block, with room for what resampling spread over the borders."""
    borders = (np.cumsum([0, *split.shares]) * count + 1e-6).astype(int).clip(0, count)
    borders[-1 if split.reference else -2 :] = count
    return {
        name: np.arange(first + (blur if first else 0) + taps - 1, end - blur * (end < count))
        for name, share, (first, end) in zip(SETS, split.shares, pairwise(borders), strict=True)
        if share
    }


def _places(recording: FlameRecord, name: SetName) -> Integers:
    return np.rint((recording.given[name] - recording.start) / recording.dt).astype(int)
