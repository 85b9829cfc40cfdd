"""`modes`, `cycles`, what the runner of sweeps adds to its points, and a second core.

    python benchmarks/studies.py

Cases are loaded beforehand. For `cycles`, each rig is damped to three growth rates, and `run` steps
it until its verdict is settled. Sweeps and `uncertainty` are timed by the wall clock.
"""

from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_times, heading, row

import romflame

EXAMPLES = Path(__file__).parents[1] / "examples"
BURNER, FLAMES = EXAMPLES / "burner.toml", EXAMPLES / "flames.toml"


def modes():
    heading("`modes` to 1000 Hz, within ±400 1/s, with shapes", "Modes", "ms")
    for name in ("delay", "second_order", "impulse", "table"):
        loaded = romflame.load_combustor(FLAMES, name, {"run.max_frequency": 1000})
        job = partial(romflame.modes, loaded, max_frequency=1000, max_growth=400)
        row(
            [
                romflame.load_case(FLAMES).flames[name]["type"],
                len(job().modes),
                1e3 * best_times(job)[0],
            ]
        )


def cycles():
    heading(
        "Flame", "Growth rate (1/s)", "Settles after (s)", "`run` (ms)", "`cycles` (ms)", "Ratio"
    )
    for label, case, name in (
        ("network", BURNER, None),
        ("n_tau", FLAMES, "delay"),
        ("fdf", FLAMES, "table"),
    ):
        flame = romflame.load_flame(case, name)
        dampings = np.linspace(0, 150, 301)
        points = romflame.sweep(case, {"acoustics.damping": dampings}, "modes", flame).points
        rates = np.array([point.growth_rate for point in points])
        for rate in (rates[0], 3.0, 0.7):
            damping = float(np.interp(rate, rates[::-1], dampings[::-1]))
            loaded = romflame.load_combustor(case, flame, {"acoustics.damping": damping})
            stepped, balanced = best_times(
                partial(romflame.run, loaded), partial(romflame.cycles, loaded)
            )
            result = romflame.run(loaded)
            row(
                [
                    label,
                    result.growth_rate,
                    result.duration,
                    1e3 * stepped,
                    1e3 * balanced,
                    f"{stepped / balanced:.2g}x",
                ]
            )


def runner(folder):
    heading("1,000 points on one core", "A plain loop (s)", "`sweep` (s)", "Overhead")
    lengths, key = np.linspace(0.3, 0.6, 1000), "elements.plenum.length"
    case = romflame.load_case(BURNER, {"flames.network": romflame.load_flame(BURNER)})
    for over, alone in (("run", romflame.run), ("modes", partial(romflame.modes, shapes=False))):

        def swept(over=over):
            romflame.sweep(case, {key: lengths}, over, workers=1, checkpoint=folder / "points")
            (folder / "points").unlink()

        def looped(alone=alone):
            for length in lengths:
                alone(case, overrides={key: float(length)})

        plain, ours = best_times(looped, swept, repeats=1, wall=True)
        row([f"over `{over}`", plain, ours, f"{ours / plain - 1:+.0%}"])


def cores():
    heading("`uncertainty`", "One core (s)", "Two cores (s)", "Ratio", "Called again (s)", "Ratio")
    uncertain = [{"key": "elements.plenum.length", "low": 0.4, "high": 0.55}]
    for samples in (128, 1024):
        job = partial(romflame.uncertainty, BURNER, None, {"uncertain": uncertain}, samples=samples)
        one, two = best_times(partial(job, workers=1), partial(fresh, job), repeats=2, wall=True)
        (again,) = best_times(partial(job, workers=2), repeats=2, wall=True)
        row([f"{samples} samples", one, two, f"{one / two:.3g}x", again, f"{one / again:.3g}x"])


def fresh(job):
    """With the start of the second process counted, as on the command line."""
    import loky

    job(workers=2)
    loky.get_reusable_executor(1, timeout=20).shutdown(wait=False, kill_workers=True)


if __name__ == "__main__":
    import tempfile

    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        modes()
        cycles()
        runner(Path(scratch))
        cores()
