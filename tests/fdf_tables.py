"""Synthetic describing functions, and files of them."""

import numpy as np

from romflame.io import csv_text

FREQUENCY = np.arange(10.0, 501, 10)
AMPLITUDE = np.array([0.1, 0.4, 0.8])


def saturating(f, a):
    return np.exp(-2j * np.pi * f * 0.003) / (1 + 1j * f / 150) / np.sqrt(1 + (a / 0.2) ** 2)


def shifting(f, a):
    """Its delay shortens as the amplitude grows."""
    delay = 0.004 * (1 - 0.25 * a)
    return np.exp(-2j * np.pi * f * delay - (f / 300) ** 2) / (1 + (a / 0.5) ** 2)


def subcritical(f, a):
    return saturating(f, 0) * (0.05 + 14 * a**2) / (1 + (a / 0.4) ** 4)


def ragged(f, a):
    noise = np.random.default_rng(0).normal(size=(2, *f.shape))
    return saturating(f, a) * (1 + 0.04 * (noise[0] + 1j * noise[1]))


def not_causal(f, a):
    """A notch in the gain that leaves no trace in the phase."""
    return saturating(f, a) * (1 - 0.6 * np.exp(-(((f - 120) / 15) ** 2)))


def columns(law=saturating, frequency=FREQUENCY, amplitude=AMPLITUDE):
    f, a = np.meshgrid(frequency, amplitude)
    values = law(f, a)
    phase = np.unwrap(np.angle(values))
    table = {"frequency": f, "amplitude": a, "gain": abs(values), "phase": phase}
    return {name: column.ravel() for name, column in table.items()}


def written(path, table, **keys):
    path.write_text(csv_text(table))
    return {"type": "fdf", "path": path, **keys}
