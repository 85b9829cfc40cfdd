"""The test that every flame model must pass, for plugin authors to run on their own."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from math import ceil, isfinite, pi

import numpy as np

from romflame._jit.compile import interpreted
from romflame.arrays import Complexes, Reals
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.linearise import small_amplitude
from romflame.flame.periodic_forcing import settled_harmonics

_PLAIN_STEPS = 1500  # interpreted code is slow


def check_flame(
    model: FlameModel, *, amplitude: float | None = None, tolerance: float = 0.01
) -> None:
    """Test a flame model against the contract that every solver relies on.

    >>> check_flame(romflame.load_flame({"type": "n_tau", "n": 1, "tau": 0.002}))

    Parameters
    ----------
    model
        The model, as `load_flame` returns it.
    amplitude
        The peak of u that it is forced with. By default the middle of its range, or 0.5.
    tolerance
        How closely `transfer` and `periodic` must match the kernel, as a share of the largest q.

    Raises
    ------
    AssertionError
        It lists every way in which the model breaks the contract, and how to mend it.
    """
    if not isinstance(model, FlameModel):
        raise TypeError(f"expected a flame model, as load_flame returns, found {model!r:.80}")
    memory = model.traits.memory
    if not (isfinite(memory) and memory >= 0):
        raise AssertionError(f"traits.memory: expected seconds, 0 or more, found {memory}")
    trial = _Trial(
        model, amplitude or float(np.mean(model.traits.amplitude_range or 0.5)), tolerance
    )
    # Each stage relies on the one before: compiled code does not check its indices, and
    # comparisons mean nothing for a model that does not repeat itself.
    stages = (
        (trial.compiled_and_plain,),
        (trial.finite, trial.at_rest, trial.repeatable),
        (trial.pure, trial.causal, trial.picklable, trial.forgets),
        (trial.transfer, trial.periodic),
    )
    for stage in stages:
        if problems := [text for check in stage for text in check()]:
            lines = "".join(f"\n- {text}" for text in problems)
            raise AssertionError(f"{type(model).__name__} breaks the flame contract:{lines}")


def _plain(kernel: Kernel) -> Kernel:
    """The same kernel, interpreted. One that calls others can only do so compiled."""
    if kernel.parts:
        return replace(kernel, parts=tuple(map(_plain, kernel.parts)))
    return replace(kernel, output=interpreted(kernel.output), advance=interpreted(kernel.advance))


class _Trial:
    """Each check yields its complaints."""

    def __init__(self, model: FlameModel, amplitude: float, tolerance: float) -> None:
        self.model, self.traits = model, model.traits
        self.amplitude, self.tolerance = amplitude, tolerance
        low, top = self.traits.lowest_frequency, self.traits.band or 500.0
        self.frequency = low + (top - low) * np.array([0.07, 0.16, 0.29])
        self.dt = self.traits.dt or 1 / (64 * top)
        self.kernel = model.stepped(self.dt)
        self.settling = ceil(self.traits.memory / self.dt) + 16
        time = np.arange(min(2 * self.settling, 20_000) + 500) * self.dt
        self.u = amplitude * np.sin(2 * pi * np.outer(time, self.frequency)).mean(axis=1)

    def _drive(self, u: Reals) -> Reals:
        return Runner([self.kernel]).drive(u)

    def _gap(self, found: Reals | Complexes, expected: Reals | Complexes, share: float) -> str:
        """Empty if the two agree."""
        gap, size = abs(found - expected).max(), abs(expected).max()
        if gap <= share * size + 10 * self.traits.noise_floor + 1e-14:
            return ""
        return f"by {gap:.3g}, where q reaches {size:.3g}"

    def compiled_and_plain(self) -> Iterator[str]:
        u = self.u[:_PLAIN_STEPS]
        try:
            plain = Runner([_plain(self.kernel)]).drive(u)
        except IndexError as error:
            yield f"the kernel reads or writes outside its arrays; is state_size too small? {error}"
            return
        comparable = self.kernel.compiled and np.isfinite(plain).all()
        if comparable and (gap := self._gap(self._drive(u), plain, 1e-5)):
            yield (
                f"the compiled kernel and its py_func differ {gap}; compiled code freezes "
                "globals, and its cache misses changes to functions in other files"
            )

    def finite(self) -> Iterator[str]:
        if not np.isfinite(self._drive(self.u)).all():
            yield f"q is NaN or infinite for u of up to {self.amplitude:g}"

    def at_rest(self) -> Iterator[str]:
        q = abs(self._drive(np.zeros(len(self.u)))).max()
        if not q <= self.traits.noise_floor + 1e-15:
            yield (
                f"it is not at rest at zero: q reaches {q:.3g} for u = 0; take off the mean, and "
                "keep departures from rest in the state, which starts as zeros"
            )

    def repeatable(self) -> Iterator[str]:
        runner = Runner([self.kernel])
        first = runner.drive(self.u)
        runner.state[:] = 0
        if not np.array_equal(runner.drive(self.u), first, equal_nan=True):
            yield (
                "it is not repeatable: the same u from the same state gave another q; keep all "
                "that changes in the state, and nothing in the parameters or the model"
            )

    def pure(self) -> Iterator[str]:
        runner, u, q = Runner([self.kernel]), self.u[: 2 * _PLAIN_STEPS], []
        for value in u:
            runner.output(value + 0.3)
            q.append(runner.output(value))
            runner.output(value - 0.2)
            runner.advance(value)
        if gap := self._gap(np.array(q), self._drive(u), 1e-12):
            yield (
                f"output is not pure: trying other values of u changes q {gap}; only advance "
                "may commit a step, and with the u that it is given"
            )

    def causal(self) -> Iterator[str]:
        half = len(self.u) // 2
        other = np.append(self.u[:half], -self.u[half:])
        if gap := self._gap(
            self.model.drive(other, self.dt)[:half], self._drive(self.u)[:half], 1e-9
        ):
            yield f"drive is not causal, or not the kernel: before u changes, q differs {gap}"

    def picklable(self) -> Iterator[str]:
        try:
            copy = pickle.loads(pickle.dumps(self.model))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            yield (
                "it cannot be pickled, so sweeps cannot send it to other processes; hold arrays "
                f"and functions of a module, not lambdas or open files: {error}"
            )
            return
        if gap := self._gap(
            Runner([copy.stepped(self.dt)]).drive(self.u), self._drive(self.u), 1e-9
        ):
            yield f"a pickled copy gives another q, {gap}"

    def forgets(self) -> Iterator[str]:
        q = self._drive(np.append(self.u, np.zeros(self.settling + 200)))
        left = abs(q[-200:]).max()
        if left > self.tolerance * abs(q).max() + 10 * self.traits.noise_floor:
            yield (
                f"traits.memory is too short: {self.traits.memory:.3g} s after the forcing ends, "
                f"q is still {left:.3g}"
            )

    def transfer(self) -> Iterator[str]:
        """With growing sines, since `modes` needs it off the axis too."""
        rates = 2j * pi * self.frequency + min(self.frequency[0], 2 / (self.traits.memory + 1e-9))
        lead, kept = self.settling, ceil(1 / (self.frequency[0] * self.dt))
        waves = np.exp(np.outer(rates, np.arange(-lead - kept, 0) * self.dt))
        size = small_amplitude(self.traits.noise_floor)
        odd = [self._drive(size * wave) - self._drive(-size * wave) for wave in waves.real]
        expected = (self.model.transfer(rates)[:, None] * waves).real
        if gap := self._gap(
            expected[:, lead:], np.array(odd)[:, lead:] / (2 * size), self.tolerance
        ):
            yield (
                f"transfer differs from the kernel near rest {gap} per unit of u; signals go as "
                "exp(st), so a delay is exp(-s τ)"
            )

    def periodic(self) -> Iterator[str]:
        """At another step, which shows whether the kernel heeds the one it is given."""
        u = self.amplitude * np.array([[0, 1, 0, 0], [0, 0.6j, 0, 0], [0.05, 0.7, 0.2j, 0.05]])
        dt = 0.73 * self.dt
        kernel = self.model.stepped(dt)
        stepped = settled_harmonics(kernel, dt, self.frequency, u, self.settling * self.dt)
        if gap := self._gap(self.model.periodic(self.frequency, u, 128), stepped, self.tolerance):
            yield (
                f"periodic differs from the kernel at steps of {dt:.3g} s {gap}; a kernel that "
                "needs a step of its own must state it as Kernel.dt"
            )
