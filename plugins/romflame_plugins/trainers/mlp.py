"""The trainer `mlp`."""

from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from romflame import InputError
from romflame.learning import Fitted, Task, Trainer
from romflame_plugins.trainers.fir import Sampler

_PAPER = {"dt": 15e-6, "history": 0.01, "layers": (73, 36)}
_Width = Annotated[int, Field(ge=1, le=1024)]


class Mlp(Trainer):
    """A small band-limited network, distilled from recurrent models of the records."""

    layers: Annotated[tuple[_Width, ...], Field(min_length=1, max_length=8)] = (64, 48, 32)
    """The tanh units of each hidden layer."""
    effort: Annotated[float, Field(ge=0.01, le=100)] = 1.0
    """A factor on the number of steps of the optimiser."""
    preset: Literal["paper", "paper_dropout"] | None = None
    """A published recipe in place of romflame's own."""
    epochs: Annotated[int, Field(ge=1)] | None = None
    """In place of the preset's."""
    device: str = "cpu"
    """Where torch fits a preset, such as "cuda" or "mps". The default recipe uses the CPU."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, keys: Any) -> Any:
        return _PAPER | keys if isinstance(keys, dict) and keys.get("preset") else keys

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        if self.preset and self.effort != 1:
            raise ValueError("`effort` does not apply to a preset; give `epochs`")
        if self.epochs and not self.preset:
            raise ValueError("`epochs` applies only to a preset; give `effort`")
        return self

    def check(self) -> None:
        if not self.preset and self.device == "cpu":
            return
        if find_spec("torch") is None:
            key = "preset" if self.preset else "device"
            raise InputError(
                f'model.{key} needs torch. Install it with: pip install "romflame[train]"'
            )
        from romflame_plugins.trainers.networks.published import check_device

        check_device(self.device)

    def fit(self, task: Task) -> Fitted:
        return self.fit_members(task, lambda windows: [windows])

    def fit_members(self, task: Task, sampler: Sampler) -> Fitted:
        """One member for each sample of the training windows."""
        random = np.random.default_rng([self.seed, 1])
        if not self.preset:
            from romflame_plugins.trainers.networks import default
            from romflame_plugins.trainers.networks.members import one_thread

            with one_thread():
                return default.fit(task, sampler, self.layers, self.effort, self.final_fit, random)
        from romflame_plugins.trainers.networks import published

        recipe = published.RECIPES[self.preset]
        recipe = recipe._replace(epochs=self.epochs or recipe.epochs)
        return published.fit(task, sampler(task.train), self.layers, recipe, self.device, random)
