"""The one rule for whether two oscillations are of the same mode."""

from typing import Any

import numpy as np


def mode_gap(first: Any, second: Any, period: Any = 0.0) -> Any:
    """How far apart two frequencies are, or two arrays of them. Below 1 they are of one mode.

    A flame or a change of the rig may move a mode by a tenth of its frequency, but not by a good
    part of the way to the next. Modes lie about 2/`period` apart, where that is the combustor's
    `slowest_period`. Frequencies that are already multiplied by their own rig's take `period` = 1.
    """
    apart = np.abs(np.subtract(first, second))
    return np.maximum(apart / (0.05 * np.add(first, second) + 1e-300), apart * period / 0.5)


def is_same_mode(first: float, second: float, period: float = 0.0) -> bool:
    return bool(mode_gap(first, second, period) < 1)
