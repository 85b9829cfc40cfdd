"""The acoustics at any complex s: the determinant of their equations, and their answer to q."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from math import tau
from typing import Any, Protocol, Self
from weakref import WeakKeyDictionary

import numpy as np

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.model import Acoustics
from romflame.arrays import Complexes, Integers, Reals
from romflame.freqdomain.band_matrix import ONE, RATE, BandMatrix, Entries


class _InSector(Protocol):
    @property
    def sector(self) -> int: ...


class AcousticResponse:
    """M(s) z = B q, where M holds only constants, s and exp(-s τ), so det M has no poles.

    With an `order` m it is one sector of a ring of equal ones, in which every signal of sector j
    is that of sector 0 times exp(-2πi m j/N): a Bloch wave, which spins towards rising j.
    """

    def __init__(self, acoustics: Acoustics, order: int | None = None) -> None:
        self.order, self.sectors = order, acoustics.sectors or 1
        self.periodic, self.min_frequency = acoustics.periodic, acoustics.min_frequency
        self.is_graph = bool(acoustics.layout.junctions)
        self._acoustics = copy(acoustics)  # so that `of` does not keep the original alive
        self._equations = self.own(acoustics.system.equations)
        flames, devices = self.own(acoustics.flames), self.own(acoustics.devices)
        self.ports, self.flames = [*flames, *devices], len(flames)
        self.laws = [port.law for port in devices]
        self.strengths = np.array([port.strength for port in flames] + [1.0] * len(devices))
        self.total_delay = sum(equation.delay for equation in self._equations)

    @classmethod
    def of(cls, acoustics: Acoustics) -> "AcousticResponse":
        """One for all combustors that share these acoustics."""
        if acoustics not in _MADE:
            _MADE[acoustics] = cls(acoustics)
        return _MADE[acoustics]

    def own(self, parts: Sequence[Any]) -> list[Any]:
        """Those of the first sector, if this is one sector."""
        return [part for part in parts if self.order is None or not part.sector]

    def around(self, values: Complexes, parts: Sequence[_InSector], harmonic: Any = 1) -> Complexes:
        """From [own parts, ...] to all `parts`. Harmonic k of a cycle has k times its order."""
        if self.order is None:
            return values
        seen, local = defaultdict[int, int](int), []
        for part in parts:
            local.append(seen[part.sector])
            seen[part.sector] += 1
        sectors = np.reshape([part.sector for part in parts], (-1,) + (1,) * (values.ndim - 1))
        turns = np.exp(-1j * tau * self.order / self.sectors * sectors * harmonic)
        return np.asarray(values[local] * turns)

    @cached_property
    def _sector(self) -> Self:
        sector = type(self)(self._acoustics, order=0)
        _ = sector._open, sector._u, sector._relaxations, sector._closed  # for all orders to share
        return sector

    def of_order(self, order: int) -> Self:
        """One sector of this ring."""
        sector = copy(self._sector)
        sector.order = order
        return sector

    @cached_property
    def _columns(self) -> dict[int, tuple[int, int]]:
        """The column of each unknown and q, and how many sectors on from the first it lies."""
        system = self._acoustics.system
        unknowns = [z for z in system.unknowns if self.order is None or not system.sectors[z]]
        own = {z: (j, 0) for j, z in enumerate([*unknowns, *(port.q for port in self.ports)])}
        if self.order is None:
            return own
        # The sectors made their signals in the same order.
        by_sector = defaultdict[int, list[int]](list)
        for signal, sector in enumerate(system.sectors):
            by_sector[sector].append(signal)
        return own | {
            signal: (own[twin][0], sector)
            for sector in (1, self.sectors - 1)
            for signal, twin in zip(by_sector[sector], by_sector[0], strict=True)
            if twin in own
        }

    @property
    def size(self) -> int:
        return len(self._equations)

    def _known(self, value: Fluctuation) -> list[tuple[int, int, complex]]:
        """Its terms by column and sector, without the sources, which are silent here."""
        return [(*self._columns[z], c) for z, c in value.terms.items() if z in self._columns]

    @cached_property
    def _entries(self) -> Entries:
        factors = {(0.0, 0): ONE, (-1.0, 0): RATE}
        entries: list[tuple[int, int, int, complex]] = []
        for row, equation in enumerate(self._equations):
            for column, shift, coefficient in self._known(equation.right):
                factor = factors.setdefault((equation.delay, shift), len(factors))
                entries.append((row, column, factor, coefficient))
            if equation.state is not None:
                entries.append((row, self._columns[equation.state][0], RATE, -1))
            elif equation.delayed is not None:
                entries.append((row, self._columns[equation.delayed][0], ONE, -1))
        places = np.array([entry[:3] for entry in entries], np.int64)
        coefficients = np.array([entry[3] for entry in entries], complex)
        delays, shifts = np.ascontiguousarray(np.array(list(factors), float).T)
        return Entries(places, coefficients * self._weights[places[:, 1]], delays.clip(0), shifts)

    @cached_property
    def _weights(self) -> Complexes:
        return np.concatenate([np.ones(self.size, complex), self.strengths])

    @cached_property
    def _open(self) -> BandMatrix:
        return BandMatrix(self._entries, self.size, len(self.ports), reorder=self.is_graph)

    @cached_property
    def _relaxations(self) -> tuple[Reals, Integers]:
        """The rates at which states would decay by themselves, and how many have each."""
        rates = [e.right.terms.get(e.state, 0) for e in self._equations if e.state is not None]
        # Rates that are nearly equal turn the phase nearly alike.
        decays = np.exp(np.log([-rate for rate in np.real(rates) if rate < 0]).round(1))
        return np.unique(decays, return_counts=True)

    def log_relaxations(self, s: Complexes) -> Complexes:
        """The log of a product close to det M, whose zeros all lie on the negative real axis."""
        rates, counts = self._relaxations
        return np.asarray(np.log(s[..., None] + rates) @ counts)

    def reading(self, values: Sequence[Fluctuation]) -> Complexes:
        """The matrix that gives these values from the unknowns followed by the ports' q."""
        matrix = np.zeros((len(values), self.size + len(self.ports)), complex)
        for row, value in enumerate(values):
            for column, _, coefficient in self._known(value):
                matrix[row, column] = coefficient
        return matrix * self._weights

    @cached_property
    def u_reading(self) -> Complexes:
        return self.reading([port.u for port in self.ports])

    @cached_property
    def _u(self) -> tuple[int, Integers, Integers, Complexes]:
        return self._open.prepared(self.u_reading)

    def _angles(self, s: Complexes, order: Any = None) -> Any:
        angles = np.empty(s.shape)
        angles[...] = tau / self.sectors * ((self.order or 0) if order is None else order)
        return angles.ravel()

    def at(
        self, s: Complexes, reading: Complexes | None = None, order: Any = None
    ) -> tuple[Complexes, Complexes]:
        """log det M, and [*s.shape, values, ports]: how each u, or each value, answers q.

        A sector takes its own order, unless one is given for each s.
        """
        if self.periodic and self.order is None and reading is None:
            return self._from_the_orders(s)
        wanted = self._u if reading is None else self._open.prepared(reading)
        flat = np.array(s, complex).ravel()
        nothing = np.empty((len(flat), 0), complex)
        log_det, answers = self._open.solved(flat, self._angles(s, order), nothing, wanted)
        return log_det.reshape(s.shape), answers.reshape(*s.shape, *answers.shape[1:])

    def _from_the_orders(self, s: Complexes) -> tuple[Complexes, Complexes]:
        """H of a whole ring is circulant: the Fourier transform of one sector's over the orders."""
        sector, orders = self._sector, np.arange(self.sectors)
        log_det, answers = sector.at(s[..., None].repeat(self.sectors, -1), order=orders)
        by_distance = np.fft.fft(answers, axis=-3) / self.sectors
        places = np.array([port.sector for port in self.ports], int)
        own = np.arange(len(self.ports)) - places * sector.flames
        own[self.flames :] = sector.flames + np.arange(len(self.laws)) % max(len(sector.laws), 1)
        distances = (places[:, None] - places) % self.sectors
        return log_det.sum(axis=-1), by_distance[..., distances, own[:, None], own]

    def at_harmonics(
        self, frequency: Any, count: int, reading: Complexes | None = None
    ) -> tuple[Complexes, Complexes]:
        """The same for [frequencies, harmonics from the mean on] of a cycle."""
        s = 1j * tau * np.outer(frequency, np.arange(count))
        s[:, 0] = 1e-4  # a closed volume has no answer to a steady source at s = 0 itself
        return self.at(s, reading, (self.order or 0) * np.arange(count))

    def field(self, s: complex, q: Complexes) -> Complexes:
        """Every unknown, and then each port's q as the acoustics feel it."""
        whole = np.arange(self.size + len(self.ports))
        everything = len(whole), whole, self._open.rank, self._weights
        rate, nothing = np.array([s], complex), np.empty((1, 0), complex)
        return np.asarray(
            self._open.solved(rate, self._angles(rate), nothing, everything)[1][0] @ q
        )

    @cached_property
    def _coupled(self) -> Entries:
        """With a further row for each port: its transfer function × u - q."""
        entries, own = self._entries, np.arange(len(self.ports))
        ports, columns = self.u_reading.nonzero()
        reading = np.c_[self.size + ports, columns, len(entries.delays) + ports]
        outputs = np.c_[self.size + own, self.size + own, np.full(len(own), ONE)]
        coefficients = entries.coefficients, self.u_reading[ports, columns], -np.ones(len(own))
        places = np.vstack([entries.places, reading, outputs])
        return entries._replace(places=places, coefficients=np.concatenate(coefficients))

    @cached_property
    def _closed(self) -> BandMatrix | None:
        """Many ports are cheaper as rows of the band than as inputs, unless they fill it."""
        if len(self.ports) < 4:
            return None
        entries = self._coupled.condensed()
        matrix = BandMatrix(entries, int(entries.places[:, 0].max()) + 1, 0, reorder=True)
        return matrix if matrix.cost < self._open.cost + len(self.ports) ** 3 else None

    def log_determinant(self, s: Complexes, transfers: Complexes) -> Complexes:
        """log(det M × det(I - H F)), up to a constant, for the ports' [*s.shape, ports] of F."""
        if self._closed:
            flat, nothing = (
                np.array(s, complex).ravel(),
                self._closed.prepared(np.zeros((0, 0), complex)),
            )
            given = np.array(transfers.reshape(len(flat), -1), complex, order="C")
            return self._closed.solved(flat, self._angles(s), given, nothing)[0].reshape(s.shape)
        log_det, answers = self.at(s)
        if len(self.ports) == 1:
            return np.asarray(log_det + np.log(1 - answers[..., 0, 0] * transfers[..., 0]))
        sign, size = np.linalg.slogdet(np.eye(len(self.ports)) - answers * transfers[..., None, :])
        return np.asarray(log_det + size + np.log(sign))

    def entries(self, s: Complexes, transfers: Complexes) -> tuple[Integers, Integers, Complexes]:
        """The rows, the columns and the [s, entries] of the equations with the ports' below."""
        rows, columns, _ = self._coupled.places.T
        return (
            rows,
            columns,
            self._coupled.values(s, tau * (self.order or 0) / self.sectors, transfers),
        )

    def null_vectors(self, s: complex, transfers: Complexes, count: int) -> Complexes:
        """[unknowns and q, count]: the free motions at a root, where q = transfers × u."""
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        whole, beside = self.size + len(self.ports), np.array([s + 1e-9 * (abs(s) + 1)])
        rows, columns, values = self.entries(beside, transfers[None])
        lu = splu(csc_array((values[0], (rows, columns)), shape=(whole, whole)))
        vectors = np.random.default_rng(0).standard_normal((whole, count)).astype(complex)
        for _ in range(2):
            vectors = np.linalg.qr(lu.solve(vectors))[0]
        return vectors


_MADE = WeakKeyDictionary[Acoustics, AcousticResponse]()
