"""Made-up forcing, on which the network learns to answer as its teachers do."""

from collections.abc import Iterator

import numpy as np

from romflame import Integers, Reals
from romflame.learning import Windows

_TONAL_SHARE = 0.5
_OVERTONES = 0.4
_SECOND_TONE = 0.5
_BATCH = 31
_EACH = (_BATCH, 1)


def invented_forcing(
    train: Windows, band: float, count: int, length: int, random: np.random.Generator
) -> Iterator[Reals]:
    """Batches [sequences, length] of u within the band: blends of the recorded forcing, and the
    nearly pure tones of limit cycles, from rest to just above the recorded amplitudes."""
    from scipy.fft import irfft, next_fast_len, rfft

    length, wanted = next_fast_len(length, real=True), length
    u = train.u[train.samples()]
    peak, pieces = abs(u).max(), np.array_split(u, max(1, len(u) // length))
    loudest = min(1.05 * peak, 1.6 * max(piece.std() for piece in pieces))
    top = band * train.dt
    passed = np.interp(np.fft.rfftfreq(2 * length) / top, [1.02, 1.1], [1, 0])
    pitches = train.frequency_below(np.linspace(0, 0.98, 50)) * train.dt
    passed = passed.astype(np.float32)
    for _ in range(0, count, _BATCH):
        forcing = _blends(u, length, random)
        tones = forcing[: random.binomial(_BATCH, _TONAL_SHARE)]
        # Mostly where the records have their power, and now and then anywhere in the band.
        where, which, anywhere = random.random((3, len(tones), 1))
        usual = np.interp(where, np.linspace(0, 1, len(pitches)), pitches)
        pitch = np.where(which < 0.9, usual, top * (0.02 + 0.98 * anywhere))
        tones[:] = loudest * _tones(pitch, tones / peak, random)
        # Mirrored, a stretch has no jump at its ends that the low-pass would spread.
        yield irfft(rfft(np.hstack([forcing, forcing[:, ::-1]])) * passed)[:, :wanted]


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
    return np.asarray(levels * blends, np.float32)


def _tones(pitch: Reals, noise: Reals, random: np.random.Generator) -> Reals:
    """Up to an amplitude of 1 at `pitch` cycles a step, each drifting a little."""
    time, each = np.linspace(-0.5, 0.5, noise.shape[1]), pitch.shape
    frequency = pitch * (1 + random.normal(0, 0.03, each) * time)
    amplitude = random.random(each) * (1 + random.normal(0, 0.1, each) * time)
    phase = (2 * np.pi * (frequency.cumsum(axis=1) + random.random(each))).astype(np.float32)
    wave = np.cos(phase) + 0.3 * random.random(each, np.float32) ** 2 * noise
    # Whether another mode grows on top of a cycle hangs on the answer to a second, weaker tone.
    size, shift = random.random((2, *each), np.float32)
    other = np.float32(2 * np.pi * np.roll(pitch, 1)) * np.arange(len(time), dtype=np.float32)
    wave += _SECOND_TONE * size * np.cos(other + 2 * np.pi * shift) * (shift < 0.6)
    for multiple in range(2, 8):  # a duct may resonate with any of them
        size, shift = random.random((2, *each), np.float32)
        size = _OVERTONES * size**2 * min(1, 3 / multiple)
        wave += size * np.cos(multiple * phase + 2 * np.pi * shift)
    return np.asarray(amplitude * wave)
