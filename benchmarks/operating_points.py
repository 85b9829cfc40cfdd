"""Leave-one-out errors on the Kornilov flame's impulse responses, in a folder of `*_1.5mps.csv`."""

import sys
from pathlib import Path

import numpy as np
from timing import heading, row

import romflame

S = 2j * np.pi * np.linspace(0, 1000, 401)


def predictions(
    flames: dict[float, dict[str, object]], below: float, at: float, above: float
) -> dict[str, np.ndarray]:
    lower, upper = (romflame.load_flame(flames[each]).transfer(S) for each in (below, above))
    scaled = romflame.load_flame(flames[below] | {"scaling": "strouhal", "mean_velocity": below})
    points = [{"value": each, "flame": flames[each]} for each in (below, above)]
    between = romflame.load_flame(
        {"type": "interpolated", "over": "velocity", "at": at, "points": points}
    )
    phases = np.unwrap(np.angle([lower, upper]))
    return {
        'The flame below, `scaling = "strouhal"`': scaled.at_velocity(at).transfer(S),
        'The flame below, `scaling = "none"`': lower,
        "The mean of both neighbours": (lower + upper) / 2,
        "The mean of their gains and phases": (abs(lower) + abs(upper))
        / 2
        * np.exp(1j * phases.mean(axis=0)),
        "`interpolated`": between.transfer(S),
    }


def main(folder: Path) -> None:
    paths = {float(path.stem.split("_")[1][:-3]): path for path in folder.glob("*mps.csv")}
    flames = {velocity: {"type": "fir", "path": paths[velocity]} for velocity in sorted(paths)}
    velocities, errors = list(flames), {}
    for below, at, above in zip(velocities, velocities[1:], velocities[2:], strict=False):
        true = romflame.load_flame(flames[at]).transfer(S)
        for name, found in predictions(flames, below, at, above).items():
            errors.setdefault(name, []).append(np.linalg.norm(found - true) / np.linalg.norm(true))
    heading("Model", *(f"{velocity:g} m/s" for velocity in velocities[1:-1]))
    for name, each in errors.items():
        row([name, *(f"{error:.2f}" for error in each)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
