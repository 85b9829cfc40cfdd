"""Where torch computes, and with which random numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from romflame import InputError, Reals
from romflame.learning import Weights


@dataclass(frozen=True, eq=False)
class Runtime:
    device: torch.device
    random: np.random.Generator
    """The only source of chance, so that the user's torch keeps its own seed."""

    @classmethod
    def on(cls, device: str, seed: int) -> Self:
        return cls(torch.device(device), np.random.default_rng([seed, 1]))

    @contextmanager
    def computing(self) -> Iterator[None]:
        """On one thread: these matrices are too small to share out, and results then repeat."""
        # numba's matrix products are scipy's, which can be limited only once they are loaded.
        import scipy.linalg  # noqa: F401

        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.enable_grad(), threadpool_limits(1, "blas"):
                yield
        finally:
            torch.set_num_threads(threads)

    def tensor(self, values: ArrayLike) -> torch.Tensor:
        return torch.from_numpy(np.array(values, np.float32, order="C")).to(self.device)

    def normal(self, *shape: int) -> torch.Tensor:
        return self.tensor(self.random.standard_normal(shape, np.float32))


def as_array(tensor: torch.Tensor) -> Reals:
    return tensor.detach().cpu().numpy().astype(float)


def joined(networks: Sequence[Sequence[Weights]]) -> list[Weights]:
    """The layers that hold the members of all `networks`."""
    return [
        Weights(*map(np.concatenate, zip(*layer, strict=True)))
        for layer in zip(*networks, strict=True)
    ]


def check_device(name: str) -> None:
    try:
        torch.ones(1, device=name).cpu()
    except Exception as error:  # each backend has its own way to be absent
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f'model.device: torch cannot compute on {name!r} here: {cause:.200}; "cpu" always works'
        ) from None
