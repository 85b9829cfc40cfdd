"""A two-port that is known from a table of its transfer matrix or its scattering matrix."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Literal, Self

import numpy as np

from romflame.acoustics.gas import Flow
from romflame.acoustics.measured import MeasuredTable, Scattering, rms
from romflame.acoustics.passive_fit import PassiveFit, fit_passive, gains
from romflame.arrays import Complexes, Reals
from romflame.errors import InputError
from romflame.io import Dataset
from romflame.io.frequency_response.names import Columns, Subject
from romflame.io.frequency_response.reading import read_response

Waves = Literal["pressure", "velocity", "power"]
_ENTRIES = ("11", "12", "21", "22")


class MatrixTable(MeasuredTable):
    """A table with the entries T11 to T22, or S11 to S22, in any complex form.

    T maps (p'/ρc, u') before the element to the same after it. Sᵢⱼ is the wave that leaves port i
    for a wave that arrives at port j, where port 1 is upstream; so S11 is a reflection.
    """

    matrix: Literal["transfer", "scattering"] | None = None
    """Which of the two to read. By default the one that the file has, and T if it has both."""
    waves: Waves | None = None
    """What S relates: the waves of p', those of u' as (p'/ρc ± u')/2, or those whose square is a
    power. By default pressure, and power in a Touchstone file."""
    passive: bool | None = None
    """Whether the fit must not make acoustic energy. By default it is passive if the table is."""


def power_scales(before: Flow, after: Flow) -> tuple[Reals, Reals]:
    """What makes the power waves of each port from (p'/ρc ± u')/2: those that arrive and leave.

    A wave that runs with or against the flow carries the power ρcA (1 ± M)² times its square.
    """
    sizes = np.array([1, np.sqrt(after.impedance * after.area / (before.impedance * before.area))])
    inward = np.array([before.mach, -after.mach])
    return sizes * (1 + inward), sizes * (1 - inward)


@dataclass
class MeasuredMatrix(Scattering):
    """A measured two-port. Its `values` are the scattering matrix of its `waves`."""

    table: MatrixTable
    waves: Waves = "velocity"
    is_assumed: bool = False
    """Whether nothing says what its waves are."""

    @classmethod
    def of(cls, table: MatrixTable, data: Dataset) -> Self:
        if given := table.model_fields_set & {"gain", "phase", "real", "imag", "response"}:
            raise InputError(f"{given.pop()}: a two-port finds its columns by names such as T11")
        symbol, data = _symbol_and_columns(table, data)
        curves = [read_response(table, data, Subject((symbol + e,), None)) for e in _ENTRIES]
        for curve in curves:
            if curve.unit not in (None, "1", "-", "dB", "%"):
                raise InputError(
                    f"{curve.origin}: found the unit {curve.unit!r}, expected a matrix without "
                    "units, which for T is that of (p'/ρc, u')"
                )
        frequency = reduce(np.intersect1d, (curve.frequency for curve in curves))
        entries = [curve.values[np.isin(curve.frequency, frequency)] for curve in curves]
        values = np.transpose(entries).reshape(-1, 2, 2)
        if symbol == "S":
            waves = table.waves or ("power" if data.attributes.get("waves") else "pressure")
            return cls(table, frequency, values, waves=waves, is_assumed=not table.waves)
        if table.waves:
            raise InputError("waves: applies to a scattering matrix, found a transfer matrix")
        with np.errstate(all="ignore"):
            values = _scattering(values)
        if not (finite := np.isfinite(values).all(axis=(1, 2))).all():
            raise InputError(
                f"{data.path}: the transfer matrix at {frequency[finite.argmin()]:g} Hz scatters "
                "without bound, since T11 - T12 - T21 + T22 is 0; leave that row out"
            )
        return cls(table, frequency, values)

    def fit(self, before: Flow, after: Flow) -> PassiveFit:
        """The model of the scattering matrix of power waves, between these mean flows."""
        if self.is_assumed:
            self._check_reciprocity(before, after)
        frequency, waves = self._without_outliers(self._of_power(self.waves, before, after))
        passive = self.table.passive
        if passive is None:
            passive = _is_passive(frequency, waves)
        fit = fit_passive(frequency, waves, passive)
        self._judge(fit, frequency, waves, passive)
        self.facts["fit_passive"] = passive
        if not passive and self.table.passive is None:
            gain = gains(fit.at(frequency))
            self.warnings.append(
                f"{self.table.path.name} makes acoustic energy: it gives back up to "
                f"{100 * (gain.max() ** 2 - 1):.3g}% more power than arrives, at "
                f"{frequency[gain.argmax()]:.5g} Hz. Check the areas of the ducts beside it. Set "
                "passive = true if that is an error of measurement, or false if it is real."
            )
        return fit

    def _of_power(self, waves: Waves, before: Flow, after: Flow) -> Complexes:
        if waves == "power":
            return self.values
        sizes = np.array([before.impedance, after.impedance]) if waves == "pressure" else 1
        arriving, leaving = (scales / sizes for scales in power_scales(before, after))
        return np.asarray(self.values * np.outer(leaving, 1 / arriving))

    def _check_reciprocity(self, before: Flow, after: Flow) -> None:
        """Power passes about equally well both ways, which shows what kind of waves S relates."""

        def imbalance(waves: Waves) -> float:
            sizes = np.median(abs(self._of_power(waves, before, after)), axis=0) + 1e-12
            return float(abs(np.log(sizes[0, 1] / sizes[1, 0])))

        other: Waves = "pressure" if self.waves == "power" else "power"
        if imbalance(self.waves) > max(3 * imbalance(other), 0.1):
            raise InputError(
                f"{self.table.path}: with the areas beside it, S looks like that of {other} waves, "
                f'and not of {self.waves} waves; state waves = "{other}" or "{self.waves}"'
            )


def _is_passive(frequency: Reals, waves: Complexes) -> bool:
    """Whether the gain is at most 1, but for noise."""
    if gains(waves).max() < 1.001:
        return True
    smooth = fit_passive(frequency, waves, passive=False).at(frequency)
    squares = np.pad(np.mean(abs(smooth - waves) ** 2, axis=(1, 2)), 4, "symmetric")
    noise = np.sqrt(np.convolve(squares, np.ones(9) / 9, "valid"))
    return bool((gains(smooth) < 1.001 + 2 * np.maximum(noise, rms(smooth - waves))).all())


def _scattering(transfer: Complexes) -> Complexes:
    """From the transfer matrix of (p'/ρc, u') to the scattering matrix of (p'/ρc ± u')/2."""
    (a, b), (c, d) = np.moveaxis(transfer, 0, -1)
    rows = [[c + d - a - b, np.full(len(a), 2)], [2 * (a * d - b * c), a - b + c - d]]
    return np.asarray(np.moveaxis(np.array(rows) / (a - b - c + d), -1, 0))


def _symbol_and_columns(table: MatrixTable, data: Dataset) -> tuple[str, Dataset]:
    """T or S, and the file with a column for each entry, even if it holds them as one array."""
    symbols = {"transfer": "T", "scattering": "S", None: "TS"}[table.matrix]
    for symbol in symbols:
        columns = Columns(data, Subject((f"{symbol}11",), None))
        if any(map(columns.of, ("gain", "real", "response"))):
            return symbol, data
        if (name := data.find(symbol)) and len(shape := data.shape(name)) == 3:
            array = np.moveaxis(data.array(name), 0 if shape[1:] == (2, 2) else -1, -1)
            if array.shape[:2] == (2, 2):
                entries = {
                    f"{symbol}{i + 1}{j + 1}": array[i, j] for i, j in product((0, 1), repeat=2)
                }
                others = {key: each for key, each in data.arrays.items() if key != name}
                return symbol, replace(data, arrays=others | entries)
    wanted = " or ".join(f"{symbol}11 to {symbol}22" for symbol in symbols)
    raise data.refusal(f'expected the entries {wanted}, under names such as "{symbols[0]}11 real"')
