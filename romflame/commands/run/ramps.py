"""When a ramp makes a combustor unstable or stable, and how much later the oscillation follows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from romflame.arrays import Reals
from romflame.case.combustor import Combustor
from romflame.case.ramp import damping_at, ramped
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.linear_stability import NEUTRAL
from romflame.page.tables import Table
from romflame.results.result import Record

_LOOKS = 6  # along each ramp
_DEPTH = 10.0  # in 1/s; a decay that is faster counts as this


class Transition(Record):
    """A ramp crosses the linear stability limit, and the oscillation follows."""

    time: float
    """When the leading eigenvalue crosses the imaginary axis, in s."""
    values: tuple[float, ...]
    """Of each ramp at that time."""
    frequency: float
    """Of that eigenvalue, in Hz."""
    threshold: float
    """The amplitude from which the oscillation counts as present."""
    observed_time: float | None = None
    """When the amplitude passes the threshold, in s, if it does."""
    observed_values: tuple[float, ...] | None = None
    """Of each ramp at that time."""
    delay: float | None = None
    """`observed_time` less `time`, in s."""

    def sentence(self, linear: str, observed: str) -> str:
        """Return it in words, given what rest becomes and what the amplitude does."""
        text = f"Rest becomes {linear} at {self.time:.4g} s, with the ramp at {self.values[0]:.4g}"
        if self.delay is None:
            return f"{text}."
        when = f"{abs(self.delay):.3g} s {'later' if self.delay >= 0 else 'earlier'}"
        return f"{text}; the amplitude {observed} {self.threshold:.3g} {when}."


def transition_tables(named: Mapping[str, Transition | None]) -> list[Table]:
    columns = "", "linear (s)", "ramp", "frequency (Hz)", "observed (s)", "ramp then", "delay (s)"
    rows = [
        (name, t.time, t.values, t.frequency, t.observed_time, t.observed_values, t.delay)
        for name, t in named.items()
        if t
    ]
    return [Table("Along the ramp", columns, rows)] if rows else []


def transitions(combustor: Combustor, time: Reals, envelope: Reals) -> dict[str, Transition]:
    """The first `onset` and the last `extinction`, given the run's amplitude over time."""
    ramps, found = combustor.case.run.ramps, {}
    given = [ramp.threshold for ramp in ramps if ramp.threshold]
    threshold = given[0] if given else 0.1 * float(envelope.max(initial=0))
    above, peak = envelope >= threshold, int(envelope.argmax()) if len(envelope) else 0

    def values(at: float) -> tuple[float, ...]:
        return tuple(float(ramp.at(np.array(at))) for ramp in ramps)

    for name, (at, frequency) in _crossings(combustor).items():
        found[name] = Transition(
            time=at, values=values(at), frequency=frequency, threshold=threshold
        )
        rises = np.flatnonzero(~above[:peak] & above[1 : peak + 1])
        falls = np.flatnonzero(above[:-1] & ~above[1:]) if not above[-1:].any() else rises[:0]
        for last in (rises if name == "onset" else falls)[-1:]:
            first, second = np.log(envelope[last : last + 2] / threshold + 1e-300)
            seen = float(time[last] + (time[last + 1] - time[last]) * first / (first - second))
            observed = {"observed_time": seen, "observed_values": values(seen), "delay": seen - at}
            found[name] = found[name].model_copy(update=observed)
    return found


def _crossings(combustor: Combustor) -> dict[str, tuple[float, float]]:
    """The time and the frequency of each, with the ramps held still at every instant."""
    from scipy.optimize import brentq

    acoustics, ramps = combustor.acoustics, combustor.case.run.ramps
    final = float(damping_at(ramps, np.array([np.inf]))[0])

    @cache
    def leader(time: float) -> complex:
        frozen = replace(combustor, acoustics=ramped(acoustics, ramps, time, final))
        roots = LinearLoop.of(frozen).growing(acoustics.max_frequency, -_DEPTH)
        roots = roots[(roots.imag > 0) | (roots.real > 1e-4)]
        roots = np.append(roots - NEUTRAL * roots.imag / (2 * np.pi), -_DEPTH)
        return complex(roots[roots.real.argmax()])

    times = np.unique([np.linspace(ramp.start, ramp.stop, _LOOKS) for ramp in ramps]).tolist()
    found: dict[str, tuple[float, float]] = {}
    for early, late in pairwise(times):
        grows = leader(late).real > 0
        if grows != (leader(early).real > 0) and not (grows and "onset" in found):
            at = brentq(lambda t: leader(t).real, early, late, xtol=1e-5 * (late - early))
            found["onset" if grows else "extinction"] = at, leader(at).imag / (2 * np.pi)
    return found
