"""The derivatives of a combustor's modes and limit cycles."""

from collections.abc import Sequence
from typing import Any, ClassVar

from romflame.commands.modes import Mode
from romflame.io import csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table
from romflame.results.result import Record, Result

_MOST_MODES, _MOST_KEYS = 4, 12
_COLUMNS = {
    "growth_rate_per_percent": "1/s per percent",
    "frequency_per_percent": "Hz per percent",
    "growth_rate": "1/s per unit",
    "frequency": "Hz per unit",
}


class Sensitivity(Record):
    """The derivatives of a mode with respect to one key. NaN where there is none."""

    key: str
    """The dotted key."""
    frequency: float
    """In Hz per unit of the key."""
    growth_rate: float
    """In 1/s per unit of the key."""
    frequency_per_percent: float
    """The change in Hz when the key's magnitude rises by 1%."""
    growth_rate_per_percent: float
    """The change in 1/s when the key's magnitude rises by 1%."""


class DamperPlace(Record):
    """Where a small absorbing opening in the wall damps a mode most."""

    element: str
    """The name of the duct."""
    x: float
    """The distance from the start of that duct, in m."""
    growth_rate: float
    """The change in 1/s for each cm² of an opening that takes in the velocity p′/ρc."""


class SensitiveMode(Mode):
    """A mode with its derivatives."""

    multiplicity: int
    """2 for each branch of a double mode. A key may split it, and the first branch then has the
    larger derivative of the growth rate. Those of different keys do not add."""
    sensitivities: tuple[Sensitivity, ...]
    """In the order that the keys were given in, or else by falling effect on the growth rate."""
    best_damper: DamperPlace | None = None
    """None for acoustics without ducts."""

    @property
    def ranked(self) -> list[Sensitivity]:
        """The sensitivities by falling effect on the growth rate, per percent."""
        return by_size(self.sensitivities, "growth_rate_per_percent")


class CycleSensitivity(Record):
    """The derivatives of a limit cycle with respect to one key. NaN where there is none."""

    key: str
    """The dotted key."""
    frequency: float
    """In Hz per unit of the key."""
    amplitude: float
    """Of u, per unit of the key."""
    amplitude_per_percent: float
    """The change of the amplitude, in percent, when the key's magnitude rises by 1%."""


class SensitiveCycle(Record):
    """A limit cycle with its derivatives."""

    frequency: float
    """The fundamental, in Hz."""
    amplitude: float
    """Of u at the fundamental."""
    stable: bool
    """If false, its amplitude is the threshold that triggers an oscillation."""
    sensitivities: tuple[CycleSensitivity, ...]
    """In the order that the keys were given in, or else by falling effect on the amplitude."""

    @property
    def ranked(self) -> list[CycleSensitivity]:
        """The sensitivities by falling effect on the amplitude, per percent."""
        return by_size(self.sensitivities, "amplitude_per_percent")


def by_size(records: Sequence[Any], field: str) -> list[Any]:
    """NaN comes last."""
    return sorted(records, key=lambda each: -max(-1, abs(getattr(each, field))))


class SensitivityResult(Result):
    """Derivatives of modes and cycles. `arrays` has the effect of a damper at every place."""

    kind: ClassVar[str] = "sensitivity"
    figures: ClassVar[str | None] = "romflame.report.sensitivity:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("sensitivity.csv",)

    modes: tuple[SensitiveMode, ...]
    """Those that `modes` finds in the window, by rising frequency."""
    cycles: tuple[SensitiveCycle, ...] = ()
    """The limit cycles in the window, the stable ones first."""
    values: dict[str, float]
    """The value of each key at which the derivatives are taken."""

    @property
    def leading(self) -> list[int]:
        """The positions of the least stable few modes. One that does not oscillate comes last."""
        ranks = [
            (not m.frequency and m.growth_rate <= 0, -round(m.growth_rate, 6)) for m in self.modes
        ]
        return sorted(range(len(ranks)), key=ranks.__getitem__)[:_MOST_MODES]

    def headline(self) -> str:
        if not self.modes:
            return "No mode lies in the window."
        mode = self.modes[self.leading[0]]
        first = mode.ranked[0]
        text = (
            f"The mode at {mode.frequency:.5g} Hz, {mode.growth_rate:.4g} 1/s, depends most on "
            f"{first.key}: {first.growth_rate_per_percent:+.3g} 1/s per percent."
        )
        if place := mode.best_damper:
            text += f" A damper works best in {place.element}, {place.x:.3g} m from its start."
        return text

    def tables(self) -> list[Table]:
        tables = []
        for mode in (self.modes[position] for position in self.leading):
            kind = "Mode" if mode.multiplicity == 1 else "Branch of the multiple mode"
            rows = [
                (each.key, self.values[each.key], *(getattr(each, name) for name in _COLUMNS))
                for each in mode.ranked[:_MOST_KEYS]
            ]
            title = f"{kind} at {mode.frequency:.5g} Hz, {mode.growth_rate:.4g} 1/s"
            tables.append(Table(title, ("key", "value", *_COLUMNS.values()), rows))
        for cycle in self.cycles[:_MOST_MODES]:
            names = (
                "key",
                "value",
                "% of amplitude per percent",
                "amplitude per unit",
                "Hz per unit",
            )
            each = [
                (s.key, self.values[s.key], s.amplitude_per_percent, s.amplitude, s.frequency)
                for s in cycle.ranked[:_MOST_KEYS]
            ]
            kind = "Stable" if cycle.stable else "Unstable"
            title = f"{kind} cycle at {cycle.frequency:.5g} Hz, amplitude {cycle.amplitude:.4g}"
            tables.append(Table(title, names, each))
        return tables or [Table("Modes", ("key", "value"), [])]

    def _columns(self) -> dict[str, list[Any]]:
        both: dict[str, Sequence[Any]] = {"mode": self.modes, "cycle": self.cycles}
        rows = [
            {"of": kind, "number": number, "at_frequency": owner.frequency}
            | {"key": each.key, "value": self.values[each.key]}
            | each.model_dump()
            for kind, owners in both.items()
            for number, owner in enumerate(owners)
            for each in owner.sensitivities
        ]
        names = dict.fromkeys(["of", *(name for row in rows for name in row)])
        return {name: [row.get(name) for row in rows] for name in names}

    def files(self) -> dict[str, Content]:
        return {"sensitivity.csv": csv_text(self._columns())}

    def to_dataframe(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self._columns())
