"""A flame's describing function at one amplitude, continued to complex s by a causal fit."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame.describing_function import forced_harmonics
from romflame.flame.history import HistoryFlame
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.traits import Traits
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.signals.fir_fit import FirFit, fit_fir


@dataclass(frozen=True, eq=False)
class _Fitted(FlameModel):
    fit: FirFit
    frequency: Reals
    misfit: Complexes
    exact: bool = False
    """Whether the misfit is added back, which is exact at no growth, but not analytic."""

    @property
    def traits(self) -> Traits:
        return Traits(self.fit.filters.memory, linear=True)

    def kernel(self, dt: float) -> Kernel:
        return HistoryFlame.fir(self.fit.filters.on_grid(dt)[:, 0], dt).kernel(dt)

    def without_tail(self) -> FlameModel:
        filters = self.fit.filters.without_tail(self.frequency, 0.03 + self.fit.error)
        return replace(self, fit=replace(self.fit, filters=filters))

    def transfer(self, s: Complexes) -> Complexes:
        fitted = self.fit.filters.response(s)[..., 0]
        misfit = np.interp(s.imag / (2 * np.pi), self.frequency, self.misfit)
        return np.asarray(fitted + self.exact * misfit)


def at_amplitude(model: FlameModel, amplitude: float, max_frequency: float) -> FlameModel:
    if model.traits.linear:
        return model
    # The misfit gathers at the upper edge, which is therefore put beyond the window.
    top = 1.25 * max_frequency
    frequency = np.linspace(top / 2000, top, 64 + min(ceil(8 * top * model.traits.memory), 2000))
    values = forced_harmonics(model, frequency, np.array([amplitude]), 1)[0] / amplitude
    fit = fit_fir(frequency, values)
    return _Fitted(fit, frequency, (values - fit.filters.response(2j * np.pi * frequency))[:, 0])


def corrected(loop: LinearLoop, roots: Complexes) -> Complexes:
    """Move the roots found with fitted flames to those of the describing functions themselves."""
    flames = [replace(m, exact=True) if isinstance(m, _Fitted) else m for m in loop.flames]
    return replace(loop, flames=flames).polished(roots)
