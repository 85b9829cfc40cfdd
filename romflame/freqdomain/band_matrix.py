"""A sparse matrix that depends on s, solved at many s by elimination within its band."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from romflame._jit.compile import inlined, jit, without_allocation
from romflame.arrays import Complexes, Integers, Reals

ONE, RATE = 0, 1
"""The numbers of the factors 1 and s."""


class Entries(NamedTuple):
    """Each is a coefficient times one factor, and repeats add up.

    The factors are 1, s, then exp(-s delay - i shift angle) for each further pair of `delays` and
    `shifts`, and then values that are given with each s.
    """

    places: Integers
    """The row, the column and the factor of each."""
    coefficients: Complexes
    delays: Reals
    shifts: Reals

    def values(self, s: Complexes, angle: float, given: Complexes) -> Complexes:
        """[s, entries]"""
        factors = np.exp(-np.outer(s, self.delays) - 1j * angle * self.shifts)
        factors[:, RATE] = s
        return np.asarray(self.coefficients * np.hstack([factors, given])[:, self.places[:, 2]])

    def condensed(self) -> "Entries":
        """A smaller square matrix with the same determinant, up to a constant.

        Each row of constants is solved for its largest entry, once for all s.
        """
        rows = defaultdict[int, dict[tuple[int, int], complex]](lambda: defaultdict(complex))
        users = defaultdict[int, set[int]](set)
        for (i, j, factor), value in zip(self.places.tolist(), self.coefficients, strict=True):
            rows[i][j, factor] += value
            users[j].add(i)
        for i in [i for i, row in rows.items() if all(factor == ONE for _, factor in row)]:
            terms = {j: value for (j, _), value in rows[i].items() if value}
            if not terms:
                continue
            column = max(terms, key=lambda j: abs(terms[j]))
            pivot = terms.pop(column)
            del rows[i]
            for other in filter(rows.__contains__, users.pop(column)):
                for key in [key for key in rows[other] if key[0] == column]:
                    share = rows[other].pop(key) / pivot
                    for j, value in terms.items():
                        rows[other][j, key[1]] -= share * value
                        users[j].add(other)
        places = np.array([(i, *key) for i, row in enumerate(rows.values()) for key in row])
        places[:, 1] = np.searchsorted(sorted(users), places[:, 1])
        values = np.array([value for row in rows.values() for value in row.values()])
        return self._replace(places=places, coefficients=values)


class BandMatrix:
    """The columns from `size` on belong to inputs, for each of which the unknowns are solved."""

    def __init__(self, entries: Entries, size: int, inputs: int, reorder: bool) -> None:
        """A chain is banded as it is. To `reorder` gives any other graph a narrow band too."""
        self._size, self._inputs, places = size, inputs, entries.places.copy()
        self.rank = np.arange(size + inputs)
        """Where each column has gone."""
        inner = places[:, 1] < size
        if reorder:
            rows, self.rank[:size] = _narrow_order(places[inner, 0], places[inner, 1], size)
            places[:, 0], places[:, 1] = rows[places[:, 0]], self.rank[places[:, 1]]
        offsets = places[inner, 0] - places[inner, 1]
        self._below, self._above = max(int(offsets.max()), 0), max(-int(offsets.min()), 0)
        self._entries = entries._replace(places=places)

    @property
    def cost(self) -> int:
        """About the multiplications for one s."""
        reach = self._below + self._above + 1
        return self._size * reach * (self._below + 2 * self._inputs + 1)

    def prepared(self, reading: Complexes) -> tuple[int, Integers, Integers, Complexes]:
        """A [values, unknowns and inputs] matrix, as `solved` takes it."""
        rows, columns = np.ascontiguousarray(reading.nonzero())
        return len(reading), rows, self.rank[columns], reading[rows, columns]

    def solved(
        self,
        s: Complexes,
        angles: Reals,
        given: Complexes,
        reading: tuple[int, Integers, Integers, Complexes],
    ) -> tuple[Complexes, Complexes]:
        """The log of the determinant at each s, and [s, values, inputs] of the `reading`."""
        log_det = np.empty(len(s), complex)
        answers = np.empty((len(s), reading[0], self._inputs), complex)
        places, coefficients, delays, shifts = self._entries
        matrix = self._size, self._below, self._above, places, coefficients, delays, shifts
        _solve(s, angles, given, *matrix, *reading[1:], log_det, answers)
        return log_det, answers


def _narrow_order(rows: Integers, columns: Integers, size: int) -> tuple[Integers, Integers]:
    """The new place of each row and column, by Cuthill and McKee on the graph of both."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    ends = np.r_[rows, columns + size], np.r_[columns + size, rows]
    graph = csr_array((np.ones(len(ends[0])), ends), shape=(2 * size, 2 * size))
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    return np.argsort(order[order < size]), np.argsort(order[order >= size])


@jit
def _solve(
    s: Complexes,
    angles: Reals,
    given: Complexes,
    size: int,
    below: int,
    above: int,
    places: Integers,
    coefficients: Complexes,
    delays: Reals,
    shifts: Reals,
    read_rows: Integers,
    read_columns: Integers,
    read_weights: Complexes,
    log_det: Complexes,
    answers: Complexes,
) -> None:
    inputs = answers.shape[2]
    # band[i, below + j - i] holds M[i, j], with room above for the rows that pivoting swaps in.
    band = np.empty((size, 2 * below + above + 1), np.complex128)
    solution = np.empty((size + inputs, inputs), np.complex128)
    factors = np.empty(len(delays) + given.shape[1], np.complex128)
    for point in range(len(s)):
        factors[ONE], factors[RATE] = 1, s[point]
        for k in range(2, len(delays)):
            factors[k] = np.exp(-s[point] * delays[k] - 1j * (shifts[k] * angles[point]))
        for k in range(given.shape[1]):
            factors[len(delays) + k] = given[point, k]
        band.fill(0)
        solution.fill(0)
        for k in range(len(coefficients)):
            row, column = places[k, 0], places[k, 1]
            if column < size:
                band[row, below + column - row] += coefficients[k] * factors[places[k, 2]]
            else:
                solution[row, column - size] -= coefficients[k] * factors[places[k, 2]]
        log_det[point] = _eliminate(band, solution, below, below + above)
        for j in range(inputs):
            solution[size + j, j] = 1
        answers[point].fill(0)
        for k in range(len(read_weights)):
            for j in range(inputs):
                answers[point, read_rows[k], j] += read_weights[k] * solution[read_columns[k], j]


@inlined
def _size(value: complex) -> float:
    return abs(value.real) + abs(value.imag)


@without_allocation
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
