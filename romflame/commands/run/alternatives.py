"""What harmonic balance adds to a run: the rig's other outcomes, and whether its own lasts."""

from typing import NamedTuple, Self

import numpy as np

from romflame.commands.cycles import Cycle, described
from romflame.commands.modes import Mode, trusted_frequency
from romflame.commands.run.outcomes import distance
from romflame.commands.run.result import Alternative, RunResult
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.freqdomain.linear_stability import LinearStability
from romflame.freqdomain.same_mode import is_same_mode

_LARGEST = 5.0


class KnownCycles(NamedTuple):
    """The limit cycles of a rig, stable or not, by falling amplitude."""

    rest: LinearStability
    cycles: list[Cycle]
    omissions: list[str]

    @classmethod
    def around(cls, result: RunResult, rest: LinearStability) -> Self:
        """Up to a little beyond the flames' evidence, or beyond the run if that went further."""
        combustor, reached = rest.combustor, result.lasting.get("amplitude") or 0
        if combustor.linear or not combustor.flames:
            return cls(rest, [], [])
        known = min((model.traits.amplitude_range or (0, np.inf))[1] for model in combustor.flames)
        largest = float(np.clip(1.5 * max(known, reached), 0.1, _LARGEST))
        search = CycleSearch(rest, trusted_frequency(combustor), largest, thorough=False)
        found = (described(each, search)[0] for each in search.cycles())
        cycles = sorted(found, key=lambda c: -c.amplitude)
        return cls(rest, cycles, search.omissions if reached < largest else [])

    def invader(self, result: RunResult) -> Mode | None:
        """The mode that grows fastest on top of the cycle on which a run ended, if any does."""
        combustor = self.rest.combustor
        same = [cycle for cycle in self.cycles if distance(cycle, result) < 0.2]
        driven = combustor.disturbed or combustor.case.run.ramps
        if result.state != "limit_cycle" or driven or any(cycle.stable for cycle in same):
            return None
        modes = (mode for cycle in same for mode in cycle.growing_modes)
        return max(modes, key=lambda mode: mode.growth_rate, default=None)

    def alternatives(self, result: RunResult) -> tuple[Alternative, ...]:
        """Where the rig would settle after another disturbance."""
        combustor = self.rest.combustor
        if combustor.linear or not combustor.flames:
            return ()
        # A table knows only single tones, so it cannot rule out one cycle in favour of another.
        by_amplitude = any(model.traits.single_tone for model in combustor.flames)
        stable = [c for c in self.cycles if (c.slope < 0 if by_amplitude else c.stable)]
        if stable and result.state not in ("stable", "growing"):
            nearest = min(stable, key=lambda cycle: distance(cycle, result))
            stable = [c for c in stable if c is not nearest or distance(c, result) >= 1]
        others = [
            Alternative(
                state="limit_cycle",
                frequency=cycle.frequency,
                amplitude=cycle.amplitude,
                threshold=self._threshold(cycle),
                in_range=cycle.in_range,
                pattern=cycle.pattern,
            )
            for cycle in stable
        ]
        # Without a frequency, a run may have been taken over by a mode above run.max_frequency.
        unknown = result.state == "unsettled" and not result.frequency
        left_rest = result.state not in ("stable", "undetermined") and not unknown
        if left_rest and not len(self.rest.growing):
            others.append(Alternative(state="stable", in_range=not self.rest.doubts(stable=True)))
        return tuple(others)

    def _threshold(self, cycle: Cycle) -> float | None:
        """The amplitude of the largest unstable cycle of the same mode below it."""
        order = cycle.pattern and cycle.pattern.order
        period = self.rest.combustor.acoustics.slowest_period
        below = (c for c in self.cycles if c.slope > 0 and c.amplitude < cycle.amplitude)
        alike = (c for c in below if (c.pattern and c.pattern.order) == order)
        return max(
            (c.amplitude for c in alike if is_same_mode(c.frequency, cycle.frequency, period)),
            default=None,
        )
