"""A network in a combustor, beside one onnxruntime call per step and a plain compiled loop.

    python benchmarks/networks.py

Each network has random weights and taps 15 us apart. romflame's time is that of the whole of `run`
(acoustics, coupling, record and verdict) for each further simulated second. The other two do
nothing but evaluate the network once every 15 us. All are CPU times on one core.
"""

import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import numba
import numpy as np
from onnx import helper, numpy_helper
from threadpoolctl import threadpool_limits
from timing import best_times, heading, row

import romflame
from romflame.io import new_session

DT, CALLS, SHORT, LONG = 15e-6, 10_000, 2.0, 22.0
CASE = Path(__file__).parents[1] / "examples" / "burner.toml"
SHAPES = [
    ((667, 73, 36, 1), "Tanh", np.float32),
    ((667, 73, 36, 1), "Relu", np.float32),
    ((667, 73, 36, 1), "Tanh", np.float64),
    ((34, 10, 1), "Tanh", np.float32),
    ((2000, 128, 128, 1), "Tanh", np.float32),
]


def write_network(path, weights, activation):
    nodes, value = [], "u"
    for i in range(len(weights)):
        nodes.append(helper.make_node("Gemm", [value, f"w{i}", f"b{i}"], [f"sum{i}"], transB=1))
        if i + 1 < len(weights):
            nodes.append(helper.make_node(activation, [f"sum{i}"], [value := f"layer{i}"]))
    kind = helper.np_dtype_to_tensor_dtype(weights[0].dtype)
    tensors = [numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(weights)]
    tensors += [numpy_helper.from_array(w[:, 0].copy(), f"b{i}") for i, w in enumerate(weights)]
    history = helper.make_tensor_value_info("u", kind, [1, weights[0].shape[1]])
    q = helper.make_tensor_value_info(nodes[-1].output[0], kind, [1, 1])
    graph = helper.make_graph(nodes, "network", [history], [q], tensors)
    opsets = [helper.make_opsetid("", 17)]
    path.write_bytes(
        helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()
    )


@numba.njit(fastmath=True)
def plain_loop(weights, signal, relu):
    total = 0.0
    for step in range(CALLS):
        x = signal[step : step + weights[0].shape[1]]
        for matrix in weights[:-1]:
            x = matrix @ x + matrix[:, 0]
            x = np.maximum(x, x.dtype.type(0)) if relu else np.tanh(x)
        total += (weights[-1] @ x)[0]
    return total


def measure(sizes, activation, dtype, folder):
    random = np.random.default_rng(0)
    weights = [(random.normal(size=(b, a)) / a**0.5).astype(dtype) for a, b in pairwise(sizes)]
    weights[-1] *= 0.01  # or random gain above the band would soon end the run
    write_network(path := folder / "network.onnx", weights, activation)
    session, feed = new_session(path.read_bytes()), {"u": np.zeros((1, sizes[0]), dtype)}
    signal = random.normal(size=CALLS + sizes[0]).astype(dtype)
    jobs = [
        lambda: [session.run(None, feed) for _ in range(CALLS)],
        lambda: plain_loop(tuple(weights), signal, activation == "Relu"),
    ]
    # A loudspeaker keeps the flame at a realistic amplitude, whatever its random weights do.
    elements = [{"type": "loudspeaker", "frequency": 200.0, "amplitude": 0.1}]
    elements += romflame.load_case(CASE).elements
    for band in ("none", 700.0):
        flame = {"type": "onnx", "path": path, "dt": DT, "order": "newest_first", "band": band}
        loaded = romflame.load_combustor(CASE, flame, {"elements": elements})
        for duration in (SHORT, LONG):
            jobs.append(partial(simulate, loaded.running(duration=duration)))
    calls, plain, *runs = best_times(*jobs, repeats=3)
    calls, plain = calls / CALLS / DT, plain / CALLS / DT
    exact, limited = (np.diff(runs)[::2] / (LONG - SHORT)).tolist()
    name = f"{'-'.join(map(str, sizes))}, {activation.lower()}, {np.dtype(dtype)}"
    ratios = [f"{other / ours:.3g}x" for ours in (exact, limited) for other in (calls, plain)]
    row([name, 1e3 * calls, 1e3 * exact, *ratios[:2], 1e3 * limited, *ratios[2:]])


def simulate(combustor):
    result = romflame.run(combustor)
    assert result.flames["burner"].path == "compiled"
    assert abs(result.duration - combustor.case.run.duration) < 0.01, result


if __name__ == "__main__":
    versus = "over onnxruntime", "over plain loop"
    heading(
        "Network",
        "onnxruntime (ms per s)",
        "Exact (ms per s)",
        *versus,
        "Band 700 Hz (ms per s)",
        *versus,
    )
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for shape in SHAPES:
            measure(*shape, Path(scratch))
