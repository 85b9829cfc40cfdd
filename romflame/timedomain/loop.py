"""The time loop. It is compiled once, for all acoustics and all flames.

Heat release acts on u in the same instant, so each step solves u = free + D q(u). The loop
extrapolates D q from the steps before and evaluates the flames there. Most flames hardly feel the
newest sample, which makes that good enough; where it is not, Newton's method takes over.
"""

from typing import Any, NamedTuple

import numpy as np

from romflame._jit.calls import call_advance, call_output
from romflame._jit.compile import inlined, jit
from romflame.arrays import Integers, Reals
from romflame.timedomain.step_program import Sums

TOLERANCE = 2e-5
"""The error left in q by the coupling, relative to the recent peak of u."""
_MOST_TRIES = 40
_SLOPE_EVERY = 61  # steps; a prime, so as not to keep time with the oscillation

# A row per flame: D q of the last four steps, the last u tried and its q, the slope dq/du and
# the steepest seen, the recent peak of u, D's diagonal and row sum, and the flame's noise floor.
_PAST, _TRIED, _GOT, _SLOPE, _STEEPEST, _PEAK = 0, 4, 5, 6, 7, 8
_OWN_FEEDTHROUGH, _FEEDTHROUGH, _NOISE = 9, 10, 11
STEPS, UNRESOLVED, EVALUATIONS = range(3)


class Loop(NamedTuple):
    free: Sums
    coupled: Sums
    inputs: Integers
    free_u: Integers
    outputs: Integers
    handles: Integers
    memory: Reals
    coupling: Reals
    counts: Integers


def coupling_at_rest(feedthrough: Reals, noise_floors: list[float]) -> Reals:
    coupling = np.zeros((len(feedthrough), _NOISE + 1))
    coupling[:, _OWN_FEEDTHROUGH] = feedthrough.diagonal()
    coupling[:, _FEEDTHROUGH] = abs(feedthrough).sum(axis=1)
    coupling[:, _NOISE] = noise_floors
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
def _first_try(coupling: Reals, i: int, handle: int, free_u: float, step: int) -> float:
    u = free_u + 4 * (coupling[i, _PAST] + coupling[i, _PAST + 2])
    u -= 6 * coupling[i, _PAST + 1] + coupling[i, _PAST + 3]
    q = call_output(handle, u)
    coupling[i, _TRIED], coupling[i, _GOT] = u, q
    coupling[i, _PEAK] = max(0.999 * coupling[i, _PEAK], abs(u))
    if step % _SLOPE_EVERY == 0:
        nudge = 1e-3 * coupling[i, _PEAK] + 1e3 * coupling[i, _NOISE] + 1e-30
        coupling[i, _SLOPE] = (call_output(handle, u + nudge) - q) / nudge
        coupling[i, _STEEPEST] = max(0.98 * coupling[i, _STEEPEST], abs(coupling[i, _SLOPE]))
    return q


@inlined
def _settled(coupling: Reals, i: int, u: float, tries: int) -> bool:
    steepest = coupling[i, _STEEPEST]
    # With strong feedthrough, extrapolation would amplify the small errors it leaves behind.
    if tries == 1 and steepest * coupling[i, _FEEDTHROUGH] > 0.05:
        return False
    allowed = TOLERANCE * max(coupling[i, _PEAK], abs(u)) + coupling[i, _NOISE]
    return not steepest * abs(u - coupling[i, _TRIED]) > allowed


@inlined
def _next_try(coupling: Reals, i: int, handle: int, u: float) -> float:
    miss = u - coupling[i, _TRIED]
    change = miss / (1 - coupling[i, _SLOPE] * coupling[i, _OWN_FEEDTHROUGH])
    coupling[i, _TRIED] += change
    q = call_output(handle, coupling[i, _TRIED])
    if abs(change) > 1e-5 * coupling[i, _PEAK] + 1e2 * coupling[i, _NOISE]:
        coupling[i, _SLOPE] = (q - coupling[i, _GOT]) / change
        coupling[i, _STEEPEST] = max(coupling[i, _STEEPEST], abs(coupling[i, _SLOPE]))
    coupling[i, _GOT] = q
    return q


@jit
def take_steps(
    loop: Loop, sources: Reals, read: int, record: Reals, write: int, steps: int, limit: float
) -> int:
    """Step with the `sources` from column `read` on, into the `record` from column `write` on.

    Returns the steps taken, which are fewer if a u or the first output passes `limit`.
    """
    free, coupled, inputs, free_u, outputs, handles, memory, coupling, counts = loop
    flames, mask = len(handles), np.uint64(len(memory) - 1)
    for n in range(steps):
        position = np.uint64(-counts[STEPS] - 1)
        for k in range(len(inputs)):
            memory[(position + inputs[k]) & mask] = sources[k, read + n]
        run_sums(free, memory, position, mask)
        for tries in range(1, _MOST_TRIES + 1):
            for i in range(flames):
                if tries == 1:
                    u = memory[(position + free_u[i]) & mask]
                    q = _first_try(coupling, i, handles[i], u, counts[STEPS])
                else:
                    q = _next_try(coupling, i, handles[i], memory[(position + outputs[i]) & mask])
                memory[(position + outputs[flames + i]) & mask] = q
            run_sums(coupled, memory, position, mask)
            settled = True
            for i in range(flames):
                settled &= _settled(coupling, i, memory[(position + outputs[i]) & mask], tries)
            if settled:
                break
        counts[UNRESOLVED] += not settled
        counts[EVALUATIONS] += tries
        for k in range(len(outputs)):
            record[k, write + n] = memory[(position + outputs[k]) & mask]
        for i in range(max(flames, 1)):
            if not abs(record[i, write + n]) <= limit:
                return n
        for i in range(flames):
            call_advance(handles[i], record[i, write + n])
            for age in range(3, 0, -1):
                coupling[i, _PAST + age] = coupling[i, _PAST + age - 1]
            coupling[i, _PAST] = record[i, write + n] - memory[(position + free_u[i]) & mask]
        counts[STEPS] += 1
    return steps
