"""Settling the ports within one time step.

A port's q acts on u in the same instant, so each step solves u = free + D q(u). D q is extrapolated
from the steps before, and the ports are evaluated there. Most flames hardly feel the newest sample,
which makes that good enough; where it is not, Newton's method takes over.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from romflame._jit.calls import call_output
from romflame._jit.compile import inlined
from romflame.acoustics.model import FlamePort
from romflame.arrays import Integers, Reals
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.timedomain.step_program import Sums

TOLERANCE = 2e-5
"""The error left in q by the coupling, relative to the recent peak of u."""
MOST_TRIES = 40
_SLOPE_EVERY = 61  # steps; a prime, so as not to keep time with the oscillation

# A column per port. Its rows hold the last u tried and the model's q there, D q of the last four
# steps, the slope dq/du and the steepest seen, the recent peak of u, D's diagonal and row sum, the
# model's noise floor, and the factor on its q.
TRIED, GOT, _PAST, _SLOPE, _STEEPEST, _PEAK = 0, 1, 2, 6, 7, 8
_OWN_FEEDTHROUGH, _FEEDTHROUGH, _NOISE, STRENGTH, ROWS = range(9, 14)
_FREE_U, _U, _Q = range(3)  # the columns of `StepProgram.ports`


def kernels_of(models: Sequence[FlameModel], dt: float) -> list[Kernel]:
    """Ports with one model share one kernel, which lets the loop step them together."""
    prepared = {key: model.stepped(dt) for key, model in {id(m): m for m in models}.items()}
    return [prepared[id(model)] for model in models]


def coupling_at_rest(
    feedthrough: Reals, models: Sequence[FlameModel], flames: Sequence[FlamePort]
) -> Reals:
    coupling = np.zeros((ROWS, len(models)))
    coupling[_OWN_FEEDTHROUGH] = feedthrough.diagonal()
    coupling[_FEEDTHROUGH] = abs(feedthrough).sum(axis=1)
    coupling[_NOISE] = [model.traits.noise_floor for model in models]
    coupling[STRENGTH] = [port.strength for port in flames] + [1.0] * (len(models) - len(flames))
    return coupling


@inlined
def run_sums(sums: Sums, memory: Reals, position: Any, mask: Any) -> None:
    targets, ends, sources, coefficients = sums
    term = np.uint64(0)
    for row in range(len(targets)):
        total, end = 0.0, ends[row]
        while term < end:
            total += coefficients[term] * memory[(position + sources[term]) & mask]
            term += np.uint64(1)
        memory[(position + targets[row]) & mask] = total


@inlined
def predict(coupling: Reals, ports: Integers, memory: Reals, position: Any, mask: Any) -> None:
    """Set the first u to try. The caller then fills in each model's q there."""
    for i in range(len(ports)):
        u = memory[(position + ports[i, _FREE_U]) & mask]
        u += 4 * (coupling[_PAST, i] + coupling[_PAST + 2, i])
        u -= 6 * coupling[_PAST + 1, i] + coupling[_PAST + 3, i]
        coupling[TRIED, i], coupling[_PEAK, i] = u, max(0.999 * coupling[_PEAK, i], abs(u))


@inlined
def _probe_slope(coupling: Reals, i: int, handle: int) -> None:
    nudge = 1e-3 * coupling[_PEAK, i] + 1e3 * coupling[_NOISE, i] + 1e-30
    rise = call_output(handle, coupling[TRIED, i] + nudge) - coupling[GOT, i]
    coupling[_SLOPE, i] = coupling[STRENGTH, i] * rise / nudge
    coupling[_STEEPEST, i] = max(0.98 * coupling[_STEEPEST, i], abs(coupling[_SLOPE, i]))


@inlined
def _is_settled(coupling: Reals, i: int, u: float, tries: int) -> bool:
    steepest = coupling[_STEEPEST, i]
    # With strong feedthrough, extrapolation would amplify the small errors it leaves behind.
    if tries == 1 and steepest * coupling[_FEEDTHROUGH, i] > 0.05:
        return False
    allowed = TOLERANCE * max(coupling[_PEAK, i], abs(u)) + coupling[_NOISE, i]
    return not steepest * abs(u - coupling[TRIED, i]) > allowed


@inlined
def _try_again(coupling: Reals, i: int, handle: int, u: float) -> None:
    residual = u - coupling[TRIED, i]
    change = residual / (1 - coupling[_SLOPE, i] * coupling[_OWN_FEEDTHROUGH, i])
    coupling[TRIED, i] += change
    q = call_output(handle, coupling[TRIED, i])
    if abs(change) > 1e-5 * coupling[_PEAK, i] + 1e2 * coupling[_NOISE, i]:
        coupling[_SLOPE, i] = coupling[STRENGTH, i] * (q - coupling[GOT, i]) / change
        coupling[_STEEPEST, i] = max(coupling[_STEEPEST, i], abs(coupling[_SLOPE, i]))
    coupling[GOT, i] = q


@inlined
def settle(
    coupling: Reals,
    ports: Integers,
    handles: Any,
    coupled: Sums,
    memory: Reals,
    position: Any,
    mask: Any,
    step: int,
) -> int:
    """Add the ports' q to the memory. Returns the tries, which exceed MOST_TRIES on failure."""
    if step % _SLOPE_EVERY == 0:
        for i in range(len(ports)):
            _probe_slope(coupling, i, int(handles[i]))
    for tries in range(1, MOST_TRIES + 1):
        for i in range(len(ports)):
            memory[(position + ports[i, _Q]) & mask] = coupling[STRENGTH, i] * coupling[GOT, i]
        run_sums(coupled, memory, position, mask)
        settled = True
        for i in range(len(ports)):
            u = memory[(position + ports[i, _U]) & mask]
            if not _is_settled(coupling, i, u, tries):
                settled = False
                _try_again(coupling, i, int(handles[i]), u)
        if settled:
            return tries
    return MOST_TRIES + 1


@inlined
def commit(coupling: Reals, ports: Integers, memory: Reals, position: Any, mask: Any) -> None:
    """Remember D q, and leave each settled u in the row TRIED for the models to advance with."""
    for i in range(len(ports)):
        for age in range(3, 0, -1):
            coupling[_PAST + age, i] = coupling[_PAST + age - 1, i]
        coupling[TRIED, i] = u = memory[(position + ports[i, _U]) & mask]
        coupling[_PAST, i] = u - memory[(position + ports[i, _FREE_U]) & mask]
