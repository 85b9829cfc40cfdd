"""The parts of a bifurcation diagram, and their tables."""

from collections.abc import Sequence
from typing import Any, Literal

from romflame.page.tables import Table
from romflame.results.result import Record

Kind = Literal["hopf", "fold", "period_doubling", "torus", "branch_point"]
NAMES: dict[Kind, str] = {
    "hopf": "Hopf point",
    "fold": "fold",
    "period_doubling": "period doubling",
    "torus": "torus bifurcation",
    "branch_point": "branch point",
}


class CycleBranch(Record):
    """A family of limit cycles. Its lists run along it, and so turn back at a fold."""

    held: dict[str, Any]
    """The values of the other keys that were varied."""
    value: tuple[float, ...]
    """Of the key that it was followed along."""
    frequency: tuple[float, ...]
    """The fundamental, in Hz."""
    amplitude: tuple[float, ...]
    """Of u at the fundamental."""
    stable: tuple[bool, ...]
    """Whether nothing grows on top of each cycle."""
    in_range: tuple[bool, ...]
    """Whether each lies within the band and the amplitude range of every flame model."""
    pattern: str | None = None
    """Around a ring, the shape of its largest cycle."""


class Bifurcation(Record):
    """A place where cycles are born, turn back, or change their stability."""

    kind: Kind
    """At a "hopf" point a mode of the state of rest starts to grow, and at a "fold" two cycles
    merge. At the others a mode starts to grow on top of a cycle: at half its frequency
    ("period_doubling"), at its own ("branch_point"), or at an unrelated one ("torus")."""
    values: dict[str, Any]
    """By dotted key."""
    frequency: float
    """Of the cycle, in Hz."""
    amplitude: float
    """Of u at the fundamental; 0 at a Hopf point."""
    loses_stability: bool
    """Whether the cycle, or at a Hopf point the state of rest, is stable on one side only."""
    subcritical: bool | None = None
    """At a Hopf point, whether the small cycles lie on the side where the mode decays. The
    oscillation then sets in with a jump."""
    second_frequency: float | None = None
    """Of the mode that starts to grow on top of the cycle, in Hz."""
    branch: int | None = None
    """The position of its branch in the sweep's `branches`."""

    @property
    def name(self) -> str:
        """Its kind in words."""
        onset = {None: "", True: "subcritical ", False: "supercritical "}[self.subcritical]
        return onset + NAMES[self.kind]


class Boundary(Record):
    """A stretch of the stability boundary over two keys: one mode is neutral, and none grows."""

    values: dict[str, tuple[float, ...]]
    """Of both keys, along it."""
    frequency: tuple[float, ...]
    """Of the neutral mode, in Hz."""


def branch_rows(branches: Sequence[CycleBranch], key: str) -> list[dict[str, Any]]:
    names = ("frequency", "amplitude", "stable", "in_range")
    return [
        {"branch": number, key: value, **branch.held, **dict(zip(names, figures, strict=True))}
        | ({"pattern": branch.pattern} if branch.pattern else {})
        for number, branch in enumerate(branches)
        for value, *figures in zip(branch.value, *(getattr(branch, n) for n in names), strict=True)
    ]


def bifurcation_rows(bifurcations: Sequence[Bifurcation]) -> list[dict[str, Any]]:
    return [each.values | each.model_dump(exclude={"values"}) for each in bifurcations]


def boundary_rows(boundaries: Sequence[Boundary]) -> list[dict[str, Any]]:
    return [
        {"curve": number, **dict(zip([*curve.values, "frequency"], figures, strict=True))}
        for number, curve in enumerate(boundaries)
        for figures in zip(*curve.values.values(), curve.frequency, strict=True)
    ]


def bifurcation_table(bifurcations: Sequence[Bifurcation]) -> Table:
    figures = ("frequency (Hz)", "amplitude", "stability is lost", "mode that grows (Hz)")
    rows = [
        (
            b.name,
            *b.values.values(),
            b.frequency,
            b.amplitude,
            b.loses_stability,
            b.second_frequency,
        )
        for b in bifurcations
    ]
    return Table("Bifurcations", ("kind", *bifurcations[0].values, *figures), rows)
