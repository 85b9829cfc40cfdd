"""The growth rate at rest of a mode that saturates, from the random motion of its amplitude.

The growth rate is rate(0) of the process in `fokker_planck`. A record seldom goes down to rest, so
part of the way is extrapolation. Two laws are fitted, and weighted by their evidence: the cubic law
rate = σ - κ A², and that law plus any smooth departure from it of about its own size.
"""

import numpy as np

from romflame.arrays import Reals
from romflame.signals.envelope import Envelope
from romflame.signals.fokker_planck import CUBIC_UNKNOWNS, AmplitudePairs
from romflame.signals.growth_rate import GrowthRate, Undecided, require_memories, require_steady

_LEAST_SCATTER = 0.05


def growth_from_envelope(signal: Reals, dt: float, frequency: float) -> GrowthRate:
    """That of the oscillation at `frequency` (Hz), from where it first has its usual size."""
    envelope, memory = _slow_envelope(signal, dt, frequency)
    amplitude, hop = envelope.amplitude, envelope.time[1] - envelope.time[0]
    scatter = amplitude.std() / amplitude.mean()
    if scatter < _LEAST_SCATTER:
        raise Undecided(
            f"the amplitude varies by only {scatter:.1%}, so the record never shows the mode "
            "near rest"
        )
    if memory < 1.5:
        raise Undecided(
            "the amplitude changes within a few periods, as it does under sensor noise, so its "
            "own motion cannot be followed"
        )
    require_memories(len(amplitude) / memory, len(signal) * dt, 40)
    require_steady(amplitude**2, len(amplitude) / (2 * memory))
    pairs = AmplitudePairs.of(amplitude / np.sqrt(np.mean(amplitude**2)), memory)
    cubic = pairs.fitted(pairs.first_guess[:CUBIC_UNKNOWNS])
    pairs = pairs.calibrated_at(cubic)
    free = pairs.fitted(np.pad(cubic, (0, len(pairs.first_guess) - CUBIC_UNKNOWNS)))
    evidences, random = (
        np.array([*map(pairs.log_evidence, (cubic, free))]),
        np.random.default_rng(0),
    )
    draws = [pairs.rates_at_rest(x, random) / hop for x in (cubic, free)]
    cubic_share = np.exp(evidences[0] - np.logaddexp(*evidences))
    mixed = np.where(random.random(len(draws[0])) < cubic_share, *draws)
    low, value, high = np.quantile(mixed, [0.025, 0.5, 0.975]).tolist()
    first, last = np.quantile(draws[0], [0.025, 0.975])
    note = None
    if high - low > max(abs(value), 2 * (last - first)) and cubic_share > 0.05:
        note = (
            "The amplitude seldom comes near rest, so the record says little of how the mode "
            f"saturates. Were its law known to be cubic, the growth rate would be {first:.3g} to "
            f"{last:.3g} 1/s."
        )
    # The phase diffuses with the same intensity as the amplitude.
    error = np.sqrt(2 * np.exp(cubic[2]) / len(amplitude)) / (2 * np.pi * hop)
    return GrowthRate(value, (low, high), "drift_and_diffusion", envelope.frequency, error, note)


def _slow_envelope(signal: Reals, dt: float, frequency: float) -> tuple[Envelope, float]:
    """The envelope, smoothed as far as its own motion allows, and its memory in points."""
    envelope = Envelope.of(signal, dt, frequency)
    amplitude, hop = envelope.amplitude, envelope.time[1] - envelope.time[0]
    above = amplitude > np.median(amplitude[len(amplitude) // 2 :])
    start = int(np.argmax(above != above[0]))
    signal, envelope = signal[round(start * hop / dt) :], envelope.since(start)
    if (memory := _memory(envelope.amplitude)) > 12:
        envelope = Envelope.of(signal, dt, frequency, block=hop * memory / 2)
    return envelope, _memory(envelope.amplitude)


def _memory(amplitude: Reals) -> float:
    """The points over which the correlation falls by e, from where the filter has no part in it."""
    power = abs(np.fft.rfft(amplitude - amplitude.mean(), 2 * len(amplitude))) ** 2
    correlation = np.fft.irfft(power)[: len(amplitude)]
    if len(correlation) < 8 or correlation[2] <= 4 * correlation[0] / np.sqrt(len(amplitude)):
        return 0.0 if len(correlation) > 200 else 2.0 + len(correlation) / 8
    later = correlation[2:] / correlation[2]
    first = int(np.argmax(later < 1 / np.e))
    return float(np.interp(1 / np.e, later[[first, first - 1]], [first, first - 1]))
