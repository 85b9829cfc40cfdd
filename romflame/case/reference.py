"""`[reference]`: what an experiment or another program found, to hold a prediction to."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from romflame.arrays import Reals
from romflame.errors import InputError, located
from romflame.io import Channel, Signal
from romflame.settings import NonNegative, Positive, Settings
from romflame.signals.classify import State
from romflame.signals.recorded import judge_record
from romflame.signals.resample import evenly_spaced


class Recording(Channel):
    """A measured or CFD signal, between two times that count from its first sample."""

    start: NonNegative = 0.0
    stop: Positive | None = None
    band: tuple[NonNegative, Positive] | None = None
    """The frequencies to keep, in Hz, so as to leave out a hum or a whine."""

    def samples(self, signal: Signal) -> tuple[Reals, float]:
        """The chosen part of the signal on an even grid, and its step."""
        elapsed = signal.time - signal.time[0]
        inside = slice(*np.searchsorted(elapsed, [self.start, self.stop or np.inf]))
        values, dt = signal.values[inside], signal.dt
        if len(values) < 64:
            raise InputError(
                f"expected at least 64 samples from {self.start:g} to {self.stop or elapsed[-1]:g} "
                f"s, found {len(values)}; the record is {elapsed[-1]:g} s long"
            )
        if not np.ptp(values):
            raise InputError(f"{signal.name!r} is constant at {values[0]:g}, expected a signal")
        if dt is None:
            values, dt = evenly_spaced(elapsed[inside], values)
        return (_within(values, dt, *self.band) if self.band else values), dt


def _within(values: Reals, dt: float, low: float, high: float) -> Reals:
    from scipy.signal import butter, sosfiltfilt

    if low >= min(high, 0.5 / dt):
        raise InputError(f"band: expected a lower end below {min(high, 0.5 / dt):g}, found {low:g}")
    for corner, kind in ((low, "highpass"), (high, "lowpass")):
        if 0 < corner < 0.5 / dt:
            padding = min(len(values) - 1, int(10 / (corner * dt)))
            values = sosfiltfilt(
                butter(6, corner, kind, fs=1 / dt, output="sos"), values, padlen=padding
            )
    return values


class Tolerances(Settings):
    """Relative, but for the growth rate's, which is in 1/s."""

    frequency: Positive = 0.02
    amplitude: Positive = 0.1
    harmonics: Positive = 0.3
    growth_rate: Positive = 5.0


class Reference(Settings):
    """What was measured on a rig, to which `run` and `compare` hold their result."""

    """The `[reference]` table: what was measured on the rig, to which a run is held."""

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

    @staticmethod
    def shown_by(
        state: State, frequency: float | None, harmonics: Sequence[float]
    ) -> dict[str, Any]:
        """The keys that the verdict on a record stands for."""
        if not harmonics:
            return {"state": state}
        return {"state": state, "frequency": frequency, "harmonics": tuple(harmonics[:3])}

    def filled_from(self, signal: Signal) -> Self:
        """With the verdict on the record in place of the values that are not stated."""
        window = self.record or Recording.model_construct()
        with located(window.path):
            values, dt = window.samples(signal)
        verdict, values, *_ = judge_record(values, dt)
        harmonics = verdict.harmonics([values], dt, 3)
        amplitudes = () if harmonics is None else abs(harmonics[0]).tolist()
        found = self.shown_by(verdict.state, verdict.frequency, amplitudes)
        stated = {key: getattr(self, key) for key in self.model_fields_set}
        return self.model_copy(update=found | stated)
