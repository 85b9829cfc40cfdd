"""What the forcing in a record covers: its band, its amplitudes, and whether it repeats."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from romflame.arrays import Reals
from romflame.flame.coverage import Region, bridged
from romflame.learning.windows import Windows
from romflame.signals.resample import PASS_BAND

_SLICES = 16
"""The parts of the band in which the largest amplitude is found separately."""
_ABOVE_A_SINE = 1.05


def forcing_band(u: Reals, dt: float) -> float:
    """The frequency in Hz at which the spectrum of u has fallen by 20 dB for good.

    A floor of noise, and stray tones more than an octave above the rest, do not count. The band of
    one sine ends just above it, however far the ends of a short record spread its spectrum.
    """
    if sine := _frequency_of_sine(u, dt):
        return min(float(f"{_ABOVE_A_SINE * sine:.3g}"), PASS_BAND / dt)
    # A light taper, so that all of a short record or of a sweep counts.
    taper = (
        np.sin(np.pi / 2 * np.interp(np.linspace(0, 8, len(u)), [0, 1, 7, 8], [0, 1, 1, 0])) ** 2
    )
    power, frequencies = abs(np.fft.rfft((u - u.mean()) * taper)) ** 2, np.fft.rfftfreq(len(u), dt)
    # Bins 2% wide, and of three lines at least, average the scatter of a random signal away.
    edges = [0]
    while (edge := edges[-1] + max(3, edges[-1] // 50)) < len(power):
        edges.append(edge)
    widths, tops = np.diff([*edges, len(power)]), frequencies[[*edges[1:], -1]]
    level, floor = np.add.reduceat(power, edges) / widths, np.median(power)
    noise = 10 * floor if 100 * floor < level.max() else 0.0
    energy = np.cumsum(np.where(level > noise, level, 0) * widths)
    middle, most = np.searchsorted(energy, np.array([0.5, 0.8]) * energy[-1])
    usual = np.median(np.repeat(level[: most + 1], widths[: most + 1]))
    band = tops[middle]
    for top in tops[level > max(1e-2 * usual, 1e-4 * level.max(), noise)]:
        band = top if band < top < 2.01 * band else band
    return min(float(f"{band:.3g}"), PASS_BAND / dt)


def _frequency_of_sine(u: Reals, dt: float) -> float | None:
    """In Hz, if all but 1% of the power of u lies in one line of its spectrum."""
    padding = 8 if len(u) < 100_000 else 1
    power = abs(np.fft.rfft((u - u.mean()) * np.hanning(len(u)), padding * len(u))) ** 2
    peak = int(power.argmax())
    line = power[max(0, peak - 2 * padding) : peak + 2 * padding + 1]
    is_sine = peak > 2 * padding and line.sum() > 0.99 * power.sum()
    return peak / (padding * len(u) * dt) if is_sine else None


def local_amplitudes(windows: Windows) -> Reals:
    """For each window, the peak of the sine that has its rms, but no more than its own peak."""
    histories = windows.at_most(4000).histories(every=-(-windows.taps // 500))
    peaks = abs(histories).max(axis=1)
    return np.asarray(np.minimum(np.sqrt(2 * np.mean(histories**2, axis=1)), peaks))


def amplitude_range(windows: Windows) -> tuple[float, float]:
    low, high = np.quantile(local_amplitudes(windows), [0.005, 0.995])
    return float(f"{low:.3g}"), float(f"{high:.3g}")


def covered_regions(windows: Windows, band: float) -> tuple[Region, ...]:
    """For each record, the frequencies at which it has forcing, and its amplitudes.

    Forcing is what lies within 20 dB of the usual level in some stretch of eight histories, so that
    a sweep counts at every frequency it passes.
    """
    history, seen, regions = windows.taps * windows.dt, windows.samples(), list[Region]()
    for record, (start, end) in enumerate(pairwise([*windows.starts, len(windows.u)])):
        if not len(own := windows[windows.records == record]):
            continue
        edges = np.flatnonzero(np.diff(seen[start:end], prepend=False, append=False)) + start
        runs = [windows.u[first:last] for first, last in edges.reshape(-1, 2)]
        length = min(8 * windows.taps, max(map(len, runs)))
        pieces = np.vstack(
            [sliding_window_view(run, length)[:: length // 4] for run in runs if len(run) >= length]
        )
        pieces = (pieces - pieces.mean(axis=1, keepdims=True)) * np.hanning(length)
        frequency = np.fft.rfftfreq(4 * length, windows.dt)
        power = abs(np.fft.rfft(pieces, 4 * length)[:, frequency < 1.5 * band]) ** 2
        usual = (power**2).sum(axis=1, keepdims=True) / (power.sum(axis=1, keepdims=True) + 1e-300)
        loud = usual > 1e-2 * np.median(usual)
        forced = ((power > 1e-2 * usual) & loud).any(axis=0)
        blur = 1 / (length * windows.dt)  # by which the taper widens a line, less a margin
        stretches = np.flatnonzero(np.diff(forced, prepend=False, append=False)).reshape(-1, 2)
        for first, last in stretches:
            low = 0.0 if frequency[first] <= 2 * blur else float(frequency[first]) + blur
            high = float(frequency[last - 1]) - blur
            high = band if high > band - 3 * blur else high
            if low < high:
                regions += _by_amplitude(own, low, high, band)
    # A response changes over about one over its duration, so a narrower gap can be bridged.
    return bridged(dict.fromkeys(regions), 0.5 / history)


def _by_amplitude(windows: Windows, low: float, high: float, band: float) -> Iterator[Region]:
    """The frequencies from `low` to `high`, in parts wherever some were forced much less hard.

    A window counts at the frequencies that are within 6 dB of its strongest.
    """
    windows, (smallest, largest) = windows.at_most(4000), amplitude_range(windows)
    every = max(1, int(1 / (8 * band * windows.dt)))
    histories, amplitudes = windows.histories(every), local_amplitudes(windows)
    size = 4 * histories.shape[1]
    spectra = abs(np.fft.rfft(histories * np.hanning(histories.shape[1]), size))
    strong = spectra >= 0.5 * spectra.max(axis=1, keepdims=True)
    edges = np.linspace(low, high, ceil(_SLICES * (high - low) / band) + 1)
    lines = np.rint(edges * size * every * windows.dt).astype(int)
    reached = [
        amplitudes[strong[:, a : b + 1].any(axis=1)].max(initial=0) for a, b in pairwise(lines)
    ]
    halvings = np.log2(largest / np.maximum(reached, smallest).clip(1e-30, largest)).astype(int)
    for count, run in groupby(range(len(halvings)), lambda i: halvings[i]):
        places = list(run)
        most = float(f"{max(smallest, *(reached[i] for i in places)):.3g}") if count else largest
        first, last = edges[[places[0], places[-1] + 1]].round(1).tolist()
        yield Region(first, last, smallest, most)


def mismatch(first: Reals, second: Reals) -> tuple[Reals, Reals]:
    """Σ(a - b)² / Σ(a² + b²) over the overlap, and the overlap's length, for each shift.

    At entry i, `second` starts at the sample i - len(second) + 1 of `first`.
    """
    from scipy.fft import irfft, next_fast_len, rfft

    a, b = first - first.mean(), second - second.mean()
    shifts = np.arange(1 - len(b), len(a))
    size = next_fast_len(len(shifts), real=True)
    products = irfft(rfft(a, size) * rfft(b[::-1], size), size)[: len(shifts)]
    begin, end = shifts.clip(0), (shifts + len(b)).clip(max=len(a))
    in_a, in_b = (np.append(0, np.cumsum(values**2)) for values in (a, b))
    energy = in_a[end] - in_a[begin] + in_b[end - shifts] - in_b[begin - shifts]
    return 1 - 2 * products / (energy + 1e-9 * energy.max()), end - begin


def is_periodic(u: Reals, dt: float, band: float, history: float) -> bool:
    """Whether u is like itself at times further apart than a history."""
    stride = max(1, int(1 / (16 * band * dt)))
    u, dt = u[::stride], dt * stride
    differences, overlaps = mismatch(u, u)
    apart = (overlaps >= len(u) / 4) & (overlaps <= len(u) - max(history, 4 / band) / dt)
    return bool((differences[apart] < 0.05).any()) or is_tonal(u)


def is_tonal(u: Reals) -> bool:
    """Whether u is a sine wherever one looks, as a sweep is too."""
    # A sine obeys u(t - lag) + u(t + lag) = 2 cos(ω lag) u(t). The lag that tests it best is
    # three quarters of a period, and its autocorrelation halves in a sixth of one.
    lag = ceil(4.5 * np.argmax(mismatch(u, u)[0][len(u) - 1 :] > 0.5))
    pieces = (len(u) - 2 * lag) // (6 * lag) if lag else 0
    if pieces < 1:
        return False
    before, now, after = (
        (u - u.mean())[shift : shift + pieces * 6 * lag].reshape(pieces, -1)
        for shift in (0, lag, 2 * lag)
    )
    sums, energy = before + after, (now**2).sum(axis=1) + 1e-300
    left = (sums**2).sum(axis=1) - (sums * now).sum(axis=1) ** 2 / energy
    return bool(np.median(left / energy) < 0.15)  # about 1.5 for broadband
