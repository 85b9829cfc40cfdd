"""The trainer contract: fit the windows that you are given, and export a graph."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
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
    """All that a trainer sees. The test and reference sets are not in it."""

    train: Windows
    validation: Windows
    """For stopping early and for choosing, never for fitting."""
    band: float
    """The highest frequency of the forcing, in Hz."""
    progress: Progress


@dataclass(frozen=True, eq=False)
class Fitted:
    graph: "GraphProto | ModelProto"
    """From `u_history` [batch, taps] to `q` [batch, members], in float32, with any scaling."""
    band_limited: bool = False
    """Whether the graph limits its input to the band. If not, romflame does when it runs it."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Figures about the fit, as JSON values, for the report."""
    caveats: tuple[str, ...] = ()
    """Sentences for the headline of the training, and of every verdict with its model."""


class Trainer(Settings, ABC):
    """The `[model]` of a training file. A trainer adds its own keys to these.

    The first three shape the windows, and are found from the records if they are left out.
    """

    history: Positive | None = None
    """How far the model looks back, in s."""
    dt: Positive | None = None
    """The time between two taps, in s."""
    band: Positive | None = None
    """The highest frequency of the forcing, in Hz."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    def check(self) -> None:
        """Raise `InputError` if fitting cannot work here. Called before any record is read."""

    @abstractmethod
    def fit(self, task: Task) -> Fitted: ...


def trainer_of(settings: Training, loader: CaseLoader) -> Trainer:
    with located("trainer"):
        kind = loader.registry.trainers.require(settings.trainer)
    trainer: Trainer = validated(kind, settings.model, loader.case.folder, "model")
    return trainer
