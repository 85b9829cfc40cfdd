"""The trainer `bootstrap`, for flame records."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from romflame import InputError, Positive
from romflame.learning import Fitted, Task, Trainer, Windows
from romflame_plugins.trainers.fir import fit_filters
from romflame_plugins.trainers.mlp import Mlp

_FEWEST_BLOCKS = 3


class Bootstrap(Mlp):
    """An ensemble, whose members each see the training set resampled in blocks of time."""

    members: Annotated[int, Field(ge=1, le=1000)] = 16
    """How many members the ensemble has."""
    member: Literal["mlp", "fir"] = "mlp"
    """The trainer of each member."""
    block: Positive | None = None
    """The length of a block in s; by default two histories."""

    @model_validator(mode="after")
    def _keys_fit_the_member(self) -> Self:
        unused = self.model_fields_set & (Mlp.model_fields.keys() - Trainer.model_fields.keys())
        if self.member == "fir" and unused:
            raise ValueError(f'`{max(unused)}` applies to networks, found member = "fir"')
        return self

    def check(self) -> None:
        if self.member == "mlp":
            super().check()

    def fit(self, task: Task) -> Fitted:
        train = task.train
        history, longest = train.taps * train.dt, np.bincount(train.records).max() * train.dt
        block = self.block or 2 * history
        if not history < block <= longest / _FEWEST_BLOCKS:
            raise InputError(
                f"model.block: expected more than the history, {history:.4g} s, and at most a "
                f"third of the longest record's {longest:.4g} s of training windows, found "
                f"{block:.4g} s"
            )
        random = np.random.default_rng(self.seed)

        def sampler(windows: Windows) -> list[Windows]:
            return [windows.resampled(block, random) for _ in range(self.members)]

        linear = self.member == "fir"
        fitted = fit_filters(task, train, sampler) if linear else self.fit_members(task, sampler)
        return replace(fitted, facts={"block": block, **fitted.facts})
