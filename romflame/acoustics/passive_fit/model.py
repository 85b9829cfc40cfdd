"""A scattering matrix as poles between delays. A reflection is such a matrix of one port."""

from dataclasses import dataclass, replace
from math import pi
from typing import Self

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.rational import StateSpace

WATCHED = np.concatenate([np.linspace(0, 2, 100), np.geomspace(2, 1e3, 24), [1e9]])
"""Frequencies at which the gain is always checked, over the table's highest."""


def gains(matrices: Complexes) -> Reals:
    """Return the largest singular value of each [..., ports, ports] matrix, for 1 or 2 ports."""
    if matrices.shape[-1] == 1:
        return np.asarray(abs(matrices[..., 0, 0]))
    half = (abs(matrices) ** 2).sum(axis=(-2, -1)) / 2
    product = matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]
    return np.asarray(np.sqrt(half + np.sqrt(np.maximum(half**2 - abs(product) ** 2, 0))))


@dataclass(frozen=True, eq=False)
class PassiveFit:
    """Sᵢⱼ = exp(-x (lagᵢ + lagⱼ)) (directᵢⱼ + Σ outputᵢ inputⱼ/(x - pole) + its conjugate).

    Here x = s/(2π top). Each residue has rank one, so the model has no state that its ports cannot
    see. Such a state would be a mode of every rig.
    """

    poles: Complexes
    """One of each conjugate pair."""
    outputs: Complexes
    inputs: Complexes
    """[poles, ports], like `outputs`."""
    direct: Reals
    lags: Reals
    top: float = 1.0

    @property
    def order(self) -> int:
        return len(self.poles) + int(np.count_nonzero(self.poles.imag))

    @property
    def delays(self) -> Reals:
        """The time in s that a wave takes from each port to the rational part, or back."""
        return self.lags / (2 * pi * self.top)

    @property
    def delay(self) -> float:
        """The delay in s of the reflection at the first port."""
        return 2 * float(self.delays[0])

    @property
    def resonance(self) -> float:
        """The frequency of the sharpest resonance among the data, in Hz, or else 0."""
        sharp = [p for p in self.poles if -5 * p.real < abs(p.imag) < 1]
        return float(abs(max(sharp, key=np.real, default=0j).imag) * self.top)

    def turns(self, frequency: Reals) -> Complexes:
        """The factor that the delays put on each entry: [frequencies, ports, ports]."""
        each = np.exp(-1j * np.outer(frequency / self.top, self.lags))
        return np.asarray(each[:, :, None] * each[:, None])

    def at(self, frequency: Reals) -> Complexes:
        """[frequencies, ports, ports]"""
        x = 1j * frequency[:, None] / self.top
        residues = (self.outputs[:, :, None] * self.inputs[:, None]).reshape(-1, self.direct.size)
        parts = 1 / (x - self.poles) @ residues + 1 / (x - self.poles.conj()) @ residues.conj()
        rational = self.direct + parts.reshape(-1, *self.direct.shape)
        return np.asarray(rational * self.turns(frequency))

    def peaks(self) -> Reals:
        """The frequencies at which the gain has a maximum."""
        around = np.tan(np.linspace(-1.5, 1.5, 25))[:, None] * self.poles.real + self.poles.imag
        grid = np.unique(abs(np.concatenate([WATCHED, around.ravel()]))) * self.top
        gain = np.pad(gains(self.at(grid)), 1)
        best = np.flatnonzero((gain[1:-1] > gain[:-2]) & (gain[1:-1] >= gain[2:]))
        low, high = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
        for _ in range(5):
            tried = np.linspace(low, high, 17)
            highest = gains(self.at(tried.ravel())).reshape(tried.shape).argmax(axis=0)
            low, high = np.take_along_axis(tried, np.clip([highest - 1, highest + 1], 0, 16), 0)
        return np.asarray((low + high) / 2)

    def scaled(self, factor: float) -> Self:
        return replace(self, outputs=self.outputs * factor, direct=self.direct * factor)

    def state_space(self) -> StateSpace:
        """The rational part, in blocks of one or two states that are of the input's size."""
        a = np.zeros((self.order, self.order))
        b, c = np.zeros((2, self.order, len(self.lags)))
        row = 0
        for pole, into, out_of in zip(self.poles, self.inputs, self.outputs, strict=True):
            into, out_of = into * abs(pole), 2 * out_of / abs(pole)
            a[row, row], b[row], c[row] = pole.real, into.real, out_of.real
            if pole.imag:
                a[row, row + 1], a[row + 1, row] = -pole.imag, pole.imag
                a[row + 1, row + 1], b[row + 1], c[row + 1] = pole.real, into.imag, -out_of.imag
            row += 2 if pole.imag else 1
        rate = 2 * pi * self.top
        return StateSpace(a * rate, b * rate, c.T, self.direct)
