"""Flames and acoustics for another solver to drive, at its own and possibly varying step."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from math import ceil, inf, isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from romflame.acoustics.model import Sensor
from romflame.arrays import Reals
from romflame.case.combustor import Combustor, load_combustor
from romflame.case.load import FlameLike, load_flame
from romflame.case.schema import CaseLike
from romflame.errors import InputError
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.rate_adapter import PORTS, STEP, adapted
from romflame.settings import Overrides
from romflame.timedomain.acoustic_kernel import acoustic_kernel
from romflame.timedomain.simulation import MOST_DELAY_STEPS
from romflame.timedomain.sources import kick_duration

_LONGEST_STEP = 1e6  # in inner steps, each of which has to be taken


def _positive(name: str, value: float) -> float:
    if not 0 < value < inf:
        raise InputError(f"{name}: expected a positive number, found {value!r}")
    return float(value)


class _Stepper(ABC):
    """It starts at rest, at `time` 0. The model inside keeps its own step, `inner_dt`."""

    def __init__(self, kernel: Kernel, inner_dt: float, dt: float, *further: int) -> None:
        self.dt, self.inner_dt, self.time = dt, inner_dt, 0.0
        self._runner = Runner([adapted(kernel, inner_dt, dt, *further)])

    def _coming(self, dt: float | None) -> float:
        step = self.dt if dt is None else _positive("dt", dt)
        if step > _LONGEST_STEP * self.inner_dt:
            limit = _LONGEST_STEP * self.inner_dt
            raise InputError(f"dt: expected at most {limit:.3g} s, found {step:g}")
        self._runner.state[STEP] = step
        return step

    def save(self) -> Reals:
        """Return all that it remembers. Keep the array in a binary format, such as `np.save`'s."""
        return np.concatenate([[self.inner_dt, self.time], self._runner.state])

    def restore(self, state: ArrayLike) -> None:
        """Go back to what `save` returned, from a stepper that was made in the same way."""
        values, own = np.asarray(state), self._runner.state
        if values.dtype != float or values.shape != (2 + len(own),) or values[0] != self.inner_dt:
            raise InputError(
                f"expected the state of a stepper with the same model and dt: {2 + len(own)} "
                f"float64 values, the first {self.inner_dt:g}; found {values.size} {values.dtype} "
                f"values, starting with {values.ravel()[:1]}"
            )
        self.time, own[:] = float(values[1]), values[2:]

    @abstractmethod
    def _arguments(self) -> tuple[Any, ...]:
        """Those that make the same stepper again."""

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...], Reals]:
        # Compiled code is reached through addresses, so a copy has to be built anew.
        return type(self), self._arguments(), self.save()

    def __setstate__(self, state: Reals) -> None:
        self.restore(state)


class FlameStepper(_Stepper):
    """A flame model for another solver to drive: q = Q'/Q̄ for the u = u'/ū at each step's end.

    Parameters
    ----------
    flame
        Anything that `load_flame` takes.
    dt
        The usual step, in s. Each call may take another.
    max_frequency
        In Hz. A flame without a band of its own, such as n-tau, is silent above it, as in `run`.
    """

    def __init__(
        self, flame: CaseLike | FlameLike, dt: float, max_frequency: float | None = None
    ) -> None:
        self.model, self._max_frequency = load_flame(flame), max_frequency
        model, dt = self.model, _positive("dt", dt)
        if max_frequency is not None:
            model = model.within(_positive("max_frequency", max_frequency))
        # A flow solver's step can be far finer than the flame has any use for.
        traits, top = model.traits, model.traits.band or max_frequency
        enough = min(traits.dt or inf, 1 / (128 * top) if top else traits.memory / 16384)
        kernel = model.kernel(step := max(dt, enough))
        super().__init__(kernel, kernel.dt or step, dt)

    def _arguments(self) -> tuple[Any, ...]:
        return self.model, self.dt, self._max_frequency

    def output(self, u: float, dt: float | None = None) -> float:
        """Return q at `time` + `dt`, were this the u there. Nothing is committed."""
        self._coming(dt)
        return self._runner.output(u)

    def advance(self, u: float, dt: float | None = None) -> float:
        """Commit the step, and return the same q as `output`."""
        if not isfinite(u):
            raise InputError(f"u: expected a finite number, found {u} at t = {self.time:.6g} s")
        step = self._coming(dt)
        q = self._runner.output(u)
        self._runner.advance(u)
        self.time += step
        return q


class AcousticStepper(_Stepper):
    """The acoustics of a case for another solver, or a controller of your own, to drive.

    It takes its `inputs` at the end of each step, and returns its `outputs` there. The inputs are
    each flame's q, and then the velocity in m/s of each loudspeaker with `input = "external"`. The
    outputs are each flame's u, and then each probe. Tones, dampers and the case's own controllers
    act as in `run`. There is neither kick nor noise.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, a `Case` or a `Combustor`.
    dt
        The usual step, in s. Each call may take another.
    overrides
        New values by dotted key.
    flames
        If true, the case's flame models run inside, and their q are no inputs.
    """

    def __init__(
        self,
        case: CaseLike | Combustor,
        dt: float,
        overrides: Overrides | None = None,
        flames: bool = False,
    ) -> None:
        if not (isinstance(case, Combustor) or flames):
            overrides = {**(overrides or {}), "acoustics.flame_response": False}
        self._combustor, dt = load_combustor(case, None, overrides), _positive("dt", dt)
        self._acoustics = acoustics = self._combustor.acoustics
        self._flames = flames
        driven = {} if flames else {f"{port.name}.q": port.q for port in acoustics.flames}
        driven |= acoustics.controls
        read = [Sensor(f"{port.name}.u", port.u, "1") for port in acoustics.flames]
        read += [sensor for sensor in acoustics.sensors if sensor.probe]
        self.inputs, self.outputs = tuple(driven), tuple(sensor.name for sensor in read)
        period = 1 / acoustics.max_frequency
        inner_dt = max(dt / ceil(24 * dt / period), period / 48)
        if max(each.delay for each in acoustics.system.equations) > MOST_DELAY_STEPS * inner_dt:
            raise InputError(f"expected delays of at most {MOST_DELAY_STEPS * inner_dt:.3g} s")
        given = len(self.inputs) + len(acoustics.tones)
        inside = replace(acoustics, flames=acoustics.flames * flames, sensors=tuple(read))
        models = self._combustor.models[len(acoustics.flames) - len(inside.flames) :]
        signals = [*driven.values(), *(tone.signal for tone in acoustics.tones)]
        kernel = acoustic_kernel(inside, models, signals, inner_dt)
        super().__init__(kernel, inner_dt, dt, given, len(self.outputs))
        ports = self._runner.state[PORTS : PORTS + given + len(self.outputs)]
        self._q, self._tones, self._answers = np.split(ports, [len(self.inputs), given])

    def _arguments(self) -> tuple[Any, ...]:
        return self._combustor, self.dt, None, self._flames

    def output(self, q: ArrayLike = (), dt: float | None = None) -> Reals:
        """Return the `outputs` at `time` + `dt` for these `inputs` there, and commit nothing."""
        values, step = np.asarray(q, float), self._coming(dt)
        if values.size != len(self.inputs):
            raise InputError(f"q: expected a value for each of {self.inputs}, found {values.size}")
        self._q[:] = values.ravel()
        for i, tone in enumerate(self._acoustics.tones):
            self._tones[i] = tone.at(np.array(self.time + step), kick_duration(self._acoustics) / 2)
        self._runner.output(0.0)
        return self._answers.copy()

    def advance(self, q: ArrayLike = (), dt: float | None = None) -> Reals:
        """Commit the step, and return the same values as `output`."""
        answers = self.output(q, dt)
        if not isfinite(sum(self._q.tolist())):
            raise InputError(f"q: expected finite numbers, found {q!r} at t = {self.time:.6g} s")
        self._runner.advance(0.0)
        self.time += float(self._runner.state[STEP])
        return answers
