"""From the keys of a table to its curves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.frequency_response.keys import FdfFile, ResponseFile, SeparateColumn
from romflame.io.frequency_response.layouts import Curve, CurveFinder, look_like_percent
from romflame.io.frequency_response.names import Columns, Subject, harmonic_in
from romflame.io.source import DataFile

Curves = dict[str, list[Curve]]
"""Those of gain and phase, of the real and imaginary parts, or of the complex response."""

_FORMS = (("gain", "phase"), ("real", "imag"), ("response",))
_QUANTITIES = [quantity for form in _FORMS for quantity in form]


def read_fdf(
    table: FdfFile, read: Callable[[DataFile], Dataset], harmonics: int
) -> dict[int, Curves]:
    """Read a flame describing function, with a curve for each amplitude.

    Parameters
    ----------
    table
        The file, and the keys that its names leave open.
    read
        Opens a file, as `Loader.read` does.
    harmonics
        The highest harmonic to look for.

    Returns
    -------
    dict
        For each harmonic k that the file has, from 1, the curves of qₖ/A by their quantity.
    """
    given = [getattr(table, quantity) for quantity in _QUANTITIES]
    apart = (
        sum(isinstance(c, SeparateColumn) and bool(c.path or c.sheet or c.range) for c in given) > 1
    )
    dataset = read(table) if table.path and not apart else None
    found = {1: _curves(table, dataset, Subject(), read)}
    if dataset is None:
        return found
    table = table.model_copy(update=dict.fromkeys(_QUANTITIES))
    if "harmonics" in dataset.names and len(dataset.shape("harmonics")) == 3:
        dataset, table = _as_columns(dataset), FdfFile(rows="amplitude")
    for order in sorted({harmonic_in(name) for name in dataset.names}):
        if 1 < order <= harmonics:
            found[order] = _curves(table, dataset, Subject(harmonic=order), read)
    return found


def _as_columns(result: Dataset) -> Dataset:
    """The harmonics of q in a result of `response`, under the names that a table gives them."""
    amplitude, q = result.array("amplitude"), np.moveaxis(result.array("harmonics"), -1, 0)
    arrays = {f"response {k}f": each / amplitude[:, None] for k, each in enumerate(q, 1)}
    return Dataset(result.path, {"f": result.array("frequency"), "amplitude": amplitude, **arrays})


def read_response(table: ResponseFile, dataset: Dataset, subject: Subject) -> Curve:
    """The complex values of one response. Repeats of a frequency count as their mean."""
    keys = FdfFile.model_construct(
        **{key: getattr(table, key) for key in ResponseFile.model_fields}
    )
    curves = _curves(keys, dataset, subject, lambda _: dataset)
    for quantity, each in curves.items():
        if len(each) != 1:
            raise dataset.refusal(
                f"expected one {quantity} for each frequency, found {len(each)}; name the column "
                f"as `{quantity}`"
            )
    curve = complex_curve(*(each[0] for each in curves.values()), polar="gain" in curves)
    frequency, position, counts = np.unique(
        curve.frequency, return_inverse=True, return_counts=True
    )
    means = np.zeros(len(frequency), complex)
    np.add.at(means, position, curve.values / counts[position])
    return replace(curve, frequency=frequency[frequency >= 0], values=means[frequency >= 0])


def complex_curve(first: Curve, second: Curve | None = None, *, polar: bool) -> Curve:
    """Join a gain and a phase, or real and imaginary parts, at the frequencies that both have.

    Parameters
    ----------
    first
        The gain or the real part; or complex values, if there is no `second`.
    second
        The phase in rad, or the imaginary part.
    polar
        Whether they are a gain and a phase.
    """
    if second is None:
        return first
    here, there = (np.isin(a.frequency, b.frequency) for a, b in ((first, second), (second, first)))
    is_paired = np.array_equal(first.frequency[here], second.frequency[there])
    if not is_paired or 2 * here.sum() < len(here):
        raise InputError(f"expected {first.origin} and {second.origin} at the same frequencies")
    a, b = first.values[here], second.values[there]
    return replace(
        first, frequency=first.frequency[here], values=a * np.exp(1j * b) if polar else a + 1j * b
    )


def _curves(
    table: FdfFile, own: Dataset | None, subject: Subject, read: Callable[[DataFile], Dataset]
) -> Curves:
    curves = {}
    for quantity in _form(table, Columns(own, subject) if own else None):
        given = getattr(table, quantity)
        column = given if isinstance(given, SeparateColumn) else SeparateColumn(column=given)
        keys = column.model_dump(include=column.model_fields_set & DataFile.model_fields.keys())
        if not (own or table.path or column.path):
            raise InputError("path: this key is required, and was not found")
        dataset = read(table.model_copy(update=keys)) if keys or own is None else own
        finder = CurveFinder(table, column, quantity, Columns(dataset, subject), alone=bool(keys))
        found = finder.curves()
        curves[quantity] = found if subject.symbols else _labelled(table, dataset, found)
    return curves


def _form(table: FdfFile, columns: Columns | None) -> tuple[str, ...]:
    named = [form for form in _FORMS if any(getattr(table, each) is not None for each in form)]
    if len(named) > 1:
        raise InputError(f"expected one of {named[0][0]} and {named[1][0]}, found both")
    if named or columns is None:
        return (named or _FORMS)[0]
    if whole := [form for form in _FORMS if all(map(columns.of, form))]:
        return whole[0]
    if symbols := columns.subject.symbols:
        advice = "; name its columns with the keys of those names, or check `quantity`"
        raise columns.dataset.refusal(
            f"expected {symbols[0]} as gain and phase, as real and imag, or as a complex response"
            + (advice if columns.subject.rivals else "")
        )
    return next((form for form in _FORMS if any(map(columns.of, form))), _FORMS[0])


def _labelled(table: FdfFile, dataset: Dataset, curves: list[Curve]) -> list[Curve]:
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
