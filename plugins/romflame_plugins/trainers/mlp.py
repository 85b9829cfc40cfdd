"""The trainer `mlp`."""

from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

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
    """Where torch computes, such as "cuda" or "cuda:1"."""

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
        if find_spec("torch") is None:
            raise InputError(
                'training a network needs torch. Install it with: pip install "romflame[train]"'
            )
        if self.device != "cpu":
            from romflame_plugins.trainers.networks.runtime import check_device

            check_device(self.device)

    def fit(self, task: Task) -> Fitted:
        return self.fit_members(task, lambda windows: [windows])

    def fit_members(self, task: Task, sampler: Sampler) -> Fitted:
        """One member for each sample of the training windows."""
        from romflame_plugins.trainers.networks import default, published
        from romflame_plugins.trainers.networks.runtime import Runtime

        runtime = Runtime.on(self.device, self.seed)
        if not self.preset:
            return default.fit(task, sampler, self.layers, self.effort, self.final_fit, runtime)
        recipe = published.RECIPES[self.preset]
        recipe = recipe._replace(epochs=self.epochs or recipe.epochs)
        with runtime.computing():
            return published.fit(task, sampler(task.train), self.layers, recipe, runtime)
