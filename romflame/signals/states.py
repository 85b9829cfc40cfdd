"""The rules that tell the states of an oscillation apart, with and without noise."""

from math import gcd
from typing import Literal, NamedTuple

import numpy as np

from romflame.arrays import Flags, Reals
from romflame.signals.spectrum import BLOCK_PERIODS, LOBE, Envelope, Spectrum

State = Literal[
    "stable", "growing", "limit_cycle", "quasi_periodic", "irregular", "diverged", "unsettled"
]

FOREIGN = 0.005
"""A line that is no harmonic spoils a limit cycle from this share of the tallest line."""
DRIFT = 0.002
"""The share by which a limit cycle's amplitude may still change."""
_LONGEST_SEGMENT = 1 << 15


class Finding(NamedTuple):
    state: State
    settled: bool
    frequency: float
    window: int
    second_frequency: float | None = None


def _fundamental(spectrum: Spectrum, tallest: float, least: float) -> float:
    """The tallest line, or the whole fraction of it that the other lines above `least` call for."""
    frequencies, _ = spectrum.lines(least)
    if not len(frequencies):
        return tallest
    tallest = frequencies[abs(frequencies - tallest).argmin()]
    best, explained = 1, 0
    for divisor in range(1, 9):
        if tallest / divisor < LOBE * spectrum.resolution:
            break
        orders = frequencies[:12] * divisor / tallest
        tolerance = 0.1 * spectrum.resolution * divisor / tallest
        whole = np.rint(orders[abs(orders - np.rint(orders)) < tolerance]).astype(int)
        if len(whole) > explained and gcd(*whole) == 1:
            best, explained = divisor, len(whole)
    return float(tallest / best)


def _foreign(frequencies: Reals, fundamental: float, resolution: float) -> Flags:
    """A mask of the frequencies that are no harmonics."""
    distance = abs((frequencies / fundamental + 0.5) % 1 - 0.5) * fundamental
    return np.asarray(distance > resolution)


def _beat(envelope: Envelope) -> float | None:
    """The frequency at which the amplitude rises and falls, if it does so regularly."""
    amplitude = envelope.amplitude / envelope.amplitude.max()
    if len(amplitude) < 16:
        return None
    spectrum = Spectrum.of(amplitude, float(envelope.time[1] - envelope.time[0]))
    frequencies, heights = spectrum.lines()
    if not len(heights) or heights[0] ** 2 / 2 < 0.7 * amplitude.var():
        return None
    turning = np.exp(-2j * np.pi * frequencies[0] * envelope.time) * (amplitude - amplitude.mean())
    early, late = (half.mean() for half in np.array_split(turning, 2))
    return float(frequencies[0]) if abs(early - late) < 0.15 * abs(early + late) else None


def clean_state(
    signal: Reals,
    dt: float,
    tallest: float,
    max_frequency: float,
    linear: bool,
    floor: float,
    peak: float,
) -> Finding:
    """Follow every spectral line through the start, middle and end of the signal's last third."""
    period = 1 / (tallest * dt)
    size = int(min(max(len(signal) / 3, 30 * period), 0.85 * len(signal)))
    window = signal[-size:]
    length = int(min(max(min(size / 3, _LONGEST_SEGMENT), 12 * period), 0.6 * size))
    spectra = [
        Spectrum.of(window[start : start + length], dt)
        for start in np.linspace(0, size - length, 3).astype(int)
    ]
    last = spectra[-1]
    lines, heights = last.lines(max(floor, 1e-5 * last.amplitudes.max()))
    lines, heights = lines[lines <= max_frequency], heights[lines <= max_frequency]
    if not len(lines):
        return Finding("unsettled", False, tallest, 0)
    early, late = np.diff(np.log([spectrum.near(lines) for spectrum in spectra]), axis=0)
    exponential = abs(late - early) < 0.05 * abs(late) + 1e-6
    block = min(size, int(1.5 * BLOCK_PERIODS * period))

    if linear and exponential.any():
        leader = np.flatnonzero(exponential)[late[exponential].argmax()]
        sure = not (late > max(late[leader], 0) + 1e-3)[heights > 1e-4 * heights[0]].any()
        frequency = Envelope.of(window[-length:], dt, lines[leader]).frequency
        if late[leader] > 1e-5:
            return Finding("growing", sure and heights[leader] > 3 * peak, frequency, block)
        if sure:
            return Finding("stable", heights[0] < 1e-3 * peak, frequency, 0)

    fundamental = _fundamental(last, lines[0], FOREIGN * heights[0])
    foreign = _foreign(lines, fundamental, last.resolution)
    invaded = (foreign & (early > 1e-3) & (late > 1e-3) & exponential).any()
    envelope = Envelope.of(window, dt, lines[0])
    ripple = float(np.ptp(envelope.amplitude) / envelope.amplitude.mean())
    frequency = Envelope.of(window[-length:], dt, lines[0]).frequency * fundamental / lines[0]
    spoilers = foreign & (heights > FOREIGN * heights[0])

    if not linear and not invaded and not spoilers.any() and _arrived(early[0], late[0], ripple):
        quiet = heights[foreign & (late < -0.01)].max(initial=0) < 0.2 * FOREIGN * heights[0]
        return Finding("limit_cycle", quiet and abs(late[0]) < 0.1 * DRIFT, frequency, length)
    strong = spoilers | (heights > 0.1 * heights[0])
    if not linear and spoilers.any() and np.maximum(abs(early), abs(late))[strong].max() < 0.01:
        second = float(lines[spoilers][0])
        return Finding("quasi_periodic", not invaded, float(lines[0]), length, second)
    if not linear and ripple > FOREIGN and (beat := _beat(envelope)):
        return Finding("quasi_periodic", beat * size * dt > 8, frequency, size, frequency + beat)
    return _in_motion(envelope, frequency, block, size) or _trend(
        Finding("unsettled", False, frequency, block),
        early[0],
        late[0],
        all_decay=bool((late[heights > 1e-4 * heights[0]] < 0).all()) and not invaded,
        fallen=float(heights[0] / peak),
    )


def _arrived(early: float, late: float, ripple: float) -> bool:
    """Whether an amplitude whose logarithm changed by `early`, then `late`, has come to rest."""
    if ripple > 4 * FOREIGN or ripple > FOREIGN + 3 * abs(early + late):
        return False
    if max(abs(early), abs(late)) < 2e-6 or (early * late < 0 and abs(late) < 0.1 * DRIFT):
        return True
    # A steady rate never stops, however slow. A shrinking one has a geometric series to go.
    ratio = abs(late) / (abs(early) + 1e-300)
    return ratio < 0.8 and abs(late) * max(ratio / (1 - ratio), 0.5) < DRIFT


def _in_motion(envelope: Envelope, frequency: float, block: int, size: int) -> Finding | None:
    """An amplitude that keeps rising and falling about one level, with no order to it."""
    amplitude = envelope.amplitude / envelope.amplitude.max()
    crossings = int(np.diff(amplitude > amplitude.mean()).sum())
    early, late = np.array_split(amplitude, 2)
    if crossings < 16 or amplitude.std() < FOREIGN or not 0.7 < late.std() / early.std() < 1.4:
        return None
    if abs(late.mean() - early.mean()) > 0.5 * amplitude.std():
        return None
    return Finding("irregular", crossings > 200, frequency, size)


def _trend(finding: Finding, early: float, late: float, all_decay: bool, fallen: float) -> Finding:
    if early > 0 and late > 0:
        return finding._replace(state="growing")
    # A decay that slows down may be heading for a limit cycle from above.
    if all_decay and early < 0 and (late < 0.97 * early or fallen < 1e-3):
        return finding._replace(state="stable", settled=fallen < 1e-3)
    return finding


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
    if not linear and amplitude.std() > 0.02 * amplitude.mean() and (beat := _beat(envelope)):
        return Finding("quasi_periodic", beat * size * dt > 8, frequency, size, frequency + beat)
    if linear or _kurtosis(amplitude) > 1.5:
        return Finding("stable" if independent > 6 else "unsettled", enough, frequency, 0)
    if independent < 10 and amplitude.std() > 0.05 * amplitude.mean():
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
    fundamental = tallest / round(tallest / _fundamental(spectrum, tallest, least))
    lines, _ = spectrum.lines(max(0.1 * top, least))
    apart = _foreign(lines, fundamental, 2 * LOBE * spectrum.resolution) & (lines <= max_frequency)
    for line in lines[apart][:3]:
        # Long blocks part the line from its neighbours; noise still makes its amplitude wander.
        pieces = np.array_split(window, max(6, len(window) // len(spectrum.amplitudes)))
        heights = np.array([Spectrum.of(piece, dt).near(np.array([line]))[0] for piece in pieces])
        if heights.std() < 0.15 * heights.mean() and heights.mean() < 0.999 * top * 1.2:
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
