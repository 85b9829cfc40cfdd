"""The trainer contract: fit the windows that you are given, and export a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from romflame.arrays import Progress
from romflame.case.load import CaseLoader
from romflame.errors import located
from romflame.learning.schema import Training
from romflame.learning.windows import Windows
from romflame.settings import Positive, Settings, validated

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto


@dataclass(frozen=True, eq=False)
class Task:
    """All that a trainer sees before its model is scored. The test and reference sets are not in
    it."""

    train: Windows
    """The windows to fit."""
    validation: Windows
    """Windows for stopping early and for choosing among fits, never for fitting."""
    band: float
    """The highest frequency of the forcing, in Hz."""
    progress: Progress
    """Call it as `progress(done, total)` to move the progress bar."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a trainer returns."""

    graph: "GraphProto | ModelProto"
    """From `u_history` [batch, taps] to `q` [batch, members], in float32, with any scaling."""
    band_limited: bool = False
    """Whether the graph limits its input to the band. If not, romflame does when it runs it."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Figures about the fit, as JSON values, for the report."""
    caveats: tuple[str, ...] = ()
    """Sentences for the headline of the training, and of every verdict with its model."""
    final_fit: "Callable[[Windows], Fitted] | None" = None
    """Fits the model again to the windows of all sets. It is called once `graph` has been scored,
    and its result is what is saved. Without it, `graph` is saved."""


class Trainer(Settings, ABC):
    """The base class of trainers for flame records. Its fields are the keys of `[model]`.

    A trainer adds its own keys to these, and implements `fit`. `history`, `dt` and `band` shape
    the windows, and are found from the records if they are left out.
    """

    history: Positive | None = None
    """How far the model looks back, in s."""
    dt: Positive | None = None
    """The time between two taps, in s."""
    band: Positive | None = None
    """The highest frequency of the forcing, in Hz."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The seed of all random numbers. The same seed gives the same file on the same machine."""
    final_fit: bool = True
    """Whether the model is fitted again to all sets once it has been scored."""

    def check(self) -> None:
        """Raise `InputError` if fitting cannot work here. Called before any record is read."""

    @abstractmethod
    def fit(self, task: Task) -> Fitted:
        """Fit q(t) = f(u(t), u(t - dt), ..., u(t - (taps - 1) dt)) to `task.train`."""


def trainer_of(settings: Training, loader: CaseLoader) -> Trainer:
    with located("trainer"):
        kind = loader.registry.trainers.require(settings.trainer)
    trainer: Trainer = validated(kind, settings.model, loader.case.folder, "model")
    return trainer
