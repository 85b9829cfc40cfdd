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
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop, each_once, motions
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


def corrected(loop: LinearLoop, found: Eigenvalues, amplitude: float) -> Complexes:
    """Move the roots found with fitted flames to those of the describing functions themselves.

    Dampers and controllers take the amplitudes that they have in each mode.
    """
    flames = each_once(
        lambda m: replace(m, exact=True) if isinstance(m, _Fitted) else m, loop.flames
    )
    whole, roots = replace(loop, flames=flames), found.roots.copy()
    for order, part in (whole.by_order or {0: whole}).items():
        rows = (found.orders == order) & (roots.imag > 0)
        roots[rows] = part.polished(roots[rows])
        if part.flames and not all(law.traits.linear for law in part.acoustics.laws):
            roots[rows] = [_with_devices(part, s, amplitude) for s in roots[rows]]
    return roots


@dataclass(frozen=True, eq=False)
class _Offset(FlameModel):
    """A law with a constant added to its transfer function."""

    law: FlameModel
    offset: complex

    @property
    def traits(self) -> Traits:
        return self.law.traits

    def kernel(self, dt: float) -> Kernel:
        raise TypeError("a complex gain has no form in time")

    def transfer(self, s: Complexes) -> Complexes:
        return self.law.transfer(s) + self.offset


def _with_devices(loop: LinearLoop, root: complex, amplitude: float) -> complex:
    """Follow one root while the devices' gains go, a share at a time, to where they agree."""
    laws, flames = loop.acoustics.laws, len(loop.flames)
    offsets, s = np.zeros(len(laws), complex), np.array([root])
    for step in range(60):
        u = abs(motions(loop, s)[0] @ loop.acoustics.u_reading.T)
        sizes = np.clip(u[flames:] * amplitude / (u[:flames].max() or 1e-300), 1e-9, 1e3)
        wanted = [
            law.tabulated(s.imag / (2 * np.pi), size)[0] - law.transfer(1j * s.imag)[0]
            for law, size in zip(laws, sizes, strict=True)
        ]
        offsets += min(0.5, 0.02 * 2**step) * (wanted - offsets)
        loop = replace(loop, laws=list(map(_Offset, laws, offsets)))
        earlier, s = s, loop.polished(s)
        if step > 4 and abs(s - earlier)[0] < 1e-4:
            break
    return complex(s[0])
