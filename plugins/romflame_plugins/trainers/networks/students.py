"""The feed-forward networks that are exported, and how they learn from their teachers."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from romflame import Reals
from romflame.learning import Weights
from romflame_plugins.trainers.networks.runtime import Runtime, as_array
from romflame_plugins.trainers.networks.soap import Soap

_RATE = 0.02
_USUAL_ERROR = 0.05  # of the answers' deviation; the loss is linear above it
_WEAKEST = 0.2  # of the mean forcing; below it, errors weigh no more


class Students:
    """A tanh network with a linear path beside it, for each member. All are 0 at rest."""

    def __init__(self, members: int, sizes: Sequence[int], runtime: Runtime) -> None:
        """`sizes` are the number of features, then those of the hidden layers."""
        self.runtime, self.inputs = runtime, sizes[0]
        # A matrix has the bias as its last row. The readout starts with rows for the features.
        self.layers = [runtime.normal(members, a + 1, b) / a**0.5 for a, b in pairwise(sizes)]
        self.readout = runtime.normal(members, sizes[0] + sizes[-1], 1) * 0.01

    def __call__(self, features: Tensor) -> Tensor:
        """[cases, features] to [members, cases]."""
        with_rest = torch.nn.functional.pad(features, (0, 0, 1, 0))
        units = with_rest.expand(len(self.readout), -1, -1)
        # Units hold tanh(x) / 2 = σ(2x) - 1/2, since torch's sigmoid is much the faster.
        for depth, layer in enumerate(self.layers):
            matrix, bias = torch.split(layer, [units.shape[2], 1], dim=1)
            units = torch.baddbmm(bias, units, matrix, beta=2, alpha=4 if depth else 2)
            units = units.sigmoid_() - 0.5
        direct, last = torch.split(self.readout.mT, [self.inputs, units.shape[2]], dim=2)
        q = torch.baddbmm(direct @ with_rest.T, last, units.mT, alpha=2)[:, 0]
        return q[:, 1:] - q[:, :1]

    def learn(
        self, features: Tensor, answers: Tensor, steps: int, batch: int, advance: Callable[[], None]
    ) -> None:
        """Fit `answers` [members, cases], which are of order 1.

        Errors count relative to the forcing, since a limit cycle hangs on the gain.
        """
        parameters = [each.requires_grad_() for each in (*self.layers, self.readout)]
        optimiser = Soap(parameters, steps, _RATE, decay=0)
        usual = answers.new_tensor(_USUAL_ERROR)
        sizes = features.square().mean(dim=1).sqrt()
        weights = 1 / (sizes / sizes.mean() + _WEAKEST)
        for _ in range(steps):
            cases = torch.as_tensor(self.runtime.random.integers(len(features), size=batch - 1))
            errors = (self(features[cases]) - answers[:, cases]) * weights[cases]
            optimiser.step(torch.autograd.grad(torch.hypot(errors, usual).sum(), parameters))
            advance()

    def exported(self, factors: Reals) -> tuple[Reals, list[Weights]]:
        """The linear path [members, features] and the layers, with q times each one's factor."""
        layers = [Weights(each[:, :-1], each[:, -1:]) for each in map(as_array, self.layers)]
        direct, last = np.split(as_array(self.readout) * factors[:, None, None], [self.inputs], 1)
        at_rest = np.zeros((len(factors), 1, self.inputs))
        for matrix, bias in layers:
            at_rest = np.tanh(at_rest @ matrix + bias)
        return direct[..., 0], [*layers, Weights(last, -at_rest @ last)]
