"""The band-limited part of a finite history, from prolate spheroidal functions (Slepian)."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, pi

import numpy as np
from numpy.polynomial.legendre import leggauss

from romflame.arrays import Reals

_PANEL_NODES, _PANEL_WEIGHTS = leggauss(16)


def quadrature(span: float, rate: float) -> tuple[Reals, Reals]:
    """Nodes and weights over 0..span that integrate exp(st) for |s| up to `rate` (1/s)."""
    panels = max(1, ceil(rate * span / 20))
    width = span / panels
    nodes = (np.arange(panels)[:, None] + (_PANEL_NODES + 1) / 2) * width
    return nodes.ravel(), np.tile(_PANEL_WEIGHTS * width / 2, panels)


@dataclass(frozen=True)
class BandBasis:
    """Functions ψⱼ of the lag over 0..span whose spectra lie mostly below `band` (Hz).

    The band-limited history is Σⱼ wⱼ aⱼ ψⱼ(lag), where aⱼ is the mean of ψⱼ(lag) u(t - lag)
    over the span. With c the share of ψⱼ's energy inside the band, w = c / (c + leak (1 - c)).
    That is the best causal estimate of the signal inside the band, if the spectrum outside is
    `leak` times as strong: a smaller leak is more faithful inside, and lets more through outside.
    """

    span: float
    band: float
    leak: float = 0.01

    @cached_property
    def _eigenfunctions(self) -> tuple[Reals, Reals, Reals]:
        nodes, weights = quadrature(self.span, 4 * pi * self.band)
        root = np.sqrt(weights)
        concentration, vectors = np.linalg.eigh(root[:, None] * self._sinc(nodes, nodes) * root)
        kept = np.flatnonzero(concentration > 1e-4 * self.leak)[::-1]
        coefficients = vectors[:, kept] * root[:, None] * np.sqrt(self.span) / concentration[kept]
        return nodes, coefficients, concentration[kept]

    def _sinc(self, lags: Reals, nodes: Reals) -> Reals:
        return 2 * self.band * np.sinc(2 * self.band * (lags[:, None] - nodes))

    @property
    def weights(self) -> Reals:
        concentration = self._eigenfunctions[2]
        return concentration / (concentration + self.leak * (1 - concentration))

    def at(self, lags: Reals) -> Reals:
        """ψⱼ at these lags, [lags, functions]. Each has a mean square of 1 over the span."""
        nodes, coefficients, _ = self._eigenfunctions
        return self._sinc(lags, nodes) @ coefficients
