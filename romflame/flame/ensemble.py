"""An ensemble of flame models, which acts as their mean."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame.coverage import Coverage
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.mean_kernel import mean_kernel
from romflame.flame.traits import Traits


@dataclass(frozen=True, eq=False)
class MeanFlame(FlameModel):
    """An ensemble of flame models: q = Σₘ wₘ qₘ, where every member is given the same u.

    It is trusted only where all of its members are.
    """

    models: tuple[FlameModel, ...]
    """The members."""
    weights: tuple[float, ...] | None = None
    """The share wₘ of each, summing to 1. By default all are equal."""

    @property
    def members(self) -> tuple[FlameModel, ...]:
        return self.models

    @cached_property
    def traits(self) -> Traits:
        each = [model.traits for model in self.models]
        ranges = [traits.amplitude_range for traits in each if traits.amplitude_range]
        shared = (max(r[0] for r in ranges), min(r[1] for r in ranges)) if ranges else None
        agreed = {
            name: value
            for name, value in each[0].facts.items()
            if all(traits.facts.get(name) == value for traits in each)
        }
        limited = [traits.coverage for traits in each if traits.regions]
        coverages = [traits.coverage for traits in each] if limited else [Coverage(())]
        return Traits(
            memory=max(traits.memory for traits in each),
            dt=min((traits.dt for traits in each if traits.dt), default=None),
            band=min((traits.band for traits in each if traits.band), default=None),
            lowest_frequency=max(traits.lowest_frequency for traits in each),
            amplitude_range=shared,
            linear=all(traits.linear for traits in each),
            noise_floor=max(traits.noise_floor for traits in each),
            runtime=min(traits.runtime for traits in each),
            facts={"members": len(each), **agreed},
            warnings=tuple(dict.fromkeys(text for traits in each for text in traits.warnings)),
            caveats=tuple(dict.fromkeys(text for traits in each for text in traits.caveats)),
            regions=reduce(Coverage.shared_with, coverages).regions,
            velocity=next((traits.velocity for traits in each if traits.velocity), None),
            from_table=all(traits.from_table for traits in each),
            from_physics=not any(traits.has_limits for traits in each),
        )

    def within(self, max_frequency: float) -> "MeanFlame":
        return self._of(model.within(max_frequency) for model in self.models)

    def without_tail(self) -> FlameModel:
        return self._of(model.without_tail() for model in self.models)

    def at_velocity(self, velocity: float) -> FlameModel:
        return self._of(model.at_velocity(velocity) for model in self.models)

    def _of(self, changed: Iterable[FlameModel]) -> "MeanFlame":
        """The ensemble of these members, which is this one if none of them has changed."""
        models = tuple(changed)
        return self if all(map(operator.is_, models, self.models)) else replace(self, models=models)

    def kernel(self, dt: float) -> Kernel:
        return mean_kernel([model.stepped(dt) for model in self.models], self.weights)

    @property
    def poles(self) -> Complexes:
        # Members that share a pole give the mean that pole once.
        poles: list[complex] = []
        for model in self.models:
            own = list(model.poles)
            poles += [p for i, p in enumerate(own) if own[: i + 1].count(p) > poles.count(p)]
        return np.array(poles, complex)

    def transfer(self, s: Complexes) -> Complexes:
        return np.asarray(np.average([model.transfer(s) for model in self.models], 0, self.weights))

    def tabulated(self, frequency: Reals, amplitude: Reals) -> Complexes:
        each = [model.tabulated(frequency, amplitude) for model in self.models]
        return np.asarray(np.average(each, 0, self.weights))

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        each = [model.periodic(frequency, u, samples) for model in self.models]
        return np.asarray(np.average(each, 0, self.weights))
