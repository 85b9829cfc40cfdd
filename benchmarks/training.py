"""Time flame training. budget.py measures how accurate its models are.

    python benchmarks/training.py [fit] [similarity] [ensemble] [scale] [loop]

All records are synthetic: three of 1 s at 15 us from a `g_equation` flame, forced at peak
amplitudes of 0.5, 1.0 and 1.5. Times are CPU seconds on one core.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from networks import write_network
from threadpoolctl import threadpool_limits
from timing import best_times, heading, row

import romflame
from romflame.case.load import CaseLoader
from romflame.learning import Windows, best_similarities
from romflame.learning.leakage import MOST_QUERIES
from romflame.learning.preparation import prepare
from romflame.learning.schema import Training, training_table
from romflame_plugins.trainers.mlp import Mlp

BURNER = Path(__file__).parents[1] / "examples" / "burner.toml"
SLIT = {"type": "g_equation"}
PAPER = {"preset": "paper"}


def forced(duration: float = 1.0) -> Any:
    return romflame.force(SLIT, None, [0.5, 1.0, 1.5], band=700, duration=duration, dt=15e-6)


def trained(records: Any, trainer: str = "mlp", **model: Any) -> Any:
    return romflame.train({"trainer": trainer, "model": model, "records": records})


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def fit() -> None:
    records = forced()
    trained(records, effort=0.01)
    heading("`train`, with its checks", "default (s)", "60 epochs of the preset (s)", "ratio")
    rounds = [
        [seconds(lambda keys=keys: trained(records, **keys)) for keys in ({}, PAPER)]
        for _ in range(2)
    ]
    ours, theirs = np.min(rounds, axis=0).tolist()
    row(["3 s of records", ours, theirs, theirs / ours])


def paper_windows(policy: str) -> tuple[Windows, Windows]:
    """The preset's training and test windows."""
    table, _ = training_table({"split": {"policy": policy}, "records": forced()})
    sets = prepare(Training(**table), Mlp(**PAPER), CaseLoader(romflame.Case())).sets
    return sets["train"], sets["test"]


def similarity() -> None:
    from sklearn.neighbors import NearestNeighbors

    heading("split", "windows", "romflame (s)", "scikit-learn (s)", "ratio", "ours", "theirs")
    for policy in ("blocks", "shuffled"):
        known, queries = paper_windows(policy)
        search = NearestNeighbors(n_neighbors=1, metric="cosine", algorithm="brute")
        for some in (queries, queries.at_most(MOST_QUERIES)):
            start = time.process_time()
            exact = 1 - search.fit(known.histories()).kneighbors(some.histories())[0].mean()
            middle = time.process_time()
            ours = best_similarities(some.at_most(MOST_QUERIES), known).mean()
            times = [time.process_time() - middle, middle - start]
            sizes = f"{len(some):,} in {len(known):,}"
            row([policy, sizes, *times, times[1] / times[0], f"{ours:.4f}", f"{exact:.4f}"])


def ensemble() -> None:
    records = forced()
    trained(records, effort=0.01)
    alone = seconds(lambda: trained(records))
    one, many = (
        seconds(lambda count=count: trained(records, "bootstrap", members=count))
        for count in (1, 16)
    )
    heading("`mlp` (s)", "1 member (s)", "16 members (s)", "over `mlp`", "over 1 member")
    row([alone, one, many, many / alone, many / one])


def time_and_memory(duration: float, model: dict[str, Any]) -> tuple[float, float]:
    with threadpool_limits(1):
        trained(forced(duration=0.2), effort=0.01)
        records = forced(duration=duration)
        taken = seconds(lambda: trained(records, **model))
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def scale() -> None:
    heading("model", "records (s)", "time (s)", "peak memory (GB)")
    for name, model in (("default", {}), ("preset, 2 epochs", PAPER | {"epochs": 2})):
        for duration in (1.0, 10.0):
            with ProcessPoolExecutor(1, get_context("forkserver")) as fresh:
                row([name, 3 * duration, *fresh.submit(time_and_memory, duration, model).result()])


def loop() -> None:
    """With plane waves up to 5 kHz, against one call of the paper's network per 15 us."""
    import onnxruntime  # after romflame, which turns its telemetry off

    with tempfile.TemporaryDirectory() as folder:
        write_network(path := Path(folder, "paper.onnx"), (667, 73, 36, 1), "Tanh", np.float32)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path.read_bytes(), options)
    feed = {"u": np.zeros((1, 667), np.float32)}
    keys = {"flames.network": trained(forced()).flame, "run.max_frequency": 5000}
    calls, short, long = best_times(
        lambda: [session.run(None, feed) for _ in range(20_000)],
        lambda: romflame.run(BURNER, overrides=keys | {"run.duration": 2}),
        lambda: romflame.run(BURNER, overrides=keys | {"run.duration": 22}),
    )
    ours, theirs = (long - short) / 20, calls / 20_000 / 15e-6
    heading("per simulated second: romflame (ms)", "onnxruntime alone (ms)", "ratio")
    row([1e3 * ours, 1e3 * theirs, theirs / ours])


PARTS = {part.__name__: part for part in (fit, similarity, ensemble, scale, loop)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"of: {', '.join(PARTS)}")
    with threadpool_limits(1):
        for part in parser.parse_args().parts or PARTS:
            PARTS[part]()
