"""`sweep --over cycles` beside a whole search at every point: their times and their answers.

python benchmarks/branches.py [POINTS] [COMPARED] [NAME ...]

Only COMPARED of the POINTS are searched alone, and their time is scaled up to all.
"""

import sys
import time
from pathlib import Path

import numpy as np

import romflame

EXAMPLES = Path(__file__).parents[1] / "examples"
SWEEPS = {
    "network": ("burner.toml", None, "elements.chamber.length", 0.05, 0.4),
    "table": ("flames.toml", "table", "elements.plenum.length", 0.2, 0.9),
    "g_equation": ("flames.toml", "slit", "outlet.reflection", -0.95, -0.4),
    "n_tau": ("rig.toml", None, "flames.swirl.tau", 0.002, 0.005),
    "ensemble": ("ensemble.toml", None, "acoustics.damping", 0.0, 60.0),
    "damper": ("damper.toml", None, "elements.damper.volume", 5e-6, 5e-5),
    "ring": ("cans.toml", None, "acoustics.damping", 0.0, 60.0),
}


def timed(solve):
    start = time.process_time()
    return solve(), time.process_time() - start


def compare(name, count, compared):
    file, flame, key, first, last = SWEEPS[name]
    case = romflame.load_case(EXAMPLES / file, {"ring.count": 3} if name == "ring" else None)
    values = np.linspace(first, last, count)
    some = np.linspace(0, count, compared + 2).astype(int)[1:-1] + 1

    def sweep(**points):
        return romflame.sweep(case, over="cycles", flame=flame, workers=1, **points)

    romflame.run(case, flame)  # compiles, and loads what is compiled
    alone, each = timed(lambda: sweep(points={key: values[some]}))
    followed, seconds = timed(lambda: sweep(vary={key: values}))
    pairs = [(followed.points[i], point) for i, point in zip(some, alone.points, strict=True)]
    errors = [
        min((abs(c.amplitude / cycle.amplitude - 1) for c in ours.cycles if c.stable), default=1)
        for ours, theirs in pairs
        for cycle in theirs.cycles
        if cycle.stable
    ]
    agree = sum(ours.state == theirs.state for ours, theirs in pairs)
    print(
        f"{name}: {seconds:.2f} s, {each * count / compared / seconds:.1f}x; the same state at "
        f"{agree} of {compared} points, and amplitudes within {max(errors, default=0):.3%}"
    )


if __name__ == "__main__":
    count, compared = map(int, [*sys.argv[1:3], *["400", "6"][len(sys.argv[1:3]) :]])
    for name in sys.argv[3:] or SWEEPS:
        compare(name, count, compared)
