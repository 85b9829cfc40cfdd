"""The recipes of the literature: a plain network on every tap of the history, fitted by Adam."""

from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from romflame import InputError, Reals
from romflame.learning import Fitted, Task, Weights, Windows, network_graph
from romflame_plugins.trainers.networks.members import joined


class Recipe(NamedTuple):
    rate: float
    batch: int
    epochs: int
    dropout: float


RECIPES = {
    "paper": Recipe(rate=1e-4, batch=128, epochs=60, dropout=0.0),
    "paper_dropout": Recipe(rate=1e-3, batch=1000, epochs=100, dropout=0.5),
}


def check_device(name: str) -> None:
    try:
        torch.ones(1, device=name).cpu()
    except Exception as error:  # each backend has its own way to be absent
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f'model.device: torch cannot compute on {name!r} here: {cause:.200}; "cpu" always works'
        ) from None


def fit(
    task: Task,
    samples: Sequence[Windows],
    layers: Sequence[int],
    recipe: Recipe,
    device: str,
    random: np.random.Generator,
) -> Fitted:
    """`random` is the only source of chance, so that the user's torch keeps its own seed."""
    done, total, threads = count(1), len(samples) * recipe.epochs, torch.get_num_threads()

    def advance() -> None:
        task.progress(next(done), total)

    torch.set_num_threads(1)  # so that results repeat
    try:
        with torch.enable_grad():
            members = [_fit_one(each, layers, recipe, device, random, advance) for each in samples]
    finally:
        torch.set_num_threads(threads)
    graph = network_graph(np.zeros((task.train.taps, len(samples))), joined(members))
    return Fitted(graph, facts=recipe._asdict())


def _fit_one(
    windows: Windows,
    layers: Sequence[int],
    recipe: Recipe,
    device: str,
    random: np.random.Generator,
    advance: Callable[[], None],
) -> list[Weights]:
    def tensor(values: Reals) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(device)

    network = list[tuple[Tensor, Tensor]]()
    for inputs, outputs in pairwise([windows.taps, *layers, 1]):
        start = random.uniform(-1, 1, (inputs + 1, outputs)) / inputs**0.5
        matrix, bias = (tensor(each).requires_grad_() for each in (start[1:], start[:1]))
        network.append((matrix, bias))
    optimiser = torch.optim.Adam(
        [each for layer in network for each in layer], recipe.rate, fused=True
    )
    for _ in range(recipe.epochs):
        for chosen in np.array_split(
            random.permutation(len(windows)), -(-len(windows) // recipe.batch)
        ):
            batch = windows[chosen]
            units = tensor(batch.histories())
            for depth, (matrix, bias) in enumerate(network):
                if depth:
                    units = units.tanh()
                if depth and recipe.dropout:
                    kept = random.random(tuple(units.shape), np.float32) >= recipe.dropout
                    units = units * tensor(kept / np.float32(1 - recipe.dropout))
                units = torch.addmm(bias, units, matrix)
            loss = torch.nn.functional.mse_loss(units[:, 0], tensor(batch.targets))
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        advance()
    return [
        Weights(*(each.detach().cpu().numpy().astype(float)[None] for each in layer))
        for layer in network
    ]
