"""Whether the held-out sets are really unseen, whichever trainer or tool made the split."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from romflame.arrays import Integers, Reals
from romflame.learning.excitation import mismatch
from romflame.learning.records import FlameRecord
from romflame.learning.schema import SetName
from romflame.learning.similarity import best_similarities
from romflame.learning.splits import Sets
from romflame.learning.windows import Windows
from romflame.results.result import Record

MOST_QUERIES = 2000
"""The windows of a set that its mean similarity is taken over."""
_NEARER = 3.0
"""A set leaks if its distance, 1 - similarity, is so many times below the reference set's."""
_INDISTINCT = 0.01
"""Where even unseen windows come this near, as with binary forcing, similarity tells nothing."""
_FEWEST_HISTORIES = 8
"""The similarity of fewer windows than fill so many histories is a matter of chance."""
_SAME, _SAME_IF_PERIODIC = 4e-4, 1e-6
"""Signals that differ by less than this share of their variance are copies. Separate periodic
runs, such as those of `confirm`, come much closer than broadband ones do."""


class Leakage(Record):
    """Whether the held-out sets are independent of the training set."""

    passed: bool
    """Whether no leak was found."""
    similarity: dict[SetName, float]
    """Each set's mean maximum cosine similarity to the training set."""
    shared_samples: dict[str, int]
    """For each pair of sets, the samples of u that lie in windows of both."""
    duplicates: tuple[tuple[int, int], ...]
    """The positions of records that hold the same data, in whole or in part."""
    periodic: tuple[int, ...]
    """The positions of records whose forcing is like itself under any split."""
    findings: tuple[str, ...]
    """Why the check failed."""
    loss_gap: float | None = None
    """The reference loss over the test loss. It is large on short clean records too."""


def check_leakage(
    recordings: Sequence[FlameRecord], sets: Sets, periodic: Sequence[int]
) -> Leakage:
    similarity, findings = _similarities(sets, periodic) if "train" in sets else ({}, [])
    held = {name: windows.samples() for name, windows in sets.items()}
    shared = {(a, b): int(np.sum(held[a] & held[b])) for a, b in combinations(sets, 2)}
    if any(shared.values()):
        pairs = (f"{a} and {b} share {count:,}" for (a, b), count in shared.items() if count)
        findings.append(
            f"Windows of different sets hold the same samples: {', '.join(pairs)}. Split by "
            "blocks of time, with a gap of one history between them."
        )
    taps = next(iter(sets.values())).taps
    duplicates = [
        (i, j)
        for (i, first), (j, second) in combinations(enumerate(recordings), 2)
        if _are_copies(first, second, taps, i in periodic or j in periodic)
    ]
    findings += [
        f"The records {i} ({recordings[i].name}) and {j} ({recordings[j].name}) hold the same "
        "data, in whole or in part. Give it once."
        for i, j in duplicates
    ]
    return Leakage(
        passed=not findings,
        similarity=similarity,
        shared_samples={f"{a}/{b}": count for (a, b), count in shared.items()},
        duplicates=tuple(duplicates),
        periodic=tuple(periodic),
        findings=tuple(findings),
    )


class _Found(NamedTuple):
    """For some windows of a set: their records, their best similarities to the training set, and
    those of the same windows upside down and backwards, which training cannot have seen."""

    records: Integers
    best: Reals
    mirrored: Reals


def _search(windows: Windows, train: Windows) -> _Found:
    u, ends = windows.u, windows.ends
    backwards = 3 * len(u) + windows.taps - 2 - ends
    queries = replace(
        windows,
        u=np.concatenate([u, -u, u[::-1]]),
        ends=np.concatenate([ends, len(u) + ends, backwards]),
    )
    best = best_similarities(queries, train).reshape(3, -1)
    return _Found(windows.records, best[0], best[1:])


def _similarities(sets: Sets, periodic: Sequence[int]) -> tuple[dict[SetName, float], list[str]]:
    held_out: Sets = {name: each for name, each in sets.items() if name != "train"}
    found = {n: _search(each.at_most(MOST_QUERIES), sets["train"]) for n, each in held_out.items()}
    findings = []
    for name, windows in held_out.items():
        reference = None if name == "reference" else found.get("reference")
        for records in _groups(windows, periodic, reference):
            if text := _too_alike(found[name], reference, records):
                where = f" of record {records[0]}" if len(records) == 1 else ""
                findings.append(f"The {name} set{where} {text}")
                break
    return {name: float(each.best.mean()) for name, each in found.items()}, findings


def _groups(windows: Windows, periodic: Sequence[int], reference: _Found | None) -> list[Integers]:
    """Records to judge together: all, then each alone, as far as they are long enough."""
    counts = np.bincount(windows.records)
    records = np.setdiff1d(np.flatnonzero(counts), periodic)
    together = records if reference is None else np.intersect1d(records, reference.records)
    groups = [together, *records[:, None]]
    return [group for group in groups if counts[group].sum() >= _FEWEST_HISTORIES * windows.taps]


def _too_alike(found: _Found, reference: _Found | None, records: Integers) -> str | None:
    own = np.isin(found.records, records)
    if not own.any():
        return None
    similarity = found.best[own].mean()
    level = mirrored = found.mirrored[:, own].mean(axis=1).max()
    unseen = "its own mirror image"
    if reference is not None and (alike := np.isin(reference.records, records)).any():
        level, unseen = reference.best[alike].mean(), "the reference set"
    if _NEARER * (1 - similarity) >= 1 - max(level, mirrored) - _INDISTINCT:
        return None
    return (
        f"is far more like the training set (similarity {similarity:.3f}) than {unseen} is "
        f"({level:.3f}), so its loss says nothing about unseen forcing."
    )


def _are_copies(first: FlameRecord, second: FlameRecord, taps: int, periodic: bool) -> bool:
    """Whether u and q both agree, at some shift in time."""
    stride = max(1, taps // 200)
    differences, overlaps = mismatch(first.u[::stride], second.u[::stride])
    # Two sines of nearly one frequency agree for a while, and are no copies.
    least = 0.9 * overlaps.max() if periodic else min(2 * taps / stride, overlaps.max())
    differences[overlaps < least] = np.inf
    if differences.min() > 0.1:
        return False
    best = np.lexsort((-overlaps, differences.round(5)))[0]
    shift = (int(best) + 1 - len(second.u[::stride])) * stride
    pairs = (first.u, second.u), (first.q, second.q)
    share = _SAME_IF_PERIODIC if periodic else _SAME
    return all(_agree(a[max(shift, 0) :], b[max(-shift, 0) :], share) for a, b in pairs)


def _agree(a: Reals, b: Reals, share: float) -> bool:
    """Up to their means, and a shift by part of a step."""
    count = min(len(a), len(b))
    a, b = a[:count] - a[:count].mean(), b[:count] - b[:count].mean()
    slope, difference = np.gradient(a + b), a - b
    left = difference @ difference - (difference @ slope) ** 2 / (slope @ slope + 1e-300)
    return bool(left < share * (a @ a))
