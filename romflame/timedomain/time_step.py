"""The time step of a run, from one tolerance.

The trapezoidal rule shifts a frequency f by the share (2π f dt)²/12. A system of states alone is
integrated exactly for a cubic input, which is off by the share 19 (2π f dt)⁴/720. The step keeps
that within `run.tolerance` at the highest frequency where a flame or a loudspeaker acts.
"""

from math import ceil, inf, pi, sqrt

import numpy as np

from romflame.case.combustor import Combustor
from romflame.errors import InputError

_FEWEST_STEPS = 4
"""To a period of `max_frequency`, so that the kick and its echoes are not aliased."""
_FULL_GAIN = 0.75
"""A flame without a band acts up to this share of `max_frequency`, above which the kick fades."""


def steps_per_period(tolerance: float) -> int:
    return round(2 * pi / sqrt(12 * tolerance))


def time_step(combustor: Combustor) -> float:
    settings, limit = combustor.case.run, combustor.acoustics.max_frequency
    if settings.dt:
        if settings.dt > 1 / (3 * limit):
            raise InputError(
                f"run.dt: expected at most {1 / (3 * limit):.3g} s, for waves up to {limit:.4g} "
                f"Hz, found {settings.dt:g}; lower run.max_frequency to take longer steps"
            )
        return settings.dt
    # A law without memory, such as a jet's loss, acts only where something else does.
    laws = [port.law for port in combustor.acoustics.devices if port.law.traits.memory]
    traits = [model.traits for model in (*combustor.flames, *laws)]
    longest = 1 / (_FEWEST_STEPS * limit)
    active = [each.band or inf for each in traits] or [inf]
    active += [tone.frequency for tone in combustor.acoustics.tones]
    steps: float = steps_per_period(settings.tolerance)
    if combustor.acoustics.system.has_only_states:
        steps = 2 * pi / (720 / 19 * settings.tolerance) ** 0.25
    step = 1 / (steps * min(max(active), _FULL_GAIN * limit))
    # Long ducts are far more accurate than that, but those shorter than a step are not.
    delays = np.array([equation.delay for equation in combustor.acoustics.system.equations])
    short = delays[delays < min(step, longest)].sum() / (delays.sum() or 1)
    step = min(longest, step / sqrt(1 + 8 * short))
    # Interpolating between two steps costs more accuracy than a flame's own step would.
    own = min((each.dt for each in traits if each.dt), default=inf)
    return own if own <= max(step, longest * 2 / 3) else step


def finer_step(dt: float, frequency: float, tolerance: float) -> float | None:
    """A whole fraction of `dt` that meets the tolerance at a frequency, if `dt` is far from it."""
    shortfall = steps_per_period(tolerance) * frequency * dt
    return dt / ceil(shortfall) if shortfall > 1.6 else None
