"""The flame contract. A flame maps u = u'/ū, just upstream of it, to q = Q'/Q̄.

Signals go as exp(st), so a lag is a negative phase, and amplitudes are peak values.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame import driven
from romflame.flame.adapter import at_step
from romflame.flame.coverage import Coverage, Region
from romflame.flame.kernel import Kernel, Runner
from romflame.settings import STRICT, Settings

if TYPE_CHECKING:
    from romflame.io import Channel, DataFile, Dataset, Signal


@dataclass(frozen=True)
class Traits:
    """What a flame model says about itself."""

    memory: float
    """Seconds after which the model has forgotten its input."""
    delay: float | None = None
    """The longest delay in `transfer`, where `poles` account for the rest of the memory."""
    dt: float | None = None
    """The step it would like to run at, if it has one of its own."""
    band: float | None = None
    """The highest frequency it can be trusted at, in Hz."""
    lowest_frequency: float = 0.0
    amplitude_range: tuple[float, float] | None = None
    """The amplitudes of u it can be trusted at."""
    linear: bool = False
    noise_floor: float = 0.0
    """The rounding noise in q near rest, which is not an oscillation."""
    runtime: str = "python"
    """What evaluates its kernel, if that is not compiled."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Figures worth showing with every result, as JSON values."""
    warnings: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    """Warnings that belong in the headline of every verdict."""
    regions: tuple[Region, ...] = ()
    """Its evidence in detail, if that has gaps or other amplitudes at each frequency."""
    velocity: float | None = None
    """The mean velocity it was recorded at, in m/s, if it holds only near that."""
    from_physics: bool = False
    """Whether it solves a law that holds beyond its band too, only less accurately."""

    @cached_property
    def coverage(self) -> Coverage:
        whole = Region(self.lowest_frequency, self.band or np.inf, *self.amplitude_range or ())
        return Coverage(self.regions or (whole,))

    @property
    def has_limits(self) -> bool:
        """Whether there is a frequency or an amplitude at which it knows nothing."""
        return not self.from_physics and self.coverage.regions != (Region(0, np.inf),)


class FlameModel(ABC):
    """Frozen, picklable data that describes a flame. Only `traits` and `kernel` are required.

    A frozen dataclass that derives from this can be registered as a flame type as it is: its
    fields are the keys of `[flames.NAME]`.
    """

    __pydantic_config__ = STRICT

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @abstractmethod
    def kernel(self, dt: float) -> Kernel:
        """The model in steps of `dt`, or of the `Kernel.dt` it needs instead."""

    @property
    def members(self) -> tuple["FlameModel", ...]:
        """The models of an ensemble, whose mean this one is."""
        return (self,)

    def within(self, max_frequency: float) -> "FlameModel":
        """The model as it acts in a combustor whose plane waves end at `max_frequency`."""
        return self

    def without_tail(self) -> "FlameModel":
        """A linear model that its data support as well, without the faint tail that a fit leaves.

        `modes` lists only what both have.
        """
        return self

    @property
    def poles(self) -> Complexes:
        """The poles of `transfer`."""
        return np.zeros(0, complex)

    def transfer(self, s: Complexes) -> Complexes:
        """q/u of the model linearised at rest, for an array of s in 1/s."""
        return driven.transfer(self, s)

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        """The settled response to u(t) = Re Σₖ u[:, k] exp(2πi k frequency t), for k from 0.

        `frequency` is [cases] and `u` is [cases, harmonics]. Returns q's harmonics in the same
        shape, resolved with `samples` points per period.
        """
        return driven.periodic(self, frequency, u, samples)

    def stepped(self, dt: float) -> Kernel:
        """A kernel that takes steps of `dt`, whatever step the model needs inside."""
        return at_step(self.kernel(dt), dt)

    def drive(self, u: Reals, dt: float) -> Reals:
        """q for a signal u with samples `dt` apart, starting from rest."""
        return Runner([self.stepped(dt)]).drive(u)


class Loader(Protocol):
    """What a flame type may ask for while it loads. Results record the files used."""

    def read(self, source: "DataFile | Path") -> "Dataset":
        """A user's data file, through every registered reader."""

    def signal(self, channel: "Channel") -> "Signal":
        """One signal of such a file, with its time."""

    def uses(self, *paths: Path) -> None:
        """Note files that the flame type reads by itself."""

    def flame(self, description: "str | Mapping[str, Any]") -> FlameModel:
        """Another flame: the name of one in the case, or a table like `[flames.NAME]`."""


class FlameSettings(Settings, ABC):
    """The keys of a flame type that reads files, or has other work to do before it can run."""

    from_plugin: ClassVar[bool] = True
    """No schema knows this class, so an override has to keep it as the table's `type`."""

    @abstractmethod
    def load(self, loader: Loader) -> FlameModel: ...
