"""Flames that hand a state on from step to step: GRU and LSTM cells, or steps of a neural ODE."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Any, Self

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.errors import InputError
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.linearise import FLOAT32_NOISE, rounding_noise, small_amplitude
from romflame.flame.network import DenseNetwork
from romflame.flame.recurrent_kernel import Step, recurrent_kernel, state_in
from romflame.flame.sampled_system import SampledSystem
from romflame.flame.traits import Traits

_LONGEST_MEMORY, _MOST_STEPS = 1.0, 1 << 17  # in s, and in steps
_FORGOTTEN = 1e-3
"""The share of its answer that a flame may still show once its memory has passed."""
_BLOCK = 256  # steps between two looks at a flame that is coming to rest


@dataclass(frozen=True, eq=False)
class RecurrentFlame(FlameModel):
    """A flame with a state h: (q[k], h[k + 1]) = step(u[k], h[k]), with samples `dt` apart.

    The flame's state at rest is the one that it reaches from h = 0 while u = 0, and q there is
    taken off. Its memory, rounding noise and transfer function are measured about that state.

    >>> lag = RecurrentFlame(lambda u, h: (np.tanh(h[0]), 0.9 * h + 0.1 * u), dt=1e-4, size=1)
    """

    step: Step | DenseNetwork
    """A function of u and h, which returns q and the next h. A `DenseNetwork` runs compiled: its
    inputs are u and then h, and its last layer is the next h."""
    dt: float
    """The time between two samples, in s."""
    size: int
    """The number of values in h."""
    declared: Traits = field(default_factory=lambda: Traits(memory=0))
    """What else is known of the flame, such as its band; memory and step are worked out."""

    def __post_init__(self) -> None:
        if not (0 < self.dt <= _LONGEST_MEMORY / 100 and self.size >= 1):
            raise InputError(
                f"expected a dt in s, of at most {_LONGEST_MEMORY / 100:g}, and a state of at "
                f"least one value, found {self.dt:g} and {self.size}"
            )
        if (self.declared.band or 0) > 0.5 / self.dt:
            raise InputError(
                f"band: expected at most the Nyquist frequency, {0.5 / self.dt:.6g} Hz for "
                f"dt = {self.dt:g} s, found {self.declared.band:g}"
            )

    def declaring(self, traits: Traits, **changes: Any) -> Self:
        """Return the same flame with other `declared` traits, and these changes to them."""
        flame = replace(self, declared=replace(traits, **changes))
        vars(flame).update(_rest=self._rest, _noise=self._noise, _linearised=self._linearised)
        return flame

    @cached_property
    def traits(self) -> Traits:
        steps, caveats = self._memory()
        return replace(
            self.declared,
            memory=steps * self.dt,
            delay=min(len(self._linearised.b) + 1, steps) * self.dt,
            dt=self.dt,
            band=self._band,
            noise_floor=max(self.declared.noise_floor, self._noise),
            caveats=(*self.declared.caveats, *caveats),
        )

    def kernel(self, dt: float) -> Kernel:
        return self._kernel

    @property
    def poles(self) -> Complexes:
        return self._linearised.poles

    def transfer(self, s: Complexes) -> Complexes:
        return self._linearised.transfer(s)

    @property
    def rest_output(self) -> float:
        """What the step gives for q at rest, which is taken off."""
        return float(self._evaluated(np.append(0.0, self._rest)[None])[0, 0])

    def from_zeros(self, u: Reals) -> Reals:
        """Return q as the step itself gives it for samples of u, from h = 0 and not from rest."""
        return Runner([recurrent_kernel(self.step, self.dt, None, self.size)]).drive(u)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    @cached_property
    def _kernel(self) -> Kernel:
        return replace(recurrent_kernel(self.step, self.dt, self._rest, self.size), aliases=True)

    @property
    def _band(self) -> float:
        return self.declared.band or 0.5 / self.dt

    @property
    def _horizon(self) -> int:
        """The steps within which the flame has to come to rest."""
        return min(ceil(_LONGEST_MEMORY / self.dt), _MOST_STEPS)

    def _evaluated(self, points: Reals) -> Reals:
        """Rows of q and the next state, for rows of u and the state."""
        if isinstance(self.step, DenseNetwork):
            return np.roll(self.step.units(points)[-1 - self.size :], 1, axis=0).T
        return np.array([np.append(*self.step(row[0], row[1:].copy())) for row in points], float)

    @cached_property
    def _rest(self) -> Reals:
        kernel = recurrent_kernel(self.step, self.dt, None, self.size)
        runner = Runner([kernel])
        state: Reals = np.zeros(self.size)
        for _ in range(0, self._horizon, _BLOCK):
            q, before = runner.drive(np.zeros(_BLOCK)), state
            state = state_in(runner, self.size, kernel.compiled)
            if not np.isfinite(state).all() or np.allclose(state, before, 1e-6, 1e-6):
                break
        # A part of the state may count on for ever, as in many an LSTM, if q does not feel it.
        allowed = _FORGOTTEN * _BLOCK / self._horizon + 1e-5 * max(abs(q).max(), 1)
        if not (np.isfinite(state).all() and np.ptp(q) < allowed):
            raise InputError(self._restless(f"q still moves by {np.ptp(q):.3g}"))
        return state

    def _restless(self, found: str) -> str:
        return (
            f"expected a flame that comes to rest while u = 0, but {found} within "
            f"{self._horizon * self.dt:.3g} s. Check `dt`, the scale and offset of its input, and "
            "that each state is paired with its own next value"
        )

    def _probe(self, steps: int) -> Reals:
        """Three tones in the lower part of the band, with a peak of 1."""
        frequencies = min(self._band, 1000.0) * np.array([0.05, 0.14, 0.37])
        return np.asarray(
            np.sin(2 * np.pi * self.dt * np.outer(np.arange(steps), frequencies)).mean(axis=1)
        )

    @cached_property
    def _noise(self) -> float:
        amplitudes = np.linspace(0.02, 0.021, 5)
        q = [Runner([self._kernel]).drive(each * self._probe(2 * _BLOCK)) for each in amplitudes]
        least = FLOAT32_NOISE if self._kernel.compiled else self.declared.noise_floor
        return max(rounding_noise(np.array(q)), least)

    @cached_property
    def _linearised(self) -> SampledSystem:
        # An unstable model magnifies its noise, which must not hide that it is unstable.
        noise = 0.0 if isinstance(self.step, DenseNetwork) else np.fmin(self._noise, 1e-6)
        rest, nudge = np.append(0.0, self._rest), small_amplitude(noise)
        ahead, behind = (
            self._evaluated(rest + each * np.eye(len(rest))) for each in (nudge, -nudge)
        )
        jacobian = np.nan_to_num((ahead - behind).T / (2 * nudge))
        a, b, c, d = jacobian[1:, 1:], jacobian[1:, 0], jacobian[0, 1:], float(jacobian[0, 0])
        if abs(np.linalg.eigvals(a)).max() > 1 + 1 / self._horizon + 10 * noise / nudge:
            raise InputError(self._restless("the slightest disturbance grows"))
        return SampledSystem(a, b, c, d, self.dt).reduced(self._horizon, 1e-6 + noise / nudge)

    def _memory(self) -> tuple[int, list[str]]:
        """The steps after which it has forgotten faint and loud forcing, and where it has not."""
        answer = abs(self._linearised.impulse_response(2 * self._horizon))
        to_come = np.cumsum(answer[::-1])[::-1]
        faint = 1 + int(np.count_nonzero(to_come > _FORGOTTEN * to_come[0]))
        steps = min(faint, self._horizon)
        amplitude = (self.declared.amplitude_range or (0, 1.0))[1]
        runner = Runner([self._kernel])
        peak = abs(runner.drive(amplitude * self._probe(steps + _BLOCK))).max()
        for done in range(0, self._horizon, _BLOCK):
            left = abs(runner.drive(np.zeros(_BLOCK))) - 10 * self._noise
            if (left <= _FORGOTTEN * peak).all():
                break
            steps = max(steps, done + int(np.flatnonzero(~(left <= _FORGOTTEN * peak))[-1]) + 1)
        if steps < self._horizon:
            return steps, []
        return min(faint, self._horizon), [
            f"The flame has not returned to rest {self._horizon * self.dt:.3g} s after forcing at "
            f"the amplitude {amplitude:.3g}, so its answers depend on its past."
        ]
