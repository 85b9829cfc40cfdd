"""Calibrate the EM2C rig C11 to half of 190 Helmholtz eigenvalues, and predict the other half.

    python benchmarks/em2c_calibration.py FOLDER

FOLDER holds helmholtz_C11.csv and fdf_long.csv: the computed eigenvalues of Guo, Silva, Yong and
Polifke (ShuaiGuo16/General-Risk-Analysis-Framework on GitHub), and the describing function of
flame A that Palies et al. measured. Each eigenvalue is for another constant flame response, pair
of reflections and damping. The calibrated rig then gets the measured describing function.

The Helmholtz equation has no mean flow, so here the flow and the power are both a thousandth of
the rig's. Their ratio, which sets the flame's strength, stays as it is.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from timing import heading, row

import romflame
from romflame.flame import FlameModel, Traits

SLOWED = 1e-3
BOUNDS = {
    "elements.plenum.length": (0.15, 0.35),
    "elements.tube.length": (0.08, 0.2),
    "elements.chamber.length": (0.1, 0.35),
    "elements.burner.power": (1000 * SLOWED, 4000 * SLOWED),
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
    "inlet": {"temperature": 300.0, "velocity": 2.67 * (21.17 / 65) ** 2 * SLOWED, "reflection": 1},
    "outlet": {"reflection": -1.0},
    "elements": [
        {"type": "duct", "name": "plenum", "length": 0.2528, "radius": 0.0325},
        {"type": "duct", "name": "tube", "length": 0.1167, "radius": 0.010585},
        {
            "type": "flame",
            "name": "burner",
            "temperature": 1600.0,
            "power": 1940 * SLOWED,
            "model": "a",
        },
        {"type": "duct", "name": "chamber", "length": 0.228, "radius": 0.035},
    ],
    "flames": {"a": {"type": Constant, "gain": 1.0, "phase": 0.0}},
}


def losses(inlet, outlet, alpha):
    """The keys that stand for their reflections, and for their damping term, s² + α s.

    That term adds a decay of α/2. It acts on the pressure alone, so it also divides the impedance
    of the ducts by 1 + α/2s, and the same end reflects their waves differently.
    """

    def end(r):
        return {"numerator": [4 * r, alpha * (1 + r)], "denominator": [4, alpha * (1 + r)]}

    ends = {"inlet.reflection": inlet, "outlet.reflection": outlet}
    return {key: r if abs(r) == 1 else end(r) for key, r in ends.items()} | {
        "acoustics.damping": alpha / 2
    }


def measurements(folder):
    return [
        {"flames.a.gain": gain, "flames.a.phase": phase, "frequency": f, "growth_rate": growth}
        | losses(*of_rig)
        for gain, phase, *of_rig, f, growth in pd.read_csv(
            folder / "helmholtz_C11.csv"
        ).values.tolist()
    ]


def errors(table, values):
    """The rms in Hz and in 1/s, of the mode nearest to each eigenvalue."""
    misses = []
    for point in map(dict, table):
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
        found = romflame.cycles(RIG, overrides=result.values | flame | losses(inlet, outlet, alpha))
        row([f"{inlet:.2f}, {outlet:.2f}", f"{alpha:.0f}", found.headline()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
