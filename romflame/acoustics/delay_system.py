"""Linear systems with delays, and the small algebra that elements write their equations in.

A system has unknowns and inputs, all called signals, and one equation per unknown:

    0 = Σ cⱼ zⱼ          algebraic
    x' = Σ cⱼ zⱼ         a state
    w(t) = c z(t - τ)    a delay

The time loop, `modes` and `cycles` see nothing else of a combustor's acoustics.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import exp
from typing import Any, Self

from romflame.signals.rational import StateSpace


@dataclass(frozen=True)
class Fluctuation:
    """A linear combination of signals: their coefficients, by number."""

    terms: Mapping[int, Any] = field(default_factory=dict)

    def __add__(self, other: "Fluctuation") -> "Fluctuation":
        return self.plus([other])

    def plus(self, others: Iterable["Fluctuation"]) -> "Fluctuation":
        terms = dict(self.terms)
        for other in others:
            for signal, coefficient in other.terms.items():
                terms[signal] = terms.get(signal, 0) + coefficient
        return Fluctuation({signal: value for signal, value in terms.items() if value})

    def __mul__(self, factor: complex) -> "Fluctuation":
        return Fluctuation({z: c * factor for z, c in self.terms.items()} if factor else {})

    __rmul__ = __mul__
    __array_ufunc__ = None  # so that a numpy number on the left defers to __rmul__

    def __sub__(self, other: "Fluctuation") -> "Fluctuation":
        return self + other * -1

    def __truediv__(self, divisor: complex) -> "Fluctuation":
        return self * (1 / divisor)

    @property
    def size(self) -> float:
        return max(map(abs, self.terms.values()), default=0.0)


@dataclass(frozen=True)
class Equation:
    """`right` equals zero, or the rate of `state`, or what `delayed` will be `delay` later."""

    right: Fluctuation
    state: int | None = None
    delayed: int | None = None
    delay: float = 0.0
    resonance: float = 0.0
    """For a state, the frequency in Hz at which its form in discrete time should be exact."""


@dataclass(frozen=True)
class DelaySystem:
    equations: tuple[Equation, ...]
    """In the order of the unknowns that they are nearest to, which keeps the matrix banded."""
    unknowns: tuple[int, ...]

    def damped(self, rate: float) -> Self:
        """The system whose every mode decays faster by `rate`, in 1/s of amplitude."""

        def shifted(equation: Equation) -> Equation:
            right = equation.right * exp(-rate * equation.delay)
            if equation.state is not None:
                right -= Fluctuation({equation.state: rate})
            return replace(equation, right=right)

        return replace(self, equations=tuple(map(shifted, self.equations))) if rate else self


class SystemBuilder:
    """Collects signals and equations. Each signal is scaled so that it is of order one."""

    def __init__(self) -> None:
        self._count = 0
        self._unknowns: list[int] = []
        self._equations: list[Equation] = []

    def input(self) -> int:
        """The number of a new signal that comes from outside."""
        self._count += 1
        return self._count - 1

    def _unknown(self) -> int:
        self._unknowns.append(self.input())
        return self._unknowns[-1]

    def unknown(self, size: float = 1.0) -> Fluctuation:
        """A new unknown of about this size. Some `require` must settle it."""
        return Fluctuation({self._unknown(): size})

    def require(self, zero: Fluctuation) -> None:
        self._equations.append(Equation(zero / zero.size))

    def held(self, value: Fluctuation) -> Fluctuation:
        """The same value as a single signal, to keep later expressions short."""
        if len(value.terms) <= 1:
            return value
        signal = self.unknown(value.size)
        self.require(signal - value)
        return signal

    def delayed(self, value: Fluctuation, delay: float) -> Fluctuation:
        if delay <= 0 or not value.terms:
            return value
        size = value.size
        leaving, arriving = self.held(value) / size, self._unknown()
        self._equations.append(Equation(leaving, delayed=arriving, delay=delay))
        return Fluctuation({arriving: size})

    def driven(
        self, system: StateSpace, inputs: list[Fluctuation], resonance: float = 0.0
    ) -> list[Fluctuation]:
        """The outputs of a state-space model with these inputs."""
        size = max((value.size for value in inputs), default=0) or 1.0
        states = [self._unknown() for _ in system.a]

        def mixed(on_states: Any, on_inputs: Any) -> Fluctuation:
            terms = {states[j]: float(on_states[j]) * size for j in on_states.nonzero()[0]}
            driven = (inputs[j] * float(on_inputs[j]) for j in on_inputs.nonzero()[0])
            return Fluctuation(terms).plus(driven)

        for state, a, b in zip(states, system.a, system.b, strict=True):
            self._equations.append(Equation(mixed(a, b) / size, state, resonance=resonance))
        return list(map(mixed, system.c, system.d))

    def filtered(
        self, value: Fluctuation, system: StateSpace, delay: float = 0.0, resonance: float = 0.0
    ) -> Fluctuation:
        """The output of a model with one input, which arrives `delay` later."""
        if not value.terms:
            return value
        arriving = self.delayed(value, delay)
        return self.driven(system, [self.held(arriving)], resonance)[0]

    def finished(self) -> DelaySystem:
        return DelaySystem(tuple(self._equations), tuple(self._unknowns))
