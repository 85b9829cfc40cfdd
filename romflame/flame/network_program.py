"""A dense network as a program for a compiled interpreter, in float32.

The inputs and the units have places in a workspace. The program is a list of tiles: neighbouring
units with one activation, which read the same runs of places. So branches and gates cost no more
than their size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from romflame._jit.compile import inlined
from romflame._jit.matrix import NARROWEST, ROWS_AT_ONCE, add_product
from romflame._jit.simd import (
    LANES,
    Words,
    lane_sum,
    load,
    next_lanes,
    offset,
    padded,
    store,
    whole_lanes,
    zeros,
)
from romflame.arrays import Integers, Reals
from romflame.flame.activations import CODES, activate
from romflame.flame.kernel import aligned
from romflame.flame.network import DenseNetwork, Layer

# The header of the tables: where the tiles start and end, and the weights of the output, with the
# first place and the number of places that they apply to.
FIRST_TILE, END_OF_TILES, _READOUT, _READOUT_FIRST, _READOUT_SIZE = range(5)
# The words of a tile. Its runs follow them, each as (first place, length, position of weights).
_CODE, _ALPHA, _TARGET, _WIDTH, _FACTORS, _BIAS, _RUNS, _TILE_SIZE = range(8)
_DIAGONAL = 0  # in place of a run's length: each unit reads one place, the next unit the next


@dataclass(frozen=True, eq=False)
class NetworkProgram:
    """What `run_tiles` and `read_output` take. The workspace starts with the inputs."""

    tables: Reals
    workspace_size: int
    """In float64 values, as a kernel's state is counted."""
    places: Integers
    """The place of each unit in the workspace."""
    starts: list[int]
    """The position in the tables of each layer's first tile."""


class _Run(NamedTuple):
    """Places that sixteen units read. A diagonal one counts `first` from the layer's first unit."""

    first: int
    length: int


def network_program(network: DenseNetwork) -> NetworkProgram:
    """Lay a network out, without the bias of its output."""
    words, tiles, starts = Words(5), list[int](), []
    count = network.inputs.shape[1]
    places, size = np.zeros(len(network.bias) - 1, np.int64), padded(count)

    def on_places(rows: slice) -> Reals:
        """[places, units]: the weights of these rows."""
        weights = np.zeros((size + LANES, len(network.bias[rows])))
        weights[:count] = network.inputs[rows].T
        used = np.flatnonzero(network.links[rows].any(axis=0))
        np.add.at(weights, places[used], network.links[rows][:, used].T)
        return weights

    for layer, rows in network.rows():
        starts.append(len(tiles))
        weights, bias = on_places(rows), network.bias[rows]
        source = _diagonal(weights) if layer.activation == "linear" and not bias.any() else None
        if source is not None and (weights.sum(axis=0) == 1).all():  # a copy needs no place
            places[rows] = source + np.arange(layer.size)
            continue
        places[rows] = size + np.arange(layer.size)
        factors = int(places[rows.start - layer.size]) if layer.activation == "product" else 0
        tiles += _tiles(layer, weights, bias, size, factors, words)
        size += padded(layer.size)

    readout = on_places(slice(-1, None))[:, 0]
    first = int(np.argmax(readout != 0)) // LANES * LANES
    readout = np.trim_zeros(readout[first:], "b")
    begin = words.add(np.array(tiles, int))
    header = [begin, begin + len(tiles), words.add(readout), first, len(readout)]
    # Runs are read in whole lanes, which may reach past the last unit.
    return NetworkProgram(
        aligned(words.packed(header)), (size + LANES) // 2, places, [begin + at for at in starts]
    )


def _diagonal(block: Reals) -> int | None:
    """The place that the first unit reads, if each unit reads only the one after its neighbour."""
    read, units = np.nonzero(block)
    whole = len(units) == block.shape[1] and len(set(read - units)) == 1
    return int(read[0]) if whole else None


def _runs(group: Reals, first_unit: int) -> list[_Run]:
    used, runs = np.flatnonzero(group.any(axis=1)), []
    for run in np.split(used, np.flatnonzero(np.diff(used) > ROWS_AT_ONCE) + 1):
        if not len(run):
            break
        read, units = np.nonzero(group[run[0] : run[-1] + 1])
        shifts = np.unique(run[0] + read - units)
        if len(shifts) * ROWS_AT_ONCE <= max(len(run), ROWS_AT_ONCE) and shifts[0] >= 0:
            runs += [_Run(int(shift) - first_unit, _DIAGONAL) for shift in shifts]
        else:
            runs.append(_Run(int(run[0]), int(run[-1] - run[0] + 1)))
    return runs


def _tiles(
    layer: Layer, weights: Reals, bias: Reals, target: int, factors: int, words: Words
) -> Iterator[int]:
    """The words of a layer's tiles. Their weights are added to `words`."""
    groups = range(0, layer.size, LANES)
    for runs, same in groupby(groups, lambda at: _runs(weights[:, at : at + LANES], at)):
        first, *others = same
        units = np.arange(layer.size)[first : first + (1 + len(others)) * LANES]
        alpha = int(np.float32(layer.alpha).view(np.int32))
        yield from (CODES[layer.activation], alpha, target + first, padded(len(units), NARROWEST))
        yield from (factors + first, words.add(bias[units]), len(runs))
        for place, length in runs:
            if length == _DIAGONAL:
                yield from (place + first, length, words.add(weights[place + units, units]))
            else:
                block = weights[place : place + length, units]
                block = np.pad(block, ((0, -length % ROWS_AT_ONCE), (0, 0)))
                yield from (place, length, words.add(whole_lanes(block)))


@inlined
def run_tiles(layout: Any, tables: Any, workspaces: Any, tile: int, end: int) -> None:
    """Evaluate the tiles between two positions, in each of a tuple of workspaces."""
    while tile < end:
        target, width, bias = layout[tile + _TARGET], layout[tile + _WIDTH], layout[tile + _BIAS]
        following = tile + _TILE_SIZE + 3 * layout[tile + _RUNS]
        for places in workspaces:
            at = 0
            while at < width:
                store(places, target + at, load(tables, bias + at))
                at = next_lanes(at)
        for run in range(tile + _TILE_SIZE, following, 3):
            first, length, weights = layout[run], layout[run + 1], layout[run + 2]
            if length != _DIAGONAL:
                sums, sources = offset(workspaces, target), offset(workspaces, first)
                add_product(sums, sources, offset(tables, weights), length, width)
                continue
            for places in workspaces:
                at = 0
                while at < width:
                    term = load(tables, weights + at) * load(places, first + at)
                    store(places, target + at, load(places, target + at) + term)
                    at = next_lanes(at)
        code, alpha, factors = layout[tile + _CODE], tables[tile + _ALPHA], layout[tile + _FACTORS]
        for places in workspaces:
            activate(code, alpha, places, target, width, factors)
        tile = following


@inlined
def read_output(layout: Any, tables: Any, places: Any) -> float:
    """The network's output, once all tiles have run."""
    weights, first, total = layout[_READOUT], layout[_READOUT_FIRST], zeros()
    at = 0
    while at < layout[_READOUT_SIZE]:
        total = total + load(tables, weights + at) * load(places, first + at)
        at = next_lanes(at)
    return float(lane_sum(total))
