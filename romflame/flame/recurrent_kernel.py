"""The kernels of a model that hands its state on: (q, next state) = step(u, state).

A kernel keeps the state as its departure from rest, and takes off what one step gives at rest, so
that rest is an equilibrium to the last bit. It remembers the last u that it was tried with, and
does not evaluate the step again to commit that one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from romflame._jit.compile import compiled_only, inlined
from romflame._jit.simd import LANES, floats, integers, load, next_lanes, padded, store
from romflame.arrays import Reals
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.network import DenseNetwork, Layer
from romflame.flame.network_program import (
    END_OF_TILES,
    FIRST_TILE,
    network_program,
    read_output,
    run_tiles,
)

Step = Callable[[float, Reals], tuple[float, Reals]]

# Either kernel's state starts with whether the step has been tried, with which u, and its q.
_TRIED, _U, _Q, _OWN = 0, 1, 2, 8
# The compiled kernel's parameters are its program, the next state at rest, and then these.
_REST, _SIZE, _NEXT, _FIRST_TILE_WITH_U, _Q_AT_REST = range(-5, 0)


def recurrent_kernel(step: Step | DenseNetwork, dt: float, rest: Reals | None, size: int) -> Kernel:
    """The kernel about the state `rest`; without one, the model as it is, from a state of zeros."""
    origin = np.zeros(size) if rest is None else rest
    if not isinstance(step, DenseNetwork):
        q, following = (0.0, origin) if rest is None else step(0.0, origin.copy())
        parameters = step, origin, np.array(following, float), q
        return Kernel(_plain_output, _plain_advance, parameters, _OWN + 2 * size, dt)
    network, early_layers = _with_state_terms_first(step, origin)
    program, next_at_rest = network_program(network), np.zeros(padded(size) // 2)
    following = program.places[-size]
    places = [len(program.tables), size, following, program.starts[early_layers]]

    def built(q_at_rest: float) -> Kernel:
        parameters = np.concatenate([program.tables, next_at_rest, places, [q_at_rest]])
        return Kernel(_output, _advance, parameters, _OWN + program.workspace_size, dt)

    if rest is None:
        return built(-network.bias[-1])
    runner = Runner([built(0.0)])
    q = runner.drive(np.zeros(1))[0]
    next_at_rest.view(np.float32)[:size] = state_in(runner, size, compiled=True)
    return built(q)


def state_in(runner: Runner, size: int, compiled: bool) -> Reals:
    """The model's state, as its departure from the one that the kernel was built about."""
    return np.array(runner.state[_OWN:].view(np.float32 if compiled else float)[:size], float)


def _with_state_terms_first(network: DenseNetwork, origin: Reals) -> tuple[DenseNetwork, int]:
    """The network on (state - origin, u), with a number of new layers in front.

    Those hold the products of matrices with the state. They are most of the work and do not depend
    on u, so they are evaluated once a step, however many values of u are tried.
    """
    size, on_state = len(origin), network.inputs[:, 1:]
    dense = [
        rows for layer, rows in network.rows() if np.count_nonzero(on_state[rows]) > 2 * layer.size
    ]
    moved = np.concatenate([np.arange(0), *(np.arange(rows.start, rows.stop) for rows in dense)])
    count = len(moved)
    inputs = np.zeros((count + len(on_state), _place_of_u.py_func(size) + 1))  # type: ignore[attr-defined]
    inputs[:, :size] = np.vstack([on_state[moved], on_state])
    inputs[count + moved] = 0
    inputs[count:, -1] = network.inputs[:, 0]
    links = np.pad(network.links, ((count, 0), (count, 0)))
    links[count + moved, np.arange(count)] = 1
    bias = np.append(np.zeros(count), network.bias + on_state @ origin)
    layers = (*(Layer("linear", rows.stop - rows.start) for rows in dense), *network.layers)
    return replace(network, inputs=inputs, links=links, bias=bias, layers=layers), len(dense)


@inlined
def _place_of_u(size: int) -> int:
    """Clear of the state, which is written in whole lanes."""
    return size + 2 * LANES


@compiled_only
def _output(parameters: Reals, state: Reals, u: float) -> float:
    if not (state[_TRIED] and state[_U] == u):
        layout, tables, places = integers(parameters), floats(parameters), floats(state[_OWN:])
        places[_place_of_u(int(parameters[_SIZE]))] = u
        first = int(parameters[_FIRST_TILE_WITH_U])
        run_tiles(layout, tables, (places,), first, layout[END_OF_TILES])
        state[_Q] = read_output(layout, tables, places) - parameters[_Q_AT_REST]
        state[_TRIED], state[_U] = 1, u
    return float(state[_Q])


@compiled_only
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    _output(parameters, state, u)
    layout, tables, places = integers(parameters), floats(parameters), floats(state[_OWN:])
    following, at_rest, at = int(parameters[_NEXT]), 2 * int(parameters[_REST]), 0
    while at < parameters[_SIZE]:
        store(places, at, load(places, following + at) - load(tables, at_rest + at))
        at = next_lanes(at)
    run_tiles(layout, tables, (places,), layout[FIRST_TILE], int(parameters[_FIRST_TILE_WITH_U]))
    state[_TRIED] = 0


def _plain_output(parameters: Any, state: Reals, u: float) -> float:
    if not (state[_TRIED] and state[_U] == u):
        step, rest, next_at_rest, q_at_rest = parameters
        q, following = step(u, state[_OWN : _OWN + len(rest)] + rest)
        state[_OWN + len(rest) :] = following - next_at_rest
        state[: _Q + 1] = 1, u, q - q_at_rest
    return float(state[_Q])


def _plain_advance(parameters: Any, state: Reals, u: float) -> None:
    _plain_output(parameters, state, u)
    size = len(parameters[1])
    state[_OWN : _OWN + size], state[_TRIED] = state[_OWN + size :], 0
