"""Whether a run's level still moves: a test that costs far less than a verdict."""

from math import log
from typing import Literal

from romflame.arrays import Reals
from romflame.signals.spectrum import taper
from romflame.signals.trend import DRIFT, left_to_change

SETTLED = 0.1 * DRIFT
"""The share by which the level of a settled run may still change."""

Course = Literal["moving", "level", "uneven"]


def course_of(signal: Reals, block: int) -> Course:
    """From the rms of three blocks of so many samples, near the end of the signal."""
    stride = max(block // 2, len(signal) // 10)
    if len(signal) < block + 2 * stride:
        return "moving"
    first, second, third = (_log_rms(signal, block, ago * stride) for ago in (2, 1, 0))
    early, late = second - first, third - second
    if max(abs(early), abs(late)) < SETTLED / 2:
        return "level"
    if early * late <= 0:
        return "uneven"
    return "level" if max(left_to_change(early, late), abs(late)) < SETTLED else "moving"


def was_level(signal: Reals, block: int, window: int) -> bool:
    """Whether the mean over the last `window` samples is free of the transient."""
    middle = max(0, window - block) * 2 // 3
    return abs(_log_rms(signal, block, middle) - _log_rms(signal, block, 0)) < 2 * SETTLED


def _log_rms(signal: Reals, block: int, ago: int) -> float:
    end = len(signal) - ago
    return log(signal[end - block : end] ** 2 @ taper(block) + 1e-300) / 2
