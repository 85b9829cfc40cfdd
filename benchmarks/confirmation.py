"""How often the interval of `confirm` holds the truth, and how much CFD time it takes.

    python benchmarks/confirmation.py [--rigs 42]

Each synthetic flame has so many random rigs with a limit cycle. They take turns among a network
from 0.6 s of records and a table, and among clean and noisy forced runs. The alternative to
`confirm` is to run the true flame in the loop, until its amplitude stays within the tolerance.
"""

import argparse
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from synthetic_flames import BAND, BURNER, FLAMES, PEAK, noisy, random_rigs, run_in
from threadpoolctl import threadpool_limits
from timing import heading, row

import romflame

NOISE_AND_TOLERANCE = (0.0, 0.01), (0.03, 0.02), (0.1, 0.05)
MOST_RUNS = 6


class Outcome(NamedTuple):
    confirmed: bool
    holds: bool
    error_before: float
    error: float
    runs: int
    forcing: float
    from_rest: float
    from_prediction: float


def models_of(flame, folder):
    forced = romflame.force(flame, budget=0.6, band=BAND, amplitude=PEAK)
    network = romflame.train({"records": forced, "model": {"effort": 0.3}}).flame
    sines = romflame.response(flame, np.arange(20, BAND + 1, 20), np.linspace(0.05, 1.55, 11))
    sines.save(folder, report=False)
    table = romflame.load_flame({"type": "fdf", "path": Path(folder, "response.h5")})
    return {"network": network, "table": table}


def settling_time(result, tolerance):
    """The time after which the run's envelope stays within the tolerance of its last values."""
    time, envelope = (result.arrays[name].values for name in ("envelope.time", "envelope"))
    outside = abs(envelope / np.median(envelope[-5:]) - 1) > tolerance
    return time[np.flatnonzero(outside[:-1]).max(initial=-1) + 1]


def confirmed(rig, true, truth, model, noise, tolerance, random):
    """None if the model has no cycle near the true one."""
    combustor, records = romflame.load_combustor(BURNER, model, rig), []
    options = {"frequency": true.frequency, "tolerance": tolerance}
    try:
        result = romflame.confirm(combustor, **options)
    except romflame.InputError:
        return None
    while not (result.confirmed or result.failures) and len(records) < MOST_RUNS:
        time, u = result.arrays["time"].values, result.arrays["u"].values
        record = {"u": u, "q": truth.drive(u, time[1]), "dt": time[1]}
        records.append(noisy(record, noise, random))
        result = romflame.confirm(combustor, records, **options)
    return Outcome(
        result.confirmed,
        result.confirmed and result.amplitude_lower <= true.amplitude <= result.amplitude_upper,
        *(abs(each.amplitude / true.amplitude - 1) for each in (result.predicted, result)),
        len(records),
        sum(run.duration for run in result.runs),
        settling_time(true, tolerance),
        settling_time(run_in(rig, truth, start=result.predicted.model_dump()), tolerance),
    )


def summary(outcomes):
    tried = [each for each in outcomes if each]
    done = [each for each in tried if each.confirmed]
    median = Outcome(*np.median(done, axis=0))
    return [
        len(outcomes), len(tried), len(done), sum(each.holds for each in done),
        f"{median.error_before:.1%}", f"{median.error:.2%}", f"{max(o.error for o in done):.1%}",
        median.runs, median.forcing, median.from_rest, median.from_prediction,
    ]  # fmt: skip


def main(count):
    kinds = list(product(("network", "table"), NOISE_AND_TOLERANCE))
    outcomes, random = {kind: [] for kind in kinds}, np.random.default_rng(0)
    for seed, keys in enumerate(FLAMES.values(), 100):
        truth = romflame.load_flame(keys)
        with TemporaryDirectory() as folder:
            models = models_of(truth, folder)
        for (rig, true), kind in zip(random_rigs(truth, seed, count), cycle(kinds)):
            outcomes[kind].append(confirmed(rig, true, truth, models[kind[0]], *kind[1], random))
    heading(
        "Model", "Noise", "Tolerance", "Rigs", "With the cycle", "Confirmed", "Interval holds",
        "Error: before", "After", "Largest", "Runs", "Forcing (s)", "Loop from rest (s)",
        "Loop from the prediction (s)",
    )  # fmt: skip
    for (model, shares), each in outcomes.items():
        row([model, *(f"{share:.0%}" for share in shares), *summary(each)])
    row(["all", "", "", *summary([one for each in outcomes.values() for one in each])])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rigs", type=int, default=42, help="for each flame")
    with threadpool_limits(1):
        main(parser.parse_args().rigs)
