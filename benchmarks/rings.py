"""Time the modes and the runs of rings, beside those of a single can.

    python benchmarks/rings.py [modes] [flames] [size] [--annulus atacamac-weak.txt]

modes   The 11 modes of six coupled cans up to 400 Hz, beside the modes of one can as two ducts.
        Both sides load their case, and work out the shapes.
flames  CPU time for each further simulated second, of 24 cans with a network each and of one can.
        The cans are those of examples/cans.toml. They are damped, and noise keeps them going.
size    `modes` and `run` of 25 to 200 cans, with the peak of the memory that they allocate. In an
        unequal ring, the first can is a tenth longer.

--annulus compares examples/nineteen_burners.toml with every row of the table that Bauerheim,
Ndiaye, Constantine, Moreau and Nicoud computed for it, which is not part of romflame.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from flames import network
from threadpoolctl import threadpool_limits
from timing import best_times, heading, row

import romflame
from romflame.timedomain.simulation import Simulation

EXAMPLES = Path(__file__).parents[1] / "examples"
NOISY = {"run": {"noise": 0.05, "kick": 0}, "outlet.reflection": -0.3, "inlet.reflection": 0.5}
ONE_CAN = {"ring": None, "branches": []}


def cans(count: int) -> dict[str, Any]:
    """With a count of 1, two ducts and a flame."""

    def duct(name: str, length: float, area: float = 0.01) -> dict[str, Any]:
        return {"type": "duct", "name": name, "length": length, "area": area}

    flame = {"type": "flame", "temperature": 1200.0, "model": "delay"}
    case = {
        "gas": {"gamma": 1.4},
        "inlet": {"temperature": 300.0, "velocity": 0.0, "reflection": 0.9},
        "outlet": {"reflection": 0.9},
        "elements": [duct("tube", 0.2), flame, duct("can", 1.0)],
        "flames": {"delay": {"type": "n_tau", "n": 0.15, "tau": 0.004}},
        "run": {"max_frequency": 400.0},
    }
    if count == 1:
        return case
    gap = {"type": "junction", "name": "gap"}
    cross = {"name": "crosstalk", "from": "gap", "to": "gap", "next_sector": True}
    return case | {
        "elements": [duct("tube", 0.2), flame, duct("can", 0.9), gap, duct("tail", 0.1)],
        "branches": [cross | {"elements": [duct("cross", 0.1, 0.001)]}],
        "ring": {"count": count},
    }


def time_modes() -> None:
    jobs = [partial(romflame.modes, cans(count), max_growth=150) for count in (6, 1)]
    ring, single = best_times(*jobs, repeats=20)
    heading("Modes of six cans", "Time (ms)", "Two ducts (ms)", "Ratio")
    row(
        [
            sum(mode.frequency > 0 for mode in jobs[0]().modes),
            1e3 * ring,
            1e3 * single,
            ring / single,
        ]
    )


def time_flames() -> None:
    exact = network()
    flames = {
        "667-73-36-1, exact": exact,
        "The same, with a band of 700 Hz": romflame.HistoryFlame(exact.function, 15e-6, 667, 700),
        "`examples/flame.onnx`": "network",
    }
    heading("Network", "One can (ms)", "24 cans (ms)", "Ratio")
    for name, flame in flames.items():
        rigs = [
            romflame.load_combustor(EXAMPLES / "cans.toml", flame, NOISY | size)
            for size in (ONE_CAN, {"ring.count": 24})
        ]
        single, ring = per_second({rigs[0]: 12.0, rigs[1]: 1.5})
        row([name, 1e3 * single, 1e3 * ring, ring / single])


def per_second(seconds: dict[romflame.Combustor, float]) -> list[float]:
    """The time loop with its sources and its record, for so many seconds of each combustor."""

    def further(simulation: Simulation, duration: float) -> None:
        simulation.run_to(simulation.time + duration, 1e3)

    jobs = [partial(further, Simulation(rig), duration) for rig, duration in seconds.items()]
    times = best_times(*jobs, repeats=3)
    return [time / duration for time, duration in zip(times, seconds.values(), strict=True)]


def peak_megabytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def time_sizes() -> None:
    stable = {"flames.delay.n": 0.05, "run.duration": 1.0, "run.noise": 0.01}
    heading("Cans", "`modes` (ms)", "MB", "`run` of 1 s (ms)", "MB")
    unequal = {"elements.can.length@0": 0.99}
    for kind, values, sizes_timed in (("equal", {}, 4), ("unequal", unequal, 3)):
        for count in (25, 50, 100, 200)[:sizes_timed]:
            jobs = [
                partial(command, cans(count), None, stable | values)
                for command in (romflame.modes, romflame.run)
            ]
            times, sizes = best_times(*jobs, repeats=1), [*map(peak_megabytes, jobs)]
            row([f"{count}, {kind}", 1e3 * times[0], sizes[0], 1e3 * times[1], sizes[1]])


def compare_annuli(path: Path) -> None:
    errors = []
    for published in np.loadtxt(path, delimiter=",", skiprows=1):
        values = {"flames.delay.n": published[1:20] / 1.5699, "flames.delay.tau": published[20:39]}
        found = romflame.modes(
            EXAMPLES / "nineteen_burners.toml",
            overrides={"ring.values": values},
            min_frequency=780,
            max_frequency=830,
            max_growth=60,
            shapes=False,
        )
        errors.append(abs(max(m.growth_rate for m in found.modes) - 2 * np.pi * published[39]))
    heading("Rows", "Mean error (1/s)", "Largest error (1/s)")
    row([len(errors), float(np.mean(errors)), max(errors)])


def main() -> None:
    parts = {"modes": time_modes, "flames": time_flames, "size": time_sizes}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--annulus", type=Path)
    arguments = parser.parse_args()
    if arguments.annulus:
        compare_annuli(arguments.annulus)
    for name in arguments.parts or ([] if arguments.annulus else parts):
        parts[name]()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
