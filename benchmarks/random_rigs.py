"""How often the verdicts are right, on seeded random rigs with synthetic flames.

python benchmarks/random_rigs.py cycles|coverage [RIGS] [SEED]

`cycles` counts the limit cycles of `run` that `cycles` misses or calls unstable. `coverage` hides
part of a flame's table, and holds the verdict to that with the flame itself.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import romflame
from romflame.io import csv_text


def random_flame(random):
    if random.random() < 0.5:
        speeds = {"velocity": random.uniform(1.0, 1.4), "flame_speed": random.uniform(0.3, 0.4)}
        return {"type": "g_equation", "convection_ratio": random.uniform(1.2, 2.2), **speeds}
    delay = {"n": random.uniform(0.3, 1.5), "tau": random.uniform(0.001, 0.006)}
    limits = {"cutoff": random.uniform(100, 500), "saturation": random.uniform(0.1, 0.5)}
    return {"type": "n_tau", **delay, **limits}


def random_rig(random, flame, damping=(0, 25)):
    def duct(lengths, radii):
        return {
            "type": "duct",
            "length": random.uniform(*lengths),
            "radius": random.uniform(*radii),
        }

    tube = [duct((0.03, 0.15), (0.012, 0.022))] if random.random() < 0.5 else []
    burner = {"type": "flame", "temperature": random.uniform(1200, 1900), "model": "flame"}
    inlet = {"velocity": random.uniform(0.4, 2.5), "reflection": random.uniform(0.7, 1)}
    return {
        "inlet": {"temperature": 293.0, **inlet},
        "outlet": {
            "reflection": "unflanged" if random.random() < 0.5 else -random.uniform(0.7, 0.97)
        },
        "elements": [
            duct((0.15, 0.8), (0.015, 0.035)),
            *tube,
            burner,
            duct((0.1, 0.7), (0.02, 0.04)),
        ],
        "acoustics": {"damping": random.uniform(*damping)},
        "flames": {"flame": flame},
        "run": {"max_duration": 10.0},
    }


def against_cycles(seed):
    random = np.random.default_rng(seed)
    combustor = romflame.load_combustor(random_rig(random, random_flame(random)))
    run = romflame.run(combustor)
    if run.state != "limit_cycle" or not run.in_range or max(run.harmonics["u"]) > 5:
        return f"run: {run.state}" + (", out of range" if run.state == "limit_cycle" else "")
    same = [
        cycle
        for cycle in romflame.cycles(combustor).cycles
        if abs(cycle.frequency / run.frequency - 1) < 0.01
        and abs(cycle.amplitude / run.amplitude - 1) < 0.1
    ]
    errors = [abs(cycle.amplitude / run.amplitude - 1) for cycle in same if cycle.stable]
    if errors:
        return "found" if min(errors) < 0.02 else "found, 2 to 10% off in amplitude"
    return "called unstable" if same else "missed"


def against_the_whole_flame(seed):
    random = np.random.default_rng(seed)
    flame = random_flame(random)
    rig = random_rig(random, flame, damping=(0, 80))
    frequency = np.arange(
        random.choice([10, 10, 60, 150]), random.choice([300, 500, 700]) + 1, 10.0
    )
    amplitude = [random.choice([0.02, 0.02, 0.05, 0.2, 0.5]), 0.8, 1.2]
    with tempfile.TemporaryDirectory() as folder:
        points = romflame.response(flame, frequency, amplitude).to_dataframe()
        path = Path(folder, "table.csv")
        path.write_text(
            csv_text(
                {key: points[key].to_numpy() for key in ("frequency", "amplitude", "gain", "phase")}
            )
        )
        found = romflame.cycles(
            rig, {"type": "fdf", "path": path, "phase_convention": "lag_negative"}
        )
    top = romflame.load_combustor(rig).acoustics.max_frequency
    leader = romflame.modes(rig, max_frequency=top, shapes=False).least_stable
    truth = "unstable" if leader and leader.growth_rate > 0 else "stable"
    said = (
        "undetermined" if found.undetermined else "stable" if found.linearly_stable else "unstable"
    )
    return f"{truth}, called {said}"


if __name__ == "__main__":
    trial = {"cycles": against_cycles, "coverage": against_the_whole_flame}[sys.argv[1]]
    count, first = map(int, [*sys.argv[2:], *["300", "10000"][len(sys.argv) - 2 :]])
    seeds = defaultdict(list)
    for seed in range(first, first + count):
        seeds[trial(seed)].append(seed)
    for outcome, found in sorted(seeds.items()):
        print(f"{len(found):5} {outcome}", f"(seeds {found})" if len(found) < 9 else "")
