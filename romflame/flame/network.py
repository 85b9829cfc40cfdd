"""Feed-forward networks as plain arrays, whichever framework they came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from romflame.arrays import Reals

Activation = Literal[
    "linear",
    "product",
    "tanh",
    "sigmoid",
    "relu",
    "square",
    "elu",
    "softplus",
    "erf",
    "gelu",
    "gelu_tanh",
]


def _erf(x: Reals, alpha: float) -> Reals:
    from scipy.special import erf

    return np.asarray(erf(x))


ACTIVATIONS: dict[Activation, Callable[[Reals, float], Reals]] = {
    "linear": lambda x, alpha: x,
    "product": lambda x, alpha: x,
    "tanh": lambda x, alpha: np.tanh(x),
    "sigmoid": lambda x, alpha: 0.5 + 0.5 * np.tanh(0.5 * x),
    "relu": lambda x, alpha: np.where(x > 0, x, alpha * x),
    "square": lambda x, alpha: x * x,
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "softplus": lambda x, alpha: np.logaddexp(x, 0),
    "erf": _erf,
    "gelu": lambda x, alpha: 0.5 * x * (1 + _erf(x * np.sqrt(0.5), alpha)),
    "gelu_tanh": lambda x, alpha: (
        0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    ),
}


class Layer(NamedTuple):
    """Units of a `DenseNetwork` that share an activation, and do not feed each other."""

    activation: Activation
    """With "product", each unit's sum is multiplied by the same unit of the layer before."""
    size: int
    """The number of units."""
    alpha: float = 0.0
    """What scales the negative side of `relu` and `elu`."""


@dataclass(frozen=True, eq=False)
class DenseNetwork:
    """A feed-forward network. Each unit is fed by the inputs x and by units of earlier layers:

        unit = activation(inputs · x + links · units + bias)

    The arrays have one row per unit, then one for the output, which has no activation. This form
    holds skip connections and parallel branches as well as a plain stack, and with no layers it
    is a linear filter.
    """

    inputs: Reals
    """[units + 1, inputs]: the weights on x."""
    links: Reals
    """The [units + 1, units] weights on the units of earlier layers."""
    bias: Reals
    """[units + 1]"""
    layers: tuple[Layer, ...] = ()
    """The units in their order, layer by layer."""

    @classmethod
    def stack(
        cls, weights: Sequence[Reals], biases: Sequence[Reals], activation: Activation = "tanh"
    ) -> Self:
        """Build a multi-layer perceptron.

        Parameters
        ----------
        weights
            The [outputs, inputs] matrix of each layer. The last has one row.
        biases
            The [outputs] vector of each layer.
        activation
            That of every layer but the last.
        """
        starts = np.cumsum([0, *map(len, weights)])
        inputs = np.zeros((starts[-1], weights[0].shape[1]))
        inputs[: starts[1]] = weights[0]
        links = np.zeros((starts[-1], starts[-1] - 1))
        for i, matrix in enumerate(weights[1:]):
            links[starts[i + 1] : starts[i + 2], starts[i] : starts[i + 1]] = matrix
        layers = tuple(Layer(activation, len(matrix)) for matrix in weights[:-1])
        return cls(inputs, links, np.concatenate(biases).astype(float), layers)

    def rows(self) -> Iterator[tuple[Layer, slice]]:
        """Each layer, with its rows in the arrays."""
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
        return np.asarray(self.units(x)[-1])

    def units(self, x: Reals) -> Reals:
        """[units + 1, cases]: the value of every unit, and then of the output."""
        units = np.empty((len(self.bias), len(x)))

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
            if layer.activation == "product":
                units[rows] *= units[rows.start - layer.size : rows.start]
        units[-1:] = summed(slice(-1, None), *self._spans[-1])
        return units

    def after(self, matrix: Reals) -> Self:
        """The network whose inputs pass through [inputs, new inputs] first."""
        return replace(self, inputs=self.inputs @ matrix)

    def factored(self) -> tuple[Reals, Self]:
        """As few linear features as the network needs, [inputs, features], and it on those."""
        fed = np.flatnonzero(self.inputs.any(axis=1))
        if not len(fed):
            return np.zeros((self.inputs.shape[1], 1)), replace(self, inputs=self.inputs[:, :1])
        norms = np.hypot.reduce(self.inputs[fed], axis=1, keepdims=True)
        _, strengths, directions = np.linalg.svd(self.inputs[fed] / norms, full_matrices=False)
        needed = directions[strengths > 3e-7 * strengths[0]].T  # the rest is float32 rounding
        if needed.shape[1] <= 0.75 * len(fed):
            return needed, self.after(needed)
        selection = np.zeros((len(self.inputs), len(fed)))
        selection[fed, np.arange(len(fed))] = 1
        return self.inputs[fed].T, replace(self, inputs=selection)
