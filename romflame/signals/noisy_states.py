"""The rules that tell the states of an oscillation apart when randomness drives or blurs it."""

import numpy as np

from romflame.arrays import Reals
from romflame.signals.spectrum import BLOCK_PERIODS, LOBE, Envelope, Spectrum, block_rms
from romflame.signals.states import Finding, beating, harmonic_order, is_foreign

DOMINANT = 0.75
"""The share of a signal's variance from which one tone stands clear of the rest."""


def share_of_variance(signal: Reals, dt: float, frequency: float) -> float:
    """Within a few periods at a time, so that a drift or a start-up transient does not count."""
    amplitude = Envelope.of(signal, dt, frequency).amplitude
    block = min(len(signal), max(8, round(4 / (frequency * dt))))
    level = max(np.median(block_rms(signal, block)), 1e-12 * amplitude.max())
    return float((np.median(amplitude) / level) ** 2 / 2)


def tone_of_interest(recent: Reals, dt: float, frequencies: Reals, heights: Reals) -> float:
    """The tallest line, unless that is part of a drift, or an instrument's whine."""
    if frequencies[0] * len(recent) * dt < 3 * BLOCK_PERIODS:
        spectrum = Spectrum.of(recent, dt)
        bins = np.rint(frequencies[:200] / spectrum.spacing).astype(int)
        around = np.array([np.median(spectrum.amplitudes[i // 2 : 2 * i + 1]) for i in bins])
        fast = frequencies[:200] * len(recent) * dt > BLOCK_PERIODS
        sharp = fast & (heights[:200] > 8 * around) & (heights[:200] > 0.02 * heights[0])
        frequencies = frequencies[:200][sharp] if sharp.any() else frequencies
    # A combustor's own tone would be sampled finely, or be nearly all there is.
    resolved = frequencies[frequencies * dt < 0.2]
    whines = len(resolved) and share_of_variance(recent, dt, frequencies[0]) < DOMINANT
    return float(resolved[0] if whines else frequencies[0])


def after_onset(signal: Reals, dt: float, frequency: float) -> int:
    """How many of the last samples follow a rise out of the noise.

    All if there was no such rise, and none if it is still going on.
    """
    envelope = Envelope.of(signal, dt, frequency)
    amplitude = envelope.amplitude
    final = max(np.median(amplitude[-3:]), 0.9 * amplitude[-1])
    if final < 6 * np.quantile(amplitude, 0.25) or final < 0.6 * amplitude.max():
        return len(signal)
    half, most = (envelope.time[amplitude < share * final][-1] for share in (0.5, 0.9))
    level_for = len(signal) * dt - most
    has_levelled = level_for > max(2 * (most - half), 4 * BLOCK_PERIODS / frequency)
    return int(0.6 * level_for / dt) if has_levelled else 0


def noisy_state(
    signal: Reals, dt: float, tallest: float, max_frequency: float, linear: bool
) -> Finding:
    """Judge by the statistics of the amplitude.

    A stable mode that noise keeps going has a Rayleigh-distributed amplitude a, for which
    mean(a⁴) / mean(a²)² = 2. For a limit cycle the ratio is near 1.
    """
    whole = Envelope.of(signal, dt, tallest)
    size, envelope = _steady_end(signal, dt, whole)
    frequency, amplitude = envelope.frequency, envelope.amplitude / envelope.amplitude.max()
    share = np.linspace(-0.5, 0.5, len(amplitude))
    trend = np.polyfit(share, np.log(amplitude), 1, w=amplitude)
    scatter = amplitude / np.exp(np.polyval(trend, share))
    change, independent = float(trend[0]), _independent_points(scatter)
    significance = abs(change) / (np.sqrt(12 / independent) * scatter.std() + 1e-300)
    block = min(size, int(1.5 * BLOCK_PERIODS / (tallest * dt)))
    weight = share_of_variance(signal[-size:], dt, tallest)
    if weight > 0.2 and _kurtosis(scatter) < 1.25 and significance > 5 and abs(change) > 0.02:
        if change < -0.25 or (
            change < -0.1 and envelope.amplitude[-1] < 0.7 * whole.amplitude.max()
        ):
            return Finding("stable", False, frequency, block)
        if (change > 0.1 and (independent > 6 or significance > 8)) or significance > 12:
            return Finding("growing" if change > 0 else "unsettled", False, frequency, block)
    enough = independent > 40
    if not linear and (beats := beating(signal[-size:], dt, envelope)):
        return beats
    # The less of the signal a line makes up, the steadier it must be to count as a cycle.
    rayleigh = np.clip(2 - 5 / np.sqrt(independent), 1.25, 1.5)
    allowed = rayleigh if weight > DOMINANT else 1.2 if weight > 0.1 else 1.0
    judged = amplitude if weight > 0.4 else whole.amplitude / whole.amplitude.max()
    if linear or _kurtosis(judged) > allowed:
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
    top = spectrum.near(np.array([tallest]))[0]
    # Mains hum of a few percent is common, and may by chance be a fraction of the tallest line.
    lines, _ = spectrum.lines(max(0.1 * top, 8 * float(np.median(spectrum.amplitudes))))
    fundamental = tallest / harmonic_order(window, dt, tallest, lines)
    # Another mode keeps its height from piece to piece; a peak of the noise does not.
    length = min(len(window) // 6, int(300 / (tallest * dt)))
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
