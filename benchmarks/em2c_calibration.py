"""Calibrate the EM2C rig C11 to half of 190 Helmholtz eigenvalues, and predict the other half.

    python benchmarks/em2c_calibration.py FOLDER

FOLDER holds helmholtz_C11.csv and fdf_long.csv: the computed eigenvalues of Guo, Silva, Yong and
Polifke (ShuaiGuo16/General-Risk-Analysis-Framework on GitHub), and the describing function of
flame A that Palies et al. measured. Each eigenvalue is for another constant flame response, pair
of reflections and damping. The calibrated rig then gets the measured describing function.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from timing import heading, row

import romflame
from romflame.flame import FlameModel, Traits

BOUNDS = {
    "elements.plenum.length": (0.15, 0.35),
    "elements.tube.length": (0.08, 0.2),
    "elements.chamber.length": (0.1, 0.35),
    "elements.burner.power": (1000, 4000),
}


@dataclass(frozen=True)
class Constant(FlameModel):
    """The same gain and phase at every s. It has no form in time."""

    gain: float
    phase: float

    @property
    def traits(self):
        return Traits(memory=0.0, linear=True)

    def transfer(self, s):
        return np.full(s.shape, self.gain * np.exp(1j * self.phase))

    def kernel(self, dt):
        raise NotImplementedError


RIG = {
    "gas": {"gamma": 1.4},
    "inlet": {"temperature": 300.0, "velocity": 2.67 * (21.17 / 65) ** 2, "reflection": 1.0},
    "outlet": {"reflection": -1.0},
    "elements": [
        {"type": "duct", "name": "plenum", "length": 0.2528, "radius": 0.0325},
        {"type": "duct", "name": "tube", "length": 0.1167, "radius": 0.010585},
        {"type": "flame", "name": "burner", "temperature": 1600.0, "power": 1940.0, "model": "a"},
        {"type": "duct", "name": "chamber", "length": 0.228, "radius": 0.035},
    ],
    "flames": {"a": {"type": Constant, "gain": 1.0, "phase": 0.0}},
}


def measurements(folder):
    """Their damping term α s adds a decay of α/2."""
    table = pd.read_csv(folder / "helmholtz_C11.csv")
    table.columns = [
        *("flames.a.gain", "flames.a.phase", "inlet.reflection", "outlet.reflection"),
        *("acoustics.damping", "frequency", "growth_rate"),
    ]
    table["acoustics.damping"] /= 2
    return table


def errors(table, values):
    """The rms in Hz and in 1/s, of the mode nearest to each eigenvalue."""
    misses = []
    for point in table.to_dict("records"):
        s = complex(point.pop("growth_rate"), 2 * np.pi * point.pop("frequency"))
        window = {"min_frequency": 40, "max_frequency": 250, "max_growth": 400, "shapes": False}
        found = romflame.modes(RIG, overrides=point | values, **window).modes
        misses.append(min((m.growth_rate + 2j * np.pi * m.frequency - s for m in found), key=abs))
    return np.sqrt(np.mean(np.imag(misses) ** 2)) / (2 * np.pi), np.sqrt(
        np.mean(np.real(misses) ** 2)
    )


def main(folder):
    table = measurements(folder)
    fitted, held_out = table[:95], table[95:]
    result = romflame.calibrate(RIG, fitted, BOUNDS)
    print(result, *result.warnings, sep="\n")
    heading("Key", "Initial", "Fitted", "Std")
    for each in result.parameters:
        row([each.key, each.initial, f"{each.value:.4g}", each.std])
    heading("The other 95", "Frequency (Hz)", "Growth rate (1/s)")
    row(["Before", *errors(held_out, {})])
    row(["Calibrated", *errors(held_out, result.values)])
    row(["Leave-one-out estimate", *result.rms_left_out.values()])

    heading("Reflections", "α (1/s)", "Verdict (measured: 115 Hz, amplitude 0.35)")
    flame = {"flames.a": {"type": "fdf", "path": folder / "fdf_long.csv"}}
    # The middle and the two ends of the ranges in the authors' own study of this limit cycle.
    for inlet, outlet, alpha in ((0.95, -0.85, 135), (1, -1, 110), (0.9, -0.7, 160)):
        losses = {
            "inlet.reflection": inlet,
            "outlet.reflection": outlet,
            "acoustics.damping": alpha / 2,
        }
        found = romflame.cycles(RIG, overrides=result.values | flame | losses)
        row([f"{inlet:.2f}, {outlet:.2f}", f"{alpha:.0f}", found.headline()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
