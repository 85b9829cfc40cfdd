"""`calibrate`: from a case and a table of measurements to the fitted keys."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from romflame.arrays import Progress, Reals
from romflame.case.combustor import Combustor, FlameChoice
from romflame.case.keys import numeric_keys, value_of
from romflame.case.schema import CaseLike, load_case
from romflame.case.writing import stored_case
from romflame.commands.calibrate.fitting import calibrated
from romflame.commands.calibrate.measurements import MeasuredRow, RigMeasurements, read_measurements
from romflame.commands.calibrate.predictions import RigModel
from romflame.commands.calibrate.result import CalibrateResult
from romflame.commands.calibrate.summary import summary_of
from romflame.errors import InputError, choices, located
from romflame.hooks import Registry
from romflame.page.tables import counted
from romflame.provenance import file_hashes
from romflame.results.result import distinct
from romflame.settings import Overrides
from romflame.studies.points import TableLike
from romflame.studies.prior import Bounds, Prior
from romflame.studies.variants import Variants

MOST_STARTS = 1024


def calibrate(
    case: CaseLike,
    table: TableLike,
    fit: Mapping[str, Bounds | None] | Iterable[str] | None = None,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    starts: int | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> CalibrateResult:
    """Fit numeric keys of a case to measured frequencies, growth rates and amplitudes.

    It minimises χ² = Σ ((predicted - measured)/std)², plus the same for the normal priors in
    `[[uncertain]]`. The covariance of the keys is (JᵀJ)⁻¹, for the Jacobian J of those residuals.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, or a `Case`.
    table
        The measurements, a row for each mode or limit cycle: a data file, a dict of columns, a list
        of rows or a DataFrame. Columns that are case keys set the operating point. The others are
        `frequency` (Hz), `growth_rate` (1/s), `amplitude`, their `NAME_std`, `probe` and `record`.
    fit
        The dotted keys to fit, or a dict of their bounds (low, high) or None. By default those of
        `[[uncertain]]`.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    starts
        How many starting points to fit from; by default 4, and 2 more for each key.
    progress
        Is told how many starts are done, and how many there are.
    registry
        The plugins to use; by default those that are installed.
    """
    given = load_case(case, overrides)
    fit = [each.key for each in given.uncertain] if fit is None else fit
    bounds = dict(
        fit if isinstance(fit, Mapping) else dict.fromkeys([fit] if isinstance(fit, str) else fit)
    )
    starts = 4 + 2 * len(bounds) if starts is None else starts
    if not 1 <= starts <= MOST_STARTS:
        raise InputError(f"starts: expected 1 to {MOST_STARTS}, found {starts}")
    measurements = read_measurements(table, registry)
    _check_counts(measurements, list(bounds))
    by_point: dict[str, list[MeasuredRow]] = {}
    for row in measurements.rows:
        by_point.setdefault(repr(sorted(row.point.items())), []).append(row)
    variants = Variants(given, flame, registry)
    first = variants.loaded({})
    combustors = [_checked(variants, rows, measurements) for rows in by_point.values()]
    points = [
        [row.for_a_linear_model() if combustor.linear else row for row in rows]
        for combustor, rows in zip(combustors, by_point.values(), strict=True)
    ]
    values = {key: _value(key, [first, *combustors], variants, bounds[key]) for key in bounds}
    with located(given.source):
        prior = Prior.of(bounds, values, given.uncertain)
    model = RigModel(variants, prior.keys, points)
    if (found := calibrated(model, prior, starts, progress)) is None:
        model(prior.initial, None).jacobian  # noqa: B018 - it raises the cause
        raise InputError("the fit failed from every start; narrow the bounds")
    before: Reals | None = None
    with suppress(InputError):
        before = model(prior.initial, None).values
    result = summary_of(found, model.rows, before, given.uncertain)
    arrays, notes = stored_case(given.updated(result.overrides), first, result.headline())
    files = {name: h for each in (first, *combustors) for name, h in each.provenance.files.items()}
    provenance = first.provenance.model_copy(
        update={"files": files | file_hashes(measurements.files)}
    )
    fitted = (variants.loaded(rows[0].point | result.values) for rows in points)
    of_rig = (text for each in fitted for text in each.all_warnings)
    warnings = distinct(*result.warnings, *measurements.warnings, *notes, *of_rig)
    return result.model_copy(
        update={"warnings": warnings, "provenance": provenance, "arrays": arrays}
    )


def _check_counts(measurements: RigMeasurements, keys: Sequence[str]) -> None:
    if not keys:
        raise InputError("fit: expected keys to fit, or [[uncertain]] values, found neither")
    count = sum(len(row.values) for row in measurements.rows)
    with located(measurements.path):
        if count < len(keys):
            raise InputError(
                f"found {counted(count, 'measurement')} for {len(keys)} unknowns "
                f"({', '.join(keys)}); a fit cannot have fewer measurements than unknowns"
            )
        for key in {key for row in measurements.rows for key in row.point}.intersection(keys):
            raise InputError(f"{key} is fitted, so it cannot be a column of the table too")


def _checked(
    variants: Variants, rows: Sequence[MeasuredRow], measurements: RigMeasurements
) -> Combustor:
    """The combustor at the operating point of these rows, if it can give what they measure."""
    with located(measurements.path), located(rows[0].place):
        combustor = variants.loaded(rows[0].point)
        units = {"u": "1"} | {sensor.name: sensor.units for sensor in combustor.acoustics.sensors}
        for row in rows:
            if (probe := row.probe or "u") not in units:
                raise InputError(f"probe: found {probe!r}; {choices(probe, units)}")
            column = measurements.amplitudes
            if column and column.cells[row.number] and column.si_unit not in (None, units[probe]):
                unit = "a ratio" if units[probe] == "1" else f"in {units[probe]}"
                raise InputError(
                    f"found {column.header!r}, but the amplitude of {probe} is {unit}; a column "
                    "`probe` names the signal that was measured"
                )
            if row.values.get("amplitude") and combustor.linear:
                raise InputError(
                    "an amplitude needs a flame that saturates, but the case is linear"
                )
    return combustor


def _value(
    key: str, combustors: Sequence[Combustor], variants: Variants, bounds: Bounds | None
) -> float | None:
    """None for a key that may hold a number, but does not yet."""
    known = (value_of(combustor, key) for combustor in combustors)
    if (value := next((each for each in known if each is not None), None)) is not None:
        return value
    is_uncertain = any(each.key == key for each in variants.case.uncertain)
    if all(each.ignores(key) for each in combustors) or not (bounds or is_uncertain):
        keys = dict.fromkeys(name for each in combustors for name in numeric_keys(each))
        raise InputError(
            f"fit: {key} is no number of this rig or of its flames in use; {choices(key, keys)}. "
            "A key that holds no number yet needs bounds"
        )
    if bounds and np.isfinite(bounds).all():
        variants.loaded({key: float(np.mean(bounds))})  # so that a misspelt key is named as such
    return None
