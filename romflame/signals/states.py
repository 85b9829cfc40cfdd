"""The rules that tell the states of an oscillation apart, where no noise blurs them."""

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


def harmonic_order(window: Reals, dt: float, tallest: float, lines: Reals) -> int:
    """Which harmonic the tallest line is: of the lowest of `lines` that keeps in step with it."""
    for order in range(8, 1, -1):
        fundamental = tallest / order
        cycles = fundamental * len(window) * dt
        if cycles < LOBE or not (abs(lines / fundamental - 1) < 0.002 + 1 / cycles).any():
            continue
        phases = np.angle(Envelope.of(window, dt, fundamental, order).values)
        offsets = np.exp(1j * (order * phases[:, 0] - phases[:, -1]))
        halves = [half.mean() for half in np.array_split(offsets, min(2, len(offsets)))]
        # Another mode or a hum may lie very close to a fraction of it, but slips.
        if abs(offsets.mean()) > 0.6 and abs(np.angle(halves[-1] / halves[0])) < 0.1:
            return order
    return 1


def is_foreign(frequencies: Reals, fundamental: float, resolution: float) -> Flags:
    """A mask of the frequencies that are no harmonics."""
    distance = abs((frequencies / fundamental + 0.5) % 1 - 0.5) * fundamental
    return np.asarray(distance > resolution)


def beating(window: Reals, dt: float, envelope: Envelope) -> Finding | None:
    """Two close lines, if the amplitude over the window rises and falls as regularly as that."""
    amplitude = envelope.amplitude / envelope.amplitude.max()
    if len(amplitude) < 16 or amplitude.std() < FOREIGN / 2:
        return None
    rates, _ = Spectrum.of(amplitude, float(envelope.time[1] - envelope.time[0])).lines()
    if not len(rates):
        return None
    beats = rates[0] * len(window) * dt
    turning = np.exp(-2j * np.pi * rates[0] * envelope.time) * (amplitude - amplitude.mean())
    early, late = (half.mean() for half in np.array_split(turning, 2))
    # Over few beats, chance alone can look fairly regular.
    if abs(early + late) ** 2 / 2 < (0.7 if beats > 8 else 0.9) * amplitude.var():
        return None
    if abs(early - late) > 0.15 * abs(early + late):
        return None
    spectrum = Spectrum.of(window, dt)
    lines, _ = spectrum.lines()
    first = lines[abs(lines - envelope.carrier) < envelope.carrier / 4][:1]
    if not len(first):
        return None
    sides = first + np.array([-1, 1]) * rates[0]
    second = float(sides[spectrum.near(sides).argmax()])
    return Finding("quasi_periodic", bool(beats > 8), float(first[0]), len(window), second)


def clean_state(
    signal: Reals,
    dt: float,
    tallest: float,
    lowest: float,
    max_frequency: float,
    linear: bool,
    floor: float,
    peak: float,
    has_risen: bool,
) -> Finding:
    """Follow every spectral line through the start, middle and end of the signal's last third."""
    period = 1 / (tallest * dt)
    least = max(12 * period, 2 * LOBE / (lowest * dt))
    size = int(min(max(len(signal) / 3, 2.5 * least), 0.85 * len(signal)))
    window = signal[-size:]
    length = int(min(max(min(size / 3, _LONGEST_SEGMENT), least), 0.6 * size))
    spectra = [
        Spectrum.of(window[start : start + length], dt)
        for start in np.linspace(0, size - length, 3).astype(int)
    ]
    last = spectra[-1]
    lines, heights = last.lines(
        max(floor, 1e-5 * last.amplitudes.max(), 8 * float(np.median(last.amplitudes)))
    )
    lines, heights = lines[lines <= max_frequency], heights[lines <= max_frequency]
    if not len(lines):
        return Finding("unsettled", False, tallest, 0)
    early, late = np.diff(np.log([spectrum.near(lines) for spectrum in spectra]), axis=0)
    exponential = abs(late - early) < 0.05 * abs(late) + 1e-6
    block = min(size, int(1.5 * BLOCK_PERIODS * period))

    # The kick fades towards the limit, so a line there leads only once it is the tallest.
    exponential &= (lines < 0.8 * max_frequency) | (heights == heights[0]) | (not linear)
    if linear and exponential.any():
        leader = np.flatnonzero(exponential)[late[exponential].argmax()]
        sure = not (late > max(late[leader], 0) + 1e-3)[heights > 1e-4 * heights[0]].any()
        frequency = Envelope.of(window[-length:], dt, lines[leader]).frequency
        if late[leader] > 1e-5:
            return Finding("growing", sure and heights[leader] > 3 * peak, frequency, block)
        if sure:
            return Finding("stable", heights[0] < 1e-3 * peak, frequency, 0)

    order = harmonic_order(window[-length:], dt, lines[0], lines[heights > FOREIGN * heights[0]])
    fundamental, block = lines[0] / order, min(size, order * block)
    foreign = is_foreign(lines, fundamental, last.resolution)
    # Among the faintest lines one may seem to grow by chance, which only calls for another look.
    rising = foreign & (early > 1e-3) & (late > 1e-3) & exponential
    invaded = (rising & (heights > 3e-4 * heights[0])).any()
    envelope = Envelope.of(window, dt, lines[0], order=order)
    ripple = float(np.ptp(envelope.amplitude) / envelope.amplitude.mean())
    frequency = Envelope.of(window[-length:], dt, lines[0], order=order).frequency / order
    spoilers = foreign & (heights > FOREIGN * heights[0])

    # Harmonics near a resonance of their own may still move when the fundamental has stopped.
    moving = float((abs(late) * heights / heights[0])[~foreign].max(initial=0))
    if not (linear or invaded or spoilers.any()) and moving < 5 * DRIFT:
        change = _changes(envelope)
        if _arrived(*change, ripple, has_risen):
            quiet = not rising.any()
            quiet &= heights[foreign & (late < -0.01)].max(initial=0) < 0.2 * FOREIGN * heights[0]
            return Finding("limit_cycle", quiet and moving < 0.1 * DRIFT, frequency, length)
    strong = spoilers | (heights > 0.1 * heights[0])
    if not linear and spoilers.any() and np.maximum(abs(early), abs(late))[strong].max() < 0.01:
        second = float(lines[spoilers][0])
        return Finding("quasi_periodic", not rising.any(), float(lines[0]), length, second)
    if not linear and (beats := beating(window, dt, envelope)):
        return beats
    return _in_motion(envelope, frequency, block, size) or _trend(
        Finding("unsettled", False, frequency, block),
        early[0],
        late[0],
        _last_rise(envelope),
        all_decay=bool((late[heights > 1e-4 * heights[0]] < 0).all()) and not rising.any(),
        fallen=float(heights[0] / peak),
    )


def _changes(envelope: Envelope) -> tuple[float, float]:
    """Of the amplitude's logarithm, from the first third to the second and on to the last."""
    levels = np.log(envelope.amplitude)
    length = max(1, len(levels) // 3)
    starts = np.linspace(0, len(levels) - length, 3).round().astype(int)
    early, late = np.diff([levels[start : start + length].mean() for start in starts])
    return float(early), float(late)


def _last_rise(envelope: Envelope) -> float:
    """Of the amplitude's logarithm over the last quarter, which may follow the end of a rise."""
    levels = np.log(envelope.amplitude[-max(2, len(envelope.time) // 4) :])
    return float(levels[-1] - levels[0])


def _arrived(early: float, late: float, ripple: float, has_risen: bool) -> bool:
    """Whether an amplitude whose logarithm changed by `early`, then `late`, has come to rest."""
    if ripple > 4 * FOREIGN or ripple > FOREIGN + 3 * abs(early + late):
        return False
    # After a rise, a change this slow is no longer the growth that caused it.
    if max(abs(early), abs(late)) < (0.5 * DRIFT if has_risen else 2e-6):
        return True
    # Growth keeps its rate, and jitter does not.
    if abs(late) < 0.1 * DRIFT and abs(late - early) > 0.5 * abs(late) and early * late < late**2:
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


def _trend(
    finding: Finding, early: float, late: float, last_rise: float, all_decay: bool, fallen: float
) -> Finding:
    if early > 0 and late > 0 and last_rise > 0.01 * late:
        return finding._replace(state="growing")
    # A decay that slows down may be heading for a limit cycle, and one that speeds up be a beat.
    if all_decay and early < -DRIFT and (abs(late / early - 1) < 0.05 or fallen < 1e-3):
        return finding._replace(state="stable", settled=fallen < 1e-3)
    return finding
