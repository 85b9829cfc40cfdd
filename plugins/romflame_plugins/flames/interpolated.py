"""The flame type `interpolated`: a flame between those of other operating points.

A plain mean of two flames cancels wherever their delays differ by half a period. So both are first
scaled in time until their responses line up:

    F(f, A) = (1 - w) F₁(f/ρ, A) + w F₂(f r/ρ, A),    ρ = 1 + w (r - 1)

w is the share of the way from the first to the second, and r the factor for which F₂(f r) is
closest to F₁(f) at rest. Each flame keeps its own saturation and harmonics.
"""

import operator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from romflame import Complexes, InputError, Reals, Settings
from romflame.errors import located
from romflame.flame import FlameModel, FlameSettings, Kernel, Loader, MeanFlame, TimeScaled, Traits

_LARGEST_FACTOR = 4.0
_NOTABLE_MISMATCH = 0.5


class OperatingPoint(Settings):
    value: float
    flame: Any
    """The name of another flame of the case, a table with a `type`, or a flame object."""


class Interpolated(FlameSettings):
    """A flame between those of several operating points."""

    over: Annotated[str, Field(min_length=1)]
    """The name of what differs between the points. "velocity" is the mean velocity in m/s."""
    points: Annotated[tuple[OperatingPoint, ...], Field(min_length=2)]
    at: float | None = None
    """The value to interpolate at. Over "velocity", it is by default that of the rig."""

    def load(self, loader: Loader) -> FlameModel:
        models = {}
        for position, point in enumerate(self.points):
            with located(f"points.{position}"):
                if point.value in models:
                    raise InputError(f"found the value {point.value:g} twice")
                models[point.value] = loader.flame(point.flame)
        values = tuple(sorted(models))
        if self.over == "velocity":
            models = {value: model.at_velocity(value) for value, model in models.items()}
        family = FlameFamily(self.over, values, tuple(models[value] for value in values), self.at)
        if self.at is None:
            if self.over != "velocity":
                raise InputError(f"at: this key is required, for the {self.over} to interpolate at")
            return family
        if not values[0] <= self.at <= values[-1]:
            raise InputError(
                f"at: expected {values[0]:g} to {values[-1]:g}, where there are points, found "
                f"{self.at:g}"
            )
        is_waiting = any(isinstance(model, FlameFamily) for model in family.models)
        return family if is_waiting else family.at(self.at)


@dataclass(frozen=True, eq=False)
class FlameFamily(FlameModel):
    """Flames by rising value. As a flame model, it waits for the velocity of its rig."""

    over: str
    values: tuple[float, ...]
    models: tuple[FlameModel, ...]
    value: float | None
    """Where to interpolate, if not at that velocity."""

    @property
    def traits(self) -> Traits:
        raise InputError(
            "an interpolated flame needs a velocity, and no mean flow gives it one; state it in "
            "m/s as the flame's key `at`"
        )

    def kernel(self, dt: float) -> Kernel:
        raise InputError(str(self.traits))

    def at_velocity(self, velocity: float) -> FlameModel:
        if self.value is None:
            # Beyond the points it is the nearest flame, whose velocity then limits the coverage.
            return self.at(min(max(velocity, self.values[0]), self.values[-1]))
        if self.over == "velocity":
            return self.at(self.value)
        models = tuple(model.at_velocity(velocity) for model in self.models)
        is_same = all(map(operator.is_, models, self.models))
        return (self if is_same else replace(self, models=models)).at(self.value)

    def at(self, value: float) -> "Blend":
        upper = max(int(np.searchsorted(self.values, value)), 1)
        blend, mismatch = self._between(upper - 1, upper, value)
        facts: dict[str, Any] = {self.over: value, "between": self.values[upper - 1 : upper + 1]}
        warnings = []
        if value not in self.values:
            facts["mismatch"] = mismatch
            if errors := [
                self._errors[each] for each in (upper - 1, upper) if each in self._errors
            ]:
                facts["leave_one_out_error"] = max(errors)
            if mismatch > _NOTABLE_MISMATCH:
                warnings.append(
                    f"The flames at a {self.over} of {self.values[upper - 1]:g} and "
                    f"{self.values[upper]:g} differ by {mismatch:.0%} even when lined up in time, "
                    "so the flame between them is a guess. Add a point there."
                )
        each = [model.traits.velocity or np.nan for model in blend.models]
        recorded = float(np.nan_to_num(np.average(each, weights=blend.weights))) or None
        velocity = value if self.over == "velocity" else recorded
        return Blend(blend, velocity=velocity, facts=facts, warnings=tuple(warnings), family=self)

    @cached_property
    def _errors(self) -> dict[int, float]:
        """Of each inner flame at rest, when it is interpolated from its two neighbours."""
        errors = {}
        for inner in range(1, len(self.values) - 1):
            blend, _ = self._between(inner - 1, inner + 1, self.values[inner])
            frequency, true = self._spectra[inner]
            known = (frequency >= blend.traits.lowest_frequency) & (
                frequency <= (blend.traits.band or np.inf)
            )
            if known.any():
                found = blend.transfer(np.asarray(2j * np.pi * frequency[known]))
                errors[inner] = float(
                    np.linalg.norm(found - true[known]) / (np.linalg.norm(true[known]) or 1)
                )
        return errors

    @cached_property
    def _spectra(self) -> list["Spectrum"]:
        return list(map(_spectrum, self.models))

    def _between(self, lower: int, upper: int, value: float) -> tuple[MeanFlame, float]:
        share = (value - self.values[lower]) / (self.values[upper] - self.values[lower])
        if share in (0, 1):
            return MeanFlame((self.models[upper if share else lower],), (1.0,)), 0.0
        factor, mismatch = _time_factor(self._spectra[lower], self._spectra[upper])
        rate = 1 + share * (factor - 1)
        first, second = self.models[lower], self.models[upper]
        models = (
            TimeScaled(first, rate, first.traits.velocity),
            TimeScaled(second, rate / factor, second.traits.velocity),
        )
        return MeanFlame(models, (1 - share, share)), mismatch


@dataclass(frozen=True, eq=False)
class Blend(TimeScaled):
    """A weighted mean at its own rate, which counts as one flame and not as an ensemble."""

    model: MeanFlame
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    family: FlameFamily = field(kw_only=True)

    @property
    def members(self) -> tuple[FlameModel, ...]:
        return (self,)

    @cached_property
    def traits(self) -> Traits:
        return replace(
            self.model.traits,
            delay=max(each.traits.delay or each.traits.memory for each in self.model.models),
            facts=self.facts,
            warnings=(*self.model.traits.warnings, *self.warnings),
            velocity=self.velocity,
        )

    def at_velocity(self, velocity: float) -> FlameModel:
        return self.family.at_velocity(velocity)

    def own_kernels(self, dt: float) -> list[tuple[Traits, Kernel, float]]:
        # Their answers are averaged, so each carries its weight times their number.
        models, weights = self.model.models, self.model.weights or ()
        owns = [model.own_kernels(dt) for model in models]
        count, kernels = sum(map(len, owns)), []
        for model, own, weight in zip(models, owns, weights, strict=True):
            for traits, kernel, step in own:
                weighting = MeanFlame((model,), (weight * count / len(own),)).kernel(step)
                kernels.append((traits, replace(weighting, parts=(kernel,), dt=kernel.dt), step))
        return kernels


Spectrum = tuple[Reals, Complexes]


def _spectrum(model: FlameModel) -> Spectrum:
    """The transfer function over the model's band, or without one over 16 turns of its delay."""
    traits = model.traits
    delay = max(traits.delay or traits.memory, 1e-4)
    top = traits.band or 16 / delay
    frequency = np.linspace(traits.lowest_frequency, top, 200 + min(ceil(16 * top * delay), 2000))
    return frequency, model.transfer(np.asarray(2j * np.pi * frequency))


def _time_factor(first: Spectrum, second: Spectrum) -> tuple[float, float]:
    """How many times as fast the second flame is, and their relative difference once aligned."""

    def mismatch(factor: float) -> float:
        other = np.interp(first[0] * factor, *second, left=np.nan, right=np.nan)
        shared = ~np.isnan(other)
        a, b = first[1][shared], other[shared]
        # Where the bands barely overlap, anything fits.
        narrower = min(float(np.ptp(second[0]) / np.ptp(first[0])) / factor, 1.0)
        if shared.mean() < 0.5 * narrower or not shared.any():
            return np.inf
        return float(np.linalg.norm(a - b) / (np.linalg.norm([a, b]) / 2**0.5 or 1))

    best, reach = 0.0, np.log(_LARGEST_FACTOR)
    for count in (281, 21, 21):
        tried = best + np.linspace(-reach, reach, count)
        # Of factors that fit equally well, the one nearest to 1 is taken.
        best = tried[np.argmin([mismatch(np.exp(each)) + 0.01 * abs(each) for each in tried])]
        reach = tried[1] - tried[0]
    if np.isinf(mismatch(np.exp(best))):
        raise InputError("points: expected flames with frequencies in common, found none")
    return float(np.exp(best)), mismatch(np.exp(best))
