"""The feed-forward networks that are exported, and how they learn from their teachers."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from romflame import Reals, jit
from romflame.learning import Weights
from romflame_plugins.trainers.networks.soap import Soap

_RATE = 0.02
_USUAL_ERROR = 0.05  # of the answers' deviation; the loss is linear above it
_WEAKEST = 0.2  # of the mean forcing; below it, errors weigh no more


class Students:
    """A tanh network with a linear path beside it, for each member. All are 0 at rest."""

    def __init__(self, members: int, sizes: Sequence[int], random: np.random.Generator) -> None:
        """`sizes` are the number of features, then those of the hidden layers."""
        self.random, self.inputs = random, sizes[0]
        # A matrix has the bias as its last row. The readout starts with rows for the features.
        self.layers = [
            random.standard_normal((members, a + 1, b), np.float32) / a**0.5
            for a, b in pairwise(sizes)
        ]
        self.readout = 0.01 * random.standard_normal((members, sizes[0] + sizes[-1], 1), np.float32)

    def __call__(self, features: Reals) -> tuple[Reals, Callable[[Reals], list[Reals]]]:
        """From [cases, features]: q [members, cases], and a function that turns a loss's gradient
        by q into that by the layers and the readout."""
        members, cases = len(self.readout), 1 + len(features)
        # The first case is at rest, and its q is taken off all others. The last unit is always 1.
        units = [np.zeros((1, self.inputs + 1, cases), np.float32)]
        units[0][0, :-1, 1:], units[0][0, -1] = features.T, 1
        for layer in self.layers:
            units.append(np.empty((members, layer.shape[2] + 1, cases), np.float32))
            np.matmul(layer.mT, units[-2], out=units[-1][:, :-1])
            _tanh(units[-1].ravel())
            units[-1][:, -1] = 1
        direct, last = self.readout[:, : self.inputs], self.readout[:, self.inputs :]
        q = (direct.mT @ units[0][:, :-1] + last.mT @ units[-1][:, :-1])[:, 0]

        def gradient(by_q: Reals) -> list[Reals]:
            by_q = np.hstack([-by_q.sum(axis=1, keepdims=True), by_q])[..., None]
            found: list[Reals] = [np.hstack([units[0][:, :-1] @ by_q, units[-1][:, :-1] @ by_q])]
            by_sums = last * by_q.mT
            for depth in reversed(range(len(self.layers))):
                _through_tanh(by_sums, units[depth + 1])
                found.insert(0, units[depth] @ by_sums.mT)
                if depth:
                    by_sums = self.layers[depth][:, :-1] @ by_sums
            return found

        return q[:, 1:] - q[:, :1], gradient

    def learn(
        self, features: Reals, answers: Reals, steps: int, batch: int, advance: Callable[[], None]
    ) -> None:
        """Fit `answers` [members, cases], which are of order 1, by the loss Σ √(e² + usual²).

        The errors e count relative to the forcing, since a limit cycle hangs on the gain.
        """
        optimiser = Soap([*self.layers, self.readout], steps, _RATE, decay=0)
        sizes = np.sqrt(np.einsum("ij,ij->i", features, features))
        weights = 1 / (sizes / sizes.mean() + _WEAKEST)
        for _ in range(steps):
            cases = self.random.integers(len(features), size=batch - 1)
            (q, gradient), weight = self(features.take(cases, axis=0)), weights[cases]
            errors = (q - answers[:, cases]) * weight
            optimiser.step(gradient(weight * errors / np.sqrt(errors**2 + _USUAL_ERROR**2)))
            advance()

    def exported(self, factors: Reals) -> tuple[Reals, list[Weights]]:
        """The linear path [members, features] and the layers, with q times each one's factor."""
        layers = [Weights(*np.split(each.astype(float), [-1], axis=1)) for each in self.layers]
        direct, last = np.split(self.readout * factors[:, None, None], [self.inputs], axis=1)
        at_rest = np.zeros((len(factors), 1, self.inputs))
        for matrix, bias in layers:
            at_rest = np.tanh(at_rest @ matrix + bias)
        return direct[..., 0], [*layers, Weights(last, -at_rest @ last)]


@jit
def _tanh(values: Reals) -> None:
    """In place and within 1e-6, several times faster than numpy: Lambert's continued fraction
    gives t = tanh(x / 2), and tanh x = 2 t / (1 + t²)."""
    single = np.float32
    for i in range(len(values)):
        half = min(max(single(0.5) * values[i], single(-4)), single(4))
        square = half * half
        above = half * (single(10395) + square * (single(1260) + square * single(21)))
        below = single(10395) + square * (single(4725) + square * (single(210) + square))
        values[i] = single(2) * above * below / (above * above + below * below)


@jit
def _through_tanh(by_units: Reals, units: Reals) -> None:
    """Turn a gradient by the units into that by their sums, in place."""
    for member in range(len(units)):
        gradient, values = by_units[member].reshape(-1), units[member].reshape(-1)
        for i in range(len(gradient)):
            gradient[i] *= np.float32(1) - values[i] * values[i]
