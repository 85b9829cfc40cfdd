"""Joining the pieces that the spans of one line found into whole branches."""

from collections.abc import Iterator, Sequence
from typing import Any

from romflame.commands.sweep.spans import unpacked
from romflame.freqdomain.span import distance
from romflame.studies.parallel import Outcome

Piece = tuple[int, int]
"""The number of a span, and of a piece in it."""
End = tuple[Piece, int]
"""A piece, with 0 for its first cycle or 1 for its last."""

_LISTS = ("value", "frequency", "amplitude", "stable", "in_range")


def ends_at(span: Outcome, value: float) -> dict[tuple[int, int], dict[str, Any]]:
    """The cycles in which its pieces end at this value of the key, by piece and end."""
    return {
        (number, end): cycle
        for number, piece in enumerate(span.get("pieces", ()))
        for end, cycle in enumerate(piece["ends"])
        if piece["value"][-end] == value
    }


def apart(first: dict[str, Any], second: dict[str, Any]) -> float:
    """Below 1 for the same cycle."""
    same_order = first["order"] == second["order"]
    return distance(unpacked(first).orbit, unpacked(second).orbit) if same_order else float("inf")


def _links(spans: Sequence[Outcome], borders: Sequence[float]) -> dict[End, End]:
    links: dict[End, End] = {}
    for before, value in enumerate(borders):
        pairs = sorted(
            (apart(first, second), ((before, i), i_end), ((before + 1, j), j_end))
            for (i, i_end), first in ends_at(spans[before], value).items()
            for (j, j_end), second in ends_at(spans[before + 1], value).items()
        )
        for gap, one, other in pairs:
            if gap < 1 and one not in links and other not in links:
                links |= {one: other, other: one}
    return links


def joined(
    spans: Sequence[Outcome], borders: Sequence[float]
) -> Iterator[tuple[dict[str, Any], list[Piece]]]:
    """The fields of each branch, and its pieces. `borders` are the values between two spans."""
    links = _links(spans, borders)
    pieces = {
        (i, j): piece
        for i, span in enumerate(spans)
        for j, piece in enumerate(span.get("pieces", ()))
        if piece["value"]
    }
    ends = [(piece, end) for piece in pieces for end in (0, 1)]
    # Open branches start at a free end, by preference a Hopf point. What is left is closed.
    ends.sort(key=lambda e: (e in links, pieces[e[0]]["amplitude"][-e[1]] > 0))
    for start in ends:
        lists: dict[str, list[Any]] = {name: [] for name in _LISTS}
        used, patterns, entry = list[Piece](), [], start
        while piece := pieces.pop(entry[0], None):
            for name in _LISTS:
                lists[name] += piece[name][:: -1 if entry[1] else 1][bool(used) :]
            used.append(entry[0])
            patterns.append((max(piece["amplitude"]), piece["pattern"]))
            entry = links.get((entry[0], 1 - entry[1]), entry)
        if used:
            yield lists | {"pattern": max(patterns, key=lambda pair: pair[0])[1]}, used


def handed_on(spans: Sequence[dict[str, Any]], outcomes: Sequence[Outcome]) -> bool:
    """Add to the "ends" of each span the cycles that only its neighbour has, if there are any."""
    changed = False
    for place, (span, outcome) in enumerate(zip(spans, outcomes, strict=True)):
        for end, neighbour in ((0, place - 1), (1, place + 1)):
            if "pieces" not in outcome or not 0 <= neighbour < len(spans):
                continue
            value, search = span["values"][-end], span["ends"][end]
            own = [*ends_at(outcome, value).values(), *search["found"]]
            theirs = ends_at(outcomes[neighbour], value).values()
            if new := [cycle for cycle in theirs if all(apart(cycle, each) >= 1 for each in own)]:
                span["ends"][end], changed = search | {"found": search["found"] + new}, True
    return changed
