"""`sensitivity`, `calibrate` and `uncertainty --over modes`, each beside a loop around `modes`.

    python benchmarks/derivatives.py [--annulus CASE TABLE] [--calibration CASE TABLE]

--annulus takes the 19-burner annulus of Bauerheim et al. (J. Fluid Mech. 789, 2016) as a case, and
their file atacamac-weak.txt (paulcon/as-data-sets on GitHub). --calibration takes a tube with the
keys of examples/tube.toml and its measured modes; by default that example. Every loop around
`modes` gets a case that is already read, the same window, and no mode shapes. A sample's cost is
given as a share of one plain call of `modes`.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from timing import best_times, heading, row

import romflame
from romflame.studies.prior import Prior

EXAMPLES = Path(__file__).parents[1] / "examples"
BOUNDS = {
    "outlet.reflection": (-1, -0.5),
    "flames.delay.n": (0, 1),
    "flames.delay.tau": (0.003, 0.005),
}
PAIR = {"min_frequency": 750, "max_frequency": 850, "max_growth": 60}
INDEX_PER_N = 1.5699


def annulus(case, table):
    rows, keys = pd.read_csv(table), ["flames.delay.n", "flames.delay.tau"]
    inputs = rows.iloc[:, 1:39].to_numpy() / np.repeat([INDEX_PER_N, 1], 19)

    def ring(values):
        lists = zip(keys, values.reshape(2, 19).tolist(), strict=True)
        return romflame.load_case(case, {f"ring.values.{key}": each for key, each in lists})

    def adjoint(loaded):
        result = romflame.sensitivity(loaded, keys=[f"{key}@all" for key in keys], **PAIR)
        mode = result.modes[result.leading[0]]
        return mode.growth_rate, [each.growth_rate for each in mode.sensitivities]

    def differences(loaded, values):
        def growth(overrides):
            return romflame.modes(
                loaded, None, overrides, shapes=False, **PAIR
            ).least_stable.growth_rate

        names, base = [f"{key}@{i}" for key in keys for i in range(19)], growth({})
        return np.array(
            [
                (growth({k: v * (1 + 1e-5)}) - base) / (1e-5 * v)
                for k, v in zip(names, values.tolist(), strict=True)
            ]
        )

    def apart(found, reference):
        """For the 19 indices and for the 19 delays: the error of that vector, over its length."""
        miss, size = (each.reshape(-1, 2, 19) for each in (found - reference, reference))
        return np.linalg.norm(miss, axis=2) / np.linalg.norm(size, axis=2)

    # The file has growth rates over 2π, and gradients per standard deviation of each input.
    scale = np.repeat([part.std() for part in np.hsplit(inputs, 2)], 19) / (2 * np.pi)
    cases, theirs = inputs[::8], rows.iloc[::8, 40:].to_numpy() / scale
    rates, ours = map(np.array, zip(*(adjoint(ring(values)) for values in cases), strict=True))
    errors = apart(ours, theirs)
    heading("Against the file's gradients", "Median error", "95th percentile")
    for name, each in zip(("n", "tau"), errors.T, strict=True):
        row([name, *(f"{error:.1%}" for error in np.quantile(each, [0.5, 0.95]))])
    miss = abs(rates - 2 * np.pi * rows["maxFreq"][::8]).max()
    print(f"\nThe growth rates themselves differ by at most {miss:.4f} 1/s.")

    worst = errors[:, 0].argmax()
    loaded = ring(cases[worst])
    reference = differences(loaded, cases[worst])
    heading("Against differences of `modes`, where the file differs most", "n", "tau")
    for name, found in (("`sensitivity`", ours), ("The file", theirs)):
        row([name, *(f"{error:.3%}" for error in apart(found[worst], reference)[0])])
    jobs = partial(differences, loaded, cases[worst]), partial(adjoint, loaded)
    slow, fast = best_times(*jobs, repeats=2)
    heading("38 sensitivities", "Differences of `modes` (ms)", "`sensitivity` (ms)", "Ratio")
    row(["19 burners", 1e3 * slow, 1e3 * fast, f"{slow / fast:.3g}x"])


def calibration(case, table):
    loaded, rows = romflame.load_case(case), pd.read_csv(table).to_dict("records")
    result = romflame.calibrate(loaded, table, BOUNDS)
    initial = {each.key: each.initial for each in result.parameters}
    starts, (low, high) = Prior.of(BOUNDS, initial, ()).starts(10), np.array([*BOUNDS.values()]).T

    def residuals(x):
        found = []
        for each in rows:
            keys = {k: v for k, v in each.items() if "." in k} | dict(
                zip(BOUNDS, x.tolist(), strict=True)
            )
            band = {
                "min_frequency": each["frequency"] / 1.4,
                "max_frequency": each["frequency"] * 1.4,
            }
            modes = romflame.modes(loaded, None, keys, max_growth=400, shapes=False, **band).modes
            misses = [
                np.array([m.frequency - each["frequency"], m.growth_rate - each["growth_rate"]])
                for m in modes
            ]
            nearest = min(
                misses, key=lambda miss: np.hypot(2 * np.pi * miss[0], miss[1]), default=[99, 999]
            )
            found += [nearest[0] / each["frequency_std"], nearest[1] / each["growth_rate_std"]]
        return found

    def by_hand():
        fits = (
            least_squares(residuals, x, bounds=(low, high), x_scale=high - low, ftol=1e-4)
            for x in starts
        )
        return min(fits, key=lambda fit: fit.cost)

    slow, fast = best_times(by_hand, partial(romflame.calibrate, loaded, table, BOUNDS), repeats=2)
    heading(
        "10 starts", "Least squares around `modes` (s)", "`calibrate` (s)", "Ratio", "χ² of each"
    )
    row(
        [
            f"{len(rows)} rows",
            slow,
            fast,
            f"{slow / fast:.3g}x",
            f"{2 * by_hand().cost:.3f}, {result.chi_squared:.3f}",
        ]
    )


def samples():
    """All that `uncertainty` does counts, over its default 128 samples and over 1,024."""
    heading("Rig", "`modes` (ms)", "A sample of 128", "Of 1,024", "Solved of each", "Error (1/s)")
    for name, ranges in (
        ("tube", [("flames.delay.n", 0.2, 0.3), ("outlet.reflection", -0.9, -0.8)]),
        ("rig", [("flames.swirl.tau", 0.0028, 0.0032), ("elements.plenum.length", 0.24, 0.26)]),
        ("burner", [("outlet.reflection", -0.95, -0.7)]),
        ("damper", []),
    ):
        path = EXAMPLES / f"{name}.toml"
        uncertain = [{"key": key, "low": low, "high": high} for key, low, high in ranges]
        case = romflame.load_case(path, {"uncertain": uncertain} if ranges else {})
        few, many = (
            partial(romflame.uncertainty, case, over="modes", samples=count, workers=1)
            for count in (128, 1024)
        )
        plain, of_few, of_many = best_times(partial(romflame.modes, path), few, many, repeats=2)
        found = few().samples, many().samples
        solved = (sum("interpolated" not in each for each in rows) for rows in found)
        error = max(
            abs(romflame.modes(case, None, keys, shapes=False).least_stable.growth_rate - rate)
            for each in found[0][::4]
            for keys, rate in [({u.key: each[u.key] for u in case.uncertain}, each["growth_rate"])]
        )
        shares = (f"{share / plain:.2f}" for share in (of_few / 128, of_many / 1024))
        row([path.name, 1e3 * plain, *shares, ", ".join(map(str, solved)), f"{error:.3f}"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--annulus", nargs=2, type=Path)
    parser.add_argument(
        "--calibration", nargs=2, default=[EXAMPLES / "tube.toml", EXAMPLES / "tube_modes.csv"]
    )
    options = parser.parse_args()
    samples()
    calibration(*options.calibration)
    if options.annulus:
        annulus(*options.annulus)
