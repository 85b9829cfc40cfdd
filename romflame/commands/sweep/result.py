"""What a sweep found: a point for each combination, and the same as labelled arrays."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from romflame.commands.modes import Mode
from romflame.io import Variable, csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table, counted
from romflame.provenance import Provenance
from romflame.results.result import Record, Result
from romflame.studies.statistics import Spread

_FIGURES = {
    "frequency": "Hz",
    "amplitude": "1",
    "growth_rate": "1/s",
    "threshold": "1",
    "probability_unstable": "1",
}


class Branch(Record):
    """One limit cycle at one point."""

    frequency: float
    amplitude: float
    stable: bool
    in_range: bool


class SweepPoint(Record):
    values: dict[str, Any]
    direction: str | None = None
    """In a sweep for hysteresis: up or down."""
    state: str = "failed"
    """As for a run. Over cycles, "bistable" is a stable rest beside a stable cycle."""
    frequency: float | None = None
    amplitude: float | None = None
    growth_rate: float | None = None
    harmonics: dict[str, tuple[float, ...]] | None = None
    in_range: bool | None = None
    threshold: float | None = None
    """The amplitude of the unstable cycle that parts a stable rest from an oscillation."""
    probability_unstable: float | None = None
    spreads: dict[str, Spread] | None = None
    modes: tuple[Mode, ...] | None = None
    cycles: tuple[Branch, ...] | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


class SweepResult(Result):
    kind: ClassVar[str] = "sweep"
    figures: ClassVar[str | None] = "romflame.report.sweep:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("sweep.csv",)

    over: str
    axes: dict[str, tuple[Any, ...]]
    points: tuple[SweepPoint, ...] = Field(repr=False)

    @classmethod
    def of(
        cls,
        over: str,
        axes: dict[str, list[Any]],
        points: Sequence[SweepPoint],
        warnings: tuple[str, ...],
        provenance: Provenance,
    ) -> Self:
        coordinates = {key: _coordinate(values) for key, values in axes.items()}
        if points[0].direction:
            coordinates = {"direction": np.array(["up", "down"])} | coordinates
        shape = [len(values) for values in coordinates.values()]

        def gridded(name: str, kind: type, units: str) -> Variable:
            values: Any = np.array([getattr(point, name) for point in points], kind).reshape(shape)
            if points[0].direction:
                values[1] = values[1, ::-1].copy()
            return Variable(values, tuple(coordinates), units)

        arrays = {
            key: Variable(values, (key,), "as in the case") for key, values in coordinates.items()
        }
        arrays["state"] = gridded("state", str, "1")
        for name, units in _FIGURES.items():
            if any(getattr(point, name) is not None for point in points):
                arrays[name] = gridded(name, float, units)
        fields = {"over": over, "axes": axes, "points": points, "warnings": warnings}
        return cls.model_validate(fields | {"provenance": provenance, "arrays": arrays})

    def headline(self) -> str:
        states = Counter(point.state.replace("_", " ") for point in self.points).most_common()
        counts = ", ".join(f"{count:,} {state}" for state, count in states)
        return f"{counted(len(self.points), 'point')} over {' and '.join(self.axes)}: {counts}."

    def _columns(self) -> dict[str, list[Any]]:
        columns = {key: [point.values[key] for point in self.points] for key in self.axes}
        for name in ("direction", "state", *_FIGURES, "in_range", "error"):
            columns[name] = [getattr(point, name) for point in self.points]
        for end in ("lower", "upper"):
            spreads = [(point.spreads or {}).get("amplitude") for point in self.points]
            columns[f"amplitude_{end}"] = [spread and getattr(spread, end) for spread in spreads]
        return {name: cells for name, cells in columns.items() if any(c is not None for c in cells)}

    def tables(self) -> list[Table]:
        columns = self._columns()
        units = {name: f" ({unit})" for name, unit in _FIGURES.items() if unit != "1"}
        names = [
            name if name in self.axes else name.replace("_", " ") + units.get(name, "")
            for name in columns
        ]
        return [Table(f"Sweep over {self.over}", names, list(zip(*columns.values(), strict=True)))]

    def files(self) -> dict[str, Content]:
        return {"sweep.csv": csv_text(self._columns())}

    def to_dataframe(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self._columns())


def _coordinate(values: list[Any]) -> Any:
    numeric = all(isinstance(value, int | float) for value in values)
    return np.array(values, float) if numeric else np.array(list(map(str, values)))
