"""The flame contract. A flame maps u = u'/ū, just upstream of it, to q = Q'/Q̄.

Signals go as exp(st), so a lag is a negative phase, and amplitudes are peak values.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.linearise import impulse_response
from romflame.flame.periodic_forcing import settled_harmonics
from romflame.flame.rate_adapter import at_step
from romflame.flame.traits import Traits
from romflame.settings import STRICT, Settings
from romflame.signals.filters import Taps

if TYPE_CHECKING:
    from romflame.io import Channel, DataFile, Dataset, Signal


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

    def at_velocity(self, velocity: float) -> "FlameModel":
        """Return the model as it acts where the mean velocity ū is `velocity`, in m/s.

        Only a model that says how it changes with the velocity returns another one.
        """
        return self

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
        traits = self.traits
        # The step does not depend on s, so that every call evaluates the same analytic function.
        kernel, dt = self._resolving(traits.band or 16 / max(traits.memory, 1e-3), 128)
        return Taps(impulse_response(traits, kernel, dt)[:, None], dt).response(s)[..., 0]

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        """The settled response to u(t) = Re Σₖ u[:, k] exp(2πi k frequency t), for k from 0.

        `frequency` is [cases] and `u` is [cases, harmonics]. Returns q's harmonics in the same
        shape, resolved with `samples` points per period.
        """
        kernel, dt = self._resolving(float(frequency.max()), max(samples, 128))
        return settled_harmonics(kernel, dt, frequency, u, self.traits.memory + 4 * dt)

    def tabulated(self, frequency: Reals, amplitude: Reals) -> Complexes:
        """q/u at the fundamental, for pairs of a frequency in Hz and a peak amplitude.

        A model with `Traits.from_table` gives its table's own value, and not that of its fit.
        """
        f, a = (np.ravel(each) for each in np.broadcast_arrays(frequency, amplitude))
        return np.asarray(self.periodic(f, np.outer(a, [0, 1 + 0j]))[:, 1] / a)

    def _resolving(self, frequency: float, samples: int) -> tuple[Kernel, float]:
        """The model at its own step, or else with `samples` steps per period of `frequency`."""
        dt = self.traits.dt or 1 / (samples * frequency)
        kernel = self.kernel(dt)
        return kernel, kernel.dt or dt

    def own_kernels(self, dt: float) -> list[tuple[Traits, Kernel, float]]:
        """Each member, with its kernel and the step that takes.

        An impulse must be given at that step: between two of them it would be missed.
        """
        kernels = [(member.traits, member.kernel(dt)) for member in self.members]
        return [(traits, kernel, kernel.dt or dt) for traits, kernel in kernels]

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
