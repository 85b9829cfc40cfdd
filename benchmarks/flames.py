"""Time each flame type through `run` and `response`, beside an exact 667-73-36-1 network.

    python benchmarks/flames.py [--repeats 5]

The combustor and the flames are those of examples/flames.toml, with waves up to the ducts' cut-on.
The network has random weights and taps 15 us apart, and is evaluated as given. A run's cost is the
CPU time of its further simulated seconds, with each flame at its default step. A response is
50 frequencies by 10 amplitudes, of a model that is loaded. Each figure is the best of several.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_times

import romflame
from romflame.flame import DenseNetwork, FlameModel

CASE = Path(__file__).parents[1] / "examples" / "flames.toml"
FREQUENCY, AMPLITUDE = np.linspace(25, 600, 50), np.linspace(0.1, 1, 10)
SHORT, LONG = 2.0, 12.0
# Noise in a damped combustor keeps every flame at work, and lets none of them diverge.
SETTINGS = {"run": {"noise": 0.05, "kick": 0}, "outlet.reflection": -0.3, "inlet.reflection": 0.5}


def network() -> FlameModel:
    random = np.random.default_rng(0)
    shapes = (73, 667), (36, 73), (1, 36)
    weights = [random.normal(size=shape) / shape[1] for shape in shapes]
    biases = [random.normal(size=shape[0]) / 10 for shape in shapes]
    return romflame.HistoryFlame(DenseNetwork.stack(weights, biases), 15e-6, 667)


def simulate(model: FlameModel, duration: float) -> None:
    result = romflame.run(CASE, None, SETTINGS | {"flames.slit": model, "run.duration": duration})
    assert abs(result.duration - duration) < 0.01, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    loaders = {"667-73-36-1 network": network}
    for name, keys in romflame.load_case(CASE).flames.items():
        loaders[keys["type"]] = partial(romflame.load_flame, CASE, name)
    print("| Flame | Load (ms) | Run (ms per s) | Over network | Response (ms) | Over network |")
    print("| --- | --- | --- | --- | --- | --- |")
    baseline = None
    for label, load in loaders.items():
        model = load()
        jobs = (
            load,
            partial(simulate, model, SHORT),
            partial(simulate, model, LONG),
            partial(romflame.response, model, FREQUENCY, AMPLITUDE),
        )
        loading, short, long, response = 1e3 * np.array(best_times(*jobs, repeats=repeats))
        run = (long - short) / (LONG - SHORT)
        baseline = baseline or (run, response)
        print(
            f"| {label} | {loading:.3g} | {run:.3g} | {run / baseline[0]:.2f} "
            f"| {response:.3g} | {response / baseline[1]:.2f} |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
