"""An end that is known from a table of its reflection or impedance over frequency."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from romflame.acoustics.gas import Flow
from romflame.acoustics.passive_fit import PassiveFit, fit_passive
from romflame.arrays import Complexes, Reals
from romflame.errors import InputError
from romflame.io import Dataset
from romflame.io.frequency_response.keys import ResponseFile
from romflame.io.frequency_response.names import Subject
from romflame.io.frequency_response.outliers import find_outliers, outliers_named
from romflame.io.frequency_response.reading import read_response

_POOR, _USELESS = 0.03, 0.15  # rms errors, where the incident wave is 1
_REFLECTION, _IMPEDANCE = ("R", "reflection", "S11"), ("Z", "impedance")


class MeasuredTable(ResponseFile):
    """A table of acoustic measurements over frequency."""

    phase_convention: Literal["lag_negative", "lag_positive"] = "lag_negative"
    """The sign of the phase of a delay. It is positive under exp(-iωt)."""


class ReflectionTable(MeasuredTable):
    """An end's reflection or impedance: as gain and phase, as two parts, or as complex values."""

    quantity: Literal["reflection", "impedance"] = "reflection"
    """Impedance is p' over the velocity out of the duct."""
    normalised: bool | None = None
    """Whether an impedance is relative to ρ c, or in Pa s/m."""


@dataclass
class Scattering:
    """The numbers of a table, and what there is to say about their fit once it is made."""

    table: MeasuredTable
    frequency: Reals
    values: Complexes
    """[frequencies, ports, ports], under exp(iωt)."""
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.frequency) < 4:
            raise InputError(
                f"{self.table.path}: expected at least 4 different frequencies, found "
                f"{len(self.frequency)}"
            )
        if self.table.phase_convention == "lag_positive":
            self.values = self.values.conj()

    def _without_outliers(self, waves: Complexes) -> tuple[Reals, Complexes]:
        entries = waves.reshape(len(waves), -1).T if self.table.outliers == "drop" else ()
        dropped = sorted(
            {at for each in entries for at in find_outliers(self.frequency, each, 1.0)}
        )
        name = self.table.path.name
        self.warnings = [outliers_named(self.frequency[dropped], name)] if dropped else []
        return np.delete(self.frequency, dropped), np.delete(waves, dropped, axis=0)

    def _judge(
        self,
        fit: PassiveFit,
        frequency: Reals,
        waves: Complexes,
        passive: bool = True,
        hint: str = "",
    ) -> None:
        """Note the fit's errors, and refuse a table that no causal model follows."""
        path, errors = self.table.path, abs(fit.at(frequency) - waves)
        error = rms(errors)
        # Noise differs from row to row, and a wrong sign does not.
        if error > 0.003 and error > rms(np.diff(fit.at(frequency) - waves, axis=0)):
            mirrored = fit_passive(frequency, waves.conj(), passive)
            if (other := rms(mirrored.at(frequency) - waves.conj())) < error / 3:
                [sign] = {"lag_negative", "lag_positive"} - {self.table.phase_convention}
                raise InputError(
                    f"{path}: a wave would leave before it arrives: a causal fit misses by "
                    f"{error:.2g} rms, and by {other:.2g} with the phase reversed. If the table "
                    f'has the opposite sign, state phase_convention = "{sign}"{hint}'
                )
        if error > _USELESS * max(rms(waves), 1):
            raise InputError(
                f"{path}: the best causal fit misses the table by {error:.2g} rms, most at "
                f"{frequency[errors.max(axis=(1, 2)).argmax()]:g} Hz. Check the unit and the sign "
                "of the phase, or leave out bad rows"
            )
        if error > _POOR:
            self.warnings.append(f"The fit misses {path.name} by {error:.2g} rms.")
        self.facts = {
            "fit_band": [float(frequency[0]), float(frequency[-1])],
            "fit_order": fit.order,
            "fit_delay": float(fit.delays[0] + fit.delays[-1]),
            "fit_rms_error": error,
            "fit_largest_error": float(errors.max()),
        }


@dataclass
class Measurement(Scattering):
    """A measured end."""

    table: ReflectionTable
    is_in_pascals: bool = False

    @classmethod
    def of(cls, table: ReflectionTable, data: Dataset) -> Self:
        symbols, rivals = (_REFLECTION, _IMPEDANCE)[:: 1 if table.quantity == "reflection" else -1]
        curve = read_response(table, data, Subject(symbols, rivals))
        is_in_pascals = _is_in_pascals(table, curve.unit)
        return cls(table, curve.frequency, curve.values[:, None, None], is_in_pascals=is_in_pascals)

    def fit(self, flow: Flow) -> PassiveFit:
        reflection, hint = self.values, ""
        if self.table.quantity == "impedance":
            relative = self.values / (flow.impedance if self.is_in_pascals else 1)
            reflection = np.asarray(1 - 2 / np.where(relative == -1, 1e-9, relative + 1))
            hint = "; or its velocity may point into the duct, and not out of the end"
        if np.median(abs(reflection)) > 1 + _USELESS:
            raise InputError(
                f"{self.table.path}: expected a passive end, found a reflection of typically "
                f"{np.median(abs(reflection)):.3g}. Check `quantity` and `units`; an impedance "
                "is taken with the velocity out of the duct, so its real part is positive"
            )
        frequency, reflection = self._without_outliers(reflection)
        fit = fit_passive(frequency, reflection)
        self._judge(fit, frequency, reflection, hint=hint)
        return fit


def rms(values: Complexes | Reals) -> float:
    return float(np.sqrt(np.mean(abs(values) ** 2)))


def _is_in_pascals(table: ReflectionTable, unit: str | None) -> bool:
    if table.quantity == "reflection":
        return False
    if table.normalised is not None:
        return not table.normalised
    letters = "".join(filter(str.isalnum, unit or "")).lower()
    if unit in ("-", "1") or letters in ("pasm", "pasm1", "rayl", "rayls", "kgm2s", "nsm3"):
        return unit not in ("-", "1")
    raise InputError(
        f"{table.path}: found {f'the unit {unit!r}' if unit else 'no unit'} for the impedance; set "
        "normalised = true if it is relative to ρc, or false if it is in Pa s/m"
    )
