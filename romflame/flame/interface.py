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
    """A flame: a causal map from u = u'/ū to q = Q'/Q̄, which starts from rest.

    It is frozen data that can be pickled. Only `traits` and `kernel` are required. The other
    methods step the kernel by default, and a model overrides them where it knows a closed form.

    A frozen dataclass that derives from this can be registered as a flame type as it is: its
    fields are the keys of `[flames.NAME]`.
    """

    __pydantic_config__ = STRICT

    @property
    @abstractmethod
    def traits(self) -> Traits:
        """What the model says about itself: its memory, its coverage and its warnings."""

    @abstractmethod
    def kernel(self, dt: float) -> Kernel:
        """Return the model in discrete time.

        Parameters
        ----------
        dt
            The step in s that is asked for. A model that needs another states it as `Kernel.dt`.
        """

    @property
    def members(self) -> tuple["FlameModel", ...]:
        """The models of an ensemble, whose mean this one is. Any other model lists itself."""
        return (self,)

    def at_velocity(self, velocity: float) -> "FlameModel":
        """Return the model as it acts where the mean velocity ū is `velocity`, in m/s.

        Only a model that says how it changes with the velocity returns another one.
        """
        return self

    def within(self, max_frequency: float) -> "FlameModel":
        """Return the model as it acts on signals that reach up to `max_frequency`, in Hz."""
        return self

    def without_tail(self) -> "FlameModel":
        """Return the linear model without the faint tail that a fit to a table leaves.

        The data support both models equally, so `modes` lists only the modes that both have.
        """
        return self

    @property
    def poles(self) -> Complexes:
        """The poles of `transfer`, in 1/s."""
        return np.zeros(0, complex)

    def transfer(self, s: Complexes) -> Complexes:
        """Return the flame transfer function (FTF): q/u of the model linearised at rest.

        Parameters
        ----------
        s
            Complex rates in 1/s, of any shape: s = growth rate + 2πi frequency.
        """
        traits = self.traits
        # The step does not depend on s, so that every call evaluates the same analytic function.
        kernel, dt = self._resolving(traits.band or 16 / max(traits.memory, 1e-3), 128)
        return Taps(impulse_response(traits, kernel, dt)[:, None], dt).response(s)[..., 0]

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        """Return the settled answer to u(t) = Re Σₖ u[:, k] exp(2πi k frequency t), for k from 0.

        Parameters
        ----------
        frequency
            The fundamental of each case in Hz: [cases].
        u
            The mean and the complex harmonics of u: [cases, harmonics].
        samples
            The points per period that resolve the answer.

        Returns
        -------
        Complexes
            The mean and the harmonics of q, in the shape of `u`.
        """
        kernel, dt = self._resolving(float(frequency.max()), max(samples, 128))
        return settled_harmonics(kernel, dt, frequency, u, self.traits.memory + 4 * dt)

    def tabulated(self, frequency: Reals, amplitude: Reals) -> Complexes:
        """Return the flame describing function (FDF): q/u at the fundamental, for a sine.

        A model with `Traits.from_table` gives its table's own value, and not that of its fit.

        Parameters
        ----------
        frequency
            In Hz.
        amplitude
            The peak amplitude of u at each frequency. The two are broadcast together.
        """
        f, a = (np.ravel(each) for each in np.broadcast_arrays(frequency, amplitude))
        return np.asarray(self.periodic(f, np.outer(a, [0, 1 + 0j]))[:, 1] / a)

    def _resolving(self, frequency: float, samples: int) -> tuple[Kernel, float]:
        """The model at its own step, or else with `samples` steps per period of `frequency`."""
        dt = self.traits.dt or 1 / (samples * frequency)
        kernel = self.kernel(dt)
        return kernel, kernel.dt or dt

    def own_kernels(self, dt: float) -> list[tuple[Traits, Kernel, float]]:
        """Return the traits, the kernel and the step in s of each member, where `dt` is asked for.

        An impulse must be given at a kernel's own step, since between two steps it would be missed.
        """
        kernels = [(member.traits, member.kernel(dt)) for member in self.members]
        return [(traits, kernel, kernel.dt or dt) for traits, kernel in kernels]

    def stepped(self, dt: float) -> Kernel:
        """Return a kernel that takes steps of `dt` seconds, whatever step it needs inside."""
        return at_step(self.kernel(dt), dt)

    def drive(self, u: Reals, dt: float) -> Reals:
        """Return q for a signal u, starting from rest.

        Parameters
        ----------
        u
            Samples of u'/ū.
        dt
            The time between two samples, in s.
        """
        return Runner([self.stepped(dt)]).drive(u)


class Loader(Protocol):
    """What a flame type may ask for while it loads. Results record the files used."""

    def read(self, source: "DataFile | Path") -> "Dataset":
        """Open a user's data file, with the reader that is registered for its format."""

    def signal(self, channel: "Channel") -> "Signal":
        """Read one signal of a data file, with its time."""

    def uses(self, *paths: Path) -> None:
        """Note files that the flame type reads by itself."""

    def flame(self, description: "str | Mapping[str, Any]") -> FlameModel:
        """Load another flame: the name of one in the case, or a table like `[flames.NAME]`."""


class FlameSettings(Settings, ABC):
    """The keys of a flame type that reads files, or has other work to do before it can run."""

    from_plugin: ClassVar[bool] = True
    """No schema knows this class, so an override has to keep it as the table's `type`."""

    @abstractmethod
    def load(self, loader: Loader) -> FlameModel:
        """Return the model that these keys describe, reading any file through `loader`."""
