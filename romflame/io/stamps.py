"""Time stamps: whether they are sound, and whether they are uniform up to their rounding."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from romflame.arrays import Reals
from romflame.errors import InputError

Place = Callable[[int], str]

_JITTER = 0.01
"""The share of a step by which uniform stamps may be off, besides their rounding."""
_NEIGHBOURS = 8
_GAP_AMONG_EQUAL_STEPS, _GAP_AMONG_VARYING_STEPS = 1.5, 4.0
_STEP_AGREEMENT = 1e-3
_LATEST = 1e30


def _sample(index: int) -> str:
    return f"sample {index + 1} (counted from 1)"


def checked_step(time: Reals, dt: float | None = None, place: Place = _sample) -> float | None:
    """Check time stamps, and find their step.

    Parameters
    ----------
    time
        Two or more finite stamps, in s.
    dt
        A step in s that they must agree with. They may then be rounded into duplicates.
    place
        Gives the start of a message about the stamp at an index.

    Returns
    -------
    float or None
        The step in s, or None if it varies by more than the stamps' rounding and 1% of a step.

    Raises
    ------
    InputError
        If the stamps run backwards, repeat, have a gap, or disagree with `dt`.
    """
    if (largest := max(time.max(), -time.min())) > _LATEST:
        index = int(np.abs(time).argmax())
        raise InputError(f"{place(index)}: found the time {largest:g} s, which no clock shows")
    steps = np.diff(time)
    shortest, longest = steps.min(), steps.max()
    if shortest < 0:
        index = int(np.argmax(steps < 0)) + 1
        raise InputError(
            f"{place(index)}: time runs backwards, from {time[index - 1]:.15g} s to "
            f"{time[index]:.15g} s; expected one record, without the overlap of a restart"
        )
    if shortest == 0 and dt is None:
        raise _duplicates(time, int(np.argmin(steps)) + 1, place)
    step = _uniform_step(time) if shortest > 0 else None
    if step is None and shortest > 0 and longest > _GAP_AMONG_EQUAL_STEPS * shortest:
        _refuse_gaps(time, steps, place)
    if dt is not None:
        _check_agreement(time, steps, dt, place)
    return dt or step


def surviving_lengths(runs: Sequence[Reals]) -> list[int]:
    """How many stamps of each run of a solver are left, if it ends where a later one starts."""
    lengths, end = [], math.inf
    for time in reversed(runs):
        replaced = np.flatnonzero(time >= end)
        lengths.append(int(replaced[0]) if replaced.size else len(time))
        end = min([end, *time[:1]])
    return lengths[::-1]


def _rounding(time: Reals, below: float = math.inf) -> float:
    """The coarsest grid that the largest stamps lie on: their last digit, or their last bit."""
    largest = time[-1000:] if abs(time[-1]) >= abs(time[0]) else time[999::-1]
    peak = float(abs(largest[-1]))
    if peak == 0:
        return 0.0
    decade = math.floor(math.log10(peak))
    # With a fixed count of digits, stamps below the last power of ten have one decimal more.
    largest = largest[-max(int(np.sum(np.abs(largest) >= 10.0**decade)), 5) :]
    noise = 4 * float(np.spacing(peak))
    single = float(np.spacing(np.float32(min(peak, 1e38))))
    is_single = single < below and (largest.astype(np.float32) == largest).all()
    for grid in (10.0**power for power in range(decade, decade - 14, -1)):
        if grid < below and np.abs(largest - np.round(largest / grid) * grid).max() <= noise:
            noise += grid
            break
    return min(max(noise, single if is_single else 0.0), below)


def _uniform_step(time: Reals) -> float | None:
    count = len(time)
    step = float(time[-1] - time[0]) / (count - 1)
    position = np.arange(count, dtype=float)
    residual = time - time[0]
    residual -= position * step
    position -= (count - 1) / 2
    correction = float(position @ residual) / (count * (count**2 - 1) / 12)
    position *= correction
    residual -= position
    spread = float(np.ptp(residual))
    # A grid as coarse as the step could explain away a missing row.
    if spread > 1.1 * _rounding(time, below=0.9 * step) + 2 * _JITTER * step:
        return None
    step += correction
    doubt = (spread / 4 + 4 * float(np.spacing(abs(time[0]) + abs(time[-1])))) / count
    rounded = (float(f"{step:.{digits}e}") for digits in range(17))
    return next(short for short in rounded if abs(short - step) <= doubt)


def _duplicates(time: Reals, index: int, place: Place) -> InputError:
    cause = "the row before has it too; expected each instant once"
    if _rounding(time) * (len(time) - 1) > 1.01 * (time[-1] - time[0]):
        cause = "the stamps are rounded into duplicates; write them with more digits"
    return InputError(
        f"{place(index)}: found the time {time[index]:.15g} s again: {cause}. "
        "If the samples are evenly spaced, give their step as `dt`"
    )


def _refuse_gaps(time: Reals, steps: Reals, place: Place) -> None:
    """A gap is a step far longer than those around it; a solver changes its step and keeps it."""
    if len(steps) < 3:
        return
    grid = _rounding(time, below=0.9 * float(steps.mean()))
    padded = np.pad(steps, _NEIGHBOURS, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1)
    shorter = np.minimum(windows[:, _NEIGHBOURS - 1], windows[:, _NEIGHBOURS + 1])
    suspects = np.flatnonzero(steps > _GAP_AMONG_EQUAL_STEPS * shorter)
    # The longest few are left out: the suspect, its mirror image at an end, another gap.
    ordinary = slice(1, -3 if len(steps) > _NEIGHBOURS else _NEIGHBOURS + 1)
    for batch in np.array_split(suspects, len(suspects) // 100_000 + 1):
        around = np.sort(windows[batch], axis=1)[:, ordinary]
        low, usual, high = around[:, 0], around.mean(axis=1), around[:, -1]
        longest = np.where(
            high < 1.1 * low + grid,
            np.maximum(_GAP_AMONG_EQUAL_STEPS * usual, usual + 1.1 * grid),
            _GAP_AMONG_VARYING_STEPS * high,
        )
        if (gaps := np.flatnonzero(steps[batch] > longest)).size:
            index = int(batch[gaps[0]])
            raise InputError(
                f"{place(index + 1)}: found a gap of {steps[index]:.6g} s after "
                f"{time[index]:.15g} s, expected steps of about {usual[gaps[0]]:.3g} s; "
                "use the parts before and after it as separate records"
            )


def _check_agreement(time: Reals, steps: Reals, dt: float, place: Place) -> None:
    rounded = steps.min() == 0
    grid = _rounding(time) if rounded else _rounding(time, below=0.9 * dt)
    elapsed = np.arange(1, len(time)) * dt
    off = np.abs(time[1:] - time[0] - elapsed) > grid + 0.1 * dt + _STEP_AGREEMENT * elapsed
    off |= np.abs(steps - dt) > grid + 0.1 * dt
    if rounded:
        # A stamp repeats only if the step is finer than the rounding.
        off |= (steps == 0) & (grid < 1.0001 * dt)
    if off.any():
        index = int(off.argmax()) + 1
        raise InputError(
            f"{place(index)}: found the time {time[index]:.15g} s, expected "
            f"{time[0] + index * dt:.15g} s from dt = {dt:g}; leave `dt` out, state the stamps' "
            'unit with `units`, or ignore them with time = "none"'
        )
