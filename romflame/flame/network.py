"""Feed-forward networks as plain arrays, whichever framework they came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from romflame.arrays import Reals

Activation = Literal["tanh", "sigmoid", "relu", "square", "elu", "softplus", "erf", "gelu"]


def _erf(x: Reals, alpha: float) -> Reals:
    from scipy.special import erf

    return np.asarray(erf(x))


ACTIVATIONS: dict[Activation, Callable[[Reals, float], Reals]] = {
    "tanh": lambda x, alpha: np.tanh(x),
    "sigmoid": lambda x, alpha: 0.5 + 0.5 * np.tanh(0.5 * x),
    "relu": lambda x, alpha: np.where(x > 0, x, alpha * x),
    "square": lambda x, alpha: x * x,
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "softplus": lambda x, alpha: np.logaddexp(x, 0),
    "erf": _erf,
    "gelu": lambda x, alpha: 0.5 * x * (1 + _erf(x * np.sqrt(0.5), alpha)),
}


class Layer(NamedTuple):
    activation: Activation
    size: int
    alpha: float = 0.0
    """What scales the negative side of `relu` and `elu`."""


@dataclass(frozen=True, eq=False)
class DenseNetwork:
    """Units in layers, each fed by the inputs and by any units of earlier layers:

        unit = activation(inputs · x + links · units + bias)

    The arrays have one row per unit, then one for the output, which has no activation. This form
    holds skip connections and parallel branches as well as a plain stack, and with no layers it
    is a linear filter.
    """

    inputs: Reals
    links: Reals
    bias: Reals
    layers: tuple[Layer, ...] = ()

    @classmethod
    def stack(
        cls, weights: Sequence[Reals], biases: Sequence[Reals], activation: Activation = "tanh"
    ) -> Self:
        """A multi-layer perceptron from its [outputs, inputs] matrices; the last has one row."""
        starts = np.cumsum([0, *map(len, weights)])
        inputs = np.zeros((starts[-1], weights[0].shape[1]))
        inputs[: starts[1]] = weights[0]
        links = np.zeros((starts[-1], starts[-1] - 1))
        for i, matrix in enumerate(weights[1:]):
            links[starts[i + 1] : starts[i + 2], starts[i] : starts[i + 1]] = matrix
        layers = tuple(Layer(activation, len(matrix)) for matrix in weights[:-1])
        return cls(inputs, links, np.concatenate(biases).astype(float), layers)

    def rows(self) -> Iterator[tuple[Layer, slice]]:
        start = 0
        for layer in self.layers:
            yield layer, slice(start, start + layer.size)
            start += layer.size

    @cached_property
    def _spans(self) -> list[tuple[slice, slice]]:
        """For each layer and the output, the inputs and the units that it depends on."""

        def used(matrix: Reals) -> slice:
            columns = np.flatnonzero(matrix.any(axis=0))
            return slice(columns[0], columns[-1] + 1) if len(columns) else slice(0, 0)

        every = [*(rows for _, rows in self.rows()), slice(-1, None)]
        return [(used(self.inputs[rows]), used(self.links[rows])) for rows in every]

    def __call__(self, x: Reals) -> Reals:
        """The output for each row of [cases, inputs], in float64."""
        units = np.empty((len(self.bias) - 1, len(x)))

        def summed(rows: slice, inputs: slice, links: slice) -> Reals:
            if links.stop:
                total = self.links[rows, links] @ units[links]
                if inputs.stop:
                    total += self.inputs[rows, inputs] @ x[:, inputs].T
            else:
                total = self.inputs[rows, inputs] @ x[:, inputs].T
            total += self.bias[rows, None]
            return total

        for (layer, rows), span in zip(self.rows(), self._spans, strict=False):
            units[rows] = ACTIVATIONS[layer.activation](summed(rows, *span), layer.alpha)
        return np.asarray(summed(slice(-1, None), *self._spans[-1])[0])

    def after(self, matrix: Reals) -> Self:
        """The network whose inputs pass through [inputs, new inputs] first."""
        return replace(self, inputs=self.inputs @ matrix)

    def factored(self) -> tuple[Reals, Self]:
        """As few linear features as the network needs, [inputs, features], and it on those."""
        fed = np.flatnonzero(self.inputs.any(axis=1))
        if not len(fed):
            return np.zeros((self.inputs.shape[1], 1)), replace(self, inputs=self.inputs[:, :1])
        norms = np.linalg.norm(self.inputs[fed], axis=1, keepdims=True)
        _, strengths, directions = np.linalg.svd(self.inputs[fed] / norms, full_matrices=False)
        needed = directions[strengths > 3e-7 * strengths[0]].T  # the rest is float32 rounding
        if needed.shape[1] <= 0.75 * len(fed):
            return needed, self.after(needed)
        selection = np.zeros((len(self.inputs), len(fed)))
        selection[fed, np.arange(len(fed))] = 1
        return self.inputs[fed].T, replace(self, inputs=selection)
