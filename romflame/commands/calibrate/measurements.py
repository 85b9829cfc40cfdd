"""The table of measurements: a row for each mode or limit cycle at each operating point."""

from dataclasses import dataclass, replace
from math import hypot, pi
from pathlib import Path
from typing import Any, Literal

from romflame.case.reference import Recording
from romflame.commands.analyse import analyse
from romflame.errors import InputError, located
from romflame.hooks import Registry
from romflame.signals.growth_rate import NORMAL_95
from romflame.studies.points import PointColumn, PointTable, TableLike

Quantity = Literal["frequency", "growth_rate", "amplitude"]
QUANTITIES: tuple[Quantity, ...] = ("frequency", "growth_rate", "amplitude")
_RECORD_KEYS = [f"record.{key}" for key in Recording.model_fields if key != "path"]
_COLUMNS = [*QUANTITIES, *(f"{name}_std" for name in QUANTITIES), "probe", "record", *_RECORD_KEYS]
_UNITS = {
    "frequency": "Hz",
    "growth_rate": "1/s",
    "record.start": "s",
    "record.stop": "s",
    "record.dt": "s",
}


@dataclass(frozen=True)
class MeasuredRow:
    number: int
    """Its position in the table, from 0."""
    place: str
    point: dict[str, Any]
    """The case keys of its operating point."""
    values: dict[Quantity, float]
    errors: dict[Quantity, float]
    """The standard deviations that are known."""
    probe: str | None
    """The signal that its amplitude is of; by default u."""
    oscillates: bool
    """Whether its frequency is that of a limit cycle, and not of the linear mode."""

    @property
    def series(self) -> list[str]:
        return [series_of(name, self.probe) for name in self.values]

    def for_a_linear_model(self) -> "MeasuredRow":
        """Saturation moves an eigenvalue by about its growth rate, in frequency too."""
        errors = dict(self.errors)
        if self.oscillates and "frequency" in errors:
            shift = self.values.get("growth_rate", 0) / (2 * pi)
            errors["frequency"] = hypot(errors["frequency"], shift)
        return replace(self, errors=errors)


def series_of(quantity: Quantity, probe: str | None) -> str:
    """The name of the measurements that share a unit, and so an error that is not stated."""
    return f"amplitude of {probe}" if probe and quantity == "amplitude" else quantity


@dataclass(frozen=True)
class RigMeasurements:
    rows: list[MeasuredRow]
    path: Path | None
    files: list[Path]
    warnings: list[str]
    amplitudes: PointColumn | None
    """Their unit must suit each row's probe."""


def read_measurements(source: TableLike, registry: Registry | None) -> RigMeasurements:
    table = PointTable.read(source, registry, _COLUMNS)
    found = RigMeasurements([], table.path, [*table.files], [], table.others.get("amplitude"))
    with located(table.path):
        if not table.others.keys() & {*QUANTITIES, "record"}:
            raise InputError("expected a column frequency, growth_rate, amplitude or record")
        columns = {
            name: column.in_unit(_UNITS.get(name.removesuffix("_std")))
            for name, column in table.others.items()
        }
        for name in QUANTITIES:
            own, spread = table.others.get(name), table.others.get(f"{name}_std")
            if own and spread and own.unit and not spread.unit and own.in_unit(None) != own.cells:
                raise InputError(
                    f"{own.header!r} is not in SI units, so {spread.header!r} needs its unit too"
                )
        for number, (place, point) in enumerate(zip(table.places, table.points, strict=True)):
            cells = {name: c[number] for name, c in columns.items() if c[number] is not None}
            with located(place):
                if "record" in cells:
                    cells = _recorded(cells, place, found, registry) | cells
                found.rows.append(_row(number, place, point, cells))
    return found


def _row(number: int, place: str, point: dict[str, Any], cells: dict[str, Any]) -> MeasuredRow:
    for name in (*QUANTITIES, *(f"{name}_std" for name in QUANTITIES)):
        value = cells.get(name, 1.0)
        if not isinstance(value, float) or abs(value) == float("inf"):
            raise InputError(f"{name}: expected a number, found {value!r:.80}")
        if name != "growth_rate" and (value < 0 or (value == 0 and name != "amplitude")):
            raise InputError(f"{name}: expected a positive number, found {value:g}")
    values = {name: cells[name] for name in QUANTITIES if name in cells}
    if not values:
        raise InputError(
            "expected a frequency, a growth rate, an amplitude or a record, found none"
        )
    errors = {name: cells[f"{name}_std"] for name in values if f"{name}_std" in cells}
    probe = str(cells.get("probe", "u"))
    oscillates = "amplitude" in values or cells.get("state") == "limit_cycle"
    return MeasuredRow(
        number, place, point, values, errors, None if probe == "u" else probe, oscillates
    )


def _recorded(
    cells: dict[str, Any], place: str, found: RigMeasurements, registry: Registry | None
) -> dict[str, Any]:
    """What `analyse` finds in a row's signal. Its amplitude counts only if a probe is named."""
    keys = {key.removeprefix("record."): cells[key] for key in _RECORD_KEYS if key in cells}
    path = Path(found.path.parent if found.path else "", str(cells["record"]))
    result = analyse(path, registry=registry, **keys)
    found.files.extend(map(Path, result.provenance.files))
    if result.state not in ("stable", "limit_cycle", "growing") or not result.frequency:
        raise InputError(f"expected one mode or a limit cycle in {path.name}, found: {result}")
    shown: dict[str, Any] = {"frequency": result.frequency, "frequency_std": result.frequency_std}
    if result.growth_rate is not None and result.growth_rate_interval:
        farthest = max(abs(end - result.growth_rate) for end in result.growth_rate_interval)
        shown |= {"growth_rate": result.growth_rate, "growth_rate_std": farthest / NORMAL_95}
    elif "growth_rate" not in cells:
        found.warnings.append(f"{place} has no growth rate: {result.growth_rate_undecided}.")
    if result.state == "limit_cycle" and "probe" in cells:
        shown["amplitude"] = result.amplitude
    # A number in the table takes the place of the record's, and of its error.
    return {
        name: float(value)
        for name, value in shown.items()
        if value is not None and name.removesuffix("_std") not in cells
    } | {"state": result.state}
