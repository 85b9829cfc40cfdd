"""How often the spread of a flame ensemble holds the true limit-cycle amplitude.

    python benchmarks/ensemble_coverage.py [--sets 6] [--rigs 6] [--members 16]

Each seeded data set has one of the synthetic flames, its own 1.5 s of designed forcing, and its own
5 to 30% of noise on q. A `bootstrap` ensemble is trained on it with the default settings, and goes
through random rigs in which the true flame has one limit cycle.
"""

import argparse
from itertools import cycle, islice

import numpy as np
from synthetic_flames import BAND, BURNER, FLAMES, PEAK, noisy, random_rigs
from threadpoolctl import threadpool_limits
from timing import heading, row

import romflame


def one_set(seed, flame, noise, rigs, members):
    """For each rig, the lower end, the mean and the upper end of the spread over the truth."""
    forced = romflame.force(flame, budget=1.5, band=BAND, amplitude=PEAK, seed=seed)
    records = [noisy(each, noise, np.random.default_rng(seed)) for each in forced.record_tables()]
    settings = {"trainer": "bootstrap", "model": {"members": members}, "records": records}
    ensemble = romflame.train(settings).flame
    found = random_rigs(romflame.load_flame(flame), 200 + seed, cycles=1000)
    for rig, true in islice((each for each in found if not each[1].alternatives), rigs):
        spread = romflame.uncertainty(BURNER, ensemble, rig).amplitude
        values = (spread.lower, spread.mean, spread.upper) if spread else (None,) * 3
        yield np.array(values, float) / true.amplitude


def summary(ratios):
    lower, mean, upper = np.transpose(ratios)
    return [
        f"{np.sum((lower <= 1) & (upper >= 1))} of {len(ratios)}",
        np.sum(upper < 1),
        np.sum(lower > 1),
        f"{np.nanmedian(mean) - 1:+.1%}",
        f"{np.nanmedian(upper - lower) / 2:.0%}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sets", type=int, default=6)
    parser.add_argument("--rigs", type=int, default=6, help="for each set")
    parser.add_argument("--members", type=int, default=16)
    options, every = parser.parse_args(), []
    heading("Flame", "Noise", "Holds the truth", "Too low", "Too high", "Median lean", "Half-width")
    sets = zip(cycle(FLAMES), np.linspace(0.05, 0.3, options.sets))
    with threadpool_limits(1):
        for seed, (name, noise) in enumerate(sets):
            ratios = list(one_set(seed, FLAMES[name], noise, options.rigs, options.members))
            row([name, f"{noise:.0%}", *summary(ratios)])
            every += ratios
    row(["all", "", *summary(every)])
