"""The flame type `fir`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from romflame import InputError, InputPath, Positive, Reals
from romflame.flame import FlameModel, FlameSettings, HistoryFlame, Loader, Traits
from romflame.io import Channel, DataFile


class Fir(Channel, FlameSettings):
    """q(t) = Σₖ taps[k] u(t - k dt), with the taps in the case or in a file."""

    path: InputPath | None = None  # type: ignore[assignment]
    taps: Annotated[tuple[float, ...], Field(min_length=1)] | None = None
    band: Positive | None = None
    """Where the taps can be trusted, in Hz; by default up to their Nyquist frequency."""

    def load(self, loader: Loader) -> FlameModel:
        if (self.path is None) == (self.taps is None):
            found = "neither" if self.path is None else "both"
            raise InputError(f"expected one of taps and path, found {found}")
        taps, dt = self._from_file(loader) if self.taps is None else self._inline()
        facts = {"taps": len(taps), "low_frequency_gain": float(taps.sum())}
        return HistoryFlame.fir(taps, dt).declaring(Traits(0, band=self.band, facts=facts))

    def _inline(self) -> tuple[Reals, float]:
        if others := self.model_fields_set & {*DataFile.model_fields, "column", "time"}:
            raise InputError(f"{others.pop()}: applies only to taps in a file")
        if self.dt is None:
            raise InputError("dt: this key is required, and was not found")
        return np.array(self.taps) * self.scale, self.dt

    def _from_file(self, loader: Loader) -> tuple[Reals, float]:
        signal = loader.signal(self)
        first = signal.time[0] / (signal.dt or np.inf)
        if signal.dt is None or first < -0.01 or abs(first - round(first)) > 0.01:
            raise InputError(
                f"{self.path}: expected evenly spaced lags that count up from 0, found "
                f"{signal.time[0]:g}, {signal.time[1]:g}, ... s"
            )
        return np.append(np.zeros(round(first)), signal.values), signal.dt
