"""The keys of `fdf`, and the conventions that a table is written in."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from math import pi, sqrt
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from romflame import InputError, Positive
from romflame.errors import located
from romflame.flame import FlameModel, FlameSettings, Loader
from romflame.io import FdfFile, outliers_named, read_fdf
from romflame_plugins.flames.fdf.realising import realised
from romflame_plugins.flames.fdf.rows import harmonic_rows, rows_of
from romflame_plugins.flames.fdf.table import FdfRow, FdfTable


class Fdf(FdfFile, FlameSettings):
    """A flame describing function (FDF): gain and phase over frequency and amplitude, from tables.

    With one amplitude it is a flame transfer function (FTF).
    """

    tables: Annotated[tuple[FdfFile, ...], Field(min_length=1)] | None = None
    """Several files, or parts of one. The keys beside `tables` hold for all of them."""
    amplitude_kind: Literal["peak", "rms"] | None = None
    """By default peak, unless the name of the amplitudes' column says rms."""
    phase_convention: Literal["lag_negative", "lag_positive"] | None = None
    """The sign of the phase of a delay; by default negative."""
    envelope_time: Positive | None = None
    """For how long the amplitude is smoothed, in s; by default it suits the flame's delay."""
    harmonics: Annotated[int, Field(ge=1, le=32)] = 32
    """The highest harmonic of q to make, where the table has it. With 1, a sine gets none."""

    def load(self, loader: Loader) -> FlameModel:
        rows, kinds = defaultdict[int, list[FdfRow]](list), set[str]()
        for position, table in enumerate(self.tables or [self]):
            with located(f"tables.{position}" if self.tables else None):
                own = self.model_copy(update={k: getattr(table, k) for k in table.model_fields_set})
                curves = read_fdf(own, loader.read, self.harmonics)
                first = next(iter(curves[1].values()))
                if len(self.tables or ()) > 1 and any(c.amplitude is None for c in first):
                    raise InputError("amplitude: this key is required, and was not found")
                kind = self.amplitude_kind or ("rms" if any(c.in_rms for c in first) else "peak")
                found = {1: rows_of(curves.pop(1), drop_outliers=own.outliers == "drop")}
                found |= {k: harmonic_rows(each, k, found[1]) for k, each in curves.items()}
                for order, each in found.items():
                    rows[order] += [self._converted(row, kind) for row in each]
                kinds.add(kind)
        tables = {order: _table(each) for order, each in rows.items() if each}
        facts = {
            "amplitude_kind": " and ".join(sorted(kinds)),
            "phase_convention": self.phase_convention or "lag_negative",
        }
        outliers = np.unique([f for row in rows[1] for f in row.outliers])
        warnings = [outliers_named(outliers, "the table")] if len(outliers) else []
        with located(self.path):
            self._check_that_it_lags(rows[1])
            return realised(tables, self.envelope_time, facts, warnings)

    def _converted(self, row: FdfRow, kind: str) -> FdfRow:
        """With a peak amplitude, and a lag as a negative phase."""
        sign = -1 if self.phase_convention == "lag_positive" else 1
        amplitude = row.amplitude * (sqrt(2) if kind == "rms" else 1)
        return replace(row, amplitude=amplitude, phase=sign * row.phase)

    def _check_that_it_lags(self, rows: list[FdfRow]) -> None:
        """A flame answers late. A stated convention is believed up to a lead of half a turn."""
        lags = [row.lag for row in rows]
        lead = -float(np.median(lags))
        # One file of several may have the other sign.
        if max(lags) > pi and min(lags) < -pi:
            odd = rows[int(np.argmin(lags))].amplitude
            raise InputError(
                f"the phase at the amplitude {odd:g} runs the other way than at "
                f"{rows[int(np.argmax(lags))].amplitude:g}; expected one phase_convention for all"
            )
        if lead <= (pi if self.phase_convention else 0.1):
            return
        positive = self.phase_convention == "lag_positive"
        found, other = ("falls", "lag_negative") if positive else ("rises", "lag_positive")
        raise InputError(
            f"the phase {found} by {lead:.3g} rad over the table, so the flame would answer before "
            "it is forced. If the table has the opposite sign, state phase_convention = "
            f'"{other}". If its phase turns by more than π between frequencies, give it unwrapped. '
            "If it is not in rad, state phase_unit"
        )


def _table(rows: list[FdfRow]) -> FdfTable:
    rows = sorted(rows, key=lambda row: row.amplitude)
    for lower, upper in pairwise(rows):
        if lower.amplitude == upper.amplitude:
            raise InputError(f"tables: found the amplitude {lower.amplitude:g} twice")
    return FdfTable(tuple(rows))
