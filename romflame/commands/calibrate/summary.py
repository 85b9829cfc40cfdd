"""From the optima of a calibration to its result, with what the user must know about them."""

from collections.abc import Iterator, Sequence

import numpy as np

from romflame.arrays import Reals
from romflame.case.uncertain import Uncertain
from romflame.commands.calibrate.fitting import RigFit
from romflame.commands.calibrate.measurements import MeasuredRow
from romflame.commands.calibrate.result import CalibrateResult, Optimum, Parameter, Residual, words


def summary_of(
    found: RigFit,
    rows: Sequence[MeasuredRow],
    before: Reals | None,
    uncertain: Sequence[Uncertain],
) -> CalibrateResult:
    """`rows` are in the order of the fit."""
    best, posterior, prior = found.best, found.posterior, found.best.problem.prior
    std = np.sqrt(np.diag(posterior.covariance))
    correlations = (posterior.covariance / np.outer(std, std)).clip(-1, 1)
    parameters = list(_parameters(found, std))
    residuals = sorted(_residuals(found, rows, before), key=lambda each: each.row)
    by_series = {name: [r for r in residuals if r.series == name] for name in found.series}
    rows = sorted(rows, key=lambda row: row.number)
    misfits = tuple(_misfits(found, residuals, rows))
    return CalibrateResult(
        parameters=tuple(parameters),
        correlations=correlations.tolist(),
        residuals=tuple(residuals),
        points=tuple(row.point for row in rows),
        rms={
            name: _rms([r.predicted - r.measured for r in each]) or 0.0
            for name, each in by_series.items()
        },
        rms_left_out={name: _rms([r.left_out for r in each]) for name, each in by_series.items()},
        chi_squared=best.cost,
        degrees_of_freedom=round(posterior.freedom.sum(), 2),
        p_value=found.chance,
        fits=not misfits,
        log_evidence=found.log_evidence,
        other_optima=tuple(
            Optimum(values=dict(zip(prior.keys, fit.x.tolist(), strict=True)), chi_squared=fit.cost)
            for fit in found.rivals
        ),
        uncertain=tuple(_joint(found, std, correlations, uncertain)),
        failures=misfits,
        warnings=tuple(_cautions(found, parameters, correlations, uncertain)),
    )


def _misfits(
    found: RigFit, residuals: Sequence[Residual], rows: Sequence[MeasuredRow]
) -> Iterator[str]:
    ranked = sorted(residuals, key=lambda each: -abs(each.predicted - each.measured) / each.std)
    if not found.fits:
        yield (
            "The model cannot fit the measurements within their stated errors: the residuals are "
            f"{found.posterior.inflation:.3g} times as large, and largest for the "
            f"{words(ranked[0].series)} in {rows[ranked[0].row].place}. The intervals are widened "
            "by that factor, but do not cover what the model lacks."
        )
    for name in found.missed:
        worst = next(each for each in ranked if each.series == name)
        yield (
            f"The model cannot fit the {words(name)} within any usual error: it gives "
            f"{worst.predicted:.4g} for the {worst.measured:.4g} in {rows[worst.row].place}. Check "
            f"the units and the bounds, or state errors that large as {worst.quantity}_std."
        )


def _parameters(found: RigFit, std: Reals) -> Iterator[Parameter]:
    x, prior, seen = found.best.x, found.best.problem.prior, found.posterior.identifiable
    ends = (x + np.outer([-1, 1], found.reach * std)).clip(prior.low, prior.high)
    lower, upper = np.where(seen | prior.normal, ends, [prior.low, prior.high])
    at_bound = np.minimum(x - prior.low, prior.high - x) < 1e-3 * prior.width
    for i, key in enumerate(prior.keys):
        yield Parameter(
            key=key,
            value=x[i],
            std=std[i],
            lower=lower[i] if np.isfinite(lower[i]) else ends[0, i],
            upper=upper[i] if np.isfinite(upper[i]) else ends[1, i],
            initial=prior.initial[i],
            identifiable=bool(seen[i]),
            at_bound=bool(at_bound[i]),
        )


def _residuals(
    found: RigFit, rows: Sequence[MeasuredRow], before: Reals | None
) -> Iterator[Residual]:
    problem, predicted = found.best.problem, found.best.prediction.values
    measured = [(row, quantity) for row in rows for quantity in row.values]
    owners = np.array([row.number for row, _ in measured])
    left_out = found.posterior.left_out(owners) * problem.errors
    for i, (row, quantity) in enumerate(measured):
        least = 0 if quantity == "amplitude" else -np.inf  # below zero it only guides the fit
        yield Residual(
            row=row.number,
            quantity=quantity,
            probe=row.probe if quantity == "amplitude" else None,
            measured=problem.measured[i],
            std=problem.errors[i],
            predicted=max(predicted[i], least),
            before=None if before is None else max(before[i], least),
            left_out=left_out[i] if np.isfinite(left_out[i]) else None,
        )


def _rms(errors: Sequence[float | None]) -> float | None:
    known = [error for error in errors if error is not None]
    return float(np.sqrt(np.mean(np.square(known)))) if known else None


def _joint(
    found: RigFit, std: Reals, correlations: Reals, earlier: Sequence[Uncertain]
) -> Iterator[Uncertain]:
    """The earlier values that were not fitted, and then the fitted ones."""
    prior = found.best.problem.prior
    for value in earlier:
        if value.key not in prior.keys:
            kept = {key: c for key, c in value.correlation.items() if key not in prior.keys}
            yield value.model_copy(update={"correlation": kept}) if value.correlation else value
    for i, key in enumerate(prior.keys):
        keys = {"key": key, "mean": found.best.x[i], "std": std[i]}
        ends = {"low": prior.low[i], "high": prior.high[i]}
        keys |= {name: end for name, end in ends.items() if np.isfinite(end)}
        if i:
            keys["correlation"] = dict(zip(prior.keys, correlations[i, :i].tolist(), strict=False))
        yield Uncertain.model_validate(keys)


def _cautions(
    found: RigFit,
    parameters: Sequence[Parameter],
    correlations: Reals,
    uncertain: Sequence[Uncertain],
) -> Iterator[str]:
    keys = [parameter.key for parameter in parameters]
    for parameter, row in zip(parameters, abs(correlations) - np.eye(len(keys)), strict=True):
        if not parameter.identifiable:
            partners = " and ".join(np.array(keys)[row > 0.7])
            cause = f"fix it only together with {partners}" if partners else "hardly depend on it"
            yield (
                f"{parameter.key} is not identifiable: the measurements {cause}. Hold it fixed, "
                "give it a prior in [[uncertain]], or measure where it acts."
            )
        elif parameter.at_bound:
            yield f"{parameter.key} ended on its bound, {parameter.value:.5g}, and may lie beyond."
    for rival in found.rivals[:1]:
        values = ", ".join(f"{key} = {value:.5g}" for key, value in zip(keys, rival.x, strict=True))
        yield (
            f"A second optimum fits as well, with χ² of {rival.cost:.3g} against "
            f"{found.best.cost:.3g}: {values}. The intervals and the calibrated case hold only the "
            "best. Narrow the bounds, or measure another mode."
        )
    for name in found.assumed:
        size = found.best.problem.errors[found.unstated[name]][0]
        yield (
            f"There are too few measurements to tell the error of the {words(name)}, so the "
            f"intervals assume {size:.3g}. State it as {name.split()[0]}_std."
        )
    if held := [value.key for value in uncertain if value.key not in keys]:
        yield (
            f"The fit took {', '.join(held)} as exact, though [[uncertain]]. Fit them too, for "
            "intervals that allow for them."
        )
