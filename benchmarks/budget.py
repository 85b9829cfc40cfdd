"""The error of limit cycles against the time that CFD can simulate.

    python benchmarks/budget.py [BUDGET[:NOISE] ...] [--recipes designed paper broadband sines]

Each synthetic flame is forced for the budget, in s, with noise on q as a share of its rms. Each
model then runs beside its true flame in random rigs. The recipes are:

designed   `force --budget`, and the default `train`
paper      three records of flat broadband, and the preset "paper"
broadband  the same records, and the default `train`
sines      75 short records of one sine each, and the default `train`
"""

import argparse
import time

import numpy as np
from synthetic_flames import BAND, FLAMES, PEAK, noisy, random_rigs, run_in, same_cycle
from threadpoolctl import threadpool_limits
from timing import heading, row

import romflame

CYCLES, STABLE = 10, 5


def designed(flame, budget):
    return romflame.force(flame, budget=budget, band=BAND, amplitude=PEAK), {}


def paper(flame, budget):
    forced = romflame.force(flame, None, [0.5, 1.0, 1.5], band=BAND, duration=budget / 3)
    return forced, {"preset": "paper"}


def broadband(flame, budget):
    return paper(flame, budget)[0], {}


def sines(flame, budget):
    frequencies, amplitudes = np.linspace(60, BAND, 15), np.linspace(0.05, PEAK, 5)
    forced = romflame.force(flame, frequencies, amplitudes, duration=budget / 75)
    return forced, {"history": 0.01}


RECIPES = {recipe.__name__: recipe for recipe in (designed, paper, broadband, sines)}


def judged(recipe, budget, noise, rigs):
    errors, stable, seconds, random = [], [], [], np.random.default_rng(0)
    for name, flame in FLAMES.items():
        forced, model = recipe(flame, budget)
        records = [noisy(each, noise, random) for each in forced.record_tables()]
        start = time.process_time()
        trained = romflame.train({"records": records, "model": model})
        seconds.append(time.process_time() - start)
        for rig, true in rigs[name]:
            got = run_in(rig, trained.flame)
            if true.state == "stable":
                stable.append(got.state in ("stable", "undetermined"))
            elif cycle := same_cycle(true, got):
                errors.append(abs(cycle.amplitude / true.amplitude - 1))
    return [
        f"{len(errors)} of {CYCLES * len(FLAMES)}",
        *(f"{each:.1%}" for each in np.quantile(errors or [np.nan], [0.5, 0.9, 1])),
        f"{sum(stable)} of {len(stable)}",
        np.mean(seconds),
    ]


def main(budgets, recipes):
    rigs = {
        name: list(random_rigs(romflame.load_flame(flame), seed, CYCLES, STABLE))
        for seed, (name, flame) in enumerate(FLAMES.items())
    }
    warm_up = designed(FLAMES["slit"], 0.3)[0]
    for model in ({"effort": 0.01}, {"preset": "paper", "epochs": 1}):
        romflame.train({"records": warm_up, "model": model})
    heading(
        "Budget (s)", "Noise", "Recipe", "Same cycle", "Amplitude error: median", "90%", "Largest",
        "Stable rigs kept", "Training (s)",
    )  # fmt: skip
    for text in budgets:
        budget, noise, *_ = *map(float, text.split(":")), 0.0
        for recipe in recipes:
            row([budget, f"{noise:.0%}", recipe.__name__, *judged(recipe, budget, noise, rigs)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("budgets", nargs="*", default=["0.6", "3"])
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=["designed", "paper"])
    options = parser.parse_args()
    with threadpool_limits(1):
        main(options.budgets, [RECIPES[name] for name in options.recipes])
