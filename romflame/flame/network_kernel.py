"""The kernel of a dense network on the history of u: a filter bank, and then the network."""

from dataclasses import replace
from typing import Any

import numpy as np

from romflame._jit.calls import BATCH, Handles, Values, parameters_of, state_of
from romflame._jit.compile import compiled_only, inlined
from romflame._jit.simd import floats, integers, load, next_lanes, offset, padded, store
from romflame.arrays import Reals
from romflame.flame.fir_bank import bank_advance, bank_outputs, filter_bank
from romflame.flame.kernel import Kernel, Runner, aligned
from romflame.flame.network import DenseNetwork
from romflame.flame.network_program import (
    END_OF_TILES,
    FIRST_TILE,
    NetworkProgram,
    network_program,
    read_output,
    run_tiles,
)

# The parameters are the bank's, the program's, and then where the program starts in them, where
# its workspace starts in the state, and its output at rest.
_PROGRAM, _WORKSPACE, _AT_REST = range(-3, 0)


def network_kernel(taps: Reals, network: DenseNetwork) -> Kernel:
    """The kernel of q = network(features) - network(0), given the [taps, features] filters."""
    bank, program = filter_bank(taps), network_program(network)
    starts = [bank.parameters.size, bank.state_size]
    parameters = np.concatenate([bank.parameters, program.tables, starts, [0.0]])
    size = bank.state_size + program.workspace_size
    kernel = Kernel(_output, bank_advance, parameters, size, batched=(_outputs, _advances))
    # Taken from the kernel itself, so that rest is an equilibrium to the last bit.
    return replace(kernel, parameters=np.append(parameters[:-1], Runner([kernel]).output(0.0)))


@inlined
def _with_features(parameters: Reals, state: Reals, u: float) -> Any:
    """A pointer to the workspace, which is given the outputs of the filters."""
    places = floats(state[int(parameters[_WORKSPACE]) :])
    bank_outputs(parameters, state, u, places)
    return places


@inlined
def _evaluate(parameters: Reals, workspaces: Any) -> tuple[Any, Any]:
    program = parameters[int(parameters[_PROGRAM]) :]
    layout, tables = integers(program), floats(program)
    run_tiles(layout, tables, workspaces, layout[FIRST_TILE], layout[END_OF_TILES])
    return layout, tables


@compiled_only
def _output(parameters: Reals, state: Reals, u: float) -> float:
    places = _with_features(parameters, state, u)
    layout, tables = _evaluate(parameters, (places,))
    return float(read_output(layout, tables, places) - parameters[_AT_REST])


@compiled_only
def _outputs(handles: Handles, u: Values) -> Values:
    parameters = parameters_of(handles[0])
    a = _with_features(parameters, state_of(handles[0]), u[0])
    b = _with_features(parameters, state_of(handles[1]), u[1])
    c = _with_features(parameters, state_of(handles[2]), u[2])
    d = _with_features(parameters, state_of(handles[3]), u[3])
    layout, tables = _evaluate(parameters, (a, b, c, d))
    return (
        read_output(layout, tables, a) - parameters[_AT_REST],
        read_output(layout, tables, b) - parameters[_AT_REST],
        read_output(layout, tables, c) - parameters[_AT_REST],
        read_output(layout, tables, d) - parameters[_AT_REST],
    )


@compiled_only
def _advances(handles: Handles, u: Values) -> None:
    for copy in range(len(handles)):
        bank_advance(parameters_of(handles[copy]), state_of(handles[copy]), u[copy])


def evaluated(program: NetworkProgram, x: Reals) -> Reals:
    """A network's output for each row of [cases, inputs], less that for a row of zeros."""
    rows = np.zeros((padded(len(x) + 1, BATCH), padded(x.shape[1])), np.float32)
    rows[: len(x), : x.shape[1]] = x
    workspaces = aligned(np.zeros(BATCH * program.workspace_size))
    q = np.empty(len(rows))
    _evaluate_rows(program.tables, workspaces, rows.ravel().view(float), q)
    return np.asarray(q[: len(x)] - q[-1])


@compiled_only
def _evaluate_rows(program: Reals, workspaces: Reals, rows: Reals, q: Reals) -> None:
    layout, tables, values = integers(program), floats(program), floats(rows)
    first, size, width = floats(workspaces), 2 * len(workspaces) // BATCH, 2 * len(rows) // len(q)
    copies = first, offset(first, size), offset(first, 2 * size), offset(first, 3 * size)
    for start in range(0, len(q), BATCH):
        for copy in range(BATCH):
            at = 0
            while at < width:
                store(copies[copy], at, load(values, (start + copy) * width + at))
                at = next_lanes(at)
        run_tiles(layout, tables, copies, layout[FIRST_TILE], layout[END_OF_TILES])
        for copy in range(BATCH):
            q[start + copy] = read_output(layout, tables, copies[copy])
