"""The optimiser SOAP (Vyas et al. 2024): Adam, in the eigenbases of each matrix's gradients.

Every parameter is a stack of matrices, one for each member, and members never mix.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.99
_REFRESH = 40  # steps between eigendecompositions, after the first few
_WARM_UP = 0.05


class Soap:
    def __init__(self, parameters: Sequence[Tensor], steps: int, rate: float, decay: float) -> None:
        """The rate rises to `rate`, and then falls to 0 at `steps`."""
        self.states = [_State(parameter) for parameter in parameters]
        self.steps, self.rate, self.decay, self.taken = steps, rate, decay, 0

    def step(self, gradients: Sequence[Tensor]) -> None:
        self.taken += 1
        done = self.taken / (self.steps + 1)
        rate = self.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        with torch.no_grad():
            for state, gradient in zip(self.states, gradients, strict=True):
                state.parameter.baddbmm_(
                    *state.direction(gradient, self.taken), beta=1 - rate * self.decay, alpha=-rate
                )


class _State:
    def __init__(self, parameter: Tensor) -> None:
        members, rows, columns = parameter.shape
        self.parameter = parameter
        self.mean, self.variance = torch.zeros_like(parameter), torch.zeros_like(parameter)
        self.covariances = [parameter.new_zeros(members, size, size) for size in (rows, columns)]
        self.bases = list[Tensor]()

    def direction(self, gradient: Tensor, step: int) -> tuple[Tensor, Tensor]:
        """The step at a rate of 1, as the product of two factors."""
        # At unit length, a rare violent batch moves the weights no more than any other.
        length = torch.linalg.vector_norm(gradient, dim=(1, 2), keepdim=True)
        gradient = (gradient / (length + 1e-20)).nan_to_num_(0.0, 0.0, 0.0)
        if step < 6 or step % 4 == 0:
            for covariance, side in zip(self.covariances, (gradient, gradient.mT), strict=True):
                covariance.baddbmm_(side, side.mT, beta=_MEMORY**4)
        if step < 6 or step % _REFRESH == 0:
            self.bases = [_eigenvectors(covariance) for covariance in self.covariances]
        left, right = self.bases
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.variance.lerp_((left.mT @ gradient @ right).square_(), 1 - _MEMORY)
        unbiased = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        scaled = (left.mT @ self.mean @ right).mul_((self.variance + 1e-16).rsqrt_().mul_(unbiased))
        return left @ scaled.clamp_(-2, 2), right.mT


def _eigenvectors(covariance: Tensor) -> Tensor:
    # An uneven diagonal keeps the eigenvalues apart where no gradient has been yet.
    ramp = torch.linspace(1e-6, 2e-6, covariance.shape[-1])
    # On the CPU, whatever the device: Apple's "mps" has no eigh.
    vectors: Tensor = torch.linalg.eigh(covariance.cpu() + ramp.diag())[1]
    return vectors.to(covariance.device)
