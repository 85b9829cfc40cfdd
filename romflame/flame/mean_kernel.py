"""The kernel of a weighted mean of kernels, which all take the same u at the same step."""

from collections.abc import Sequence

import numpy as np

from romflame._jit.calls import (
    Handles,
    Values,
    call_advance,
    call_advances,
    call_output,
    call_outputs,
    parameters_of,
)
from romflame._jit.compile import inlined, without_allocation
from romflame.arrays import Reals
from romflame.flame.kernel import Kernel


def mean_kernel(parts: Sequence[Kernel], weights: Sequence[float] | None = None) -> Kernel:
    """By default the weights are equal."""
    shares = np.array(weights or [1 / len(parts)] * len(parts))
    return Kernel(_output, _advance, shares, 0, parts=tuple(parts), batched=(_outputs, _advances))


# The parameters are the handles of the members, and then their weights.


@without_allocation
def _output(parameters: Reals, state: Reals, u: float) -> float:
    count, total = len(parameters) // 2, 0.0
    for member in range(count):
        total += parameters[count + member] * call_output(int(parameters[member]), u)
    return total


@without_allocation
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    for member in range(len(parameters) // 2):
        call_advance(int(parameters[member]), u)


@inlined
def _member_of_each(handles: Handles, member: int) -> Handles:
    first, second = parameters_of(handles[0]), parameters_of(handles[1])
    third, fourth = parameters_of(handles[2]), parameters_of(handles[3])
    return int(first[member]), int(second[member]), int(third[member]), int(fourth[member])


@without_allocation
def _outputs(handles: Handles, u: Values) -> Values:
    parameters = parameters_of(handles[0])
    count, a, b, c, d = len(parameters) // 2, 0.0, 0.0, 0.0, 0.0
    for member in range(count):
        weight, q = parameters[count + member], call_outputs(_member_of_each(handles, member), u)
        a, b, c, d = a + weight * q[0], b + weight * q[1], c + weight * q[2], d + weight * q[3]
    return a, b, c, d


@without_allocation
def _advances(handles: Handles, u: Values) -> None:
    for member in range(len(parameters_of(handles[0])) // 2):
        call_advances(_member_of_each(handles, member), u)
