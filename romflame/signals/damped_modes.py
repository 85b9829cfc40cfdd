"""The frequency and growth rate of a mode in a signal, by the matrix pencil method."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from romflame.arrays import Complexes, Reals
from romflame.signals.interpolation import lowpass_pulse
from romflame.signals.spectrum import block_rms, recent_lines
from romflame.signals.transient import Transient

_POINTS = 90  # of the narrow band around the mode that the pencil is given
_HALF_FILTER = 8  # in those points


def strongest_modes(
    signal: Reals, dt: float, max_frequency: float, count: int = 1, near: float | None = None
) -> list[complex]:
    """s = growth rate + 2πi frequency of up to `count` modes, the strongest at the end first.

    With `near` (Hz), of the one mode at about that frequency.
    """
    if len(signal) < 24 or not signal.std() > 0:
        return []
    signal = signal / abs(signal).max()
    if near is not None:
        lines = [near]
    else:
        early, late = block_rms(signal, len(signal) // 2) + 1e-30
        levelled = signal * (early / late) ** np.linspace(-1, 1, len(signal))
        recent, frequencies, heights = recent_lines(levelled, dt, 1)
        # Fainter lines may be the filter's leakage from a drift that does not oscillate.
        lines = list(frequencies[(frequencies <= max_frequency) & (heights > 3e-3 * recent.std())])
    modes = (_mode_near(signal, dt, line) for line in lines[:count])
    return [s for s in modes if s is not None and s.imag <= 2 * np.pi * max_frequency]


def _mode_near(signal: Reals, dt: float, line: float) -> complex | None:
    # A filter keeps each exponential an exponential, so narrowing the band costs no accuracy.
    step, centre = len(signal) // (_POINTS + 2 * _HALF_FILTER), line
    if step < 2:
        step, centre, points = 1, 0.0, signal.astype(complex)
    else:
        points = _narrow_band(signal, dt, centre, step)
    poles, strengths = _pencil(points)
    rates = np.log(poles) / (step * dt) + 2j * np.pi * centre
    cycles = rates.imag / (2 * np.pi) * len(signal) * dt
    away = abs(cycles - line * len(signal) * dt)
    # What is fainter than this may have leaked through the filter from another frequency.
    audible = strengths > 1e-4 * signal[-len(signal) // 3 :].std() * np.sqrt(len(points) / 3)
    strengths *= audible * (cycles > 1) * (away < 4 + 0.03 * cycles) / (1 + (away / 2) ** 2)
    return complex(rates[strengths.argmax()]) if strengths.any() else None


def _narrow_band(signal: Reals, dt: float, centre: float, step: int) -> Complexes:
    lags = np.arange(-_HALF_FILTER * step, _HALF_FILTER * step, dtype=float)
    pulse = lowpass_pulse(lags, 0.3 / step, _HALF_FILTER * step, 100)
    weights = (pulse * np.exp(-2j * np.pi * centre * dt * lags)).reshape(-1, step).T
    stretches = signal[len(signal) % step :].reshape(-1, step)
    parts = (stretches @ np.ascontiguousarray(weights).view(float)).view(complex)
    points = np.einsum("bqq->b", sliding_window_view(parts, 2 * _HALF_FILTER, 0))
    return np.asarray(points * np.exp(-2j * np.pi * centre * dt * step * np.arange(len(points))))


def _pencil(points: Complexes) -> tuple[Complexes, Reals]:
    """The poles z of points[n] = Σ a zⁿ, and each term's size over the last third of the points."""
    _, strengths, vectors = np.linalg.svd(
        sliding_window_view(points, len(points) // 3), full_matrices=False
    )
    noise = max(5 * float(np.median(strengths)), 1e-9 * strengths[0])
    space = vectors[: max(1, np.count_nonzero(strengths > noise))].T
    poles = np.linalg.eigvals(np.linalg.lstsq(space[:-1], space[1:])[0]).astype(complex)
    poles = poles[(abs(poles) > 0.05) & (abs(poles) < 20)]
    terms = poles ** np.arange(len(points))[:, None]
    terms /= abs(terms).max(axis=0)
    sizes = abs(np.linalg.lstsq(terms, points)[0])
    return poles, sizes * np.linalg.norm(terms[-len(points) // 3 :], axis=0)


def rising_part(signal: Reals, block: int, ceiling: float) -> Reals | None:
    """The end of the stretch in which the signal rises from its quietest to an rms of `ceiling`.

    None if it was never much quieter than at its loudest.
    """
    levels = block_rms(signal, block)
    if len(levels) < 3:
        return None
    loudest = int(levels.argmax()) + 1
    first_sound = int(np.argmax(levels > 1e-9 * levels.max()))
    quietest = first_sound + int(levels[first_sound:loudest].argmin())
    if levels[quietest] > 0.3 * levels.max():
        return None
    ceiling = min(max(ceiling, 8 * levels[quietest]), 0.5 * levels.max())
    end = quietest + int(np.argmax(levels[quietest:] > ceiling)) + 1
    # Where it rose out of noise, the long quiet before says nothing of its growth.
    noise = float(np.median(levels[first_sound:end]))
    start = (
        int(np.flatnonzero(levels[:end] <= 1.3 * noise)[-1]) if noise < 3 * levels[quietest] else 0
    )
    return signal[int(max(0.35 * end, min(start, end - 4)) * block) : end * block]


def least_damped(
    signal: Reals, dt: float, max_frequency: float, floor: float, count: int, near: float | None
) -> complex | None:
    """The mode of `ring_down`."""
    found = ring_down(signal, dt, max_frequency, floor, count, near)
    return found.mode if found else None


def ring_down(
    signal: Reals, dt: float, max_frequency: float, floor: float, count: int, near: float | None
) -> Transient | None:
    """The least damped of the `count` strongest modes while the signal falls to `floor` (rms)."""
    start, end = _falling_span(signal, floor)
    # Wall friction and entropy leave a slow tail, which outlasts the oscillation and hides it.
    while end - start > 40:
        part = signal[start + int(0.35 * (end - start)) : end]
        if modes := strongest_modes(part, dt, max_frequency, count, near):
            mode = max(modes, key=lambda s: s.real)
            # A true mode is the same in the later part; what is left of a pulse is not.
            again = _mode_near(part[len(part) // 4 :], dt, mode.imag / (2 * np.pi))
            if count == 1 or (again and abs(again.real - mode.real) < 0.5 + 0.05 * abs(mode.real)):
                return Transient(mode, part, dt)
        end = start + int(0.6 * (end - start))
    return None


def _falling_span(signal: Reals, floor: float) -> tuple[int, int]:
    """Empty if the signal was never well above the floor."""
    # A fast decay needs finer blocks.
    for block in (max(len(signal) // 200, 8), max(len(signal) // 4000, 8)):
        levels = block_rms(signal, block)
        if len(levels) < 3 or levels.max() <= 2 * floor:
            return 0, 0
        # The end of a plateau, such as a loudspeaker leaves, and not a chance peak within it.
        start = int(np.flatnonzero(levels > 0.9 * levels.max())[-1])
        start = start if levels[-1] < 0.5 * levels.max() else 0
        audible = levels[start:] > max(floor, 1e-8 * levels[start])
        length = len(audible) - int(np.argmax(audible[::-1]))
        if length >= 20:
            break
        signal = signal[: (start + length + 2) * block]
    return start * block, (start + length) * block
