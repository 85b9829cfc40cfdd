"""The forcing of the next run: the cycle's own u, and the neighbours that it may turn out to be."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.commands.confirm.correction import NUMERICAL_ERROR, CorrectedCycle
from romflame.learning.plateaus import FEWEST_PERIODS, in_phase
from romflame.signals.excitation import smooth_step
from romflame.signals.periodic import waveform_at

_FIRST_NEIGHBOUR = 1.1
"""The amplitude of the first run's second plateau, over that of the cycle."""
_MOST_NEIGHBOURS = 4
_FURTHEST = 0.3
"""How far a neighbour may lie from the cycle, in length scales of the model's error."""
_LONGEST_STEP = 0.5
"""The largest change of u from one run to the next, over its amplitude."""
_RAMP = 0.3
"""The periods from one plateau to the next."""
_GROWTH = 3
"""A run is at most so many times as long as all before it, since the cycle may still move."""
_MARGIN = 0.75
"""Runs are made long enough for noise to take this share of the tolerance."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Plateaus of periodic forcing at one frequency, joined by smooth ramps."""

    frequency: float
    u: Complexes
    """[plateaus, harmonics], the cycle first."""
    settling: float
    """The time in s that each plateau lasts before it is measured."""
    periods: tuple[int, ...] = (FEWEST_PERIODS, FEWEST_PERIODS)
    """How many periods of each are measured."""
    periods_needed: float = 0.0
    """How many more periods the noise calls for in all, in this run and later ones."""

    @classmethod
    def first(cls, frequency: float, u: Complexes, settling: float) -> "Plan":
        return cls(frequency, np.outer([1, _FIRST_NEIGHBOUR], in_phase(u, u)), settling)

    @classmethod
    def after(cls, cycle: CorrectedCycle, settling: float, tolerance: float) -> "Plan":
        observations = cycle.flame.discrepancy.observations
        centre = _within_reach(cycle)
        if not cycle.exists:
            return cls.first(cycle.orbit.frequency, centre, settling)
        u = centre + np.array([np.zeros_like(centre), *_offsets(cycle, tolerance)])
        done = sum(each.periods for each in observations)
        resolved = np.arange(u.shape[1]) <= min(each.resolved for each in observations)
        noise = sum(each.periods * each.variance for each in observations) * resolved / done
        allowed = _MARGIN**2 * (tolerance**2 - NUMERICAL_ERROR**2)
        needed = cycle.half_widths(noise)[1] ** 2 / allowed
        # Earlier runs lay beside the cycle, and count only as far as they narrowed its interval.
        needed *= max(0.0, 1 - allowed / (cycle.half_widths(cycle.variance)[1] ** 2 + 1e-30))
        each = ceil(min(needed, _GROWTH * done) / len(u))
        periods = max(each, FEWEST_PERIODS), *[max(each, FEWEST_PERIODS - 1)] * (len(u) - 1)
        return cls(cycle.orbit.frequency, in_phase(u, u), settling, periods, needed)

    def excitation(self) -> tuple[Reals, Reals]:
        """Time in s, and u, which starts from rest with a ramp of one period."""
        samples = max(128, 8 * (self.u.shape[1] - 1))
        holds = self.settling * self.frequency + np.array(self.periods) + 0.05
        ends = 1 - _RAMP + np.cumsum(_RAMP + holds)
        turns = np.arange(ceil(ends[-1] * samples) + 1) / samples
        u = smooth_step(turns) * waveform_at(self.u[0], 2 * np.pi * turns)
        for start, change in zip(ends, np.diff(self.u, axis=0), strict=False):
            u += smooth_step((turns - start) / _RAMP) * waveform_at(change, 2 * np.pi * turns)
        return turns / self.frequency, u


def _within_reach(cycle: CorrectedCycle) -> Complexes:
    """The cycle's u, or a step towards it from the nearest plateau that has been measured: far
    from those, a resonant harmonic can come out absurdly large."""
    u = in_phase(cycle.orbit.u[0], cycle.orbit.u[0])
    known = np.array([each.u for each in cycle.flame.discrepancy.observations])
    nearest = known[np.linalg.norm(known - u, axis=1).argmin()]
    step = np.linalg.norm(u - nearest) / abs(nearest[1])
    return np.asarray(nearest + (u - nearest) / max(1, step / _LONGEST_STEP))


def _offsets(cycle: CorrectedCycle, tolerance: float) -> Iterator[Complexes]:
    """Changes of u by one standard deviation along the principal axes of the cycle's uncertainty,
    for each axis along which the unknown slope of the model's error could matter."""
    deviations = np.sqrt(np.tile(cycle.variance / 2, 2))
    axes, lengths, _ = np.linalg.svd(
        deviations[:, None] * cycle.sensitivities[:, 2:], full_matrices=False
    )
    effect = cycle.half_widths(cycle.flame.discrepancy.prior * cycle.amplitude**2)[1]
    centre = in_phase(cycle.orbit.u[0], cycle.orbit.u[0])
    for axis, length in zip(axes.T[:_MOST_NEIGHBOURS], lengths, strict=False):
        if effect * length > tolerance / 2:
            u = cycle.moved(deviations * axis * min(1, _FURTHEST / length)).u[0]
            yield in_phase(u, u) - centre
