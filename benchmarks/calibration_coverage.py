"""How often the 95% intervals of `calibrate` hold the true values, on seeded synthetic rigs.

    python benchmarks/calibration_coverage.py [RIGS] [SEED]

Each rig has its own geometry, temperature, mean flow, outlet and flame. Its least stable mode below
350 Hz is measured cold, and hot at five plenum lengths, with noise. Half of the tables state their
errors.
"""

import sys
from collections import Counter

import numpy as np
from timing import heading, row

import romflame

BOUNDS = {
    "outlet.reflection": (-1, -0.5),
    "flames.delay.n": (0, 1),
    "flames.delay.tau": (0.002, 0.006),
    "elements.burner.temperature": (600, 1800),
}


def rig(random):
    return {
        "inlet": {"temperature": 300.0, "velocity": random.uniform(0, 5), "reflection": 0.95},
        "outlet": {"reflection": -0.8},
        "elements": [
            {"type": "duct", "name": "plenum", "length": 0.3, "radius": 0.03},
            {"type": "flame", "name": "burner", "temperature": 1200.0, "model": "delay"},
            {
                "type": "duct",
                "length": random.uniform(0.5, 0.9),
                "radius": random.uniform(0.03, 0.04),
            },
        ],
        "flames": {"delay": {"type": "n_tau", "n": 0.3, "tau": 0.004, "cutoff": 150.0}},
    }


def one_rig(seed):
    random = np.random.default_rng(seed)
    case, rows = rig(random), []
    truth = dict(
        zip(BOUNDS, random.uniform([-0.95, 0.1, 0.003, 800], [-0.7, 0.4, 0.005, 1500]), strict=True)
    )
    errors = {"frequency": random.uniform(0.1, 0.6), "growth_rate": random.uniform(0.5, 3)}
    lengths = ({"elements.plenum.length": length} for length in np.linspace(0.15, 0.5, 5))
    for point in ({"acoustics.cold": True}, *lengths):
        modes = romflame.modes(
            case, overrides=truth | point, min_frequency=40, max_frequency=350, max_growth=300
        )
        mode = modes.least_stable
        rows.append(point | {k: getattr(mode, k) + random.normal(0, e) for k, e in errors.items()})
        rows[-1] |= {f"{name}_std": error for name, error in errors.items()} if seed % 2 else {}
    result = romflame.calibrate(case, rows, BOUNDS)
    return [each.lower <= truth[each.key] <= each.upper for each in result.parameters], result


def main(count=100, first_seed=10_000):
    held, results = zip(*map(one_rig, range(first_seed, first_seed + count)), strict=True)
    held, stated = np.array(held), np.arange(first_seed, first_seed + count) % 2 == 1
    heading("Key", "Covered", "With stated errors", "With errors from the residuals")
    for key, each in (*zip(BOUNDS, held.T, strict=True), ("all", held)):
        row([key, *(f"{part.mean():.1%}" for part in (each, each[stated], each[~stated]))])
    alarms = Counter(misfit=0, second_optimum=0, not_identifiable=0)
    for result in results:
        unseen = not all(each.identifiable for each in result.parameters)
        alarms.update(
            misfit=not result.fits,
            second_optimum=bool(result.other_optima),
            not_identifiable=unseen,
        )
    print(f"\nRigs with an alarm: {dict(alarms)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
