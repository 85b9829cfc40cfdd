"""Write injections.csv: a synthetic spray, injected 8 times at each of three pressures."""

from pathlib import Path

import numpy as np

from romflame.io import csv_text


def vapour(pressure, time):
    """In mm, from MPa and ms. It grows with time at first, and later with its root."""
    drive = np.sqrt(pressure / 100) * time
    return ((220 * drive) ** -4 + (42 * np.sqrt(drive)) ** -4) ** -0.25


def liquid(pressure, time):
    """It follows the vapour up to a length at which all fuel has evaporated."""
    return 14 * np.tanh(vapour(pressure, time) / 14)


def injections():
    rng = np.random.default_rng(7)
    pressure, _, time = np.meshgrid(
        [70, 100, 150], np.arange(8), np.arange(1, 16) / 10, indexing="ij"
    )
    # Each injection is a little stronger or weaker as a whole, and each image has its own error.
    strength = 1 + rng.normal(0, 0.02, (3, 8, 1))
    errors = rng.normal(0, 0.3, (2, *time.shape))
    lengths = strength * [vapour(pressure, time), liquid(pressure, time)] + errors
    return {
        "injection": np.repeat(np.arange(1, 25), 15),
        "pressure [MPa]": pressure.ravel(),
        "time [ms]": time.ravel(),
        "vapour [mm]": lengths[0].round(2).ravel(),
        "liquid [mm]": lengths[1].round(2).ravel(),
    }


if __name__ == "__main__":
    Path(__file__).with_name("injections.csv").write_text(csv_text(injections()))
