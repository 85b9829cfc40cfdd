"""How a flame model changes with the mean velocity."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.errors import InputError
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.traits import Traits
from romflame.settings import Positive, Settings


class VelocityScaling(Settings):
    """Two keys that every flame type takes."""

    scaling: Literal["none", "strouhal"] | None = None
    """With "none" the model holds at any mean velocity as it is. With "strouhal" its response
    depends on f/ū alone. Without the key it holds only near its own velocity, if it has one."""
    mean_velocity: Positive | None = None
    """ū in m/s at which the model was recorded, in place of what its file says."""

    @classmethod
    def keys_left_by(cls, kind: type) -> Iterator[str]:
        """Those of these keys that a flame type does not take for a purpose of its own."""
        own = [each.name for each in fields(kind)] if is_dataclass(kind) else []
        own += getattr(kind, "model_fields", ())
        return (key for key in cls.model_fields if key not in own)

    def applied_to(self, model: FlameModel) -> FlameModel:
        if self.scaling is None and self.mean_velocity is None:
            return model
        if self.scaling != "strouhal":
            return TimeScaled(model, velocity=None if self.scaling else self.mean_velocity)
        recorded = self.mean_velocity or model.traits.velocity
        if recorded is None:
            raise InputError(
                'scaling: "strouhal" needs the velocity that the model was recorded at, and the '
                "model does not know it; give it in m/s as `mean_velocity`"
            )
        return TimeScaled(model, strouhal_velocity=recorded)


@dataclass(frozen=True, eq=False)
class TimeScaled(FlameModel):
    """A flame model that runs `rate` times as fast: F(f, A) becomes F(f / rate, A).

    Its harmonics, its memory and its coverage scale along.
    """

    model: FlameModel
    """The flame model at its own pace."""
    rate: float = 1.0
    """How many times as fast it runs."""
    velocity: float | None = None
    """The mean velocity in m/s near which it holds. None stands for any."""
    strouhal_velocity: float | None = None
    """If given, `rate` becomes the rig's mean velocity over this one, in m/s."""

    @cached_property
    def traits(self) -> Traits:
        own, rate = self.model.traits, self.rate
        return replace(
            own,
            memory=own.memory / rate,
            delay=own.delay and own.delay / rate,
            dt=own.dt and own.dt / rate,
            band=own.band and own.band * rate,
            lowest_frequency=own.lowest_frequency * rate,
            regions=tuple(r._replace(low=r.low * rate, high=r.high * rate) for r in own.regions),
            velocity=self.velocity,
            facts={**own.facts, "strouhal_factor": rate} if self.strouhal_velocity else own.facts,
        )

    def _around(self, model: FlameModel) -> FlameModel:
        return self if model is self.model else replace(self, model=model)

    @cached_property
    def _members(self) -> tuple[FlameModel, ...]:
        return tuple(map(self._around, self.model.members))

    @property
    def members(self) -> tuple[FlameModel, ...]:
        return self._members

    def at_velocity(self, velocity: float) -> FlameModel:
        if self.strouhal_velocity:
            return replace(self, rate=velocity / self.strouhal_velocity)
        return self._around(self.model.at_velocity(velocity))

    def within(self, max_frequency: float) -> FlameModel:
        return self._around(self.model.within(max_frequency / self.rate))

    def without_tail(self) -> FlameModel:
        return self._around(self.model.without_tail())

    def kernel(self, dt: float) -> Kernel:
        return self._faster(self.model.kernel(dt * self.rate))

    def own_kernels(self, dt: float) -> list[tuple[Traits, Kernel, float]]:
        return [
            (
                replace(traits, memory=traits.memory / self.rate),
                self._faster(kernel),
                step / self.rate,
            )
            for traits, kernel, step in self.model.own_kernels(dt * self.rate)
        ]

    def _faster(self, kernel: Kernel) -> Kernel:
        return kernel if kernel.dt is None else replace(kernel, dt=kernel.dt / self.rate)

    @property
    def poles(self) -> Complexes:
        return np.asarray(self.model.poles * self.rate)

    def transfer(self, s: Complexes) -> Complexes:
        return self.model.transfer(np.asarray(s / self.rate))

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        return self.model.periodic(frequency / self.rate, u, samples)

    def tabulated(self, frequency: Reals, amplitude: Reals) -> Complexes:
        return self.model.tabulated(frequency / self.rate, amplitude)
