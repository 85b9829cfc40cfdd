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

from romflame.signals.rational import StateSpace as StateSpace


@dataclass(frozen=True)
class Fluctuation:
    """A linear combination of signals, such as the pressure at one place.

    Fluctuations can be added and subtracted, and multiplied or divided by numbers.
    `Fluctuation()` is zero.
    """

    terms: Mapping[int, Any] = field(default_factory=dict)
    """The coefficient of each signal, by its number."""

    def __add__(self, other: "Fluctuation") -> "Fluctuation":
        return self.plus([other])

    def plus(self, others: Iterable["Fluctuation"]) -> "Fluctuation":
        """Return the sum with many others."""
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
        """The largest magnitude of a coefficient."""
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
    sector: int = 0


@dataclass(frozen=True)
class DelaySystem:
    equations: tuple[Equation, ...]
    """In the order of the unknowns that they are nearest to, which keeps the matrix banded."""
    unknowns: tuple[int, ...]
    sectors: tuple[int, ...]
    """The sector of a ring that each signal belongs to, by its number."""

    @property
    def has_only_states(self) -> bool:
        return all(equation.state is not None for equation in self.equations)

    def damped(self, rate: float) -> Self:
        """The system whose every mode decays faster by `rate`, in 1/s of amplitude."""

        def shifted(equation: Equation) -> Equation:
            right = equation.right * exp(-rate * equation.delay)
            if equation.state is not None:
                right -= Fluctuation({equation.state: rate})
            return replace(equation, right=right)

        return replace(self, equations=tuple(map(shifted, self.equations))) if rate else self


class SystemBuilder:
    """Collects the signals and equations of a combustor.

    Each signal is scaled so that it is of order one.
    """

    def __init__(self) -> None:
        self.sector = 0
        self._sectors: list[int] = []
        self._unknowns: list[int] = []
        self._equations: list[Equation] = []

    def input(self) -> int:
        """Return the number of a new signal that comes from outside."""
        self._sectors.append(self.sector)
        return len(self._sectors) - 1

    @property
    def surplus(self) -> int:
        """How many more equations there are than unknowns."""
        return len(self._equations) - len(self._unknowns)

    def _unknown(self) -> int:
        self._unknowns.append(self.input())
        return self._unknowns[-1]

    def unknown(self, size: float = 1.0) -> Fluctuation:
        """Return a new unknown of about this `size`. One more `require` must settle it."""
        return Fluctuation({self._unknown(): size})

    def require(self, zero: Fluctuation) -> None:
        """Add the equation that this fluctuation is zero."""
        self._equations.append(Equation(zero / (zero.size or 1), sector=self.sector))

    def held(self, value: Fluctuation) -> Fluctuation:
        """Return the same value as a single signal, to keep later expressions short."""
        if len(value.terms) <= 1:
            return value
        signal = self.unknown(value.size)
        self.require(signal - value)
        return signal

    def delayed(self, value: Fluctuation, delay: float) -> Fluctuation:
        """Return the value as it was `delay` seconds earlier."""
        if delay <= 0 or not value.terms:
            return value
        size = value.size
        leaving, arriving = self.held(value) / size, self._unknown()
        self._equations.append(Equation(leaving, delayed=arriving, delay=delay, sector=self.sector))
        return Fluctuation({arriving: size})

    def driven(
        self, system: StateSpace, inputs: list[Fluctuation], resonance: float = 0.0
    ) -> list[Fluctuation]:
        """Return the outputs y of x' = a x + b v and y = c x + d v, whose states x are added.

        Parameters
        ----------
        system
            The four matrices, with time in s. Scale the states to the size of the inputs.
        inputs
            A fluctuation for each v.
        resonance
            The frequency in Hz at which the states should be exact in discrete time, if any.
        """
        size = max((value.size for value in inputs), default=0) or 1.0
        states = [self._unknown() for _ in system.a]

        def mixed(on_states: Any, on_inputs: Any) -> Fluctuation:
            terms = {states[j]: float(on_states[j]) * size for j in on_states.nonzero()[0]}
            driven = (inputs[j] * float(on_inputs[j]) for j in on_inputs.nonzero()[0])
            return Fluctuation(terms).plus(driven)

        for state, a, b in zip(states, system.a, system.b, strict=True):
            rate = mixed(a, b) / size
            self._equations.append(Equation(rate, state, resonance=resonance, sector=self.sector))
        return list(map(mixed, system.c, system.d))

    def filtered(
        self, value: Fluctuation, system: StateSpace, delay: float = 0.0, resonance: float = 0.0
    ) -> Fluctuation:
        """Return the output of `driven` for one input, which arrives `delay` seconds later."""
        if not value.terms:
            return value
        arriving = self.delayed(value, delay)
        return self.driven(system, [self.held(arriving)], resonance)[0]

    def finished(self) -> DelaySystem:
        """Return the system. Elements never call this."""
        return DelaySystem(tuple(self._equations), tuple(self._unknowns), tuple(self._sectors))
