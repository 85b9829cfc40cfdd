"""What disturbs the combustor: the kick, noise, loudspeakers and ramps."""

from collections.abc import Iterator, Sequence
from itertools import count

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
    random = np.random.default_rng(settings.seed)
    places, half_width = len(acoustics.disturbances), kick_duration(acoustics) / 2
    time = np.arange(int(2 * half_width / dt) + 1) * dt - half_width
    pulse = lowpass_pulse(time, 0.9 * acoustics.max_frequency, half_width, 100)
    # Unequal kicks, or a symmetric ring of flames would keep to its symmetric modes.
    heights = settings.kick * random.uniform(0.7, 1, places) * random.choice([-1, 1], places)
    pending = np.outer(heights, pulse / pulse.max())
    # Far below anything real, this keeps a decayed run out of the slow subnormal numbers.
    rows = places + len(acoustics.tones) + len(acoustics.controls)
    dither = 1e-24 * random.standard_normal((rows, CHUNK))
    length = 1 << (CHUNK + len(pulse)).bit_length()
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
        now = (start + np.arange(CHUNK)) * dt
        for row, tone in enumerate(acoustics.tones, places):
            chunk[row] += tone.at(now, half_width)
        yield chunk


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
