"""Where forcing tells most about a given combustor, and what a given flame model still lacks.

With H(f) the acoustics' answer of u to q, and F the flame's describing function, a limit cycle has
H F = 1. So cycles can lie only where |H| is large enough to make up for a flame's gain, and a
harmonic of q returns to the flame in proportion to |H| at its frequency.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame.arrays import Flags, Reals
from romflame.case.combustor import Combustor
from romflame.commands.force.waveform import USUAL_WEAK_SHARE, Focus
from romflame.flame.describing_function import rough_gains
from romflame.flame.interface import FlameModel
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.freqdomain.undetermined import plausible_gains

_EVERYWHERE = 0.25
"""The share of the time that is spread over the whole band, in case the rig is not as modelled."""
_BLUR = 0.04
"""How far a cycle or its harmonic may lie from a peak of |H|, as a share of the frequency."""
_SECOND_HARMONIC = 0.15
"""The usual size of q's second harmonic over the amplitude of u. The k-th has 1 / (k - 1) of it."""
_AS_BAD_AS_UNKNOWN = 0.1
"""The disagreement of an ensemble's gains that weighs as much as no evidence at all."""


@dataclass(frozen=True, eq=False)
class Resonances:
    """|H| of a combustor; of several flames, the largest answer to any of their patterns."""

    combustor: Combustor

    @cached_property
    def frequencies(self) -> Reals:
        acoustics = self.combustor.acoustics
        top = acoustics.max_frequency
        return np.geomspace(max(acoustics.min_frequency, top / 1000), top, 3000)

    @cached_property
    def gains(self) -> Reals:
        flames, s = len(self.combustor.flames), 2j * np.pi * self.frequencies + 1e-3
        answers = AcousticResponse(self.combustor.acoustics).at(s)[1][:, :flames, :flames]
        return np.asarray(np.linalg.norm(answers, 2, axis=(1, 2)))

    def near(self, frequencies: Reals, values: Reals) -> Reals:
        """The largest of some `values`, given at the own frequencies, near each of these."""
        from scipy.ndimage import maximum_filter1d

        width = int(2 * _BLUR / np.log(self.frequencies[1] / self.frequencies[0])) + 1
        largest = maximum_filter1d(values, width)
        return np.asarray(np.interp(frequencies, self.frequencies, largest, right=0))

    def open_to_doubt(self, model: FlameModel) -> Flags:
        """Where the model does not know the flame at rest, and a mode could grow."""
        return np.asarray(np.nan_to_num(plausible_gains(model, self.frequencies)) * self.gains >= 1)

    def band_for(self, model: FlameModel) -> float | None:
        """In Hz: up to the highest mode that the flame drives, or might. With its
        overtones, the forcing also reaches as far as the model does."""
        known = abs(model.transfer(2j * np.pi * self.frequencies)) * self.gains >= 0.7
        known &= self.frequencies <= (model.traits.band or np.inf)
        driven = self.frequencies[known | self.open_to_doubt(model)]
        if not len(driven):
            return None
        return float(f"{max(1.15 * driven.max(), (model.traits.band or 0) / 2):.2g}")

    def peaks(self, where: Flags) -> list[float]:
        """The frequency of the highest |H| in each stretch."""
        stretches = np.flatnonzero(np.diff(where, prepend=False, append=False)).reshape(-1, 2)
        return [float(self.frequencies[a + self.gains[a:b].argmax()]) for a, b in stretches]


def focused(
    even: Focus, rig: Resonances | None, model: FlameModel | None
) -> tuple[Focus, list[str]]:
    """The focus for a rig, a model or both, and its reasons as sentences."""
    frequencies, weights, reasons = even.frequencies, even.weights.copy(), []
    if rig:
        gains = rig.near(frequencies, rig.gains)
        weights *= (gains[:, None] / (1 + gains[:, None])) ** 4
        returning = rig.near(np.outer(frequencies, even.orders), rig.gains)
        sizes = (returning * _SECOND_HARMONIC / (even.orders - 1)).clip(0.03, 0.25)
        even = replace(even, overtones=sizes)
        inside = (rig.frequencies >= frequencies[0]) & (rig.frequencies <= frequencies[-1])
        if modes := rig.peaks(
            inside & (rig.gains >= 0.3 * min(rig.gains[inside].max(initial=0), 10))
        ):
            reasons.append(f"It dwells where the rig resonates, near {_listed(modes)} Hz.")
    if model:
        lacking, found = _lacking(even, rig, model, weights)
        weights, reasons = weights * lacking, reasons + found
    if model and rig and (modes := rig.peaks(rig.open_to_doubt(model))):
        even = replace(even, weak_share=3 * USUAL_WEAK_SHARE)
        reasons += _doubts(modes, frequencies[-1])
    weights = weights / (weights.mean() + 1e-300)
    return replace(even, weights=_EVERYWHERE + (1 - _EVERYWHERE) * weights), reasons


def _lacking(
    focus: Focus, rig: Resonances | None, model: FlameModel, weights: Reals
) -> tuple[Reals, list[str]]:
    """From 0 to 1 for each frequency and amplitude: how much a run there would add."""
    frequencies, amplitudes = focus.frequencies, focus.amplitudes
    covered = (model.traits.coverage.amplitudes_at(f) or (0, 0) for f in frequencies.tolist())
    unknown = amplitudes > np.array([largest for _, largest in covered])[:, None]
    coarse = np.linspace(frequencies[0], frequencies[-1], 50)
    rows = np.linspace(0, len(coarse) - 1, len(frequencies)).round().astype(int)
    each = np.array([rough_gains(member, coarse, amplitudes)[rows] for member in model.members])
    gains = abs(each.mean(axis=0)) + 1e-12
    spread = each.std(axis=0) / gains
    lacking = np.clip(0.2 + spread / _AS_BAD_AS_UNKNOWN, 0, 1)
    if rig:  # a cycle needs |H F| to reach 1
        lacking *= (rig.near(frequencies, rig.gains)[:, None] * gains).clip(max=1) ** 4
    reasons = []
    if unknown.any():
        i, j = np.unravel_index(np.argmax(weights * unknown), unknown.shape)
        reasons.append(
            f"The model has no evidence at {frequencies[i]:.3g} Hz from an amplitude of "
            f"{amplitudes[j]:.2g} on, nor on {unknown.mean():.0%} of all that is to be forced."
        )
    if len(each) > 1 and not unknown.all():
        i, j = np.unravel_index(np.argmax(weights * lacking * spread * ~unknown), unknown.shape)
        reasons.append(
            f"The members' disagreement matters most at {frequencies[i]:.3g} Hz and amplitude "
            f"{amplitudes[j]:.2g}, where it is {spread[i, j]:.0%} of the gain."
        )
    if rig and not unknown.any():
        reasons.append("The model covers all of this; `romflame confirm` checks one cycle sooner.")
    return np.where(unknown, 1, lacking), reasons


def _doubts(modes: list[float], top: float) -> Iterator[str]:
    yield (
        f"The model cannot say whether the modes near {_listed(modes)} Hz grow, so more of the "
        "record is weak."
    )
    if modes[-1] > top:
        yield f"To settle all of them, raise the band to {1.15 * modes[-1]:.0f} Hz."


def _listed(frequencies: list[float]) -> str:
    return ", ".join(f"{frequency:.0f}" for frequency in frequencies[:8])
