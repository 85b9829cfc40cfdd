"""What `cycles` returns."""

from typing import Any, ClassVar

from pydantic import Field

from romflame.commands.modes import Mode
from romflame.page.tables import Table, fact_tables
from romflame.results.pattern import Pattern
from romflame.results.result import Record, Result

STABILITY_TEST = (
    "A cycle is stable if nothing grows on top of it: no Floquet exponent is positive, and a slow "
    "growth rate falls as the amplitude rises."
)


class CycleEstimate(Record):
    """Where a limit cycle lies."""

    frequency: float
    """The fundamental, in Hz."""
    amplitude: float
    """Of u at the fundamental: at the first flame, or in a ring at the loudest."""


class Cycle(CycleEstimate):
    """A periodic solution, with all the harmonics that feed back."""

    stable: bool
    """Whether nothing grows on top of it."""
    slope: float
    """The change of its growth rate, in 1/s, with the logarithm of its amplitude."""
    growing_modes: tuple[Mode, ...]
    """Its positive Floquet exponents; of a ring with equal sectors, the first few."""
    harmonics: dict[str, tuple[float, ...]]
    """Amplitudes by signal, the fundamental first."""
    pattern: Pattern | None = None
    """Its shape around a ring. Its turned and mirrored copies are not listed."""
    in_range: bool
    """Whether it lies within the band and the amplitude range of every flame model."""
    describing_function: CycleEstimate | None = None
    """The same cycle with one harmonic: the classical prediction."""
    feedback: float | None = None
    """The relative change of amplitude that the feedback of harmonics makes."""
    table: CycleEstimate | None = None
    """The classical prediction from a flame's raw table, before it was made causal."""


class CyclesResult(Result):
    """The limit cycles of a combustor, as `cycles` returns them."""

    kind: ClassVar[str] = "cycles"
    figures: ClassVar[str | None] = "romflame.report.cycles:drawings"

    cycles: tuple[Cycle, ...]
    """The stable ones first, each group by falling amplitude."""
    linearly_stable: bool
    """Whether every mode decays at rest."""
    max_frequency: float
    """The highest fundamental that was searched for, in Hz."""
    max_amplitude: float
    """The largest amplitude of u that was searched for."""
    undetermined: tuple[str, ...] = ()
    """What the answer hangs on that the inputs do not say, each with what would settle it."""
    stability_test: str = STABILITY_TEST
    """What `stable` means, in words."""
    facts: dict[str, Any] = Field(default_factory=dict)
    """Figures about the acoustics, such as the error of a fitted reflection."""

    @property
    def state(self) -> str:
        """As for a run; "bistable" is a stable rest beside a stable cycle."""
        if self.undetermined:
            return "undetermined"
        if any(cycle.stable for cycle in self.cycles):
            return "bistable" if self.linearly_stable else "limit_cycle"
        return "stable" if self.linearly_stable else "growing"

    @property
    def threshold(self) -> float | None:
        """The amplitude that triggers an oscillation, if rest is stable but not the only state."""
        repelling = (cycle.amplitude for cycle in self.cycles if cycle.slope > 0)
        return min(repelling, default=None) if self.linearly_stable else None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"state": self.state, "in_range": not self.failures}

    def headline(self) -> str:
        rest = "Rest is stable" if self.linearly_stable else "Rest is unstable"
        if self.threshold:
            rest += f" up to an amplitude of {self.threshold:.4g}"
        stable = [
            f"{cycle.frequency:.5g} Hz, amplitude {cycle.amplitude:.4g}"
            + (f", {cycle.pattern}" if cycle.pattern else "")
            + ("" if cycle.in_range else " (extrapolated)")
            for cycle in self.cycles
            if cycle.stable
        ]
        found = f"Stable limit cycle at {'; and at '.join(stable)}."
        if not stable:
            found = f"No stable limit cycle up to an amplitude of {self.max_amplitude:g}."
        return " ".join(
            ["Undetermined." if self.undetermined else f"{rest}.", found, *self.failures]
        )

    def tables(self) -> list[Table]:
        def pair(estimate: CycleEstimate | None) -> tuple[float | None, float | None]:
            return (estimate.frequency, estimate.amplitude) if estimate else (None, None)

        found: list[tuple[object, ...]] = [
            (*pair(c), c.stable, c.slope, [mode.frequency for mode in c.growing_modes] or None)
            + ((str(c.pattern),) if c.pattern else ())
            for c in self.cycles
        ]
        simpler = [(*pair(c.describing_function), c.feedback, *pair(c.table)) for c in self.cycles]
        columns = ("frequency (Hz)", "amplitude", "stable", "slope (1/s)", "modes that grow (Hz)")
        names = (
            "frequency (Hz)",
            "amplitude",
            "change by feedback",
            "table (Hz)",
            "table amplitude",
        )
        patterns = [cycle.pattern for cycle in self.cycles if cycle.pattern]
        if not any(cycle.table for cycle in self.cycles):
            names, simpler = names[:3], [row[:3] for row in simpler]  # type: ignore[assignment, misc]
        return [
            Table("Limit cycles", columns + ("pattern",) * bool(patterns), found),
            *(pattern.table() for pattern in patterns[:1]),
            Table("The same with one harmonic: the describing function", names, simpler),
            *fact_tables(self.facts),
        ]
