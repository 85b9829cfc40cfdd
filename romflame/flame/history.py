"""Flames that are a function of the recent history of u: networks, filters, or plain Python."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np

from romflame.arrays import Complexes, Flags, Reals
from romflame.errors import InputError
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.linearise import FLOAT32_NOISE, small_amplitude
from romflame.flame.network import DenseNetwork
from romflame.flame.network_kernel import evaluated, network_kernel
from romflame.flame.network_program import NetworkProgram, network_program
from romflame.flame.traits import Traits
from romflame.signals.band import BandBasis
from romflame.signals.filters import BandFilters, Filters, Taps
from romflame.signals.periodic import harmonic_rates, harmonics_of, phasors

_FAINT = 0.02
"""Below this peak of u, float32's rounding would blur how a network's gain starts to change."""


@dataclass(frozen=True, eq=False)
class HistoryFlame(FlameModel):
    """A flame that is a function of the recent history of u.

        q(t) = function([u(t), u(t - dt), ..., u(t - (taps - 1) dt)]) - function(zeros)

    >>> flame = HistoryFlame(lambda u: np.tanh(u[30]), dt=1e-4, taps=31)
    """

    function: Callable[[Reals], Any]
    """A `DenseNetwork` runs compiled. Any other function is called once or twice per time step."""
    dt: float
    """The time between two samples of the history, in s."""
    taps: int
    """The number of samples in the history."""
    band: float | None = None
    """Limit the history to this band, in Hz, before the function sees it."""
    batched: bool = False
    """Whether the function takes [cases, taps] and returns [cases]."""
    declared: Traits = field(default_factory=lambda: Traits(memory=0))
    """What else is known of the function; memory and step are worked out."""
    spread: bool = field(default=False, repr=False)
    """Whether it acts on signals beyond its Nyquist frequency, which its taps must not alias."""

    def __post_init__(self) -> None:
        if not (self.dt > 0 and self.taps >= 1):
            raise InputError(f"expected dt > 0 and taps >= 1, found {self.dt} and {self.taps}")
        if self.band is not None and not 0 < self.band <= 0.5 / self.dt:
            raise InputError(
                f"band: expected at most the taps' Nyquist frequency, {0.5 / self.dt:.6g} Hz for "
                f"dt = {self.dt:g} s, found {self.band:g}"
            )

    @classmethod
    def fir(cls, taps: Reals, dt: float) -> Self:
        """Build the linear flame q(t) = Σₖ taps[k] u(t - k dt).

        Parameters
        ----------
        taps
            The finite impulse response (FIR), newest first and without a unit.
        dt
            The time between two taps, in s.
        """
        return cls(DenseNetwork.stack([taps[None]], [np.zeros(1)]), dt, len(taps))

    def declaring(self, traits: Traits, **changes: Any) -> Self:
        """Return the same flame with other `declared` traits, and these changes to them."""
        flame = replace(self, declared=replace(traits, **changes))
        vars(flame)["_stages"] = self._stages  # they do not depend on it, and take time
        return flame

    @cached_property
    def traits(self) -> Traits:
        band = self.band or self.declared.band
        network = self.function if isinstance(self.function, DenseNetwork) else None
        linear = not network.layers if network else self.declared.linear
        compiled = bool(network and network.layers)
        return replace(
            self.declared,
            memory=self._stages[0].memory,
            dt=None if band or linear else self.dt,
            band=band or 0.5 / self.dt,
            linear=linear,
            noise_floor=max(self.declared.noise_floor, FLOAT32_NOISE * compiled),
        )

    def within(self, max_frequency: float) -> "HistoryFlame":
        if self.band is not None or max_frequency <= 0.5 / self.dt:
            return self
        return self._spread

    @cached_property
    def _spread(self) -> "HistoryFlame":
        return self if self.spread else replace(self, spread=True)

    @cached_property
    def _stages(self) -> tuple[Filters, Callable[[Reals], Reals]]:
        """The model as linear filters, then a function of their [cases, channels] outputs."""
        rebuild = None
        if self.band is not None:
            # The history is cut off at the present only: looking further back sharpens the limit.
            basis = BandBasis((self.taps - 1) * self.dt + 0.5 / self.band, self.band)
            rebuild = basis.at(np.arange(self.taps) * self.dt) * basis.weights
        static: Callable[[Reals], Reals]
        if isinstance(self.function, DenseNetwork):
            network = self.function if rebuild is None else self.function.after(rebuild)
            mix, static = network.factored()
        else:
            static = _Evaluation(self.function, self.batched, rebuild)
            mix = np.eye(self.taps if rebuild is None else rebuild.shape[1])
        filters = Taps(mix, self.dt) if self.band is None else BandFilters(mix, basis)
        return filters.within(np.inf) if self.spread else filters, static

    @cached_property
    def rest_output(self) -> float:
        """What the function gives for u = 0, which is taken off q."""
        filters, static = self._stages
        return float(static(np.zeros((1, filters.mix.shape[1])))[0])

    @cached_property
    def _kernels(self) -> Callable[[float], Kernel]:
        """A sweep asks for the same one at every point."""
        return lru_cache(maxsize=2)(self._new_kernel)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_kernels", "_program")
        }

    def kernel(self, dt: float) -> Kernel:
        return self._kernels(dt)

    def _new_kernel(self, dt: float) -> Kernel:
        filters, static = self._stages
        taps = filters.on_grid(dt)
        if isinstance(static, DenseNetwork):
            return network_kernel(taps, static)
        plain = taps.shape[0] == taps.shape[1] and np.array_equal(taps, np.eye(len(taps)))
        parameters = len(taps), None if plain else taps, static, self.rest_output
        return Kernel(_output, _advance, parameters, 2 * len(taps) + 1)

    @cached_property
    def _linearised(self) -> Filters:
        filters, static = self._stages
        count = filters.mix.shape[1]
        # Each direction moves every channel, to stand clear of the function's rounding noise.
        directions = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(count)))
        directions /= np.linalg.norm(directions, axis=0)
        noise = 0.0 if isinstance(static, DenseNetwork) else self.declared.noise_floor
        step = small_amplitude(noise) * (np.sqrt(count / 2) if self.band is None else 1)
        # Several steps average the noise, and let a cubic term take up the nonlinearity.
        steps = step * (np.linspace(0.5, 3, 12) if noise > 3 * FLOAT32_NOISE else np.ones(1))
        odd = [(static(each * directions) - static(-each * directions)) / 2 for each in steps]
        powers = steps[:, None] ** np.array([1, 3][: len(steps)])
        slopes = np.linalg.lstsq(powers, np.array(odd))[0][0]
        return filters.mixed((slopes @ directions)[:, None])

    def transfer(self, s: Complexes) -> Complexes:
        return self._linearised.response(s)[..., 0]

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        filters, static = self._stages
        forced = np.flatnonzero(u.any(axis=0))
        if not len(forced):
            return np.zeros(u.shape, complex)
        rates = harmonic_rates(frequency, u.shape[1])[:, forced]
        channels = filters.response(rates) * u[:, forced, None]
        parts = np.concatenate([channels.real, channels.imag], axis=1)
        turning = phasors(u.shape[1], samples)[forced]
        over_period = np.vstack([turning.real, -turning.imag]).T
        q = np.empty((len(u), samples))

        def fill(wanted: Flags, function: Callable[[Reals], Reals], rows: int) -> None:
            """A few `rows` at a time keep the layers in the processor's cache."""
            cases, step = np.flatnonzero(wanted), max(1, rows // samples)
            for some in (cases[start : start + step] for start in range(0, len(cases), step)):
                inputs = (over_period @ parts[some]).reshape(-1, parts.shape[2])
                q[some] = function(inputs).reshape(-1, samples)

        compiled = np.zeros(len(u), bool)
        if self._program:
            # Few samples ask for a rough answer, which float32 gives at smaller amplitudes too.
            compiled = abs(u).sum(axis=1) >= (_FAINT if samples >= 64 else _FAINT / 100)
            fill(compiled, partial(evaluated, self._program), 2048)
        fill(~compiled, lambda inputs: static(inputs) - self.rest_output, 192)
        return harmonics_of(q, u.shape[1])

    @cached_property
    def _program(self) -> NetworkProgram | None:
        network = self._stages[1]
        return (
            network_program(network)
            if isinstance(network, DenseNetwork) and network.layers
            else None
        )


@dataclass(frozen=True, eq=False)
class _Evaluation:
    """A user's function of the history, on the channels of the filters."""

    function: Callable[[Reals], Any]
    batched: bool
    rebuild: Reals | None

    def __call__(self, channels: Reals) -> Reals:
        histories = channels.copy() if self.rebuild is None else channels @ self.rebuild.T
        q = self.function(histories) if self.batched else list(map(self.function, histories))
        values = np.asarray(q)
        if values.size != len(channels) or values.dtype.kind not in "fiub":
            found = q if self.batched else q[0]
            raise InputError(f"expected one number from the flame's function, found {found!r:.80}")
        return values.astype(float, copy=False).reshape(len(channels))


# The state holds the history twice, then its position, so that a window never wraps around.


def _output(parameters: Any, state: Reals, u: float) -> float:
    length, taps, static, rest_output = parameters
    newest = int(state[-1])
    state[newest] = u
    window = state[None, newest : newest + length]
    return float(static(window if taps is None else window @ taps)[0] - rest_output)


def _advance(parameters: Any, state: Reals, u: float) -> None:
    length, newest = parameters[0], int(state[-1])
    state[newest] = state[newest + length] = u
    state[-1] = (newest - 1) % length
