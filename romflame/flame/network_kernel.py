"""The compiled form of a dense network: a filter bank for its features, then its layers.

The features and each layer take whole groups of sixteen places in a float32 workspace. A group
of units sums only the runs of places it has weights for, so branches cost no more than their size.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from romflame._jit.compile import inlined, jit
from romflame._jit.simd import (
    LANES,
    Words,
    at_least,
    at_most,
    combine,
    floats,
    in_lanes,
    integers,
    lane_sum,
    load,
    padded,
    store,
    zeros,
)
from romflame.arrays import Reals
from romflame.flame.fir_bank import bank_advance, bank_lanes, filter_bank
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.network import ACTIVATIONS, DenseNetwork

_TANH, _SIGMOID, _RELU, _SQUARE, _ELU, _SOFTPLUS, _ERF, _GELU = range(len(ACTIVATIONS))
_FEATURE_GROUPS, _GROUPS, _PROGRAM, _BIAS, _ALPHA, _READOUT, _READOUT_START = range(7)
_IDENTITY = -1  # in place of a run's length: sixteen places that are added as they are


def network_kernel(taps: Reals, network: DenseNetwork) -> Kernel:
    """The kernel of q = network(features) - network(0), given the [taps, features] filters."""
    bank = filter_bank(taps)
    # A row for every unit and the output, a column for every place in the workspace.
    columns = [network.inputs, *(network.links[:, rows] for _, rows in network.rows())]
    weights = np.hstack([np.pad(part, ((0, 0), (0, -part.shape[1] % LANES))) for part in columns])
    words, program, biases, alphas = Words(7), [], [], []
    for layer, rows in network.rows():
        for group in in_lanes(weights[rows].T):
            runs = list(_runs(group, words))
            program += [list(ACTIVATIONS).index(layer.activation), len(runs), *sum(runs, ())]
            alphas.append(layer.alpha)
        biases.append(in_lanes(network.bias[rows]).ravel())
    header = [padded(taps.shape[1]) // LANES, len(alphas), words.add(np.array(program, int))]
    header += [words.add(np.concatenate([[], *biases])), words.add(np.array(alphas, float))]
    header += [words.add(weights[-1]), int(np.argmax(weights[-1] != 0)) // LANES * LANES]
    tail = [bank.parameters.size, bank.state_size, 0.0]
    parameters = np.concatenate([bank.parameters, words.packed(header), tail])
    kernel = Kernel(_output, _advance, parameters, bank.state_size + (len(weights.T) + LANES) // 2)
    # Taken from the kernel itself, so that rest is an equilibrium to the last bit.
    return replace(kernel, parameters=np.append(parameters[:-1], Runner([kernel]).output(0.0)))


def _runs(group: Reals, words: Words) -> Any:
    """(first place, length, position of the weights) for each run of places that a group reads."""
    used = np.flatnonzero(group.any(axis=1))
    for run in np.split(used, np.flatnonzero(np.diff(used) > 4) + 1) if len(used) else []:
        first, length = int(run[0]), int(run[-1] - run[0] + 1)
        block = group[first : first + length]
        if first % LANES == 0 and np.array_equal(block, np.eye(length, LANES)):
            yield first, _IDENTITY, 0
        else:
            yield first, length, words.add(np.pad(block, ((0, -length % 4), (0, 0))))


@inlined
def _tanh(x: Any) -> Any:
    """A rational minimax fit, good to float32's own precision."""
    x = at_most(at_least(x, -8.5), 8.5)
    z = x * x
    zz = z * z
    above = (1.0 + z * 0.134158596) + zz * (
        (3.53707876e-3 + z * 2.12993878e-5) + zz * 1.43330289e-8
    )
    below = (1.0 + z * 0.467491859) + zz * (
        (2.60344919e-2 + z * 3.35377273e-4) + zz * 8.17189015e-7
    )
    return x * above / below


@inlined
def _activate(kind: int, alpha: float, x: Any, places: Any, at: int) -> None:
    if kind == _TANH:
        x = _tanh(x)
    elif kind == _RELU:
        x = at_least(x, 0.0) + at_most(x, 0.0) * alpha
    elif kind == _SIGMOID:
        x = _tanh(x * 0.5) * 0.5 + 0.5
    elif kind == _SQUARE:
        x = x * x
    store(places, at, x)
    if kind > _SQUARE:
        for i in range(at, at + LANES):
            value = places[i]
            if kind == _ERF:
                places[i] = math.erf(value)
            elif kind == _GELU:
                places[i] = 0.5 * value * (1 + math.erf(value * math.sqrt(0.5)))
            elif kind == _SOFTPLUS:
                places[i] = max(value, 0) + math.log1p(math.exp(-abs(value)))
            elif value < 0:
                places[i] = alpha * math.expm1(value)


@inlined
def _layers(layout: Any, tables: Any, places: Any) -> float:
    at, word = layout[_FEATURE_GROUPS] * LANES, layout[_PROGRAM]
    for group in range(layout[_GROUPS]):
        total = load(tables, layout[_BIAS] + group * LANES)
        kind, runs = layout[word], layout[word + 1]
        word += 2
        for _ in range(runs):
            first, length = layout[word], layout[word + 1]
            if length == _IDENTITY:
                total = total + load(places, first)
            else:
                total = combine(total, tables, layout[word + 2], places, first, length)
            word += 3
        _activate(kind, tables[layout[_ALPHA] + group], total, places, at)
        at += LANES
    total = zeros()
    for first in range(layout[_READOUT_START], at, LANES):
        total = total + load(tables, layout[_READOUT] + first) * load(places, first)
    return float(lane_sum(total))


@jit
def _evaluate(parameters: Reals, state: Reals, u: float) -> float:
    own, places = parameters[int(parameters[-3]) :], floats(state[int(parameters[-2]) :])
    layout = integers(own)
    for group in range(layout[_FEATURE_GROUPS]):
        store(places, group * LANES, bank_lanes(parameters, state, group, u))
    return _layers(layout, floats(own), places)


@jit
def _output(parameters: Reals, state: Reals, u: float) -> float:
    return float(_evaluate(parameters, state, u) - parameters[-1])


@jit
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    bank_advance(parameters, state, u)
