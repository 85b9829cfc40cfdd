"""`[reference]`: what an experiment or another program found, to hold a prediction to."""

from typing import Self

import numpy as np
from pydantic import model_validator

from romflame.arrays import Reals
from romflame.errors import InputError, located
from romflame.io import Channel, Signal
from romflame.settings import NonNegative, Positive, Settings
from romflame.signals.states import State
from romflame.signals.verdict import judge


class Recording(Channel):
    """A measured or CFD signal, between two times that count from its first sample."""

    start: NonNegative = 0.0
    stop: Positive | None = None


def even_samples(
    time: Reals, values: Reals, dt: float | None, start: float = 0.0, stop: float | None = None
) -> tuple[Reals, float]:
    """The values between `start` and `stop` on an even grid, and its step."""
    elapsed = time - time[0]
    inside = slice(*np.searchsorted(elapsed, [start, stop or np.inf]))
    if len(elapsed[inside]) < 64:
        raise InputError(
            f"expected at least 64 samples from {start:g} to {stop or elapsed[-1]:g} s, found "
            f"{len(elapsed[inside])}; the record is {elapsed[-1]:g} s long"
        )
    if dt is not None:
        return values[inside], dt
    from scipy.interpolate import CubicSpline

    elapsed = elapsed[inside]
    grid, step = np.linspace(elapsed[0], elapsed[-1], len(elapsed), retstep=True)
    return CubicSpline(elapsed, values[inside])(grid), float(step)


class Tolerances(Settings):
    """Relative, but for the growth rate's, which is in 1/s."""

    frequency: Positive = 0.02
    amplitude: Positive = 0.1
    harmonics: Positive = 0.3
    growth_rate: Positive = 5.0


class Reference(Settings):
    probe: str | None = None
    """The simulated signal that the amplitudes are of: "u" (the default), "q" or a probe."""
    state: State | None = None
    frequency: Positive | None = None
    amplitude: Positive | None = None
    harmonics: tuple[NonNegative, ...] = ()
    """Amplitudes, the fundamental first."""
    growth_rate: float | None = None
    record: Recording | None = None
    """A signal that gives whatever is not stated."""
    tolerance: Tolerances = Tolerances()

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set - {"probe", "tolerance"}:
            raise ValueError("expected a state, frequency, amplitude, harmonics or record")
        if self.record and not self.probe:
            raise ValueError("a record needs `probe`, the simulated signal to compare it with")
        return self

    def filled_from(self, signal: Signal) -> Self:
        """With the verdict on the record in place of the values that are not stated."""
        window = self.record or Recording.model_construct()
        with located(window.path):
            values, dt = even_samples(
                signal.time, signal.values, signal.dt, window.start, window.stop
            )
        verdict = judge(values, dt)
        found: dict[str, object] = {"state": verdict.state}
        if (harmonics := verdict.harmonics([values], dt, 3)) is not None:
            found |= {"frequency": verdict.frequency, "harmonics": tuple(abs(harmonics[0]))}
        stated = {key: getattr(self, key) for key in self.model_fields_set}
        return self.model_copy(update=found | stated)
