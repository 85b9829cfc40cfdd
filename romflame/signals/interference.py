"""What an instrument adds to a recorded signal: mains hum, and a high-pitched whine."""

import math

import numpy as np

from romflame.arrays import Reals
from romflame.signals.envelope import Envelope
from romflame.signals.spectrum import SpectralLine, Spectrum, block_rms, broad_peaks

_MAINS = (50.0, 60.0)
_OFF_NOMINAL = 0.3  # Hz; grids keep closer than this
_BLOCK = 4.0  # s, over which the phase of the mains holds


def mains_line(signal: Reals, dt: float) -> SpectralLine | None:
    """A steady line at 50 or 60 Hz, unless it is a harmonic of a taller one."""
    spectrum = Spectrum.of(signal, dt).up_to(max(_MAINS) + _OFF_NOMINAL)
    lines = spectrum.significant(1e-7 * float(np.ptp(signal)))
    for position, line in enumerate(lines):
        orders = np.array([line.frequency / taller.frequency for taller in lines[:position]])
        is_harmonic = (abs(orders - np.rint(orders).clip(2)) < 1e-3).any()
        off = min(abs(line.frequency - nominal) for nominal in _MAINS)
        if off < max(_OFF_NOMINAL, spectrum.resolution / 4) and not is_harmonic:
            halves = (Spectrum.of(half, dt) for half in np.array_split(signal, 2))
            first, second = (half.near(np.array([line.frequency]))[0] for half in halves)
            if abs(first - second) < 0.2 * line.height + 4 * np.sqrt(
                line.noise * spectrum.resolution
            ):
                return line
    return None


def without_hum(signal: Reals, dt: float, mains: SpectralLine) -> Reals | None:
    """The rest of a signal, or None if it holds only this line, its harmonics and a floor."""
    spectrum = Spectrum.of(signal, dt)
    lines = spectrum.significant(1e-4 * mains.height)
    frequency = Envelope.of(signal, dt, mains.frequency, block=_BLOCK).frequency
    on_harmonics = {
        order: line
        for line in reversed(lines)
        if (order := round(line.frequency / frequency))
        and abs(line.frequency - order * frequency) < spectrum.resolution / 2 + order * 0.02
    }
    tall = {
        order: line
        for order, line in on_harmonics.items()
        if line.height > mains.height * (1 if order <= 3 else 0.5) and order > 1
    }
    rest = _without(signal, dt, [order * frequency for order in on_harmonics.keys() - tall])
    if tall:
        # A tall line on a harmonic is the combustor's own if it slips against the mains, or if it
        # is much taller than the hum and nothing else in the record is louder.
        bare = _without(rest, dt, [line.frequency for line in tall.values()])
        loudest = block_rms(bare, round(1 / (frequency * dt))).max(initial=0)
        error = 4 * np.sqrt(mains.noise * spectrum.resolution) / mains.height
        slips = {k: abs(x.frequency - k * frequency) / spectrum.resolution for k, x in tall.items()}
        of_the_hum = [
            order * frequency
            for order, line in tall.items()
            if slips[order] < 0.02 + order * error
            and line.height < max(2 * mains.height * (order <= 3), loudest / 2)
        ]
        rest = _without(rest, dt, of_the_hum)
    # A taper hides the ends of a record, which is where a ring-down or an onset is.
    parts = [
        rest,
        *(end for n in (3, 9) for end in (rest[: len(rest) // n], rest[-len(rest) // n :])),
    ]
    others = [
        line
        for spectrum in (Spectrum.of(part, dt) for part in parts if len(part) > 32)
        for line in spectrum.significant(1e-3 * mains.height)
        if abs(math.remainder(line.frequency, frequency)) > spectrum.resolution / 2
        or line.height > 0.05 * mains.height
    ]
    loudest = block_rms(rest, round(4 / (frequency * dt))).max(initial=0)
    return rest if others or loudest > 0.25 * mains.height else None


def _without(signal: Reals, dt: float, frequencies: list[float]) -> Reals:
    """The signal less its steady lines at these frequencies."""
    rest, time = signal.copy(), np.arange(len(signal)) * dt
    for frequency in frequencies:
        line = Envelope.of(signal, dt, frequency, block=_BLOCK)
        at_rest = line.values[:, 0] * np.exp(-2j * np.pi * frequency * line.time)
        rest -= (np.interp(time, line.time, at_rest) * np.exp(2j * np.pi * frequency * time)).real
    return rest


def whine(signal: Reals, dt: float) -> SpectralLine | None:
    """A line with under four samples to a period, far above a slower one.

    Nobody samples the oscillation of interest so coarsely, unless it is nearly all there is.
    """
    recent = signal[-(1 << 16) :]
    parts = recent, recent[-len(recent) // 3 :]
    lines = [
        line for part in parts for line in Spectrum.of(part, dt).significant(0.002 * part.std())
    ]
    if not lines:
        return None
    tallest, reach = lines[0].frequency, 1 / (len(recent) * dt)
    of_a_cycle = [
        line
        for line in lines
        if line.frequency > 1.5 * tallest and abs(math.remainder(line.frequency, tallest)) < reach
    ]
    fast = next((x for x in lines if x.frequency * dt > 0.25 and x not in of_a_cycle), None)
    if fast is None or fast.height**2 / 2 > 0.8 * recent.var():
        return None
    slowest = min([*broad_peaks(recent, dt, 2048), *(line.frequency for line in lines)])
    return fast if 8 * slowest < fast.frequency else None
