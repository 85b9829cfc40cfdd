"""Seeded synthetic tables with known truth, for the coverage study."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

QUERIES = 400


def spray(x: Any) -> Any:
    """Penetration grows with time until break-up, and with its root afterwards."""
    drive, time = np.sqrt(1 + 2 * x[:, 0]), 0.02 + 2 * x[:, 1]
    return ((5 * drive * time) ** -4 + (2 * drive * time) ** -2) ** -0.25


def plateau(x: Any) -> Any:
    return np.tanh(14 * x[:, 0]) / (1 + np.exp(40 * (x[:, 0] - 0.8)))


def resonance(x: Any) -> Any:
    return 1 / np.hypot(1 - 4 * x[:, 0] ** 2, 0.4 * x[:, 0])


def wave(x: Any) -> Any:
    return np.exp(-2 * x[:, 0]) * np.sin(15 * x[:, 0])


def kink(x: Any) -> Any:
    return np.minimum(3 * x[:, 1], 1 + 0.5 * x[:, 0])


def hills(x: Any) -> Any:
    first, second = ((x - 0.3) ** 2).sum(axis=1), ((x - [0.8, 0.6]) ** 2).sum(axis=1)
    return np.exp(-10 * first) - 0.6 * np.exp(-20 * second)


def power_law(x: Any) -> Any:
    return (0.2 + x[:, 0]) ** 0.8 * (0.3 + x[:, 1]) ** 0.4 / (0.5 + x[:, 2])


def plane(x: Any) -> Any:
    """Two of its four inputs have no effect."""
    return x[:, 0] - 0.5 * x[:, 1]


def friedman(x: Any) -> Any:
    """J. H. Friedman's test function (Annals of Statistics 19, 1991)."""
    a, b, c, d, e = x.T
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


SHAPES: list[tuple[Callable[[Any], Any], int]] = [
    (spray, 2), (plateau, 1), (resonance, 1), (wave, 1), (kink, 2), (hills, 2), (power_law, 3),
    (plane, 4), (friedman, 5),
]  # fmt: skip
FORMS = ["summary", "rows", "single values", "runs with an id", "runs, summarised"]


@dataclass(frozen=True)
class SyntheticTable:
    table: dict[str, Any]
    """The `[table]` of a training file."""
    queries: dict[str, Any]
    truth: Any
    observed: Any
    """One new observation at each query."""
    traits: dict[str, Any]


def design(rng: np.random.Generator, columns: int) -> Any:
    """Points in the unit cube: a few long sweeps, or scattered."""
    count = int(rng.choice([24, 60, 150]) * max(1, columns / 2))
    if columns == 1:
        return np.linspace(0, 1, count)[:, None]
    if columns > 2 or rng.random() < 0.3:
        return rng.random((count, columns))
    levels = round(np.sqrt(count / 3))
    grid = np.meshgrid(np.linspace(0, 1, levels), np.linspace(0, 1, count // levels))
    return np.stack(grid, axis=-1).reshape(-1, 2)


def synthetic_table(seed: int) -> SyntheticTable:
    """Each 45 seeds in a row give every shape in every form."""
    rng = np.random.default_rng(seed)
    (shape, columns), form = SHAPES[seed % len(SHAPES)], FORMS[seed % len(FORMS)]
    points = design(rng, columns)
    low, high = points.min(axis=0), points.max(axis=0)
    x = np.vstack([points, rng.uniform(low, high, (QUERIES, columns))])
    truth, size = shape(x), len(points)
    level, growing = rng.choice([0.005, 0.02, 0.06]), rng.random() < 0.5
    repeats = 1 if form == "single values" else int(rng.choice([3, 8, 20]))
    noise = rng.normal(size=(repeats + 1, len(x)))
    if form.startswith("runs"):
        # Nine tenths of a run's error is a smooth curve of its own.
        phase = x @ rng.normal(0, 2, (columns, 40)) + rng.uniform(0, 2 * np.pi, 40)
        smooth = rng.normal(size=(repeats, 40)) @ np.cos(phase).T / np.sqrt(20)
        noise[:-1] = np.sqrt(0.1) * noise[:-1] + np.sqrt(0.9) * smooth
    values = truth + level * np.ptp(truth) * (0.4 + 1.2 * x[:, -1] if growing else 1) * noise
    names = [f"x{column}" for column in range(columns)]
    traits = {"shape": shape.__name__, "form": form, "inputs": columns, "noise": float(level)}
    return SyntheticTable(
        as_table(form, dict(zip(names, points.T, strict=True)), values[:-1, :size]),
        dict(zip(names, x[size:].T, strict=True)),
        truth[size:],
        values[-1, size:],
        traits | {"points": size, "repeats": repeats},
    )


def as_table(form: str, inputs: dict[str, Any], values: Any) -> dict[str, Any]:
    repeats, size = values.shape
    keys: dict[str, Any] = {"inputs": list(inputs), "target": "y"}
    if form in ("summary", "runs, summarised"):
        data = inputs | {"y": values.mean(axis=0), "s": values.std(axis=0, ddof=1)}
        return keys | {"data": data, "std": "s", "repeats": repeats}
    data = {name: np.tile(column, repeats) for name, column in inputs.items()}
    data |= {"y": values.ravel(), "run": np.repeat(np.arange(repeats), size)}
    return keys | {"data": data} | ({"id": "run"} if form == "runs with an id" else {})
