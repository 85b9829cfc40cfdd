"""The optimiser SOAP (Vyas et al. 2024): Adam, in the eigenbases of each matrix's gradients.

Every parameter is a stack of matrices in float32, one for each member, and members never mix.
"""

from collections.abc import Sequence

import numpy as np

from romflame import Reals, jit

_MOMENTUM, _MEMORY = 0.9, 0.99
_REFRESH = 40  # steps between eigendecompositions, after the first few
_WARM_UP = 0.05


class Soap:
    def __init__(self, parameters: Sequence[Reals], steps: int, rate: float, decay: float) -> None:
        """The rate rises to `rate`, and then falls to 0 at `steps`."""
        self.states = [_State(parameter) for parameter in parameters]
        self.steps, self.rate, self.decay, self.taken = steps, rate, decay, 0

    def step(self, gradients: Sequence[Reals]) -> None:
        """Change the parameters in place. The gradients are overwritten."""
        self.taken += 1
        done = self.taken / (self.steps + 1)
        rate = self.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        for state, gradient in zip(self.states, gradients, strict=True):
            if self.decay:
                state.parameter *= 1 - rate * self.decay
            state.parameter -= state.change(gradient, self.taken, rate)


class _State:
    def __init__(self, parameter: Reals) -> None:
        members, *sizes = parameter.shape
        self.parameter = parameter
        self.mean, self.variance = np.zeros_like(parameter), np.zeros_like(parameter)
        self.covariances = [np.zeros((members, size, size), np.float32) for size in sizes]
        self.bases = list[Reals]()

    def change(self, gradient: Reals, step: int, rate: float) -> Reals:
        _normalise(gradient.reshape(len(gradient), -1), self.mean.reshape(len(gradient), -1))
        if step < 6 or step % 4 == 0:
            for covariance, side in zip(self.covariances, (gradient, gradient.mT), strict=True):
                covariance *= _MEMORY**4
                covariance += side @ side.mT
        if step < 6 or step % _REFRESH == 0:
            self.bases = [_eigenvectors(covariance) for covariance in self.covariances]
        left, right = self.bases
        turned, mean = left.mT @ gradient @ right, left.mT @ self.mean @ right
        unbiased = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        _adam(turned.ravel(), mean.ravel(), self.variance.ravel(), unbiased, rate)
        return np.asarray(left @ mean @ right.mT)


@jit
def _normalise(gradients: Reals, means: Reals) -> None:
    """Scale each member's gradient to unit length, and add it to its running mean. A rare violent
    batch then moves the weights no more than any other."""
    for gradient, mean in zip(gradients, means):  # noqa: B905, since numba has no `strict`
        squares = np.float32(0)
        for i in range(len(gradient)):
            squares += gradient[i] * gradient[i]
        factor = np.float32(1 / (np.sqrt(squares) + 1e-20))
        for i in range(len(gradient)):
            gradient[i] = gradient[i] * factor if squares < np.inf else np.float32(0)
            mean[i] += np.float32(1 - _MOMENTUM) * (gradient[i] - mean[i])


@jit
def _adam(gradient: Reals, mean: Reals, variance: Reals, unbiased: float, rate: float) -> None:
    """Update the variance, and turn `mean` into the step, which is at most twice the rate."""
    factor, most = np.float32(unbiased * rate), np.float32(2 * rate)
    for i in range(len(mean)):
        variance[i] += np.float32(1 - _MEMORY) * (gradient[i] * gradient[i] - variance[i])
        step = factor * mean[i] / np.sqrt(variance[i] + np.float32(1e-16))
        mean[i] = min(max(step, -most), most)


def _eigenvectors(covariance: Reals) -> Reals:
    # An uneven diagonal keeps the eigenvalues apart where no gradient has been yet.
    ramp = np.linspace(1e-6, 2e-6, covariance.shape[-1], dtype=np.float32)
    return np.linalg.eigh(covariance + np.diag(ramp))[1]
