"""Tables with and without harmonics in the loop, against the flame that they were made from."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import best_times, heading, row

import romflame

TRUTH = {"type": "g_equation", "convection_ratio": 1.7, "velocity": 1.1, "flame_speed": 0.33}
RIGS = 40


def random_burner(rng: np.random.Generator) -> dict[str, object]:
    plenum, chamber, radius = rng.uniform([0.25, 0.1, 0.02], [1.2, 0.6, 0.04])
    reflection = {"numerator": [4000 * rng.uniform(0.85, 0.98)], "denominator": [1.0, 4000.0]}
    return {
        "inlet": {"temperature": 293.0, "velocity": 0.4, "reflection": reflection},
        "outlet": {"reflection": -rng.uniform(0.7, 0.95)},
        "elements": [
            {"type": "duct", "length": plenum, "radius": 0.02},
            {"type": "flame", "temperature": 1750.0, "model": "truth"},
            {"type": "duct", "length": chamber, "radius": radius},
        ],
        "probes": [{"name": "p", "x": 0.0}],
        "flames": {"truth": TRUTH},
        "run": {"max_frequency": 3000.0, "max_duration": 5.0},
    }


def main(folder: Path) -> None:
    forced = romflame.response(TRUTH, np.arange(20, 701, 20), np.linspace(0.05, 1.55, 16))
    forced.save(folder, report=False)
    table = {"type": "fdf", "path": folder / "response.h5"}
    flames = {
        "FDF": romflame.load_flame(table | {"harmonics": 1}),
        "extended FDF": romflame.load_flame(table),
    }
    rng, errors = np.random.default_rng(0), {name: [] for name in flames}
    for _ in range(RIGS):
        case = random_burner(rng)
        true = romflame.run(case)
        if true.state != "limit_cycle" or not 0.1 < true.amplitude < 1.5:
            continue
        # All start on the true cycle, since a table cannot say which of several modes wins.
        start = {"run.start": {"frequency": true.frequency, "amplitude": true.amplitude}}
        for name, flame in flames.items():
            found = romflame.run(case, flame, start)
            each = np.full(5, np.nan)
            if found.state == "limit_cycle" and abs(found.frequency / true.frequency - 1) < 0.1:
                q, p = (np.divide(found.harmonics[s], true.harmonics[s]) for s in "qp")
                each = abs(np.array([found.amplitude / true.amplitude, *q[1:3], *p[1:3]]) - 1)
            errors[name].append(each)
    heading("table", "on the cycle", "error", "u at f", "q at 2f", "q at 3f", "p at 2f", "p at 3f")
    for name, each in errors.items():
        count = f"{np.isfinite(each)[:, 0].sum()} of {len(each)}"
        for kind, average in (("median", np.nanmedian), ("worst", np.nanmax)):
            row([name, count, kind, *(f"{value:.1%}" for value in average(each, axis=0))])
    u = 0.5 * np.sin(0.03 * np.arange(400_000))
    plain, extended = best_times(
        *(lambda flame=flame: flame.drive(u, 4e-5) for flame in flames.values())
    )
    print(f"\nA step with harmonics takes {extended / plain:.2g} times as long.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
