"""The recipes of the literature: a plain network on every tap of the history, fitted by Adam."""

from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from romflame.learning import Fitted, Task, Weights, Windows, network_graph
from romflame_plugins.trainers.networks.runtime import Runtime, as_array, joined


class Recipe(NamedTuple):
    rate: float
    batch: int
    epochs: int
    dropout: float


RECIPES = {
    "paper": Recipe(rate=1e-4, batch=128, epochs=60, dropout=0.0),
    "paper_dropout": Recipe(rate=1e-3, batch=1000, epochs=100, dropout=0.5),
}


def fit(
    task: Task, samples: Sequence[Windows], layers: Sequence[int], recipe: Recipe, runtime: Runtime
) -> Fitted:
    done, total = count(1), len(samples) * recipe.epochs
    members = [
        _fit_one(sample, layers, recipe, runtime, lambda: task.progress(next(done), total))
        for sample in samples
    ]
    graph = network_graph(np.zeros((task.train.taps, len(samples))), joined(members))
    return Fitted(graph, facts=recipe._asdict())


def _fit_one(
    windows: Windows,
    layers: Sequence[int],
    recipe: Recipe,
    runtime: Runtime,
    advance: Callable[[], None],
) -> list[Weights]:
    random, network = runtime.random, list[tuple[Tensor, Tensor]]()
    for inputs, outputs in pairwise([windows.taps, *layers, 1]):
        start = random.uniform(-1, 1, (inputs + 1, outputs)) / inputs**0.5
        matrix, bias = (runtime.tensor(each).requires_grad_() for each in (start[1:], start[:1]))
        network.append((matrix, bias))
    optimiser = torch.optim.Adam(
        [each for layer in network for each in layer], recipe.rate, fused=True
    )
    for _ in range(recipe.epochs):
        for chosen in np.array_split(
            random.permutation(len(windows)), -(-len(windows) // recipe.batch)
        ):
            batch = windows[chosen]
            units = torch.from_numpy(batch.histories()).to(runtime.device)
            for depth, (matrix, bias) in enumerate(network):
                if depth:
                    units = _with_dropout(units.tanh(), recipe.dropout, runtime)
                units = torch.addmm(bias, units, matrix)
            loss = torch.nn.functional.mse_loss(units[:, 0], runtime.tensor(batch.targets))
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        advance()
    return [Weights(as_array(matrix[None]), as_array(bias[None])) for matrix, bias in network]


def _with_dropout(units: Tensor, share: float, runtime: Runtime) -> Tensor:
    if not share:
        return units
    kept = runtime.random.random(tuple(units.shape), np.float32) >= share
    return units * runtime.tensor(kept) / (1 - share)
