"""What a sweep found: a point for each combination, and the same as labelled arrays."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from romflame.commands.modes import Mode
from romflame.commands.run.ramps import Transition
from romflame.commands.sweep.diagram import (
    Bifurcation,
    Boundary,
    CycleBranch,
    bifurcation_rows,
    bifurcation_table,
    boundary_rows,
    branch_rows,
)
from romflame.io import Variable, csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table, counted
from romflame.provenance import Provenance
from romflame.results.pattern import Pattern
from romflame.results.result import Record, Result
from romflame.studies.statistics import Spread, further_figures

_FIGURES = {
    "frequency": "Hz",
    "amplitude": "1",
    "growth_rate": "1/s",
    "threshold": "1",
    "probability_unstable": "1",
}


class CycleAtPoint(Record):
    """One limit cycle at one point."""

    frequency: float
    """The fundamental, in Hz."""
    amplitude: float
    """Of u at the fundamental."""
    stable: bool
    """Whether nothing grows on top of it."""
    in_range: bool
    """Whether it lies within the band and the amplitude range of every flame model."""
    pattern: Pattern | None = None
    """Its shape around a ring."""
    branch: int | None = None
    """The position of its branch in the sweep's `branches`, if those were followed."""


class SweepPoint(Record):
    """What was found at one combination of values."""

    values: dict[str, Any]
    """By dotted key."""
    direction: str | None = None
    """In a sweep for hysteresis: up or down."""
    state: str = "failed"
    """As for a run. Over cycles, "bistable" is a stable rest beside a stable cycle."""
    frequency: float | None = None
    """Of the oscillation, or else of the least stable mode, in Hz."""
    amplitude: float | None = None
    """Of u at the fundamental."""
    growth_rate: float | None = None
    """Of the least stable mode at rest, in 1/s."""
    harmonics: dict[str, tuple[float, ...]] | None = None
    """Amplitudes by signal, the fundamental first."""
    in_range: bool | None = None
    """Whether the point lies within what its flame models cover."""
    threshold: float | None = None
    """The amplitude of the unstable cycle that parts a stable rest from an oscillation."""
    probability_unstable: float | None = None
    """Over uncertainty: the share of the samples that are unstable."""
    spreads: dict[str, Spread] | None = None
    """Over uncertainty: the bands of the frequency, the amplitude and the growth rate."""
    modes: tuple[Mode, ...] | None = None
    """Over modes: all of them."""
    cycles: tuple[CycleAtPoint, ...] | None = None
    """Over cycles: all of them."""
    pattern: Pattern | None = None
    """The shape of the oscillation around a ring."""
    onset: Transition | None = None
    """Where a ramp makes rest unstable, and when the oscillation follows."""
    extinction: Transition | None = None
    """Where a ramp makes rest stable, and when the oscillation dies."""
    rms: dict[str, float] | None = None
    """The level of each signal in a noisy run."""
    error: str | None = None
    """Why the point failed, if it did."""
    warnings: tuple[str, ...] = ()
    """Those of this point alone."""


class SweepResult(Result):
    """The points of a sweep. `arrays` has each figure as an array over the `axes`."""

    kind: ClassVar[str] = "sweep"
    figures: ClassVar[str | None] = "romflame.report.sweep:drawings"
    other_files: ClassVar[tuple[str, ...]] = (
        "sweep.csv",
        "sweep_branches.csv",
        "sweep_bifurcations.csv",
        "sweep_boundary.csv",
    )

    over: str
    """The command that was solved at each point."""
    axes: dict[str, tuple[Any, ...]]
    """The values of each key. A table of points is one axis, named after its leading key."""
    points: tuple[SweepPoint, ...] = Field(repr=False)
    """With the last axis changing fastest."""
    followed: str | None = None
    """Over cycles: the key that the branches were followed along, if any."""
    branches: tuple[CycleBranch, ...] = Field(default=(), repr=False)
    """The families of limit cycles along that key, for every value of the other keys."""
    bifurcations: tuple[Bifurcation, ...] = ()
    """Their Hopf points, folds and losses of stability."""
    boundaries: tuple[Boundary, ...] = Field(default=(), repr=False)
    """Over two keys: the curves that part a stable rest from an unstable one."""

    @classmethod
    def of(
        cls,
        over: str,
        axes: dict[str, list[Any]],
        points: Sequence[SweepPoint],
        warnings: tuple[str, ...],
        provenance: Provenance,
        **diagram: Any,
    ) -> Self:
        """Return the result of these points, with their figures arranged as arrays."""
        coordinates = {key: _coordinate(values) for key, values in axes.items()}
        if points[0].direction:
            coordinates = {"direction": np.array(["up", "down"])} | coordinates
        shape = [len(values) for values in coordinates.values()]

        def gridded(cells: list[Any], kind: type, units: str) -> Variable:
            values: Any = np.array(cells, kind).reshape(shape)
            if points[0].direction:
                values[1] = values[1, ::-1].copy()
            return Variable(values, tuple(coordinates), units)

        arrays = {
            key: Variable(values, (key,), "as in the case") for key, values in coordinates.items()
        }
        arrays["state"] = gridded([point.state for point in points], str, "1")
        for name, cells in _figures(points).items():
            arrays[name] = gridded(cells, float, _unit(name))
        for key, cells in _values(points).items():
            if key not in arrays and not any(isinstance(c, str | list | dict) for c in cells):
                arrays[key] = gridded(cells, float, "as in the case")
        fields = {"over": over, "axes": axes, "points": points, "warnings": warnings}
        return cls.model_validate(fields | diagram | {"provenance": provenance, "arrays": arrays})

    def headline(self) -> str:
        states = Counter(point.state.replace("_", " ") for point in self.points).most_common()
        counts = ", ".join(f"{count:,} {state}" for state, count in states)
        keys = " and ".join(_values(self.points) or self.axes)
        summary = f"{counted(len(self.points), 'point')} over {keys}: {counts}."
        changes = [each for each in self.bifurcations if each.loses_stability]
        if not changes or any(len(v) > 1 for key, v in self.axes.items() if key != self.followed):
            return summary
        named = [*{f"{b.values[self.followed or '']:.4g} ({b.name})": None for b in changes}]
        more = f" and {counted(len(named) - 4, 'more place')}" * (len(named) > 4)
        return f"{summary} Stability changes at {', '.join(named[:4])}{more}."

    def _columns(self) -> dict[str, list[Any]]:
        before, after = _fields(self.points, "direction", "state"), ("in_range", "error")
        parts = {"pattern", "onset", "extinction", "rms"}
        each = [further_figures(point.model_dump(include=parts)) for point in self.points]
        figures = _figures(self.points) | _by_column(each)
        return _values(self.points) | before | figures | _fields(self.points, *after)

    def tables(self) -> list[Table]:
        columns = self._columns()
        names = [
            name
            if "." in name
            else f"{name.replace('_', ' ')} ({_unit(name)})".removesuffix(" (1)")
            for name in columns
        ]
        rows = list(zip(*columns.values(), strict=True))
        further = [bifurcation_table(self.bifurcations)] if self.bifurcations else []
        return [Table(f"Sweep over {self.over}", names, rows), *further]

    def files(self) -> dict[str, Content]:
        tables = {
            "sweep_branches.csv": branch_rows(self.branches, self.followed or ""),
            "sweep_bifurcations.csv": bifurcation_rows(self.bifurcations),
            "sweep_boundary.csv": boundary_rows(self.boundaries),
        }
        files: dict[str, Content] = {"sweep.csv": csv_text(self._columns())}
        return files | {name: csv_text(_by_column(rows)) for name, rows in tables.items() if rows}

    def save(self, folder: str | Path, report: bool = True) -> list[Path]:
        """Write the result and its report. No table of an earlier sweep is left beside them."""
        written = super().save(folder, report)
        for name in {*self.other_files} - {path.name for path in written}:
            Path(folder, name).unlink(missing_ok=True)
        return written

    def to_dataframe(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self._columns())


def _by_column(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain(*rows))}


def _values(points: Sequence[SweepPoint]) -> dict[str, list[Any]]:
    return _by_column([point.values for point in points])


def _fields(points: Sequence[SweepPoint], *names: str) -> dict[str, list[Any]]:
    """Those that some point has."""
    columns = {name: [getattr(point, name) for point in points] for name in names}
    return {name: cells for name, cells in columns.items() if any(c is not None for c in cells)}


def _figures(points: Sequence[SweepPoint]) -> dict[str, list[Any]]:
    """The figures that some point has, and then the two ends of each band."""
    columns = _fields(points, *_FIGURES)
    for name in dict.fromkeys(name for point in points for name in point.spreads or ()):
        spreads = [(point.spreads or {}).get(name) for point in points]
        for end in ("lower", "upper"):
            columns[f"{name}_{end}"] = [spread and getattr(spread, end) for spread in spreads]
    return columns


def _unit(figure: str) -> str:
    return _FIGURES.get(figure.removesuffix("_lower").removesuffix("_upper"), "1")


def _coordinate(values: list[Any]) -> Any:
    numeric = all(isinstance(value, int | float) for value in values)
    return np.array(values, float) if numeric else np.array(list(map(str, values)))
