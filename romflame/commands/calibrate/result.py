"""The fitted keys of a calibration, how well they fit, and the calibrated case."""

from typing import Any, ClassVar

from pydantic import Field

from romflame.case.uncertain import Uncertain
from romflame.commands.calibrate.measurements import Quantity, series_of
from romflame.io import csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table, counted
from romflame.results.result import Record, Result

_UNITS = {"frequency": " (Hz)", "growth_rate": " (1/s)"}


def words(series: str) -> str:
    return series.replace("growth_rate", "growth rate")


def label_of(series: str) -> str:
    return words(series) + _UNITS.get(series, "")


class Parameter(Record):
    """A fitted key, in its own unit."""

    key: str
    """The dotted key."""
    value: float
    """The most probable value."""
    std: float
    """Its standard deviation, with the other keys free."""
    lower: float
    """The lower end of its 95% interval."""
    upper: float
    """The upper end."""
    initial: float
    """The value that the case had."""
    identifiable: bool
    """Whether the measurements at least halve its spread. If not, its interval is its range."""
    at_bound: bool
    """Whether the fit ended on one of its bounds."""


class Residual(Record):
    """One measurement beside the calibrated model, in Hz, 1/s or the amplitude's own unit."""

    row: int
    """Its row of the table, counted from 0."""
    quantity: Quantity
    """What was measured."""
    probe: str | None = None
    """The signal that an amplitude is of, unless that is u."""
    measured: float
    """Its measured value."""
    std: float
    """Its standard deviation: as stated, or else as found from the residuals."""
    predicted: float
    """By the calibrated case."""
    before: float | None
    """By the case as it was given."""
    left_out: float | None
    """Predicted minus measured, had this row been left out of the fit. None if it cannot be."""

    @property
    def series(self) -> str:
        """The quantity, with the probe if there is one: "amplitude of mic"."""
        return series_of(self.quantity, self.probe)


class Optimum(Record):
    """Another set of values that fits about as well."""

    values: dict[str, float]
    """By key."""
    chi_squared: float
    """To compare with that of the result."""


class CalibrateResult(Result):
    """Fitted keys with their joint distribution. `save` writes them into calibrated.toml."""

    kind: ClassVar[str] = "calibrate"
    figures: ClassVar[str | None] = "romflame.report.calibrate:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("calibrated.toml", "residuals.csv")

    parameters: tuple[Parameter, ...]
    """In the order given."""
    correlations: tuple[tuple[float, ...], ...]
    """The correlation matrix of the parameters."""
    residuals: tuple[Residual, ...] = Field(repr=False)
    """One for each measured number."""
    points: tuple[dict[str, Any], ...] = Field(repr=False)
    """The case keys of each row's operating point."""
    rms: dict[str, float]
    """Of the residuals, by their `series`."""
    rms_left_out: dict[str, float | None]
    """The same for leave-one-out errors, which is what to expect at a new operating point."""
    chi_squared: float
    """The sum of the squared residuals, in standard deviations, with those of normal priors."""
    degrees_of_freedom: float
    """The number of measurements, less that of the keys which they fix."""
    p_value: float | None
    """The chance of residuals as large, if the model and the stated errors were right."""
    fits: bool
    """Whether that chance is above 0.1%, and the residuals without stated errors are plausible.
    If not, the intervals are widened to match."""
    log_evidence: float | None
    """Of two models for one table, the one whose evidence is higher by 3 is 20 times as probable.
    It needs bounds or a normal prior for every key."""
    other_optima: tuple[Optimum, ...] = ()
    """Those that are at least a twentieth as likely as the best."""
    uncertain: tuple[Uncertain, ...] = Field(repr=False)
    """The `[[uncertain]]` tables of the calibrated case."""

    @property
    def values(self) -> dict[str, float]:
        """The fitted values, by key."""
        return {parameter.key: parameter.value for parameter in self.parameters}

    @property
    def overrides(self) -> dict[str, Any]:
        """What makes the given case the calibrated one, in any command."""
        return self.values | {"uncertain": list(self.uncertain)}

    def headline(self) -> str:
        keys, count = (
            counted(len(self.parameters), "key"),
            counted(len(self.residuals), "measurement"),
        )
        text = f"Fitted {keys} to {count}"
        if not self.fits:
            text += ", but not within their errors."
        else:
            text += "." if self.p_value is None else ", within their errors."
        if unseen := [p.key for p in self.parameters if not p.identifiable]:
            text += f" Not identifiable: {', '.join(unseen)}."
        return text + " Another optimum fits as well." * bool(self.other_optima)

    def tables(self) -> list[Table]:
        keys = [parameter.key for parameter in self.parameters]
        columns = ("key", "value", "std", "lower (95%)", "upper (95%)", "initial", "identifiable")
        rows = [
            (p.key, p.value, p.std, p.lower, p.upper, p.initial, p.identifiable)
            for p in self.parameters
        ]
        quality: list[tuple[str, object]] = [
            ("χ²", self.chi_squared),
            ("degrees of freedom", self.degrees_of_freedom),
            ("p-value", self.p_value),
            ("log evidence", self.log_evidence),
        ]
        for name, rms in self.rms.items():
            label = label_of(name)
            quality += [
                (f"rms, {label}", rms),
                (f"leave-one-out rms, {label}", self.rms_left_out[name]),
            ]
        tables = [Table("Fitted keys", columns, rows), Table("Quality of the fit", (), quality)]
        if len(keys) > 1:
            numbers = [str(number) for number in range(1, len(keys) + 1)]
            each = zip(numbers, keys, self.correlations, strict=True)
            matrix = [(f"{n}: {key}", *(round(c, 3) for c in row)) for n, key, row in each]
            tables.append(Table("Correlations", ("key", *numbers), matrix))
        if self.other_optima:
            others = [(each.chi_squared, *each.values.values()) for each in self.other_optima]
            tables.append(Table("Other optima", ("χ²", *keys), others))
        return tables

    def files(self) -> dict[str, Content]:
        keys = dict.fromkeys(key for point in self.points for key in point)
        columns = {key: [self.points[each.row].get(key) for each in self.residuals] for key in keys}
        columns |= {
            name: [getattr(r, name) for r in self.residuals] for name in Residual.model_fields
        }
        files: dict[str, Content] = {"residuals.csv": csv_text(columns)}
        if "case" in self.arrays:
            files["calibrated.toml"] = self.arrays["case"].values.tobytes()
        return files
