"""What disturbs the combustor: the kick, noise, loudspeakers and ramps."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from romflame.acoustics.model import Acoustics
from romflame.arrays import Reals
from romflame.case.ramp import Ramp, damping_at, strengths_at
from romflame.case.schema import RunSettings
from romflame.signals.interpolation import lowpass_pulse

CHUNK = 4096
"""Steps between two returns to Python, which is when Ctrl-C is heard."""

_HALF_PERIODS = 16  # of the highest frequency: enough for 100 dB between 0.8 and 1 times it


def kick_duration(acoustics: Acoustics) -> float:
    return 2 * _HALF_PERIODS / acoustics.max_frequency


def source_chunks(acoustics: Acoustics, settings: RunSettings, dt: float) -> Iterator[Reals]:
    """[disturbances, tones and silent controls, CHUNK] without end, whoever asks when."""
    places, half_width = len(acoustics.disturbances), kick_duration(acoustics) / 2
    rows = places + len(acoustics.tones) + len(acoustics.controls)
    heights, dither, state = _first_draws(settings.seed, places, rows)
    pulse = _pulse(acoustics.max_frequency, dt)
    pending = np.outer(settings.kick * heights, pulse / pulse.max())
    if settings.noise:
        random, length = np.random.default_rng(), 1 << (CHUNK + len(pulse)).bit_length()
        random.bit_generator.state = state
        colour = np.fft.rfft(pulse * settings.noise / np.linalg.norm(pulse), length)
    for start in count(0, CHUNK):
        if not (pending.size or settings.noise or acoustics.tones):
            yield dither
            continue
        if settings.noise:
            white = np.fft.rfft(random.standard_normal((places, CHUNK)), length)
            noise = np.fft.irfft(white * colour)[:, : CHUNK + len(pulse)]
            noise[:, : pending.shape[1]] += pending
            pending = noise
        chunk = dither.copy()
        chunk[:places, : pending.shape[1]] += pending[:, :CHUNK]
        pending = pending[:, CHUNK:]
        for row, tone in enumerate(acoustics.tones, places):
            chunk[row] += tone.at((start + np.arange(CHUNK)) * dt, half_width)
        yield chunk


@lru_cache(maxsize=1)
def _first_draws(seed: int, places: int, rows: int) -> tuple[Reals, Reals, Any]:
    """The kicks' heights, the dither, and the generator's state: the same throughout a study."""
    random = np.random.default_rng(seed)
    # Unequal kicks, or a symmetric ring of flames would keep to its symmetric modes.
    heights = random.uniform(0.7, 1, places) * random.choice([-1, 1], places)
    # Far below anything real, this keeps a decayed run out of the slow subnormal numbers.
    dither = 1e-24 * random.standard_normal((rows, CHUNK))
    return heights, dither, random.bit_generator.state


@lru_cache(maxsize=1)
def _pulse(max_frequency: float, dt: float) -> Reals:
    half_width = _HALF_PERIODS / max_frequency
    time = np.arange(int(2 * half_width / dt) + 1) * dt - half_width
    return lowpass_pulse(time, 0.9 * max_frequency, half_width, 100)


def with_ramps(
    chunks: Iterator[Reals], acoustics: Acoustics, ramps: Sequence[Ramp], dt: float
) -> Iterator[Reals]:
    """With a further row for the decay over each step, and one for each flame's strength.

    The `acoustics` have the damping that the ramps end on. More of it shrinks every wave and state
    at the same rate, so the loop has only to scale its memory.
    """
    final = damping_at(ramps, np.array([np.inf]))
    for start, chunk in zip(count(0, CHUNK), chunks, strict=False):
        now = (start + np.arange(CHUNK)) * dt
        decay = np.exp((final - damping_at(ramps, now - dt / 2)) * dt)
        yield np.vstack([chunk, decay, strengths_at(ramps, acoustics, now)])
