"""Whether the held-out sets are really unseen, whichever trainer or tool made the split."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from romflame.arrays import Reals
from romflame.learning.excitation import mismatch
from romflame.learning.records import Recording
from romflame.learning.schema import SetName
from romflame.learning.similarity import best_similarities
from romflame.learning.splits import Sets
from romflame.results import Record

MOST_QUERIES = 2000
"""The windows of a set that its mean similarity is taken over."""
_NEARER = 3.0
"""A set leaks if its distance, 1 - similarity, is so many times below the reference set's."""
_SAME = 4e-4
"""Signals that differ by less than this share of their variance are copies."""


class Leakage(Record):
    passed: bool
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


def check_leakage(recordings: Sequence[Recording], sets: Sets, periodic: Sequence[int]) -> Leakage:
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


def _similarities(sets: Sets, periodic: Sequence[int]) -> tuple[dict[SetName, float], list[str]]:
    train = sets["train"]
    queries = {name: each.at_most(MOST_QUERIES) for name, each in sets.items() if name != "train"}
    if not queries:
        return {}, []
    # One search serves all sets.
    every = train.at_places(np.concatenate([each.ends for each in queries.values()]))
    found = np.split(best_similarities(every, train), np.cumsum([*map(len, queries.values())]))
    similarity, judged, levels = dict[SetName, float](), {}, {}
    for (name, windows), best in zip(queries.items(), found, strict=False):
        similarity[name] = float(best.mean())
        if (counted := ~np.isin(windows.records, periodic)).any():
            judged[name], levels[name] = windows[counted], float(best[counted].mean())
    findings = []
    for name in (name for name in judged if name != "reference"):
        if "reference" in levels:
            level, unseen = levels["reference"], "the reference set"
        else:
            level = float(best_similarities(judged[name], train, apart=True).mean())
            unseen = "it would be without overlapping windows"
        if _NEARER * (1 - levels[name]) < 1 - level - 1e-3:
            findings.append(
                f"The {name} set is far more like the training set (similarity "
                f"{levels[name]:.3f}) than {unseen} ({level:.3f}), so its loss says nothing "
                "about unseen forcing."
            )
    return similarity, findings


def _are_copies(first: Recording, second: Recording, taps: int, periodic: bool) -> bool:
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
    return all(_agree(a[max(shift, 0) :], b[max(-shift, 0) :]) for a, b in pairs)


def _agree(a: Reals, b: Reals) -> bool:
    """Up to their means, and a shift by part of a step."""
    count = min(len(a), len(b))
    a, b = a[:count] - a[:count].mean(), b[:count] - b[:count].mean()
    slope, difference = np.gradient(a + b), a - b
    left = difference @ difference - (difference @ slope) ** 2 / (slope @ slope + 1e-300)
    return bool(left < _SAME * (a @ a))
