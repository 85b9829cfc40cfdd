"""From the keys of one table to its curves."""

from dataclasses import replace

import numpy as np

from romflame import InputError
from romflame.flame import Loader
from romflame.io import DataFile, Dataset
from romflame_plugins.flames.fdf.keys import Column, TableFile
from romflame_plugins.flames.fdf.layouts import Curve, CurveFinder, look_like_percent
from romflame_plugins.flames.fdf.names import names_of

_FORMS = (("gain", "phase"), ("real", "imag"), ("response",))


def read_curves(table: TableFile, loader: Loader) -> dict[str, list[Curve]]:
    """The curves of gain and phase, of the real and imaginary parts, or of the response."""
    own = loader.read(table) if table.path and _shares_a_file(table) else None
    form = _form(table, own)
    curves = {}
    for quantity in form:
        given = getattr(table, quantity)
        column = given if isinstance(given, Column) else Column(column=given)
        keys = column.model_dump(include=column.model_fields_set & DataFile.model_fields.keys())
        if not (table.path or column.path):
            raise InputError("path: this key is required, and was not found")
        dataset = loader.read(table.model_copy(update=keys)) if keys or own is None else own
        finder = CurveFinder(table, column, quantity, dataset, alone=bool(keys))
        curves[quantity] = _labelled(table, dataset, finder.curves())
    return curves


def _shares_a_file(table: TableFile) -> bool:
    """False where each quantity has a sheet or a range of its own."""
    given = [getattr(table, quantity) for form in _FORMS for quantity in form]
    return sum(isinstance(c, Column) and bool(c.path or c.sheet or c.range) for c in given) < 2


def _form(table: TableFile, dataset: Dataset | None) -> tuple[str, ...]:
    named = [form for form in _FORMS if any(getattr(table, each) is not None for each in form)]
    if len(named) > 1:
        raise InputError(f"expected one of {named[0][0]} and {named[1][0]}, found both")
    if named or dataset is None:
        return (named or _FORMS)[0]
    found = (form for form in _FORMS if all(names_of(dataset, each) for each in form))
    return next(found, _FORMS[0])


def _labelled(table: TableFile, dataset: Dataset, curves: list[Curve]) -> list[Curve]:
    """The curves with the amplitudes that the keys give them."""
    if table.amplitude is not None and table.amplitudes:
        raise InputError("expected one of amplitude and amplitudes, found both")
    given = (table.amplitude,) if isinstance(table.amplitude, float) else table.amplitudes
    if given is None:
        if len(curves) > 1 and any(curve.amplitude is None for curve in curves):
            raise dataset.refusal(
                f"found {len(curves)} curves but not their amplitudes; list them as `amplitudes`"
            )
        named = {c.origin: c.amplitude for c in curves if c.amplitude is not None}
        if len(named) > 1 and look_like_percent(np.array([*named.values()])):
            raise dataset.refusal(
                f"the names give amplitudes u'/ū of up to {max(named.values()):g}, which look like "
                "percent; list the ratios as `amplitudes`"
            )
        return curves
    if len(given) != len(curves):
        raise dataset.refusal(
            f"expected a curve for each of the amplitudes {list(given)}, found {len(curves)}"
        )
    return [replace(curve, amplitude=a) for a, curve in zip(given, curves, strict=True)]
