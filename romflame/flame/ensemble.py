"""An ensemble of flame models, which acts as their mean."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from romflame._jit.calls import call_advance, call_output
from romflame._jit.compile import jit
from romflame.arrays import Complexes, Reals
from romflame.flame.coverage import Coverage
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.traits import Traits


@dataclass(frozen=True, eq=False)
class MeanFlame(FlameModel):
    """q is the mean of every member's q. It is trusted only where all of them are."""

    models: tuple[FlameModel, ...]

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
        return replace(self, models=tuple(model.within(max_frequency) for model in self.models))

    def without_tail(self) -> FlameModel:
        models = tuple(model.without_tail() for model in self.models)
        return self if all(map(operator.is_, models, self.models)) else MeanFlame(models)

    def kernel(self, dt: float) -> Kernel:
        parts = tuple(model.stepped(dt) for model in self.models)
        return Kernel(_output, _advance, np.zeros(0), 0, parts=parts)

    @property
    def poles(self) -> Complexes:
        # Members that share a pole give the mean that pole once.
        poles: list[complex] = []
        for model in self.models:
            own = list(model.poles)
            poles += [p for i, p in enumerate(own) if own[: i + 1].count(p) > poles.count(p)]
        return np.array(poles, complex)

    def transfer(self, s: Complexes) -> Complexes:
        return np.asarray(np.mean([model.transfer(s) for model in self.models], axis=0))

    def tabulated(self, frequency: Reals, amplitude: Reals) -> Complexes:
        each = [model.tabulated(frequency, amplitude) for model in self.models]
        return np.asarray(np.mean(each, axis=0))

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        each = [model.periodic(frequency, u, samples) for model in self.models]
        return np.asarray(np.mean(each, axis=0))


@jit
def _output(handles: Reals, state: Reals, u: float) -> float:
    total = 0.0
    for handle in handles:
        total += call_output(int(handle), u)
    return total / len(handles)


@jit
def _advance(handles: Reals, state: Reals, u: float) -> None:
    for handle in handles:
        call_advance(int(handle), u)
