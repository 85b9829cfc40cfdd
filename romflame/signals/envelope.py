"""The slowly varying complex amplitude of a line and its harmonics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.spectrum import LOBE, SpectralLine, taper, turns

BLOCK_PERIODS = 8
"""The periods of the fundamental that one point of an envelope is usually taken over."""


@dataclass(frozen=True, eq=False)
class Envelope:
    """Complex amplitudes [blocks, harmonics] at `time`, with the phase at each block's middle."""

    time: Reals
    values: Complexes
    carrier: float

    @classmethod
    def of(
        cls, signal: Reals, dt: float, frequency: float, harmonics: int = 1, block: float = 0.0
    ) -> "Envelope":
        """In overlapping blocks of at least `block` seconds. The last ends with the signal."""
        time, values = _demodulated(signal[None], dt, frequency, harmonics, block)
        return cls(time, values[0], frequency)

    @cached_property
    def amplitude(self) -> Reals:
        return np.asarray(abs(self.values[:, 0]) + 1e-300)

    @cached_property
    def frequency(self) -> float:
        """The carrier, corrected by the mean drift of the phase."""
        if len(self.time) < 2:
            return self.carrier
        hop = self.time[1] - self.time[0]
        unit = self.values[:, 0] / self.amplitude.max()
        steps = unit[1:] * unit[:-1].conj() * np.exp(-2j * np.pi * self.carrier * hop)
        weights = abs(steps) + 1e-300
        return float(self.carrier + np.angle(steps) @ weights / (weights.sum() * 2 * np.pi * hop))

    @cached_property
    def phase(self) -> Reals:
        """Unwrapped, and relative to the carrier's."""
        turned = self.values[:, 0] * np.exp(-2j * np.pi * self.carrier * self.time)
        return np.asarray(np.unwrap(np.angle(turned)))

    def leakage(self, height: float, lines: Sequence[SpectralLine]) -> float:
        """A bound on the ripple that other lines leave on one of this height, as a share of it."""
        gaps = abs(np.array([line.frequency for line in lines]) - self.carrier)
        bins = (
            np.append(gaps, 2 * self.carrier)
            * 4
            * (self.time[-1] - self.time[0])
            / max(len(self.time) - 1, 1)
        )
        heights = np.array([*(line.height for line in lines), height])[bins > LOBE - 0.5]
        b = bins[bins > LOBE - 0.5]
        side_lobes = 36 / (np.pi * b * (b**2 - 1) * (b**2 - 4) * (b**2 - 9))
        return float(4 * heights @ side_lobes / height) + 1e-6

    def since(self, block: int) -> "Envelope":
        return Envelope(self.time[block:], self.values[block:], self.carrier)


def _demodulated(
    signals: Reals, dt: float, frequency: float, harmonics: int, block: float
) -> tuple[Reals, Complexes]:
    """The middles of the blocks, and the amplitudes as [signals, blocks, harmonics]."""
    samples = signals.shape[1]
    # Near the Nyquist frequency a line lies next to its own mirror image.
    mirror = max(1 / dt - 2 * frequency, 0.01 / dt)
    usual = min(BLOCK_PERIODS / frequency, max(samples * dt / 4, LOBE / frequency))
    hop = round(max(usual, 2 * LOBE / mirror, block) / (4 * dt))
    hop = max(1, min(hop, samples // 6))
    length, angles = (
        min(4 * hop, samples),
        -2 * np.pi * frequency * dt * np.arange(1, harmonics + 1),
    )
    turning = turns(angles, length) * np.exp(-0.5j * (length - 1) * angles)
    turning -= taper(length) @ turning / 2  # so that a mean, however large, adds nothing
    weights = (turning * taper(length)[:, None]).view(float).reshape(-1, hop, 2 * harmonics)
    # A block is four stretches of one hop, each of which meets its quarter of the weights.
    stretches = signals[:, samples % hop :].reshape(len(signals), -1, hop)
    count = stretches.shape[1] - len(weights) + 1
    values = sum(stretches[:, i : i + count] @ quarter for i, quarter in enumerate(weights))
    time = (samples % hop + hop * np.arange(count) + (length - 1) / 2) * dt
    return time, np.asarray(values).view(complex)


def block_for(line: SpectralLine, lines: Sequence[SpectralLine], longest: float) -> float:
    """The seconds it takes to part a line from the noise, and from the others where that can be."""
    loud = [other.frequency for other in lines if other.height > 0.02 * line.height]
    gaps = abs(np.array(loud) - line.frequency)
    apart = 1.5 * LOBE / gaps[gaps > 1.5 * LOBE / longest].min(initial=np.inf)
    return float(max(apart, min(50 * line.noise / line.height**2, longest)))


def harmonics(
    signals: list[Reals], dt: float, frequency: float, count: int, block: float = 0.0
) -> Complexes:
    """Mean complex amplitudes [signals, count], with the first signal's fundamental at phase 0.

    Phases are followed block by block, so a cycle whose phase wanders keeps its harmonics, while
    noise averages out.
    """
    values = _demodulated(np.array(signals), dt, frequency, count, block)[1]
    back = np.exp(-1j * np.angle(values[0, :, :1]) * np.arange(1, count + 1))
    return np.asarray((values * back).mean(axis=1))
