"""The rules that tell the states of an oscillation apart when randomness drives or blurs it."""

import numpy as np

from romflame.arrays import Reals
from romflame.signals.spectrum import BLOCK_PERIODS, LOBE, Envelope, Spectrum
from romflame.signals.states import Finding, beating, harmonic_order, is_foreign

DOMINANT = 0.75
"""The share of a signal's variance from which one tone stands clear of the rest."""


def share_of_variance(signal: Reals, dt: float, frequency: float) -> float:
    amplitude = Envelope.of(signal, dt, frequency).amplitude
    return float(np.mean(amplitude**2) / (2 * signal.var()))


def noisy_state(
    signal: Reals, dt: float, tallest: float, max_frequency: float, linear: bool
) -> Finding:
    """Judge by the statistics of the amplitude.

    A stable mode that noise keeps going has a Rayleigh-distributed amplitude a, for which
    mean(a⁴) / mean(a²)² = 2. For a limit cycle the ratio is near 1.
    """
    envelope = Envelope.of(signal, dt, tallest)
    size, envelope = _steady_end(signal, dt, envelope)
    frequency, amplitude = envelope.frequency, envelope.amplitude / envelope.amplitude.max()
    share = np.linspace(-0.5, 0.5, len(amplitude))
    trend = np.polyfit(share, np.log(amplitude), 1, w=amplitude)
    scatter = amplitude / np.exp(np.polyval(trend, share))
    change, independent = float(trend[0]), _independent_points(scatter)
    significance = abs(change) / (np.sqrt(12 / independent) * scatter.std() + 1e-300)
    block = min(size, int(1.5 * BLOCK_PERIODS / (tallest * dt)))
    if _kurtosis(scatter) < 1.25 and significance > 5 and abs(change) > 0.02:
        if change < -0.25:
            return Finding("stable", False, frequency, block)
        if change > 0.1 or significance > 12:
            return Finding("growing" if change > 0 else "unsettled", False, frequency, block)
    enough = independent > 40
    if not linear and (beats := beating(signal[-size:], dt, envelope)):
        return beats
    # The less of the signal a line makes up, the steadier it must be to count as a cycle.
    weight = share_of_variance(signal[-size:], dt, tallest)
    rayleigh = np.clip(2 - 5 / np.sqrt(independent), 1.25, 1.5)
    allowed = rayleigh if weight > DOMINANT else 1.2 if weight > 0.1 else 1.0
    if linear or _kurtosis(amplitude) > allowed:
        sure = linear or weight < DOMINANT or independent > 6
        return Finding("stable" if sure else "unsettled", enough, frequency, 0)
    # An amplitude that moves slowly, or smoothly, may be part of a beat or of a transient.
    rough = (
        amplitude - np.polyval(np.polyfit(share, amplitude, min(4, len(share) - 1)), share)
    ).std()
    spread = amplitude.std() / amplitude.mean()
    if (independent < 10 and spread > 0.05) or (spread > 0.01 and rough < 0.2 * amplitude.std()):
        return Finding("unsettled", False, frequency, size)
    if _kurtosis(amplitude) > 1.25:
        return Finding("irregular", independent > 400, frequency, size)
    return _noisy_cycle(signal[-size:], dt, frequency, max_frequency, enough)


def _noisy_cycle(
    window: Reals, dt: float, tallest: float, max_frequency: float, settled: bool
) -> Finding:
    # A short look keeps a line whose phase wanders in one piece.
    spectrum = Spectrum.of(window[-int(300 / (tallest * dt)) :], dt)
    top = spectrum.amplitudes.max()
    least = max(0.02 * top, 8 * float(np.median(spectrum.amplitudes)))
    divisor = harmonic_order(spectrum, tallest, least)
    # A true fundamental keeps in step with its harmonic; a peak of the noise does not.
    phases = np.angle(Envelope.of(window, dt, tallest / divisor, divisor).values)
    locked = abs(np.exp(1j * (divisor * phases[:, 0] - phases[:, -1])).mean()) > 0.6
    fundamental = tallest / divisor if locked else tallest
    # Another mode keeps its height from piece to piece; a peak of the noise does not.
    length = min(len(window) // 6, int(300 / (tallest * dt)))
    lines, _ = spectrum.lines(max(0.1 * top, least))
    apart = is_foreign(lines, fundamental, 2 * LOBE / (length * dt)) & (lines <= max_frequency)
    for line in lines[apart][:3]:
        pieces = window[-6 * length :].reshape(6, -1)
        heights = np.array([Spectrum.of(piece, dt).near(np.array([line]))[0] for piece in pieces])
        if heights.std() < 0.15 * heights.mean():
            return Finding("quasi_periodic", settled, tallest, len(window), float(line))
    return Finding("limit_cycle", settled, fundamental, len(window))


def _steady_end(signal: Reals, dt: float, envelope: Envelope) -> tuple[int, Envelope]:
    """The whole signal if its start is like its end, or else its last half or third."""
    sixths = [part.mean() for part in np.array_split(envelope.amplitude, 6) if len(part)]
    if len(envelope.time) < 12:
        return len(signal), envelope
    late = float(np.mean(sixths[-2:]))
    alike = [abs(level / late - 1) < 0.1 for level in sixths]
    size = len(signal) if all(alike) else len(signal) // (2 if alike[3] else 3)
    kept = envelope.time >= (len(signal) - size) * dt
    return size, Envelope(envelope.time[kept], envelope.values[kept], envelope.carrier)


def _kurtosis(amplitude: Reals) -> float:
    return float(np.mean(amplitude**4) / np.mean(amplitude**2) ** 2)


def _independent_points(values: Reals) -> float:
    """Their number over their correlation length, summed up to the first zero."""
    power = abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    correlation = np.fft.irfft(power)[: len(values)]
    if not correlation[0] > 0:
        return float(len(values))
    positive = correlation[: max(1, int(np.argmax(correlation < 0)))]
    return float(len(values) / (2 * positive.sum() / correlation[0] - 1))
