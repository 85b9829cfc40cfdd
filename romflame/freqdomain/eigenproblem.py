"""The eigenvalues of acoustics that are coupled to linear flames."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from romflame.arrays import Complexes, Flags, Integers
from romflame.case.combustor import Combustor
from romflame.errors import InputError
from romflame.flame.interface import FlameModel
from romflame.freqdomain.contour_roots import Box, Roots
from romflame.freqdomain.system_matrix import AcousticResponse

_STEADY = 1e-3  # in 1/s


class Eigenvalues(NamedTuple):
    """Eigenvalues, and the azimuthal order of each. That is 0 unless equal sectors decide it."""

    roots: Complexes
    orders: Integers

    def where(self, chosen: Flags | Integers) -> "Eigenvalues":
        return Eigenvalues(self.roots[chosen], self.orders[chosen])

    @classmethod
    def joined(cls, *parts: "Eigenvalues") -> "Eigenvalues":
        """By rising frequency."""
        roots, orders = map(np.concatenate, zip(*parts, strict=True))
        return cls(roots, orders).where(np.lexsort((-orders, roots.real, roots.imag)))


def each_once(
    change: Callable[[FlameModel], FlameModel], models: Sequence[FlameModel]
) -> list[FlameModel]:
    """A model that serves several ports stays one object, which is what marks sectors as equal."""
    changed = {key: change(model) for key, model in {id(m): m for m in models}.items()}
    return [changed[id(model)] for model in models]


@dataclass(frozen=True)
class LinearLoop:
    """Its eigenvalues are the zeros of det M(s) × det(I - H(s) F(s)) × Π (s - pole of F)."""

    acoustics: AcousticResponse
    flames: Sequence[FlameModel]
    laws: Sequence[FlameModel] | None = None
    """Those of the other ports, in place of their own."""

    @classmethod
    def of(cls, combustor: Combustor) -> Self:
        return cls(AcousticResponse.of(combustor.acoustics), combustor.flames)

    @property
    def models(self) -> list[FlameModel]:
        """One for each port."""
        return [*self.flames, *(self.laws or self.acoustics.laws)]

    @cached_property
    def by_order(self) -> dict[int, "LinearLoop"]:
        """If this is a ring of equal sectors, one sector for each azimuthal order; else nothing."""
        ring, count = self.acoustics, self.acoustics.sectors
        if not (ring.periodic and ring.order is None and self.laws is None):
            return {}
        own = self.flames[: len(self.flames) // count]
        if not all(map(operator.is_, self.flames, [*own] * count)):
            return {}
        orders = sorted(range(-((count - 1) // 2), count // 2 + 1), key=lambda m: (abs(m), -m))
        return {order: LinearLoop(ring.of_order(order), own) for order in orders}

    @cached_property
    def mirrored(self) -> bool:
        """Whether waves that spin either way have the same eigenvalues, as without swirl."""
        if -1 not in self.by_order:
            return True
        s = np.array([0.3 + 1.1j, 0.1 + 2.9j, 0.2 + 7.3j]) / self.sector_delay
        differences = [
            self.by_order[order].log_determinant(s) - self.by_order[-order].log_determinant(s)
            for order in {1, (self.acoustics.sectors + 2) // 4}
        ]
        return bool(abs(np.expm1(differences)).max() < 1e-9)

    def transfers(self, s: Complexes) -> Complexes:
        """[*s.shape, ports]"""
        models, values = self.models, dict[int, Complexes]()
        transfers = np.empty((*s.shape, len(models)), complex)
        for port, model in enumerate(models):
            if id(model) not in values:
                values[id(model)] = model.transfer(s)
            transfers[..., port] = values[id(model)]
        return transfers

    @cached_property
    def _poles(self) -> Complexes:
        return np.concatenate([[], *(model.poles for model in self.models)])

    def log_determinant(self, s: Complexes) -> Complexes:
        """The log of the function whose zeros are the eigenvalues, up to a constant."""
        with np.errstate(all="ignore"):
            log_det = self.acoustics.log_determinant(s, self.transfers(s))
            if len(self._poles):
                log_det = log_det + np.log(s[..., None] - self._poles).sum(axis=-1)
        return log_det

    def entries(self, s: Complexes) -> tuple[Integers, Integers, Complexes]:
        """The rows, the columns and the [s, entries] of the matrix that is singular at a root.

        Its rows are the acoustic equations, and then F u - q for each port.
        """
        return self.acoustics.entries(s, self.transfers(s))

    def answers_to_flames(self, s: Complexes) -> Complexes:
        """[s, flames, flames]: how each flame's u answers each q, with any controller at work."""
        answers, n = self.acoustics.at(s)[1], len(self.flames)
        fed = answers[:, :, n:] * self.transfers(s)[:, None, n:]
        inner = np.linalg.solve(np.eye(fed.shape[2]) - fed[:, n:], answers[:, n:, :n])
        return np.asarray(answers[:, :n, :n] + fed[:, :n] @ inner)

    @cached_property
    def _circulations(self) -> int:
        """How many eigenvalues are 0. Each loop without loss has one: a steady flow around it."""
        if not self.acoustics.is_graph or self.acoustics.min_frequency:
            return 0
        return Roots(self.log_determinant, 1.0).count(Box(-_STEADY * (1 + 1j), _STEADY * (1 + 1j)))

    def _roots(self, off_the_axis: bool = False) -> Roots:
        """Off the negative real axis, factors with zeros only there may be divided out. That
        saves following the phase of the hundreds that wall losses bring."""

        def divided(s: Complexes) -> Complexes:
            if off_the_axis:
                return np.asarray(self.log_determinant(s) - self.acoustics.log_relaxations(s))
            return self.log_determinant(s) - (self._circulations and self._circulations * np.log(s))

        return Roots(divided, np.pi / 2 / self.longest_delay)

    @cached_property
    def longest_delay(self) -> float:
        memories = sum(model.traits.delay or model.traits.memory for model in self.models)
        return max(self.acoustics.total_delay + memories, 1e-3)

    @property
    def sector_delay(self) -> float:
        """The same for one sector of a ring."""
        sectors = self.acoustics.sectors if self.acoustics.order is None else 1
        return max(self.longest_delay / sectors, 1e-3)

    def spectrum(
        self, frequencies: tuple[float, float], growth: tuple[float, float]
    ) -> Eigenvalues:
        """Every s = growth rate + 2πi frequency in the window, by rising frequency."""
        found: dict[int, Complexes] = {}
        for order, loop in (self.by_order or {0: self}).items():
            is_twin = order < 0 and self.mirrored
            found[order] = found[-order] if is_twin else loop._searched(frequencies, growth)
        return Eigenvalues.joined(*(Eigenvalues(s, np.full(len(s), m)) for m, s in found.items()))

    def eigenvalues(
        self, frequencies: tuple[float, float], growth: tuple[float, float]
    ) -> Complexes:
        """The same without their orders."""
        return self.spectrum(frequencies, growth).roots

    def _searched(self, frequencies: tuple[float, float], growth: tuple[float, float]) -> Complexes:
        if -growth[0] * self.longest_delay > 300 * max(
            len(self.flames), self.longest_delay / self.sector_delay
        ):
            raise InputError(
                f"max_growth: expected at most {300 / self.longest_delay:.4g} 1/s for the delays "
                f"of this case, found {-growth[0]:g}"
            )
        low, high = (2 * np.pi * frequency for frequency in frequencies)
        low = max(low, 2 * np.pi * self.acoustics.min_frequency)
        # The contour passes below the real axis, on which the modes that do not oscillate lie.
        bottom = low or -0.31 / self.longest_delay
        box = Box(complex(growth[0], bottom), complex(growth[1], high))
        roots = self._roots(off_the_axis=self.acoustics.min_frequency > 0).find(box)
        roots.imag[abs(roots.imag) < 1e-7 * high] = 0
        roots.real[abs(roots.real) < 1e-11 * high] = 0
        inside = (roots.imag >= low) & (roots.imag <= high)
        return np.asarray(roots[inside & (roots.real >= growth[0]) & (roots.real <= growth[1])])

    def of_the_rig(self, roots: Complexes) -> Complexes:
        """Without the roots that the tail of a fitted flame adds."""
        return roots[self.is_of_the_rig(roots)]

    def is_of_the_rig(self, roots: Complexes) -> Flags:
        """Whether each root stays when the tails of fitted flames go.

        A growing one always counts, since nothing has to be continued to find it.
        """
        rivals = each_once(lambda model: model.without_tail(), self.flames)
        if not len(roots) or all(map(operator.is_, rivals, self.flames)):
            return np.ones(len(roots), bool)
        reach = 0.25 * abs(roots.real) + 0.3 / self.sector_delay
        lowest = roots.real.min() - reach.max()
        top = (roots.imag + reach).max() / (2 * np.pi)
        others = replace(self, flames=rivals).eigenvalues((0, top), (lowest, reach.max()))
        kept = roots.real >= 0
        for other in others:
            distances = np.where(kept & (roots.real < 0), np.inf, abs(roots - other))
            nearest = distances.argmin()
            kept[nearest] |= distances[nearest] < reach[nearest]
        return kept

    def polished(self, roots: Complexes) -> Complexes:
        """The eigenvalue next to each of these; one that has none stays as it is."""
        search, reach = self._roots(), (2 + 2j) / self.longest_delay
        found = [search.polished(np.array([s]), Box(s - 8 * reach, s + 8 * reach)) for s in roots]
        return np.array(
            [s if z is None else z[0] for s, z in zip(roots, found, strict=True)], complex
        )

    def growing(self, max_frequency: float, faster_than: float = 0.0) -> Complexes:
        """The eigenvalues with any growth rate above a bound."""
        return self.growing_spectrum(max_frequency, faster_than).roots

    def growing_spectrum(self, max_frequency: float, faster_than: float = 0.0) -> Eigenvalues:
        """The same with their orders."""
        fastest = faster_than + max(2 * np.pi * max_frequency / 4, 20 / self.sector_delay)
        found = self.spectrum((0, max_frequency), (faster_than, fastest))
        return found.where(found.roots.real > faster_than)


def motions(loop: LinearLoop, roots: Complexes) -> Complexes:
    """[modes, unknowns and q], with independent motions for the modes that coincide."""
    firsts = np.flatnonzero(abs(np.diff(roots, prepend=np.inf)) > 1e-3)
    counts = np.diff(firsts, append=len(roots))
    each = map(loop.acoustics.null_vectors, roots[firsts], loop.transfers(roots[firsts]), counts)
    return np.hstack(list(each)).T
