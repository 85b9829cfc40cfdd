"""Time the paper's 100 networks beside a loop over scipy's least_squares.

    python benchmarks/tables.py [--repeats 5]

Both sides start from the same weights, on the same synthetic resampled tables, on one core.
scipy runs MINPACK's Levenberg-Marquardt with an analytic Jacobian, for 16 evaluations: at most
15 steps, and fewer wherever a step is rejected. romflame takes 15 steps however many are
rejected, and its time includes building the ONNX graph. Times are the best of several
alternating runs, with the code already compiled; errors are medians over the members.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit
from synthetic_tables import friedman, spray
from threadpoolctl import threadpool_limits
from timing import best_times

from romflame.tabular import Batch
from romflame_plugins.trainers.tables.bootstrap import TableBootstrap

PAPER = TableBootstrap(preset="paper")
NODES = PAPER.nodes


def resampled(shape: Callable[[Any], Any], points: Any) -> Batch:
    truth = shape(points)
    noise = np.random.default_rng(0).normal(0, 0.03, (PAPER.members, len(points)))
    targets = 2 * (truth - truth.min()) / np.ptp(truth) - 1 + noise
    return Batch(2 * points - 1, targets, np.ones_like(targets))


def residual(weights: Any, inputs: Any, target: Any) -> Any:
    hidden = expit(inputs @ weights[: -NODES - 1].reshape(NODES, -1).T)
    return hidden @ weights[-NODES - 1 : -1] + weights[-1] - target


def jacobian(weights: Any, inputs: Any, target: Any) -> Any:
    hidden = expit(inputs @ weights[: -NODES - 1].reshape(NODES, -1).T)
    slope = hidden * (1 - hidden) * weights[-NODES - 1 : -1]
    inner = (slope[:, :, None] * inputs[:, None]).reshape(len(inputs), -1)
    return np.hstack([inner, hidden, inputs[:, -1:]])


def with_scipy(first: Any, inputs: Any, targets: Any) -> list[Any]:
    solve = partial(least_squares, residual, jac=jacobian, method="lm", x_scale=1.0, max_nfev=16)
    return [solve(start, args=(inputs, y)).x for start, y in zip(first, targets, strict=True)]


def compare(label: str, batch: Batch, repeats: int) -> None:
    first = PAPER.first_weights(batch, np.random.default_rng(1))
    inputs = np.c_[batch.inputs, np.ones(len(batch.inputs))]
    errors = [
        np.median([residual(w, inputs, y).std() for w, y in zip(fits, batch.targets, strict=True)])
        for fits in (PAPER.fitted(batch, first), with_scipy(first, inputs, batch.targets))
    ]
    sides = (
        lambda: PAPER.fit(batch, np.random.default_rng(1)),
        lambda: with_scipy(first, inputs, batch.targets),
    )
    ours, theirs = best_times(*sides, repeats=repeats)
    print(
        f"| {label} | {1e3 * ours:.1f} | {1e3 * theirs:.0f} | {theirs / ours:.1f} "
        f"| {errors[0]:.4f} | {errors[1]:.4f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    grid = np.stack(np.meshgrid([0, 0.375, 1], np.linspace(0, 1, 21)), axis=-1).reshape(-1, 2)
    rng = np.random.default_rng(0)
    print("| Table | romflame (ms) | scipy (ms) | Ratio | rms error, romflame | rms error, scipy |")
    print("| --- | --- | --- | --- | --- | --- |")
    with threadpool_limits(1):
        compare("63 points, 2 inputs, as in the paper", resampled(spray, grid), repeats)
        compare("500 points, 2 inputs", resampled(spray, rng.random((500, 2))), repeats)
        compare("2000 points, 5 inputs", resampled(friedman, rng.random((2000, 5))), repeats)


if __name__ == "__main__":
    main()
