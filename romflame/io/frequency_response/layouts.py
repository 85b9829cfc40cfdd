"""The curves of one quantity in a file: long, wide, matrices, or (Hz, value) pairs."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romflame.arrays import Reals
from romflame.errors import InputError
from romflame.io.dataset import Dataset
from romflame.io.frequency_response.keys import FdfFile, Key, SeparateColumn
from romflame.io.frequency_response.names import Columns, amplitude_in, words_of
from romflame.io.names import joined
from romflame.io.units import converted


@dataclass(frozen=True, eq=False)
class Curve:
    """One quantity at one amplitude, by rising frequency. Phases are in rad."""

    amplitude: float | None
    """u'/ū, if the file gives one."""
    frequency: Reals
    """In Hz."""
    values: NDArray[Any]
    """One at each frequency."""
    origin: str
    """The file and the column, for messages."""
    in_rms: bool = False
    """Whether the name of its amplitude says so."""
    unit: str | None = None
    """As written, for a response that is no ratio."""


@dataclass(frozen=True)
class CurveFinder:
    table: FdfFile
    column: SeparateColumn
    quantity: str
    columns: Columns
    alone: bool
    """Whether the quantity has the file to itself, so that its columns need no telling names."""

    @property
    def dataset(self) -> Dataset:
        return self.columns.dataset

    @property
    def _of_flame(self) -> bool:
        return not self.columns.subject.symbols

    def curves(self) -> list[Curve]:
        dataset, key = self.dataset, self.column.column
        names = self.columns.of(self.quantity) if key is None else [dataset.name(key)]
        if not names and self.alone:
            axes = self.columns.of("frequency") or ([] if dataset.nested else dataset.names[:1])
            labels = [n for n in self.columns.of("amplitude") if amplitude_in(n) is None]
            names = [name for name in dataset.names if name not in (*axes, *labels)]
        if not names:
            raise dataset.refusal(
                f"found no {self.quantity}; give its name, or its position from 0, as the key "
                f"`{self.quantity}`"
            )
        return [curve for name in names for curve in self._curves_of(name)]

    def _beside(self, name: str, quantity: str, key: Key | None) -> str | None:
        """The name of the frequencies or the amplitudes that belong to a column."""
        dataset, gain = self.dataset, self.table.gain
        if key is not None:
            return dataset.name(key)
        taken = (name, dataset.name(gain) if isinstance(gain, str | int) and not self.alone else "")
        found = [each for each in self.columns.of(quantity) if each not in taken]
        if quantity == "amplitude":
            found = [each for each in found if amplitude_in(each.rpartition("/")[2]) is None]
        if dataset.nested:
            found = [each for each in found if name.startswith(each[: each.rfind("/") + 1])]
            deepest = max((each.count("/") for each in found), default=0)
            found = [each for each in found if each.count("/") == deepest]
        found = [each for each in found if not self._is_unrelated(each, name)]
        found = [each for each in found if self.quantity in words_of(each)] or found
        if len(found) > 1 and quantity == "frequency" and not dataset.nested:
            before = dataset.names[: dataset.names.index(name)]
            found = [each for each in found if each in before][-1:] or found
        if len(found) > 1:
            raise dataset.refusal(
                f"the {quantity} of {name!r} could be any of {found}; name it as `{quantity}`"
            )
        return found[0] if found else None

    def _is_unrelated(self, other: str, name: str) -> bool:
        """Whether `other` only has a telling name: a state matrix A, a signal u, a sample rate."""
        dataset, (group, _, leaf) = self.dataset, other.rpartition("/")
        if not dataset.nested:
            return False
        own, shape = (tuple(n for n in dataset.shape(each) if n != 1) for each in (other, name))
        if dataset.entry(other).is_remarks():
            return True
        if own == shape:
            return False
        if other in self.columns.of("frequency"):
            return not own
        if own:
            return not (len(own) == 1 and own[0] in shape)
        names = set(map(str.lower, dataset.names))
        return leaf.lower() == "a" and {joined(group, each).lower() for each in "bc"} <= names

    def _curves_of(self, name: str) -> list[Curve]:
        dataset, key = self.dataset, self.table.amplitude
        key = key if isinstance(key, str) else None
        across = self._beside(name, "amplitude", key) if self._of_flame else None
        frequency, values = self._frequencies_and_values(name, across)
        amplitude = np.array(np.nan) if across is None else self._amplitudes(across)
        if across is not None:
            frequency, amplitude = _carried_down(frequency), _carried_down(amplitude)
        if values.ndim == 2 and self._rows_are_frequencies(name, frequency, amplitude, values):
            frequency, amplitude, values = frequency.T, amplitude.T, values.T
        if values.ndim == 2 and amplitude.ndim == 1:
            amplitude = amplitude[:, None]
        try:
            f, a = (np.broadcast_to(each, values.shape) for each in (frequency, amplitude))
        except ValueError:
            raise dataset.refusal(
                f"{name!r} has the shape {values.shape}, which does not fit that of its "
                f"frequencies, {frequency.shape}, or of its amplitudes, {amplitude.shape}"
            ) from None
        given = ~np.isnan(values)
        if (orphans := given & (np.isnan(f) | (np.isnan(a) & (across is not None)))).any():
            place = self._place(name, int(np.argwhere(orphans)[0, -1]))
            raise InputError(f"{place}: found a value without its frequency or amplitude")
        if across is not None:
            in_rms = "rms" in across.lower()
            levels = np.unique(a[given]).tolist()
            return [self._curve(name, x, f, values, given & (a == x), in_rms) for x in levels]
        rows = list(zip(*map(np.atleast_2d, (f, values, given)), strict=True))
        label = self._label(name) if len(rows) == 1 else None
        in_rms = label is not None and "rms" in name.lower()
        return [replace(self._curve(name, label, *row), in_rms=in_rms) for row in rows]

    def _label(self, name: str) -> float | None:
        """The amplitude that a curve's name gives, or the metadata of its group."""
        stated = self.dataset.attributes.get(f"{name[: name.rfind('/') + 1]}amplitude")
        if isinstance(stated, float | np.floating):
            return float(stated)
        return self.columns.amplitude(name) if self.dataset.named else None

    def _frequencies_and_values(self, name: str, across: str | None) -> tuple[Reals, NDArray[Any]]:
        dataset = self.dataset
        key = self.table.frequency if self.column.frequency is None else self.column.frequency
        along = self._beside(name, "frequency", key)
        if along is None and not dataset.nested and (self.alone or not dataset.named):
            along = None if dataset.names[0] in (name, across) else dataset.names[0]
        values = self._values(name)
        if along is not None:
            return dataset.array(along, "Hz", blanks=True).squeeze().real, values
        if values.ndim == 2 and 2 in values.shape:
            written, axis = dataset.array(name, blanks=True).squeeze(), int(values.shape[1] == 2)
            return written.take(0, axis).real, values.take(1, axis)
        raise dataset.refusal(f"found no frequencies for {name!r}; name them as `frequency`")

    def _values(self, name: str) -> NDArray[Any]:
        stated = self.table.phase_unit if self.quantity == "phase" else None
        unit = "rad" if self.quantity == "phase" else "1"
        written = self.columns.unit(name)
        converts = (
            written and not stated and (self._of_flame or unit == "rad" or written in ("dB", "%"))
        )
        with np.errstate(over="ignore"):  # the frequencies of pairs, read as decibels
            values = self.dataset.array(name, unit if converts else None, blanks=True).squeeze()
        if self.quantity == "response" and not self._of_flame:
            is_certain = self.column.column is not None or self.columns.subject.rivals is None
            values = values.astype(complex) if is_certain else values
        kind = "complex" if self.quantity == "response" else "real"
        if values.ndim not in (1, 2) or np.iscomplexobj(values) != (kind == "complex"):
            raise self.dataset.refusal(
                f"expected {name!r} to be a column or a matrix of {kind} numbers, found "
                f"{values.dtype} of shape {values.shape}"
                + "; give it as gain and phase, or as real and imaginary parts"
                * (kind == "complex")
            )
        return converted(values, stated, "rad")

    def _amplitudes(self, name: str) -> Reals:
        dataset, unit = self.dataset, self.columns.unit(name)
        if unit and unit.endswith("/s"):
            raise dataset.refusal(
                f"{name!r} is in {unit}, expected amplitudes u'/ū; divide them by the mean velocity"
            )
        # Labels such as "A = 0.1" or "A = 10%".
        labels = dataset.text(name) if not unit and dataset.entry(name).is_remarks() else []
        if labels and all("=" in each and amplitude_in(each) for each in labels if each):
            amplitude = np.array(list(map(amplitude_in, labels)), float)
        else:
            amplitude = dataset.array(name, unit and "1", blanks=True).squeeze().real
        known = amplitude[~np.isnan(amplitude)]
        if (known < 0).any():
            raise dataset.refusal(f"expected amplitudes of 0 or more, found {known.min():g}")
        if unit is None and look_like_percent(known):
            raise dataset.refusal(
                f"the amplitudes u'/ū in {name!r} reach {known.max():g}; state their unit, as "
                f'units = {{ "{name}" = "%" }} or "1"'
            )
        return np.asarray(amplitude)

    def _rows_are_frequencies(
        self, name: str, frequency: Reals, amplitude: Reals, values: NDArray[Any]
    ) -> bool:
        if frequency.shape == values.shape:
            down, along = (np.nansum(abs(np.diff(frequency, axis=axis))) for axis in (0, 1))
            return bool(down > along)
        if values.shape[0] != values.shape[1]:
            return frequency.size == len(values)
        if amplitude.shape == values.shape:
            return bool(np.ptp(amplitude[:, 0]) < np.ptp(amplitude[0]))
        axes = str(self.dataset.attributes.get(f"{name}/axes", ""))
        if not (self.table.rows or "frequency" in axes):
            raise self.dataset.refusal(
                f'{name!r} is square; say with rows = "amplitude" or "frequency" what changes '
                "from row to row"
            )
        return self.table.rows == "frequency" if self.table.rows else axes.startswith('["freq')

    def _place(self, name: str, position: int) -> str:
        shape = self.dataset.shape(name)
        if max(shape) < prod(shape):
            return f"{self.dataset.path}: {name!r}"
        return self.dataset.place(name, *map(int, np.unravel_index(position, shape)))

    def _curve(
        self,
        name: str,
        amplitude: float | None,
        frequency: Reals,
        values: NDArray[Any],
        chosen: NDArray[np.bool],
        in_rms: bool = False,
    ) -> Curve:
        places = np.flatnonzero(chosen)[np.argsort(frequency[chosen], kind="stable")]
        f, values = frequency.ravel()[places], values.ravel()[places]
        repeated = (np.diff(f, prepend=-np.inf) == 0) & self._of_flame
        # Points read off a figure stray a little below 0.
        problems = {
            "expected frequencies of 0 or more": f < -0.01 * f.max(initial=0),
            "expected each frequency once for an amplitude (if the file has amplitudes, name "
            "them as `amplitude`)": repeated & (values != np.roll(values, 1)),
        }
        if self.quantity == "gain":
            hint = f'(for decibels, give units = {{ "{name}" = "dB" }})'
            problems[f"expected gains of 0 or more {hint}"] = values < -0.02 * values.max(initial=0)
        for problem, wrong in problems.items():
            if wrong.any():
                at = wrong.argmax()
                found = f"found {values[at]:g} at {f[at]:g} Hz"
                raise InputError(f"{self._place(name, places[at])}: {problem}, {found}")
        origin = f"{self.dataset.path}: {name!r}"
        if self.quantity == "phase" and not (self.table.phase_unit or self.columns.unit(name)):
            _refuse_other_units(origin, name, values, self._of_flame)
        return Curve(
            amplitude, f[~repeated], values[~repeated], origin, in_rms, self.columns.unit(name)
        )


def _carried_down(column: Reals) -> Reals:
    """Filled in, if only the first row of each block has a value, as merged cells are saved."""
    given = ~np.isnan(column)
    if column.ndim != 1 or not given[0] or (given[1:] & given[:-1]).any():
        return column
    return np.asarray(column[given][np.cumsum(given) - 1])


def look_like_percent(amplitudes: Reals) -> bool:
    return bool((amplitudes[amplitudes > 0] >= 2).all() and (amplitudes >= 5).any())


def _refuse_other_units(origin: str, name: str, phase: Reals, of_flame: bool) -> None:
    if words_of(name) & {"pi", "π"}:
        raise InputError(
            f'{origin}: found π in the name; state phase_unit = "cycles", "pi" or "rad"'
        )
    largest = abs(phase).max(initial=0)
    is_steep = largest > 120 or (largest > 30 and np.median(abs(np.diff(phase, prepend=0))) > 1.5)
    # A flame's phase always turns far. That of a wall may stay within a few degrees.
    if is_steep if of_flame else largest > 2 * np.pi + 0.1:
        raise InputError(
            f"{origin}: found phases of up to {largest:.4g} without a unit, which may be "
            'degrees; state phase_unit = "deg" or "rad"'
        )
