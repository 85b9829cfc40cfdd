"""One time step of the acoustics as a straight list of sums, for the compiled loop to run.

The first part gives every signal as it would be if no port had an output q in this step. The
second adds those q, and may be run several times while the loop settles the coupling.
Signals that act on each other within a step, as in short ducts, are solved by a sparse
elimination whose substitutions become sums like any other.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.model import Acoustics
from romflame.arrays import Integers, Reals
from romflame.errors import InputError
from romflame.timedomain.discretise import Difference, differences

Sum = dict[Hashable, float]
"""Coefficients of samples (signal, steps ago) and of intermediate values (label, index)."""


_FAINT = 1e-10
"""Around a ring of short ducts, every q reaches every signal at once, but ever more faintly."""


class Sums(NamedTuple):
    """memory[targets[i]] = Σ coefficients × memory[sources], over the terms up to ends[i]."""

    targets: Integers
    ends: Integers
    sources: Integers
    coefficients: Reals


@dataclass(frozen=True)
class StepProgram:
    """Places are offsets from a position that moves back by one each step, around a ring.

    So a signal's older samples simply follow its newest, and nothing is ever copied.
    """

    free: Sums
    coupled: Sums
    histories: dict[int, tuple[int, int]]
    """The place and the number of samples kept, by signal."""
    size: int
    ports: Integers
    """A row for each port: the places of its u before q is added, of its u, and of its q."""
    outputs: Integers
    """The places of each flame's u, then of each flame's q, then of the sensors."""
    feedthrough: Reals
    """How each u answers each q within the step."""


def compile_step(acoustics: Acoustics, dt: float, inputs: Sequence[int]) -> StepProgram:
    """`inputs` are the signals other than q that the loop will set."""
    q = [port.q for port in acoustics.ports]
    column = {signal: j for j, signal in enumerate(q)}
    unknowns = acoustics.system.unknowns
    rows = differences(acoustics.system, dt)
    free, answers = _solved(rows, unknowns, q)

    def present(value: Fluctuation) -> tuple[Sum, Reals]:
        without_q: Sum = {}
        on_q = np.zeros(len(q))
        for signal, coefficient in value.terms.items():
            if signal in answers:
                without_q["free", signal] = coefficient
                on_q = on_q + coefficient * answers[signal]
            elif signal in column:
                on_q[column[signal]] += coefficient
            else:
                without_q[signal, 0] = coefficient
        return without_q, on_q

    def with_q(without_q: Sum, on_q: Reals) -> Sum:
        felt = abs(on_q) > max(_FAINT * abs(on_q).max(initial=0), 1e-18)
        return without_q | {(q[i], 0): on_q[i] for i in np.flatnonzero(felt)}

    lags = dict.fromkeys([*q, *inputs], 0)
    for signal, lag in (sample for row in rows for sample in row if sample[1]):
        lags[signal] = max(lag, lags.get(signal, 0))
    ports = [present(port.u) for port in acoustics.ports]
    free |= {("free u", i): without_q for i, (without_q, _) in enumerate(ports)}
    coupled: dict[Hashable, Sum] = {
        (z, 0): with_q({("free", z): 1.0}, answers[z]) for z in unknowns if z in lags
    }
    coupled |= {("u", i): with_q({("free u", i): 1.0}, on_q) for i, (_, on_q) in enumerate(ports)}
    for i, sensor in enumerate(acoustics.sensors):
        coupled["sensor", i] = with_q(*present(sensor.signal))
    free_u = [("free u", i) for i in range(len(q))]
    _shorten(free, coupled, kept=set(free_u))

    places, size = _places(lags, [*free, *coupled])
    flames = range(len(acoustics.flames))
    outputs = [("u", i) for i in flames] + [(q[i], 0) for i in flames]
    outputs += [("sensor", i) for i in range(len(acoustics.sensors))]
    of_ports = [(("free u", i), ("u", i), (signal, 0)) for i, signal in enumerate(q)]
    return StepProgram(
        free=_as_arrays(free, places),
        coupled=_as_arrays(coupled, places),
        histories={signal: (places[signal, 0], lag + 1) for signal, lag in lags.items()},
        size=size,
        ports=np.array([places[key] for each in of_ports for key in each], np.uint64).reshape(
            -1, 3
        ),
        outputs=np.array([places[key] for key in outputs], np.uint64),
        feedthrough=np.array([on_q for _, on_q in ports]).reshape(len(q), len(q)),
    )


def _solved(
    rows: list[Difference], unknowns: Sequence[int], q: list[int]
) -> tuple[dict[Hashable, Sum], dict[int, Reals]]:
    """Sums that give each ("free", unknown), and how each unknown answers each q at once.

    This is Gaussian elimination with partial pivoting, in the order of the unknowns.
    """
    port = {signal: j for j, signal in enumerate(q)}
    rows_with: dict[int, set[int]] = {z: set() for z in unknowns}
    matrix, known = [dict[int, float]() for _ in rows], [Sum() for _ in rows]
    on_q = np.zeros((len(rows), len(q)))
    for i, row in enumerate(rows):
        for (signal, lag), coefficient in row.items():
            if not lag and signal in rows_with:
                matrix[i][signal] = coefficient
                rows_with[signal].add(i)
            elif not lag and signal in port:
                on_q[i, port[signal]] = -coefficient
            else:
                known[i][signal, lag] = -coefficient

    sums: dict[Hashable, Sum] = {}
    pivots = []
    for z in unknowns:
        size, i = max(((abs(matrix[k][z]), k) for k in rows_with[z]), default=(0, 0))
        if not size:
            raise InputError("the acoustics have no unique solution; check the ends")
        for signal in matrix[i]:
            rows_with[signal].remove(i)
        pivot = matrix[i].pop(z)
        pivots.append((z, i, pivot))
        sums["lower", i] = known[i]
        for k in rows_with[z]:
            if factor := matrix[k].pop(z) / pivot:
                known[k]["lower", i] = -factor
                on_q[k] -= factor * on_q[i]
                for signal, coefficient in matrix[i].items():
                    matrix[k][signal] = matrix[k].get(signal, 0.0) - factor * coefficient
                    rows_with[signal].add(k)

    answers: dict[int, Reals] = {}
    for z, i, pivot in reversed(pivots):
        later = {signal: -c / pivot for signal, c in matrix[i].items() if c}
        above: Sum = {("free", signal): c for signal, c in later.items()}
        sums["free", z] = above | {("lower", i): 1 / pivot}
        answers[z] = sum((c * answers[signal] for signal, c in later.items()), on_q[i] / pivot)
    return sums, answers


def _shorten(free: dict[Hashable, Sum], coupled: dict[Hashable, Sum], kept: set[Any]) -> None:
    """Drop the intermediate values that nothing needs, and fold in those not worth a place."""
    uses = Counter([*kept, *(source for terms in coupled.values() for source in terms)])
    for key in reversed(list(free)):
        if uses[key]:
            uses.update(free[key].keys())
        else:
            del free[key]
    folded: dict[Hashable, Sum] = {}
    for sums in (free, coupled):
        for key in list(sums):
            terms: Sum = defaultdict(float)
            for source, coefficient in sums[key].items():
                for inner, factor in folded.get(source, {source: 1.0}).items():
                    terms[inner] += coefficient * factor
            sums[key] = terms
            # A sum of its own costs about as much as three terms.
            cheap = (uses[key] - 1) * (len(terms) - 1) <= 3 and len(terms) <= 16
            if cheap and sums is free and key not in kept:
                folded[key] = free.pop(key)


def _places(lags: dict[int, int], targets: list[Hashable]) -> tuple[dict[Hashable, int], int]:
    samples = [(signal, lag) for signal, oldest in lags.items() for lag in range(oldest + 1)]
    places = {key: place for place, key in enumerate(dict.fromkeys([*samples, *targets]))}
    return places, 1 << len(places).bit_length()


def _as_arrays(sums: dict[Hashable, Sum], places: dict[Hashable, int]) -> Sums:
    # Unsigned, so that the compiled loop does not test each index for a negative value.
    return Sums(
        targets=np.array([places[key] for key in sums], np.uint64),
        ends=np.cumsum([len(terms) for terms in sums.values()], dtype=np.uint64),
        sources=np.array([places[key] for terms in sums.values() for key in terms], np.uint64),
        coefficients=np.array([c for terms in sums.values() for c in terms.values()], float),
    )
