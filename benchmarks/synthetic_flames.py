"""The true flames, rigs and noise on which trained models are judged.

No default of `force`, `confirm` or the trainer `mlp` was tuned on these flames. The weight decay of
an ensemble's members was chosen on the data sets 3 and 5 of ensemble_coverage.py.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import romflame

BURNER = Path(__file__).parents[1] / "examples" / "burner.toml"
BAND, PEAK = 700.0, 1.3


def _path(n: float, tau: float, cutoff: float, saturation: float) -> dict[str, Any]:
    return {"type": "n_tau", "n": n, "tau": tau, "cutoff": cutoff, "saturation": saturation}


FLAMES = {
    "slit": {"type": "g_equation", "convection_ratio": 1.9, "velocity": 1.25, "flame_speed": 0.36},
    "conical": {
        "type": "g_equation",
        "shape": "conical",
        "radius": 1.2e-3,
        "convection_ratio": 1.5,
    },
    "three paths": {
        "type": "ensemble",
        "members": [
            _path(3.2, 0.0024, 320, 0.8),
            _path(2.0, 0.0041, 280, 0.35),
            _path(-2.2, 0.0057, 220, 0.7),
        ],
    },
}


def run_in(rig: dict[str, Any], flame: Any, **keys: Any) -> Any:
    return romflame.run(BURNER, flame, rig | {f"run.{key}": value for key, value in keys.items()})


def random_rigs(flame: Any, seed: int, cycles: int, stable: int = 0) -> Iterator[tuple[Any, Any]]:
    """Rigs with the flame's run in each: so many with a limit cycle that forcing up to BAND and
    PEAK covers, and so many that are stable."""
    random, wanted = np.random.default_rng(seed), {"limit_cycle": cycles, "stable": stable}
    while any(wanted.values()):
        # Some flames drive nearly every rig, so stable ones are sought among leakier ends.
        outlet = (-0.98, -0.8) if wanted["limit_cycle"] else (-0.8, 0)
        inlet = (0.93, 0.995) if wanted["limit_cycle"] else (0.5, 0.95)
        rig = {
            "elements.plenum.length": random.uniform(0.12, 0.9),
            "elements.chamber.length": random.uniform(0.05, 0.3),
            "inlet.reflection.numerator": [12_000 * random.uniform(*inlet)],
            "inlet.reflection.denominator": [1.0, 12_000.0],
            "outlet.reflection": random.uniform(*outlet),
            "run.max_frequency": 5000,
            "run.max_duration": 5,
        }
        true = run_in(rig, flame)
        covered = true.state == "stable" or (
            true.state == "limit_cycle"
            and 0.25 < true.amplitude < 0.8 * PEAK
            and true.frequency < 0.9 * BAND
        )
        if covered and wanted[true.state]:
            wanted[true.state] -= 1
            yield rig, true


def same_cycle(true: Any, got: Any) -> Any:
    """The outcome of a model's run, or its alternative, that is the true flame's cycle."""
    outcomes = [got, *got.alternatives] if true.alternatives else [got]
    cycles = (each for each in outcomes if each.state == "limit_cycle")
    return next((c for c in cycles if abs(c.frequency / true.frequency - 1) < 0.02), None)


def noisy(record: dict[str, Any], share: float, random: np.random.Generator) -> dict[str, Any]:
    """With noise of this share of q's rms, up to about 1 kHz: white noise would average out."""
    q, window = record["q"], np.hanning(round(1e-3 / record["dt"]))
    noise = np.convolve(random.standard_normal(len(q)), window, "same")
    return record | {"q": q + share * q.std() * noise / noise.std()}
