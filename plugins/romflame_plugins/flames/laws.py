"""Analytic flames: a delay, a rational filter and a saturation, in that order."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from romflame import Complexes, Delay, InputError, Rational, Reals, jit
from romflame.flame import FlameModel, FlameSettings, Kernel, Loader, Traits
from romflame.signals import Taps, delay_taps, exact_step, harmonic_rates, harmonics_of, waveform

_LINEAR, _TANH, _CLIP, _HECKL = range(4)
_LARGEST_GAIN = 1e6
_SLOWEST, _FASTEST = 0.1, 1e10  # rates of decay, in 1/s

_Gain = Annotated[float, Field(ge=-_LARGEST_GAIN, le=_LARGEST_GAIN)]
_Saturation = Annotated[float, Field(ge=1e-9)]


class NTau(FlameSettings):
    """The n-τ flame, q = n u(t - tau), with an optional low-pass and saturation."""

    n: _Gain
    """The interaction index."""
    tau: Delay
    """The delay, in s."""
    cutoff: Annotated[float, Field(ge=0.1, le=1e9)] | None = None
    """The corner of a first-order low-pass, in Hz."""
    saturation: _Saturation | None = None
    """The largest |q|."""
    saturation_law: Literal["tanh", "clip"] = "tanh"
    """Whether q approaches that smoothly, or is cut off there."""

    def load(self, loader: Loader) -> FlameModel:
        denominator = (1 / (2 * math.pi * self.cutoff), 1.0) if self.cutoff else (1.0,)
        linear = Rational(numerator=(self.n,), denominator=denominator, delay=self.tau)
        return _saturated(linear, self.saturation, self.saturation_law)


class Transfer(Rational, FlameSettings):
    """q/u = numerator(s) / denominator(s) × exp(-s delay), with an optional saturation."""

    saturation: _Saturation | None = None
    """The largest |q|."""
    saturation_law: Literal["tanh", "clip"] = "tanh"
    """Whether q approaches that smoothly, or is cut off there."""

    def load(self, loader: Loader) -> FlameModel:
        for pole in self.poles:
            if not (pole.real <= -_SLOWEST and abs(pole) <= _FASTEST):
                raise InputError(
                    f"denominator: expected poles that decay at {_SLOWEST:g} to {_FASTEST:g} 1/s, "
                    f"found one at {pole:.3g}"
                )
        with np.errstate(all="ignore"):
            gain = abs(self.at(np.geomspace(1j, 1e5j, 21))).max()
        if not gain <= _LARGEST_GAIN:
            raise InputError(f"expected a gain of at most {_LARGEST_GAIN:g}, found {gain:.3g}")
        return _saturated(self, self.saturation, self.saturation_law)


class Heckl(FlameSettings):
    """A hot wire: q = gain (sqrt|1/3 + u(t - tau)| - sqrt(1/3)), after Heckl."""

    gain: _Gain
    """The factor on the difference of the roots."""
    tau: Delay
    """The delay, in s."""

    def load(self, loader: Loader) -> FlameModel:
        return Law(Rational(numerator=(1.0,), delay=self.tau), _HECKL, self.gain)


def _saturated(linear: Rational, level: float | None, law: str) -> FlameModel:
    if level is None:
        return Law(linear, _LINEAR, 1.0)
    return Law(linear, _TANH if law == "tanh" else _CLIP, level)


@dataclass(frozen=True)
class Law(FlameModel):
    """The model of all three types: u passes through `linear`, and then a static function."""

    linear: Rational
    shape: int
    """Which static function: none, tanh, a clip, or Heckl's root."""
    level: float
    """The saturation, or Heckl's gain."""
    max_frequency: float | None = None
    """In Hz. Above it, the delay line of the time loop is silent."""

    @cached_property
    def traits(self) -> Traits:
        fading = max((16 / -pole.real for pole in self.poles), default=0.0)
        return Traits(
            2 * self.linear.delay + fading, self.linear.delay or 1e-9, linear=self.shape == _LINEAR
        )

    def within(self, max_frequency: float) -> "Law":
        # A pure delay has the same gain at every frequency, and would wake modes above the limit.
        return replace(self, max_frequency=max_frequency)

    @property
    def poles(self) -> Complexes:
        return self.linear.poles

    def transfer(self, s: Complexes) -> Complexes:
        return self.linear.at(s) * (self.level * math.sqrt(3) / 2 if self.shape == _HECKL else 1)

    @cached_property
    def _delay_line(self) -> Taps:
        """The delay as the time loop has it, with its low-pass above the limit."""
        dt = 1 / (24 * (self.max_frequency or 1))
        return Taps(delay_taps(self.linear.delay, dt, self.max_frequency)[:, None], dt)

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        rates = harmonic_rates(frequency, u.shape[1])
        filtered = u * self.linear.at(rates)
        if self.max_frequency and abs(rates).max() > 2 * np.pi * self.max_frequency:
            filtered *= abs(self._delay_line.response(rates)[..., 0])
        if self.shape == _LINEAR:
            return filtered
        # A corner or a cusp makes harmonics that fall off slowly.
        q = waveform(filtered, samples * (2 if self.shape == _TANH else 8))
        _shape_all(self.shape, self.level, q.reshape(-1))
        return harmonics_of(q, u.shape[1])

    def kernel(self, dt: float) -> Kernel:
        taps = delay_taps(self.linear.delay, dt, self.max_frequency)
        a, b, c, d = self.linear.state_space()
        transition, drive = exact_step(a, b, dt) if len(a) else (a, np.zeros((4, 0, 1)))
        first = max(1, int(np.argmax(taps != 0)))
        direct = (c @ drive[0] + d).item()
        header = [self.shape, self.level, taps[0], direct, len(taps), first, len(a)]
        tables = taps, c.ravel(), transition.ravel(), drive.ravel()
        size = _STATES + 2 * len(a) + 2 * len(taps)
        return Kernel(_output, _advance, np.concatenate([header, *tables]), size)


# Parameters: this header, the delay's taps, then the filter's c, transition and drive.
_SHAPE, _LEVEL, _NEWEST_TAP, _DIRECT, _TAPS, _FIRST_TAP, _ORDER, _TABLES = range(8)
# State: what the past adds to the delayed u and to the filter's output, the last three delayed
# values, the place in the history, the filter's states twice, and the history of u twice.
_DELAYED, _FILTERED, _RECENT, _POSITION, _STATES = 0, 1, 2, 5, 6


@jit
def _shape(shape: int, level: float, value: float) -> float:
    if shape == _TANH:
        return level * math.tanh(value / level)
    if shape == _CLIP:
        return min(max(value, -level), level)
    if shape == _HECKL:
        # The difference of the two roots, written so that it keeps its digits near rest.
        excess = value if value > -1 / 3 else -2 / 3 - value
        return level * excess / (math.sqrt(1 / 3 + excess) + math.sqrt(1 / 3))
    return value


@jit
def _shape_all(shape: int, level: float, values: Reals) -> None:
    for i in range(len(values)):
        values[i] = _shape(shape, level, values[i])


@jit
def _output(parameters: Reals, state: Reals, u: float) -> float:
    delayed = state[_DELAYED] + parameters[_NEWEST_TAP] * u
    filtered = state[_FILTERED] + parameters[_DIRECT] * delayed
    return _shape(int(parameters[_SHAPE]), parameters[_LEVEL], filtered)


@jit
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    taps, first, order = (
        int(parameters[_TAPS]),
        int(parameters[_FIRST_TAP]),
        int(parameters[_ORDER]),
    )
    if order:
        _advance_filter(parameters, state, state[_DELAYED] + parameters[_NEWEST_TAP] * u)
    position = int(state[_POSITION]) or taps
    state[_POSITION] = position - 1
    newest = _STATES + 2 * order + position - 1
    state[newest] = state[newest + taps] = u
    weights, history = parameters[_TABLES + first : _TABLES + taps], state[newest + first - 1 :]
    total = 0.0
    for lag in range(len(weights)):
        total += weights[lag] * history[lag]
    state[_DELAYED] = total


@jit
def _advance_filter(parameters: Reals, state: Reals, delayed: float) -> None:
    """The states are kept without the newest sample's share, which is not known until now."""
    order, c = int(parameters[_ORDER]), _TABLES + int(parameters[_TAPS])
    transition, drive = c + order, c + order + order * order
    state[_RECENT + 2], state[_RECENT + 1] = state[_RECENT + 1], state[_RECENT]
    state[_RECENT] = delayed
    for i in range(order):
        state[_STATES + order + i] = state[_STATES + i] + parameters[drive + i] * delayed
    state[_FILTERED] = 0
    for i in range(order):
        total = 0.0
        for j in range(order):
            total += parameters[transition + i * order + j] * state[_STATES + order + j]
        for age in range(3):
            total += parameters[drive + (age + 1) * order + i] * state[_RECENT + age]
        state[_STATES + i] = total
        state[_FILTERED] += parameters[c + i] * total
