"""The time loop. It is compiled once, for all acoustics and all flames."""

from typing import NamedTuple

import numpy as np

from romflame._jit.compile import without_allocation
from romflame.arrays import Integers, Reals
from romflame.flame.kernel import advance_all, output_all
from romflame.timedomain.coupling import (
    GOT,
    MOST_TRIES,
    STRENGTH,
    TRIED,
    commit,
    predict,
    run_sums,
    settle,
)
from romflame.timedomain.step_program import Sums

STEPS, UNRESOLVED, EVALUATIONS = range(3)


class Loop(NamedTuple):
    free: Sums
    coupled: Sums
    inputs: Integers
    ports: Integers
    outputs: Integers
    watched: int
    """How many of the first outputs have a limit."""
    handles: Integers
    batches: Integers
    memory: Reals
    coupling: Reals
    counts: Integers


@without_allocation
def take_steps(
    loop: Loop, sources: Reals, read: int, record: Reals, write: int, steps: int, limit: float
) -> int:
    """Step with the `sources` from column `read` on, into the `record` from column `write` on.

    Rows of `sources` beyond the inputs are those of ramps. Returns the steps taken, which are
    fewer if a watched output passes `limit`.
    """
    free, coupled, inputs, ports, outputs, watched, handles, batches, memory, coupling, counts = (
        loop
    )
    mask, tried, got = np.uint64(len(memory) - 1), coupling[TRIED], coupling[GOT]
    for n in range(steps):
        position = np.uint64(-counts[STEPS] - 1)
        if len(sources) > len(inputs):
            decay = sources[len(inputs), read + n]
            if decay != 1:
                for place in range(len(memory)):
                    memory[place] *= decay
            for i in range(len(sources) - len(inputs) - 1):
                coupling[STRENGTH, i] = sources[len(inputs) + 1 + i, read + n]
        for k in range(len(inputs)):
            memory[(position + inputs[k]) & mask] = sources[k, read + n]
        run_sums(free, memory, position, mask)
        predict(coupling, ports, memory, position, mask)
        output_all(batches, tried, got)
        tries = settle(coupling, ports, handles, coupled, memory, position, mask, counts[STEPS])
        counts[UNRESOLVED] += tries > MOST_TRIES
        counts[EVALUATIONS] += tries
        for k in range(len(outputs)):
            record[k, write + n] = memory[(position + outputs[k]) & mask]
        for k in range(watched):
            if not abs(record[k, write + n]) <= limit:
                return n
        commit(coupling, ports, memory, position, mask)
        advance_all(batches, tried)
        counts[STEPS] += 1
    return steps
