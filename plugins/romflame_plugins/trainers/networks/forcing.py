"""Made-up forcing, on which the network learns to answer as its teachers do."""

from collections.abc import Iterator

import numpy as np

from romflame import Integers, Reals
from romflame.learning import Windows

_TONAL_SHARE = 0.5
_OVERTONES = 0.4
_BATCH = 31
_EACH = (_BATCH, 1)


def invented_forcing(
    train: Windows, band: float, count: int, length: int, random: np.random.Generator
) -> Iterator[Reals]:
    """Batches [sequences, length] of u within the band: blends of the recorded forcing, and the
    nearly pure tones of limit cycles, from rest to just above the recorded amplitudes."""
    u = train.u[train.samples()]
    peak, pieces = abs(u).max(), np.array_split(u, max(1, len(u) // length))
    loudest = min(1.05 * peak, 1.6 * max(piece.std() for piece in pieces))
    top = band * train.dt
    passed = np.interp(np.fft.rfftfreq(2 * length) / top, [1.02, 1.1], [1, 0])
    pitches = train.frequency_below(np.linspace(0, 0.98, 50)) * train.dt
    for _ in range(0, count, _BATCH):
        # Mostly where the records have their power, and now and then anywhere in the band.
        usual = np.interp(random.random(_EACH), np.linspace(0, 1, len(pitches)), pitches)
        pitch = np.where(random.random(_EACH) < 0.9, usual, top * random.uniform(0.02, 1, _EACH))
        tones = loudest * _tones(pitch, _blends(u, length, random) / peak, random)
        is_tone = random.random(_EACH) < _TONAL_SHARE
        forcing = np.where(is_tone, tones, _blends(u, length, random))
        # Mirrored, a stretch has no jump at its ends that the low-pass would spread.
        yield np.fft.irfft(np.fft.rfft(np.hstack([forcing, forcing[:, ::-1]])) * passed)[:, :length]


def _blends(u: Reals, length: int, random: np.random.Generator) -> Reals:
    steps = np.arange(length)
    places = random.integers(len(u), size=_EACH)

    def stretch(start: Integers) -> Reals:
        direction, sign = random.choice([-1, 1], (2, *_EACH))
        return np.asarray(sign * u.take(start + direction * steps, mode="wrap"))

    # The second lies near the first, where the forcing is about as strong.
    first, second = stretch(places), stretch(places + random.integers(-4, 4, _EACH) * length // 2)
    angle = random.uniform(0, np.pi / 4, _EACH)
    blends = first * np.cos(angle) + second * np.sin(angle)
    levels = random.uniform(0.85, 1.2, _EACH) * random.uniform(0, 8, _EACH).clip(max=1)
    return np.asarray(levels * blends)


def _tones(pitch: Reals, noise: Reals, random: np.random.Generator) -> Reals:
    """Up to an amplitude of 1 at `pitch` cycles a step, each drifting a little."""
    time = np.linspace(-0.5, 0.5, noise.shape[1])
    frequency = pitch * (1 + random.normal(0, 0.03, _EACH) * time)
    amplitude = random.random(_EACH) * (1 + random.normal(0, 0.1, _EACH) * time)
    phase = 2 * np.pi * (frequency.cumsum(axis=1) + random.random(_EACH))
    wave = np.cos(phase) + 0.3 * random.random(_EACH) ** 2 * noise
    for multiple in range(2, 8):  # a duct may resonate with any of them
        size = _OVERTONES * random.random(_EACH) ** 2 * min(1, 3 / multiple)
        wave += size * np.cos(multiple * phase + 2 * np.pi * random.random(_EACH))
    return np.asarray(amplitude * wave)
