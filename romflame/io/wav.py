"""WAV recordings. Whole-number samples become fractions of full scale, from -1 to 1."""

import warnings

import numpy as np
from scipy.io import wavfile

from romflame.io.dataset import Dataset
from romflame.io.source import DataFile


def read_wav(source: DataFile) -> Dataset:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # about a recorder's own notes
        rate, samples = wavfile.read(source.path)
    if samples.dtype.kind in "iu":
        full_scale = 2.0 ** (8 * samples.itemsize - 1)
        samples = samples / full_scale - (samples.dtype.kind == "u")
    channels = {f"channel {i}": values for i, values in enumerate(np.atleast_2d(samples.T))}
    return Dataset(source.path, channels, {"fs": rate})
