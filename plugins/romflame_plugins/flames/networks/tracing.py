"""Recognise a dense network in an ONNX graph, however its exporter chose to write it.

The graph is cut open at its activations and products. What remains is linear, so onnxruntime
itself can read off its matrix, one input at a time, whatever scalers, reshapes and transposes it is
made of.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame import InputError, Reals
from romflame.flame import DenseNetwork, Layer
from romflame.io import new_session
from romflame_plugins.flames.networks.cuts import Cut, cuts_of
from romflame_plugins.flames.networks.rewriting import lowered

if TYPE_CHECKING:
    from onnx import ModelProto

_MOST_UNITS, _MOST_UNITS_OF_A_MEMBER = 50_000, 8000
_PROBE = 2.0**16  # so large that the biases take none of a float32 weight's digits


def dense_networks(
    model: "ModelProto", at_rest: dict[str, Any], output: str, next_state: Sequence[str] = ()
) -> list[DenseNetwork] | None:
    """One network for each value of `output`, or None if the graph is of another kind.

    The inputs of each are those of `at_rest`, flattened, in their order. The values of the outputs
    `next_state` become its last layer.
    """
    if any(example.dtype == np.float16 for example in at_rest.values()):
        return None
    model = lowered(model, [*next_state, output], bool(next_state))
    cuts = cuts_of(model.graph, list(at_rest))
    if cuts is None:
        return None
    results = [*(cut.result for cut in cuts), *next_state]
    try:
        examples = _session_with(model, results).run(results, at_rest) if results else []
        sizes = [example.size for example in examples]
        if sum(sizes) > _MOST_UNITS:
            return None
        feed = at_rest | {
            cut.result: np.zeros_like(x) for cut, x in zip(cuts, examples, strict=False)
        }
        operands = [*(name for cut in cuts for name in cut.operands), *next_state, output]
        shapes = [feed[cut.result].shape for cut in cuts for _ in cut.operands]
        matrix, bias = _read_matrix(_session_with(model, operands, feed), feed, operands, shapes)
    except InputError:  # it does not run in its simpler form, as when a loop runs more than once
        return None
    if not np.isfinite(np.append(matrix.data, bias)).all():  # float16 inside, which overflows
        return None
    state_size = sum(sizes[len(cuts) :])
    matrix, layers = _with_a_column_per_unit(matrix, cuts, sizes[: len(cuts)], state_size)
    first = sum(layer.size for layer in layers)
    each = [_one_output(matrix, bias, layers, row, state_size) for row in range(first, len(bias))]
    return [network for network in each if network] if all(each) else None


def _session_with(
    model: "ModelProto", outputs: list[str], inputs: dict[str, Any] | None = None
) -> Any:
    """A session that gives inner values, and takes others in place of the nodes that make them."""
    import onnx

    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    graph = opened.graph
    for position in reversed(range(len(graph.node))):
        if inputs and (name := graph.node[position].output[0]) in inputs:
            del graph.node[position]
            kind = onnx.helper.np_dtype_to_tensor_dtype(inputs[name].dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, kind, inputs[name].shape))
    del graph.output[:], graph.value_info[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(outputs))
    return new_session(opened.SerializeToString(), optimised=False)


def _read_matrix(
    session: Any, feed: dict[str, Any], outputs: list[str], shapes: list[tuple[int, ...]]
) -> tuple[Any, Reals]:
    """The sparse matrix and the bias that map all of `feed` to all of `outputs`.

    The first outputs are broadcast to the `shapes`.
    """
    from scipy.sparse import csc_array

    def values() -> Reals:
        answers = session.run(outputs, feed)
        whole = [
            operand if operand.shape == shape else np.broadcast_to(operand, shape)
            for operand, shape in zip(answers, shapes, strict=False)
        ]
        return np.concatenate([*whole, *answers[len(shapes) :]], axis=None)

    bias, rows, weights = values(), [], []
    for array in feed.values():
        for i in range(array.size):
            array.flat[i] = _PROBE
            answer = values()
            array.flat[i] = 0
            rows.append(np.flatnonzero(answer != bias))
            weights.append((answer[rows[-1]].astype(float) - bias[rows[-1]]) / _PROBE)
    starts = np.cumsum([0, *map(len, rows)])
    entries = np.concatenate(weights), np.concatenate(rows), starts
    return csc_array(entries, shape=(len(bias), len(rows))).tocsr(), bias.astype(float)


def _with_a_column_per_unit(
    matrix: Any, cuts: list[Cut], sizes: list[int], state_size: int
) -> tuple[Any, list[Layer]]:
    """The first factor of a product and the next state are layers too, which no sum reads."""
    from scipy.sparse import eye_array

    layers, read = [], [True] * (matrix.shape[1] - sum(sizes))
    for cut, size in zip(cuts, sizes, strict=True):
        if cut.activation == "product":
            layers.append(Layer("linear", size))
            read += [False] * size
        layers.append(Layer(cut.activation, size, cut.alpha))
        read += [True] * size
    layers += [Layer("linear", state_size)] * bool(state_size)
    return matrix @ eye_array(len(read) + state_size, format="csr")[np.flatnonzero(read)], layers


def _one_output(
    matrix: Any, bias: Reals, layers: list[Layer], row: int, state_size: int
) -> DenseNetwork | None:
    """The network of one output and of the next state, with only the units that they need."""
    ends = np.cumsum([layer.size for layer in layers], dtype=int)
    inputs = matrix.shape[1] - sum(layer.size for layer in layers)
    needed = np.arange(matrix.shape[1]) >= matrix.shape[1] - state_size
    needed[matrix[[row]].indices] = True
    kept: list[Layer] = []
    for layer, end in zip(layers[::-1], ends[::-1], strict=True):
        units = end - layer.size + np.flatnonzero(needed[inputs:][end - layer.size : end])
        needed[matrix[units].indices] = True
        if layer.activation == "product":
            needed[inputs + units - layer.size] = True
        if len(units):
            kept.insert(0, layer._replace(size=len(units)))
    units = np.flatnonzero(needed[inputs:])
    if len(units) > _MOST_UNITS_OF_A_MEMBER:
        return None
    rows = matrix[[*units, row]]
    links = rows[:, inputs + units].toarray()
    return DenseNetwork(rows[:, :inputs].toarray(), links, bias[[*units, row]], tuple(kept))


def trial_signal(steps: int, period: int) -> Reals:
    """A u that compiled networks are checked with: tones and noise, growing from faint to loud."""
    turns = 2 * np.pi / period * np.arange(steps)
    tones = sum(np.sin(cycles * turns + cycles) for cycles in (0.4, 1.3, 3.1))
    noise = 0.3 * np.random.default_rng(0).standard_normal(steps)
    return np.asarray((tones + noise) * np.geomspace(0.02, 1.5, steps))


def why_not_compiled(wanted: bool, recognised: bool) -> str:
    if recognised:
        return "the compiled form differs from onnxruntime"
    return "not a dense network in float32 or float64" if wanted else "switched off"
