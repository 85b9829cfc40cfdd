"""How often the spread of a flame ensemble holds the true limit-cycle amplitude.

    python benchmarks/ensemble_coverage.py [--sets 20] [--members 16]

Each seeded data set has its own synthetic `g_equation` flame, its own forcing (three records of
0.5 s) and its own noise on q. A `bootstrap` ensemble is trained on it with the default settings.
The rig is examples/burner.toml, with a random plenum in which the true flame has a limit cycle
within the forced amplitudes.
"""

import argparse
from pathlib import Path

import numpy as np
from timing import heading, row

import romflame

CASE = Path(__file__).parents[1] / "examples" / "burner.toml"


def rig_with_a_cycle(flame, random):
    for length in random.uniform(0.25, 0.7, 200):
        rig = {"elements.plenum.length": length}
        truth = romflame.run(CASE, flame, rig)
        if truth.state == "limit_cycle" and 0.2 < truth.amplitude < 1 and truth.frequency < 600:
            return rig, truth
    raise RuntimeError(f"no limit cycle for {flame}")


def one_set(seed, members):
    random = np.random.default_rng(seed)
    flame = {"type": "g_equation", "velocity": random.uniform(1.05, 1.4)}
    flame["convection_ratio"] = random.uniform(1.5, 2.5)
    rig, truth = rig_with_a_cycle(flame, random)
    forced = romflame.force(flame, amplitude=[0.1, 0.6, 1.3], band=700, duration=0.5, seed=seed)
    share, records = random.uniform(0.05, 0.3), []
    for i in range(3):
        u, q = (forced.arrays[f"{name}{i}"].values for name in "uq")
        # Noise as wide as the response, since white noise would simply average out.
        noise = np.convolve(
            random.standard_normal(len(q)), np.hanning(round(1e-3 / forced.dt)), "same"
        )
        records.append({"u": u, "q": q + share * q.std() * noise / noise.std(), "dt": forced.dt})
    settings = {"trainer": "bootstrap", "model": {"members": members}, "records": records}
    found = romflame.uncertainty(CASE, romflame.train(settings).flame, rig)
    spread = found.amplitude
    known = bool(spread and spread.upper)
    holds = known and spread.lower <= truth.amplitude <= spread.upper
    ends = (spread.lower, spread.upper) if known else (np.nan, np.nan)
    row([seed, f"{share:.0%}", found.probability_unstable, truth.amplitude, *ends, holds])
    return holds, (ends[1] - ends[0]) / 2 / truth.amplitude


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sets", type=int, default=20)
    parser.add_argument("--members", type=int, default=16)
    options = parser.parse_args()
    heading("Seed", "Noise", "Unstable", "True amplitude", "Lower", "Upper", "Holds it")
    held, widths = zip(
        *(one_set(seed, options.members) for seed in range(options.sets)), strict=True
    )
    print(f"\n{sum(held)} of {len(held)} hold it; median half-width {np.nanmedian(widths):.0%}")
