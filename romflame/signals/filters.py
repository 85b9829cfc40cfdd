"""Banks of causal filters that can be laid on any time step, and evaluated at any complex s."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from math import ceil, log2, pi
from typing import Self

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.band import BandBasis, quadrature
from romflame.signals.delay_sums import delay_sums
from romflame.signals.interpolation import lagrange_stencils, lowpass_pulse


@dataclass(frozen=True, eq=False)
class Filters(ABC):
    """Channels cⱼ(t) = ∫ hⱼ(lag) u(t - lag) dlag, each a mix of the bank's own basis."""

    mix: Reals
    """[basis functions, channels]"""

    @property
    @abstractmethod
    def memory(self) -> float: ...

    @abstractmethod
    def impulses(self, rate: float) -> tuple[Reals, Reals]:
        """Lags and [lags, channels] weights that stand for the filters for |s| up to `rate`."""

    def mixed(self, mix: Reals) -> Self:
        """The bank whose channels are these combinations, [channels, new channels]."""
        return replace(self, mix=self.mix @ mix)

    def within(self, max_frequency: float) -> "Filters":
        """The bank as it acts on signals that reach up to `max_frequency`."""
        return self

    def on_grid(self, dt: float) -> Reals:
        """FIR taps `dt` apart, newest first: [taps, channels]."""
        lags, weights = self.impulses(2 * pi / dt)
        indices, shares = lagrange_stencils(lags / dt)
        used = shares.nonzero()
        taps, terms = indices[used], shares[used] * weights[used[0]].T
        return np.stack([np.bincount(taps, channel) for channel in terms], axis=1)

    def response(self, s: Complexes) -> Complexes:
        """The transfer function of each channel: [*s.shape, channels]."""
        return delay_sums(s, *self.impulses(float(abs(s).max())))


@dataclass(frozen=True, eq=False)
class Taps(Filters):
    """FIR filters: `mix` holds taps `dt` apart, newest first.

    Taps mean nothing above their Nyquist frequency. Read as impulses on a finer grid they would
    repeat their gain every 1/dt, so there they are spread out first.
    """

    dt: float

    @property
    def memory(self) -> float:
        return (len(self.mix) - 1) * self.dt

    def impulses(self, rate: float) -> tuple[Reals, Reals]:
        return np.arange(len(self.mix)) * self.dt, self.mix

    def within(self, max_frequency: float) -> Filters:
        return _SpreadTaps(self.mix, self.dt) if max_frequency > 0.5 / self.dt else self

    def on_grid(self, dt: float) -> Reals:
        if dt < self.dt * (1 - 1e-9):
            return _SpreadTaps(self.mix, self.dt).on_grid(dt)
        return super().on_grid(dt)


@dataclass(frozen=True, eq=False)
class _Smooth(Filters):
    """Filters that are band-limited functions of the lag, between 0 and `memory`."""

    _sampled: dict[int, tuple[Reals, Reals]] = field(default_factory=dict, init=False, repr=False)

    @property
    @abstractmethod
    def band(self) -> float: ...

    @abstractmethod
    def _at(self, lags: Reals) -> Reals:
        """hⱼ at these lags in 1/s: [lags, channels]."""

    def impulses(self, rate: float) -> tuple[Reals, Reals]:
        octave = ceil(log2(rate + 2 * pi * self.band))
        if octave not in self._sampled:
            lags, widths = quadrature(self.memory, 2.0**octave)
            self._sampled[octave] = lags, self._at(lags) * widths[:, None]
        return self._sampled[octave]


@dataclass(frozen=True, eq=False)
class BandFilters(_Smooth):
    """The coefficients of the history in a `BandBasis`."""

    basis: BandBasis

    @property
    def memory(self) -> float:
        return self.basis.span

    @property
    def band(self) -> float:
        return self.basis.band

    def _at(self, lags: Reals) -> Reals:
        return self.basis.at(lags) @ self.mix / self.basis.span


_SPREAD = 16  # taps on either side, for a pass band to 0.4/dt and a stop band from 0.6/dt


@dataclass(frozen=True, eq=False)
class _SpreadTaps(_Smooth):
    """Each tap as a low-pass pulse. The newest have no room for one, and take a band estimate."""

    dt: float

    @property
    def memory(self) -> float:
        return (len(self.mix) + _SPREAD) * self.dt

    @property
    def band(self) -> float:
        return 0.6 / self.dt

    def impulses(self, rate: float) -> tuple[Reals, Reals]:
        lags, weights = super().impulses(rate)
        # No causal filter can smooth the present sample without distorting it inside the band.
        return np.append(0.0, lags), np.vstack([self.mix[0], weights])

    def _at(self, lags: Reals) -> Reals:
        centres = np.arange(len(self.mix)) * self.dt
        offsets = lags[:, None] - centres[_SPREAD:]
        values = lowpass_pulse(offsets, 0.5 / self.dt, _SPREAD * self.dt, 100) @ self.mix[_SPREAD:]
        basis = BandBasis(min(self.memory, 2 * _SPREAD * self.dt), 0.42 / self.dt, leak=1e-3)
        shares = (basis.at(centres[1:_SPREAD]) * basis.weights).T @ self.mix[1:_SPREAD]
        inside = lags < basis.span
        values[inside] += basis.at(lags[inside]) @ shares / basis.span
        return values
