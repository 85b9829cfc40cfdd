"""Networks in a combustor, beside one onnxruntime call per step.

    python benchmarks/networks.py [history] [limit] [recurrent] [ring]

All weights are random, and all times are CPU times on one core. romflame's time is that of the
whole of `run` (acoustics, coupling, record and verdict) for each further simulated second.

history    Taps are 15 us apart. onnxruntime and a plain compiled loop do nothing but evaluate the
           network once every 15 us.
limit      The kernel alone, beside the time that its multiply-adds would take at the rate of
           numpy's float32 matrix product, which is about the processor's peak.
recurrent  Cells that take a step every 50 us, exported from torch, alone and in a run.
ring       24 equal flames of examples/flame.onnx, beside one.

For AVX2, set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES="": with the name alone, numba still
uses all that the processor has. onnxruntime and numpy go on using all of it.
"""

import os
import sys
import tempfile
from functools import partial
from itertools import pairwise
from math import log2
from pathlib import Path

import numba
import numpy as np
from onnx import helper, numpy_helper
from threadpoolctl import threadpool_limits
from timing import best_times, heading, row

import romflame
from romflame.flame.fir_bank import block_length
from romflame.flame.kernel import Runner, advance_all, output_all
from romflame.timedomain.time_step import time_step

DT, CELL_DT, CALLS, SHORT, LONG = 15e-6, 50e-6, 10_000, 2.0, 12.0
EXAMPLES = Path(__file__).parents[1] / "examples"
CASE = EXAMPLES / "burner.toml"
SHAPES = [
    ((667, 73, 36, 1), "Tanh", np.float32),
    ((667, 73, 36, 1), "Relu", np.float32),
    ((667, 73, 36, 1), "Softplus", np.float32),
    ((667, 73, 36, 1), "Tanh", np.float64),
    ((34, 10, 1), "Tanh", np.float32),
    ((2000, 128, 128, 1), "Tanh", np.float32),
]
CELLS = [("GRU", 8), ("GRU", 32), ("GRU", 64), ("GRU", 128), ("LSTM", 32), ("LSTM", 64)]
SIGNAL = 0.5 * np.sin(0.03 * np.arange(CALLS))


def write_network(path, sizes, activation, dtype):
    random = np.random.default_rng(0)
    weights = [(random.normal(size=(b, a)) / a**0.5).astype(dtype) for a, b in pairwise(sizes)]
    weights[-1] *= 0.01  # or random gain above the band would soon end the run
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
    return weights


def onnxruntime_calls(path, dtype=np.float32):
    import onnxruntime  # after romflame, which switches its telemetry off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    feed = {value.name: np.zeros(value.shape, dtype) for value in session.get_inputs()}
    return lambda: [session.run(None, feed) for _ in range(CALLS)]


@numba.njit(fastmath=True)
def plain_loop(weights, signal, activation):
    total = 0.0
    for step in range(CALLS):
        x = signal[step : step + weights[0].shape[1]]
        for matrix in weights[:-1]:
            x = matrix @ x + matrix[:, 0]
            if activation == "Relu":
                x = np.maximum(x, x.dtype.type(0))
            else:
                x = np.tanh(x) if activation == "Tanh" else np.log1p(np.exp(x))
        total += (weights[-1] @ x)[0]
    return total


def simulate(combustor):
    result = romflame.run(combustor)
    assert all(flame.path == "compiled" for flame in result.flames.values())
    assert abs(result.duration - combustor.case.run.duration) < 0.01, result


def short_and_long(combustor, long=LONG):
    return [partial(simulate, combustor.running(duration=each)) for each in (SHORT, long)]


def forced_rig(flame):
    """A loudspeaker keeps the flame at a realistic amplitude, whatever its random weights do."""
    elements = [{"type": "loudspeaker", "frequency": 200.0, "amplitude": 0.1}]
    elements += romflame.load_case(CASE).elements
    return romflame.load_combustor(CASE, flame, {"elements": elements})


def windowed(path, band):
    return {"type": "onnx", "path": path, "dt": DT, "order": "newest_first", "band": band}


def history(path):
    versus = "over onnxruntime", "over plain loop"
    columns = "onnxruntime (ms per s)", "Exact (ms per s)", *versus, "Band 700 Hz (ms per s)"
    heading("Network", *columns, *versus)
    for sizes, activation, dtype in SHAPES:
        weights = write_network(path, sizes, activation, dtype)
        signal = np.random.default_rng(0).normal(size=CALLS + sizes[0]).astype(dtype)
        jobs = [
            onnxruntime_calls(path, dtype),
            partial(plain_loop, (*weights,), signal, activation),
        ]
        for band in ("none", 700.0):
            jobs += short_and_long(forced_rig(windowed(path, band)))
        calls, plain, *runs = best_times(*jobs, repeats=3)
        calls, plain = calls / CALLS / DT, plain / CALLS / DT
        exact, limited = (np.diff(runs)[::2] / (LONG - SHORT)).tolist()
        name = f"{'-'.join(map(str, sizes))}, {activation.lower()}, {np.dtype(dtype)}"
        ratios = [f"{other / ours:.3g}x" for ours in (exact, limited) for other in (calls, plain)]
        row([name, 1e3 * calls, 1e3 * exact, *ratios[:2], 1e3 * limited, *ratios[2:]])


def operations(flame, dt):
    """The multiply-adds of one step, with a tanh counted as 14 and a butterfly as 6."""
    filters, network = flame._stages
    taps, channels = filters.on_grid(dt).shape
    block = block_length(taps)
    bank = channels * (block / 2 + 4 * taps / block + 3 * log2(block) + 2) + 2 * block
    weights = np.count_nonzero(network.inputs) + np.count_nonzero(network.links)
    return bank + weights + 14 * len(network.bias)


def limit(path):
    columns = "Multiply-adds a step", "At the peak (ns)", "Measured (ns)"
    heading("Kernel", *columns, "Over onnxruntime", "The same at the peak")
    write_network(path, *SHAPES[0])
    square = np.ones((384, 384), np.float32)
    for band in ("none", 700.0):
        rig = forced_rig(windowed(path, band))
        dt, flame = time_step(rig), rig.flames[0]
        runner = Runner([flame.stepped(dt)])
        jobs = onnxruntime_calls(path), partial(runner.drive, SIGNAL), lambda: square @ square
        calls, steps, product = best_times(*jobs, repeats=15)
        count, allowed = operations(flame, dt), calls / CALLS * dt / DT
        peak, step = count * product / len(square) ** 3, steps / CALLS
        ratios = f"{allowed / step:.3g}x", f"{allowed / peak:.3g}x"
        row([f"667-73-36-1, band {band}", float(count), 1e9 * peak, 1e9 * step, *ratios])


def recurrent(path):
    import torch

    class Cell(torch.nn.Module):
        def __init__(self, cell):
            super().__init__()
            self.cell, self.head = cell, torch.nn.Linear(cell.hidden_size, 1)

        def forward(self, u, state):
            state = self.cell(u, state)
            return 0.01 * self.head(state[0] if isinstance(state, tuple) else state), state

    heading("Cell", "onnxruntime (µs a step)", "Kernel (µs)", "Ratio", "In a run (µs)", "Ratio")
    for kind, size in CELLS:
        torch.manual_seed(0)
        zeros = torch.zeros(1, size)
        state = zeros if kind == "GRU" else (zeros, zeros)
        module = Cell(getattr(torch.nn, f"{kind}Cell")(1, size))
        romflame.export(module, path, dt=CELL_DT, band=700, state=state)
        rig = forced_rig({"type": "onnx", "path": path})
        drive = partial(Runner([rig.flames[0].kernel(CELL_DT)]).drive, SIGNAL)
        calls, steps, short, long = best_times(
            onnxruntime_calls(path), drive, *short_and_long(rig), repeats=3
        )
        call, step, run = calls / CALLS, steps / CALLS, (long - short) / (LONG - SHORT) * CELL_DT
        alone, within = ([1e6 * ours, f"{call / ours:.3g}x"] for ours in (step, run))
        row([f"{kind} of {size}", 1e6 * call, *alone, *within])


@numba.njit
def step_all(batches, signal):
    u, q = np.zeros(len(batches)), np.zeros(len(batches))
    for value in signal:
        u[:] = value
        output_all(batches, u, q)
        advance_all(batches, u)


def ring(path):
    def cans(count):
        elements = [{"type": "loudspeaker", "frequency": 200.0, "amplitude": 0.1}]
        elements += [*romflame.load_case(CASE).elements, {"type": "junction", "name": "gap"}]
        elements += [{"type": "duct", "length": 0.1, "radius": 0.03}]
        duct = {"type": "duct", "length": 0.1, "area": 1e-4}
        crosstalk = {"name": "cross", "from": "gap", "to": "gap", "next_sector": True}
        ring = {"ring": {"count": count}, "branches": [crosstalk | {"elements": [duct]}]}
        joined = ring if count > 1 else {}
        flame = {"type": "onnx", "path": EXAMPLES / "flame.onnx"}
        return romflame.load_combustor(
            CASE, flame, {"elements": elements, "outlet.reflection": -0.5} | joined
        )

    one, many, long = cans(1), cans(24), 8.0
    kernel = one.flames[0].stepped(time_step(one))
    runners = [Runner([kernel] * count) for count in (1, 24)]
    jobs = [partial(step_all, runner.batches, SIGNAL) for runner in runners]
    single, together, *runs = best_times(
        *jobs, *short_and_long(one, long), *short_and_long(many, long), repeats=3
    )
    heading("Part", "One flame", "24 flames", "Ratio")
    steps = 1e6 * single / CALLS, 1e6 * together / CALLS
    seconds = (1e3 * np.diff(runs)[::2] / (long - SHORT)).tolist()
    for name, (first, second) in ("Kernels (µs a step)", steps), ("`run` (ms per s)", seconds):
        row([name, first, second, f"{second / first:.3g}x"])


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        os.environ["ROMFLAME_CACHE"] = scratch
        for table in (history, limit, recurrent, ring):
            if table.__name__ in sys.argv or len(sys.argv) == 1:
                table(Path(scratch, f"{table.__name__}.onnx"))
