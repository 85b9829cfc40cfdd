"""An end that is known from a table of its reflection or impedance over frequency."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from romflame.acoustics.gas import Flow
from romflame.acoustics.passive_fit import PassiveFit, fit_passive
from romflame.arrays import Complexes, Reals
from romflame.errors import InputError
from romflame.io import DataFile, Dataset

_POOR, _USELESS = 0.03, 0.15  # rms errors in the reflection
_SYMBOLS = {"reflection": ("R", "reflection"), "impedance": ("Z", "impedance")}
_PARTS = {
    "gain": ("gain", "magnitude", "mag", "abs", "modulus", "amplitude"),
    "phase": ("phase", "angle", "arg"),
    "real": ("real", "re"),
    "imag": ("imaginary", "imag", "im"),
}
_OF_IMPEDANCE = {"real": "resistance", "imag": "reactance"}


class ReflectionTable(DataFile):
    """Columns of frequency, and of gain and phase, or real and imaginary parts, or complex values.

    The keys name or number the columns, where the header does not make them plain.
    """

    quantity: Literal["reflection", "impedance"] = "reflection"
    """Impedance is p' over the velocity out of the duct."""
    normalised: bool | None = None
    """Whether an impedance is relative to ρ c, or in Pa s/m."""
    phase_convention: Literal["lag_negative", "lag_positive"] = "lag_negative"
    """The sign of the phase of a delay. It is positive under exp(-iωt)."""
    frequency: str | int | None = None
    gain: str | int | None = None
    phase: str | int | None = None
    real: str | int | None = None
    imag: str | int | None = None
    response: str | int | None = None
    """The complex values."""


@dataclass
class Measurement:
    """A table's numbers and, once the flow at the end is known, what to say of their fit."""

    table: ReflectionTable
    frequency: Reals
    values: Complexes
    is_in_pascals: bool
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: ReflectionTable, data: Dataset) -> Self:
        key = data.find("frequency", "freq", "f") if table.frequency is None else table.frequency
        if key is None:
            raise data.refusal("found no column of frequency; name it with the key `frequency`")
        frequency = data.array(key, "Hz")
        values, unit = _values(table, data)
        if frequency.ndim != 1 or values.shape != frequency.shape or np.iscomplexobj(frequency):
            raise data.refusal(
                f"expected one value for each frequency, found the shapes {values.shape} and "
                f"{frequency.shape}"
            )
        if (frequency < 0).any():
            row = int(frequency.argmin())
            raise InputError(
                f"{data.place(key, row)}: expected 0 or more, found {frequency[row]:g}"
            )
        # Repeats of a frequency count as their mean.
        distinct, position, counts = np.unique(frequency, return_inverse=True, return_counts=True)
        if len(distinct) < 4:
            raise data.refusal(f"expected at least 4 different frequencies, found {len(distinct)}")
        mean = np.zeros(len(distinct), complex)
        np.add.at(mean, position, values / counts[position])
        mean.imag *= 1 if table.phase_convention == "lag_negative" else -1
        return cls(table, distinct, mean, _is_in_pascals(table, data, unit))

    def fit(self, flow: Flow) -> PassiveFit:
        reflection = self.values
        if self.table.quantity == "impedance":
            relative = self.values / (flow.impedance if self.is_in_pascals else 1)
            reflection = np.asarray(1 - 2 / np.where(relative == -1, 1e-9, relative + 1))
        if np.median(abs(reflection)) > 1 + _USELESS:
            raise InputError(
                f"{self.table.path}: expected a passive end, found a reflection of typically "
                f"{np.median(abs(reflection)):.3g}. Check `quantity` and `units`; an impedance "
                "is taken with the velocity out of the duct, so its real part is positive"
            )
        fit = fit_passive(self.frequency, reflection)
        errors = abs(fit.at(self.frequency) - reflection)
        rms = float(np.sqrt(np.mean(errors**2)))
        self._judge(reflection, rms, float(self.frequency[errors.argmax()]))
        self.facts = {
            "fit_band": [float(self.frequency[0]), float(self.frequency[-1])],
            "fit_order": fit.order,
            "fit_delay": fit.delay,
            "fit_rms_error": rms,
            "fit_largest_error": float(errors.max()),
        }
        return fit

    def _judge(self, reflection: Complexes, rms: float, worst: float) -> None:
        path = self.table.path
        if rms > 0.003:
            mirrored = fit_passive(self.frequency, reflection.conj()).at(self.frequency)
            other = np.sqrt(np.mean(abs(mirrored - reflection.conj()) ** 2))
            if other < rms / 3:
                [sign] = {"lag_negative", "lag_positive"} - {self.table.phase_convention}
                direction = "; or its velocity may point into the duct, and not out of the end"
                raise InputError(
                    f"{path}: the end would answer before it is struck: a causal fit misses by "
                    f"{rms:.2g} rms, and by {other:.2g} with the phase reversed. If the table has "
                    f'the opposite sign, state phase_convention = "{sign}"'
                    + (direction if self.table.quantity == "impedance" else "")
                )
        if rms > _USELESS:
            raise InputError(
                f"{path}: expected a causal, passive end, but the best such fit misses the "
                f"reflection by {rms:.2g} rms, most at {worst:g} Hz. Check the unit of the phase, "
                "or leave out bad rows"
            )
        self.warnings = [f"The passive fit misses {path.name} by {rms:.2g} rms."] * (rms > _POOR)


def _named(table: ReflectionTable, data: Dataset, part: str) -> str | None:
    """The column of a part, under a name such as "phase", "arg(R)", "R_phase" or "|R|"."""
    if (given := getattr(table, part)) is not None:
        return data.name(given)
    symbols, words = _SYMBOLS[table.quantity], _PARTS[part]
    forms = ("{0}({1})", "{0} ({1})", "{0} {1}", "{1} {0}", "{0}{1}")
    names = [form.format(word, symbol) for form in forms for word in words for symbol in symbols]
    if part == "gain":
        names += [f"|{symbols[0]}|"]
    if table.quantity == "impedance" and part in _OF_IMPEDANCE:
        names += [_OF_IMPEDANCE[part]]
    return data.find(*names) or data.find(*words)


def _values(table: ReflectionTable, data: Dataset) -> tuple[Complexes, str | None]:
    """The complex values, and the unit that they are written in."""
    pairs = [("gain", "phase"), ("real", "imag")]
    stated = [pair for pair in pairs if any(getattr(table, part) is not None for part in pair)]
    if len(stated) + (table.response is not None) > 1:
        raise InputError("expected one of gain and phase, real and imag, or response; found more")
    for pair in () if table.response is not None else stated or pairs:
        first, second = (_named(table, data, part) for part in pair)
        if first is None or second is None:
            continue
        if data.shape(first) != data.shape(second):
            raise data.refusal(f"expected {first!r} and {second!r} to have one shape")
        if pair[0] == "real":
            return data.array(first) + 1j * data.array(second), data.unit(first)
        is_ratio = table.quantity == "reflection" or data.unit(first) == "dB"
        gain = data.array(first, "1" if is_ratio else None)
        return gain * np.exp(1j * _phase(data, second)), data.unit(first)
    key = data.find(*_SYMBOLS[table.quantity]) if table.response is None else table.response
    if (
        key is None
        or stated
        or not (table.response is not None or np.iscomplexobj(data.array(key)))
    ):
        raise data.refusal(
            f"expected the {table.quantity} as gain and phase, as real and imaginary parts, or as "
            "a complex column; name them with the keys gain, phase, real, imag or response, "
            "or check `quantity`"
        )
    return data.array(key).astype(complex), data.unit(key)


def _phase(data: Dataset, key: str) -> Reals:
    phase = data.array(key, "rad")
    if data.unit(key) is None and abs(phase).max() > 2 * np.pi + 0.1:
        raise InputError(
            f"{data.path}: {key!r} reaches {abs(phase).max():.4g} and has no unit; state it, as in "
            f'units = {{ "{key}" = "deg" }}, or "rad"'
        )
    return phase


def _is_in_pascals(table: ReflectionTable, data: Dataset, unit: str | None) -> bool:
    if table.quantity == "reflection":
        return False
    if table.normalised is not None:
        return not table.normalised
    letters = "".join(filter(str.isalnum, unit or "")).lower()
    if unit in ("-", "1") or letters in ("pasm", "pasm1", "rayl", "rayls", "kgm2s", "nsm3"):
        return unit not in ("-", "1")
    raise InputError(
        f"{data.path}: found {f'the unit {unit!r}' if unit else 'no unit'} for the impedance; set "
        "normalised = true if it is relative to ρc, or false if it is in Pa s/m"
    )
