"""A result of every kind, in every state that a figure has to cope with."""

from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import romflame
from rigs import SATURATING, SUBCRITICAL, burner, duct, tube
from romflame.commands.sweep.result import SweepPoint
from romflame.provenance import Provenance
from romflame.timedomain import recorder

EXAMPLES = Path(__file__).parents[2] / "examples"
LINEAR = SATURATING | {"saturation": None}
MEMBERS = [SATURATING | {"saturation": s, "n": 5 * s} for s in (0.18, 0.2, 0.22)]
ENSEMBLE = {"type": "ensemble", "members": MEMBERS}
OTHERS = [SATURATING | {"n": 0.1}, SATURATING | {"tau": 0.0012, "cutoff": 400, "n": 0.6}]
ODD_NAME = "_<b>$x^$ 火"
TIME = np.arange(30_000) * 1e-4
NOISE = np.random.default_rng(0).normal(size=len(TIME))


def tone(frequency):
    return np.sin(2 * np.pi * frequency * TIME)


def run(flame=SATURATING, **settings):
    return romflame.run(burner(flame, run=settings))


def sweep(vary, over, flame=SATURATING, **keys):
    return romflame.sweep(burner(flame), vary, over, workers=1, **keys)


def long_run():
    with patch.object(recorder, "MOST_SAMPLES", 1 << 15):
        return run(duration=20.0)


def narrow_flame():
    """Its band and its amplitude range both end inside the figures."""
    flame = romflame.HistoryFlame(
        lambda u: 0.2 * np.tanh(u[:, 16:25] @ np.hanning(9) / 0.8), 2.5e-4, 25, 400, batched=True
    )
    return flame.declaring(flame.declared, amplitude_range=(0.02, 0.3))


def made_up_sweep(**sizes):
    """Growth rate x + y - 1 over a unit square. The run at the origin fails."""
    axes = {key: np.linspace(0, 1, size).tolist() for key, size in sizes.items()}
    grid = np.stack(np.meshgrid(*axes.values(), indexing="ij"), -1).reshape(-1, len(axes))
    rates = (2 * grid.mean(axis=1) - 1).tolist()
    stable = SweepPoint(values={}, state="stable", frequency=100.0, in_range=True)
    points = [
        stable.model_copy(
            update={"values": dict(zip(axes, row, strict=True)), "growth_rate": rate}
            | ({"state": "limit_cycle", "amplitude": rate**0.5} if rate > 0 else {})
            | {"in_range": rate < 0.7}
        )
        for row, rate in zip(grid.tolist(), rates, strict=True)
    ]
    points[0] = SweepPoint(values=points[0].values, error="no mean flow")
    return romflame.SweepResult.of("run", axes, points, (), Provenance())


MAKERS = {
    "run": lambda: romflame.run(EXAMPLES / "rig.toml"),
    "run stable": lambda: run(SATURATING | {"n": 0.1}),
    "run growing": lambda: run(LINEAR),
    "run diverged": lambda: run(LINEAR | {"n": 3.0}, duration=50.0),
    "run unsettled": lambda: run(duration=0.01),
    "run few steps": lambda: run(duration=3e-4),
    "run noisy": lambda: run(noise=0.05, duration=3.0),
    "run long": long_run,
    "run no flame": lambda: romflame.run(tube([duct(6.0, 0.01)], 0.9, -0.9)),
    "run 12 flames": lambda: romflame.run(EXAMPLES / "annulus.toml"),
    "run missed": lambda: romflame.run(
        burner(narrow_flame(), run={"duration": 0.6}, reference={"frequency": 100.0})
    ),
    "analyse": lambda: romflame.analyse(1e5 + 50 * tone(120) + 9 * tone(240) + NOISE, dt=1e-4),
    "analyse beating": lambda: romflame.analyse(tone(120) + 0.5 * tone(137.3), dt=1e-4),
    "analyse noise": lambda: romflame.analyse(NOISE, dt=1e-4),
    "analyse decay": lambda: romflame.analyse(
        np.exp(-4 * TIME) * tone(1500) + 1e-3 * NOISE, dt=1e-4
    ),
    "response": lambda: romflame.response(narrow_flame(), np.arange(500, 0, -10), [0.4, 0.05, 0.2]),
    "response ensemble": lambda: romflame.response(burner(ENSEMBLE), np.arange(10, 300, 10)),
    "response one frequency": lambda: romflame.response(SATURATING, 100, np.linspace(0.05, 1, 8)),
    "response one point": lambda: romflame.response(burner(ENSEMBLE), 100, 0.1),
    "modes": lambda: romflame.modes(EXAMPLES / "rig.toml"),
    "modes none": lambda: romflame.modes(burner(SATURATING), max_frequency=10),
    "modes 12 flames": lambda: romflame.modes(EXAMPLES / "annulus.toml"),
    "cycles": lambda: romflame.cycles(burner(SUBCRITICAL), max_frequency=300, max_amplitude=1.1),
    "cycles none": lambda: romflame.cycles(burner(LINEAR)),
    "compare": lambda: romflame.compare(
        burner(SATURATING, reference={"amplitude": 0.5}),
        {ODD_NAME: SATURATING, "soft": MEMBERS[2], "weak": OTHERS[0], "linear": LINEAR, "lost": {}},
    ),
    "sweep": lambda: sweep({"flames.model.n": [1.2, 0.2, 0.5, 0.8]}, "run"),
    "sweep failing": lambda: sweep(
        {"elements.plenum.length": [-0.1, 0.1, 0.2, 0.3]}, "run", LINEAR
    ),
    "sweep one point": lambda: sweep({"flames.model.n": [0.1]}, "run"),
    "sweep names": lambda: sweep({"outlet.reflection": ["open", ODD_NAME, -0.5, -0.9]}, "run"),
    "sweep hysteresis": lambda: sweep(
        {"acoustics.damping": np.linspace(-14, 10, 7)}, "run", SUBCRITICAL, hysteresis=True
    ),
    "sweep cycles": lambda: sweep(
        {"acoustics.damping": np.linspace(-14, 10, 13)},
        "cycles",
        SUBCRITICAL,
        options={"max_frequency": 300, "max_amplitude": 1.1},
    ),
    "sweep modes": lambda: sweep(
        {"flames.model.cutoff": np.geomspace(5, 500, 12)}, "modes", options={"max_frequency": 500}
    ),
    "sweep map": lambda: sweep(
        {"flames.model.tau": np.linspace(0, 6e-3, 9), "elements.plenum.length": [0.2, 0, 0.6, 0.4]},
        "modes",
        options={"max_frequency": 300},
    ),
    "sweep three keys": lambda: sweep(
        {"outlet.reflection": ["open", -0.5], "flames.model.n": [0.2, 1], "run.seed": [0, 1]}, "run"
    ),
    "sweep ensemble": lambda: sweep(
        {"inlet.reflection": [0.7, 0.9, 0.95, 1.0]}, "uncertainty", ENSEMBLE
    ),
    "sweep 100,000": lambda: made_up_sweep(x=400, y=250),
    "sweep long line": lambda: made_up_sweep(x=5000),
    "uncertainty": lambda: romflame.uncertainty(
        burner(ENSEMBLE | {"members": MEMBERS + OTHERS}), workers=1
    ),
    "uncertainty of a key": lambda: romflame.uncertainty(
        burner(SATURATING, uncertain=[{"key": "inlet.reflection", "low": 0.6, "high": 1.0}]),
        samples=16,
        workers=1,
    ),
}


@pytest.fixture(scope="session")
def made():
    """Gives the result of that name."""
    return cache(lambda name: MAKERS[name]())


@pytest.fixture(params=MAKERS)
def result(request, made):
    return made(request.param)
