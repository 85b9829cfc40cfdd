"""The acoustics at any complex s: the determinant of their equations, and their answer to q."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from romflame._jit.compile import jit
from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.model import Acoustics
from romflame.arrays import Complexes, Integers, Reals


class AcousticResponse:
    """M(s) z = B q, where M holds only constants, s and exp(-s τ), so det M has no poles."""

    def __init__(self, acoustics: Acoustics) -> None:
        system = acoustics.system
        self._size = size = len(system.unknowns)
        self._column = {signal: j for j, signal in enumerate(system.unknowns)}
        self._column |= {port.q: size + j for j, port in enumerate(acoustics.flames)}
        self.flames = len(acoustics.flames)
        # Each entry is a coefficient times one factor: 1, s, or a delay's exp(-s τ).
        factors = {0.0: 0, -1.0: 1}
        entries: list[tuple[int, int, int, complex]] = []
        for row, equation in enumerate(system.equations):
            factor = factors.setdefault(equation.delay, len(factors))
            entries += [(row, j, factor, c) for j, c in self._known(equation.right)]
            if equation.state is not None:
                entries.append((row, self._column[equation.state], 1, -1))
            elif equation.delayed is not None:
                entries.append((row, self._column[equation.delayed], 0, -1))
        self._places = np.array([entry[:3] for entry in entries], np.int64)
        self._coefficients = np.array([entry[3] for entry in entries], complex)
        self._delays = np.array(list(factors))
        inner = self._places[self._places[:, 1] < size]
        offsets = inner[:, 0] - inner[:, 1]
        self._below, self._above = max(int(offsets.max()), 0), max(-int(offsets.min()), 0)
        rates = [e.right.terms.get(e.state, 0) for e in system.equations if e.state is not None]
        self.relaxations = np.array([rate for rate in np.real(rates) if rate < 0])
        """The rate at which each state would decay by itself."""
        self.min_frequency = acoustics.min_frequency
        self.total_delay = sum(equation.delay for equation in system.equations)
        self.u_reading = self.reading([port.u for port in acoustics.flames])

    def _known(self, value: Fluctuation) -> list[tuple[int, Any]]:
        """Its terms by column, without the sources, which are silent here."""
        return [(self._column[z], c) for z, c in value.terms.items() if z in self._column]

    def reading(self, values: Sequence[Fluctuation]) -> Complexes:
        """The matrix that gives these values from the unknowns followed by the flames' q."""
        matrix = np.zeros((len(values), self._size + self.flames), complex)
        for row, value in enumerate(values):
            for column, coefficient in self._known(value):
                matrix[row, column] = coefficient
        return matrix

    def at(self, s: Complexes, reading: Complexes | None = None) -> tuple[Complexes, Complexes]:
        """log det M, and [*s.shape, values, flames]: how each u, or each value, answers q."""
        reading = self.u_reading if reading is None else reading
        flat = np.array(s, complex).ravel()
        log_det = np.empty(len(flat), complex)
        answers = np.empty((len(flat), len(reading), self.flames), complex)
        rows, columns = np.ascontiguousarray(reading.nonzero())
        shape = self._size, self._below, self._above
        matrix = self._places, self._coefficients, self._delays
        _solve(flat, *shape, *matrix, rows, columns, reading[rows, columns], log_det, answers)
        return log_det.reshape(s.shape), answers.reshape(*s.shape, *answers.shape[1:])

    def null_vectors(self, s: complex, transfers: Complexes, count: int) -> Complexes:
        """[unknowns and q, count]: the free motions at a root, where q = transfers × u."""
        from scipy.sparse import coo_array, eye_array, vstack
        from scipy.sparse.linalg import splu

        whole, beside = self._size + self.flames, s + 1e-9 * (abs(s) + 1)
        factors = np.exp(-beside * self._delays.clip(0))
        factors[1] = beside
        values = self._coefficients * factors[self._places[:, 2]]
        acoustic = coo_array((values, self._places.T[:2]), shape=(self._size, whole))
        coupling = transfers[:, None] * self.u_reading - eye_array(self.flames, whole, k=self._size)
        lu = splu(vstack([acoustic, coo_array(coupling)], "csc"))
        vectors = np.random.default_rng(0).standard_normal((whole, count)).astype(complex)
        for _ in range(2):
            vectors = np.linalg.qr(lu.solve(vectors))[0]
        return vectors


@jit
def _solve(
    s: Complexes,
    size: int,
    below: int,
    above: int,
    places: Integers,
    coefficients: Complexes,
    delays: Reals,
    read_rows: Integers,
    read_columns: Integers,
    read_weights: Complexes,
    log_det: Complexes,
    answers: Complexes,
) -> None:
    flames = answers.shape[2]
    # band[i, below + j - i] holds M[i, j], with room above for the rows that pivoting swaps in.
    band = np.empty((size, 2 * below + above + 1), np.complex128)
    solution = np.empty((size + flames, flames), np.complex128)
    factors = np.empty(len(delays), np.complex128)
    for point in range(len(s)):
        factors[0], factors[1] = 1, s[point]
        for k in range(2, len(delays)):
            factors[k] = np.exp(-s[point] * delays[k])
        band.fill(0)
        solution.fill(0)
        for k in range(len(coefficients)):
            row, column = places[k, 0], places[k, 1]
            if column < size:
                band[row, below + column - row] += coefficients[k] * factors[places[k, 2]]
            else:
                solution[row, column - size] -= coefficients[k] * factors[places[k, 2]]
        log_det[point] = _eliminate(band, solution, below, below + above)
        for flame in range(flames):
            solution[size + flame, flame] = 1
        answers[point].fill(0)
        for k in range(len(read_weights)):
            for flame in range(flames):
                term = read_weights[k] * solution[read_columns[k], flame]
                answers[point, read_rows[k], flame] += term


@jit
def _size(value: complex) -> float:
    return abs(value.real) + abs(value.imag)


@jit
def _eliminate(band: Complexes, right: Complexes, below: int, reach: int) -> complex:
    """Gaussian elimination with row pivoting, in place. Returns the log of the determinant."""
    size, product, log_scale = len(band), 1 + 0j, 0.0
    for i in range(size):
        last, width = min(i + below, size - 1), min(reach, size - 1 - i) + 1
        best = i
        for row in range(i + 1, last + 1):
            if _size(band[row, below + i - row]) > _size(band[best, below + i - best]):
                best = row
        if best != i:
            product = -product
            for j in range(below, below + width):
                band[i, j], band[best, j + i - best] = band[best, j + i - best], band[i, j]
            for j in range(right.shape[1]):
                right[i, j], right[best, j] = right[best, j], right[i, j]
        pivot = band[i, below] if _size(band[i, below]) > 1e-150 else 1e-150 + 0j
        product *= pivot
        if not 1e-100 < _size(product) < 1e100:
            log_scale += np.log(_size(product))
            product *= 1 / _size(product)
        band[i, below] = inverse = pivot.conjugate() * (1 / (pivot.real**2 + pivot.imag**2))
        for row in range(i + 1, last + 1):
            share = band[row, below + i - row] * inverse
            if share != 0:
                for j in range(below + 1, below + width):
                    band[row, j + i - row] -= share * band[i, j]
                for j in range(right.shape[1]):
                    right[row, j] -= share * right[i, j]
    for i in range(size - 1, -1, -1):
        for j in range(right.shape[1]):
            total = right[i, j]
            for k in range(1, min(reach, size - 1 - i) + 1):
                total -= band[i, below + k] * right[i + k, j]
            right[i, j] = total * band[i, below]
    return complex(np.log(product) + log_scale)
