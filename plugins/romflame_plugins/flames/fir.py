"""The flame type `fir`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from romflame import InputError, InputPath, Positive, Reals
from romflame.flame import FlameModel, FlameSettings, HistoryFlame, Loader, Traits
from romflame.io import Channel

_LONGEST_LAG = 2.0  # s; far beyond any flame's, so that it shows times in ms or on a clock
_LARGEST_TAP, _SHORTEST_STEP = 1e9, 1e-9
_PASS_BAND = 0.4  # of the sampling rate: up to there, a rig meets the taps' own response
_PER_SECOND = ("1/s", "s^-1", "s-1", "Hz")


class Fir(Channel, FlameSettings):
    """q(t) = Σₖ taps[k] u(t - k dt), with the taps in the case or in a file."""

    path: InputPath | None = None  # type: ignore[assignment]
    """A file of taps, whose time is the lag."""
    taps: Annotated[tuple[float, ...], Field(min_length=1)] | None = None
    """The taps, newest first and `dt` apart."""
    band: Positive | None = None
    """Where the taps can be trusted, in Hz; by default up to 0.4/dt, where their gain fades."""

    def load(self, loader: Loader) -> FlameModel:
        if (self.path is None) == (self.taps is None):
            found = "neither" if self.path is None else "both"
            raise InputError(f"expected one of taps and path, found {found}")
        taps, dt = self._from_file(loader) if self.taps is None else self._inline()
        if not abs(taps).max() <= _LARGEST_TAP:
            raise InputError(
                f"expected taps of at most {_LARGEST_TAP:g}, found {abs(taps).max():g}"
            )
        if dt < _SHORTEST_STEP:
            raise InputError(f"dt: expected at least {_SHORTEST_STEP:g} s, found {dt:g}")
        facts = {"taps": len(taps), "low_frequency_gain": float(taps.sum())}
        band = min(self.band or np.inf, _PASS_BAND / dt)
        return HistoryFlame.fir(taps, dt).declaring(Traits(0, band=band, facts=facts))

    def _inline(self) -> tuple[Reals, float]:
        if others := self.model_fields_set & (Channel.model_fields.keys() - {"dt", "scale"}):
            raise InputError(f"{others.pop()}: applies only to taps in a file")
        return self._spaced(np.array(self.taps))

    def _spaced(self, taps: Reals) -> tuple[Reals, float]:
        if self.dt is None:
            raise InputError("dt: this key is required, and was not found")
        _check_length((len(taps) - 1) * self.dt)
        return taps * self.scale, self.dt

    def _from_file(self, loader: Loader) -> tuple[Reals, float]:
        table = loader.read(self)
        if not table.named and all(table.shape(name) == (1,) for name in table.names):
            return self._spaced(np.concatenate([table.array(name) for name in table.names]))
        signal = loader.signal(self)
        first = signal.time[0] / (signal.dt or np.inf)
        if signal.dt is None or first < -0.01 or abs(first - round(first)) > 0.01:
            raise InputError(
                f"{self.path}: expected evenly spaced lags that count up from 0, found "
                f"{signal.time[0]:g}, {signal.time[1]:g}, ... s"
            )
        _check_length(signal.time[-1])
        if signal.unit not in (None, "1", "-", *_PER_SECOND):
            raise InputError(
                f"{self.path}: expected taps without a unit or an impulse response in 1/s, found "
                f"{signal.unit!r}; convert them with `scale`"
            )
        taps = signal.values * (signal.dt if signal.unit in _PER_SECOND else 1)
        return np.append(np.zeros(round(first)), taps), signal.dt


def _check_length(lag: float) -> None:
    if lag > _LONGEST_LAG:
        raise InputError(
            f"expected lags of at most {_LONGEST_LAG:g} s, found {lag:g}; `dt` is in s, and so are "
            'times without a unit, unless it is stated as in units = { time = "ms" }'
        )
