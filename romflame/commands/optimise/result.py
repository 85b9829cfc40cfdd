"""The design that `optimise` chose, beside the one that the case had."""

from typing import Any, ClassVar

from pydantic import Field

from romflame.case.uncertain import Uncertain
from romflame.commands.cycles import Cycle
from romflame.commands.modes import Mode
from romflame.io.output_folder import Content
from romflame.page.tables import Table
from romflame.results.result import Record, Result
from romflame.studies.statistics import Probability


class Choice(Record):
    """A key that was chosen, in its own unit."""

    key: str
    """The dotted key."""
    value: float
    """The best value."""
    initial: float | None
    """The value that the case had."""
    low: float
    """Its lower bound."""
    high: float
    """Its upper bound."""
    at_bound: bool
    """Whether the best value lies on a bound, so that a wider range might do better."""


class Performance(Record):
    """How stable one design is."""

    growth_rate: float | None
    """Of the least stable mode at the case's own values, in 1/s."""
    frequency: float | None
    """Of that mode, in Hz."""
    modes: tuple[Mode, ...]
    """All in the window."""
    growth_rate_percentile: float | None = None
    """That percentile of the worst growth rate, over samples that the search never saw."""
    probability_unstable: Probability | None = None
    """The share of those samples in which a mode grows."""


class OptimiseResult(Result):
    """The most stable design within the bounds. `save` writes it into optimised.toml."""

    kind: ClassVar[str] = "optimise"
    figures: ClassVar[str | None] = "romflame.report.optimise:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("optimised.toml",)

    parameters: tuple[Choice, ...]
    """In the order given."""
    percentile: float | None
    """The percentile of the worst growth rate that was minimised; None if nothing is uncertain."""
    before: Performance
    """That of the case as it was given."""
    after: Performance
    """That of the chosen design."""
    state: str
    """Of the chosen design, as `cycles` gives it. "bistable" is stable, but can be triggered."""
    threshold: float | None = None
    """The amplitude of u that triggers an oscillation, if there is one."""
    cycles: tuple[Cycle, ...] = ()
    """The limit cycles of the chosen design."""
    uncertain: tuple[Uncertain, ...] = Field(default=(), repr=False)
    """The `[[uncertain]]` tables of the optimised case."""

    @property
    def values(self) -> dict[str, float]:
        """The chosen values, by key."""
        return {choice.key: choice.value for choice in self.parameters}

    @property
    def overrides(self) -> dict[str, Any]:
        """What makes the given case the optimised one, in any command."""
        return self.values | ({"uncertain": list(self.uncertain)} if self.uncertain else {})

    def headline(self) -> str:
        name = "growth_rate_percentile" if self.percentile else "growth_rate"
        before, after = getattr(self.before, name), getattr(self.after, name)
        text = "The worst growth rate"
        if self.percentile:
            text = f"Percentile {self.percentile:g} of the worst growth rate"
        text += f" is {after:.4g} 1/s" + ("." if before is None else f", and was {before:.4g} 1/s.")
        if chance := self.after.probability_unstable:
            text += f" Unstable in {chance.value:.0%} of fresh samples."
        endings = {
            "stable": " No triggered cycle was found.",
            "bistable": " It can be triggered.",
            "undetermined": " Its stability is undetermined.",
        }
        return text + endings.get(self.state, " It is not stable.")

    def tables(self) -> list[Table]:
        rows = [(c.key, c.value, c.initial, c.low, c.high, c.at_bound) for c in self.parameters]
        both = self.before, self.after
        figures: list[tuple[object, ...]] = [
            ("worst growth rate (1/s)", *(each.growth_rate for each in both)),
            ("its frequency (Hz)", *(each.frequency for each in both)),
        ]
        if self.percentile:
            chances = (each.probability_unstable for each in both)
            figures += [
                (
                    f"percentile {self.percentile:g} (1/s)",
                    *(e.growth_rate_percentile for e in both),
                ),
                ("probability of instability", *(each and each.value for each in chances)),
            ]
        tables = [
            Table("Chosen keys", ("key", "value", "initial", "low", "high", "at a bound"), rows),
            Table("Stability", ("", "before", "after"), figures),
        ]
        if cycles := [(cycle.frequency, cycle.amplitude, cycle.stable) for cycle in self.cycles]:
            tables.append(Table("Limit cycles", ("frequency (Hz)", "amplitude", "stable"), cycles))
        return tables

    def files(self) -> dict[str, Content]:
        stored = self.arrays.get("case")
        return {"optimised.toml": stored.values.tobytes()} if stored else {}
