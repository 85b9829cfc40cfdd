"""Time a ten-mode Rijke tube beside dynamodels, and show how the cost grows with a rig's size.

    python -m pip install --target /tmp/dynamodels --no-deps dynamodels==0.5.0 multiprocess dill \
        typeguard
    PYTHONPATH=/tmp/dynamodels python benchmarks/rigs.py

Without dynamodels only the second part runs. Both sides solve its default tube: 10 Galerkin modes
and Heckl's law, with β = 4 and τ = 1.5 ms. Their errors are those of the limit cycle's frequency
and first three harmonics, against dynamodels' own equations with a finer delay line (24 points)
and a tolerance of 1e-9. romflame is timed at its default step and at two beside it, since the
cusp of the law makes its error vary from step to step. A figure is CPU time per further simulated
second, the best of three, so loading and compiling are left out on both sides.
"""

import importlib.util
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from timing import best_times

import romflame

SETTLING, DT = 1.0, 1e-4
MICROPHONE = 0.2
HECKL = {"type": "heckl", "gain": 4.0, "tau": 1.5e-3}
MILD = {"type": "n_tau", "n": 0.02, "tau": 0.003, "cutoff": 200.0, "saturation": 0.2}


def per_second(simulate: Callable[[float], object], seconds: float) -> float:
    """The whole command is timed, for `seconds` and for three times as long."""
    short, long = best_times(partial(simulate, seconds), partial(simulate, 3 * seconds), repeats=3)
    return (long - short) / (2 * seconds)


def run_for(case: dict[str, Any], duration: float, **keys: float) -> romflame.RunResult:
    return romflame.run(case | {"run": case.get("run", {}) | keys | {"duration": duration}})


def galerkin_case(tube: Any, folder: Path) -> dict[str, Any]:
    """The acoustics of a dynamodels tube as A, B, C, with velocities and then pressures."""
    k, mean, orders = tube.jpiL, tube.meanFlow, np.arange(1, tube.Nm + 1)
    damping = mean["c"] / tube.L * (tube.C1 * orders**2 + tube.C2 * np.sqrt(orders))
    stiffness, none = mean["gamma"] * mean["p"] * k, np.zeros(tube.Nm)
    a = np.block(
        [[np.diag(none), np.diag(k / mean["rho"])], [-np.diag(stiffness), -np.diag(damping)]]
    )
    heating = -2 * (mean["gamma"] - 1) / tube.L * mean["p"] * mean["u"] * tube.sinomjxf
    c = [np.r_[tube.cosomjxf / mean["u"], none], np.r_[none, -np.sin(k * MICROPHONE)]]
    np.savez(folder / "tube.npz", A=a, B=np.r_[none, heating], C=c)
    acoustics = {"type": "state_space", "path": folder / "tube.npz"}
    acoustics |= {"inputs": ["wire"], "outputs": ["u", "p"]}
    return {"acoustics": acoustics, "flames": {"wire": HECKL}}


def cycle_of(pressure: np.ndarray, dt: float) -> np.ndarray:
    """The frequency and three harmonics of the last half second."""
    result = romflame.analyse(pressure[-round(0.5 / dt) :], dt=dt)
    return np.array([result.frequency, *next(iter(result.harmonics.values()))[:3]])


def beside_dynamodels(folder: Path) -> None:
    from dynamodels.physical import Rijke

    def pressure(tube: Any, states: np.ndarray) -> np.ndarray:
        return states[:, tube.Nm : 2 * tube.Nm] @ -np.sin(tube.jpiL * MICROPHONE)

    def theirs(duration: float) -> np.ndarray:
        tube = Rijke(dt=DT)
        return pressure(tube, tube.time_integrate(round(duration / DT))[0][..., 0])

    class Fine(Rijke):
        Nc = 24

    fine, times = Fine(dt=DT), np.arange(0, SETTLING + 0.5, DT)
    rates = partial(fine.time_derivative, **fine.alpha0 | fine.governing_eqns_params)
    start = fine.current_state[:, 0]
    solution = solve_ivp(rates, times[[0, -1]], start, "DOP853", times, rtol=1e-9, atol=1e-9)
    exact = cycle_of(pressure(fine, solution.y.T), DT)

    def errors(cycle: np.ndarray) -> np.ndarray:
        harmonics = abs(cycle[1:] - exact[1:]).max() / exact[1:].max()
        return np.array([abs(cycle[0] / exact[0] - 1), harmonics])

    def show(name: str, error: np.ndarray, cost: float) -> None:
        print(f"{name:34}{error[0]:10.1e}{error[1]:11.1e}{cost * 1e3:12.1f}{baseline / cost:8.0f}x")

    theirs_off, baseline = errors(cycle_of(theirs(SETTLING + 0.5), DT)), per_second(theirs, 0.25)
    print(f"{'Rijke tube':34}{'frequency':>10}{'harmonics':>11}{'ms per s':>12}{'ratio':>9}")
    show("dynamodels, as it comes", theirs_off, baseline)
    case = galerkin_case(Rijke(), folder)
    default = run_for(case, 0.1).dt
    for share, name in ((1, "its default"), (0.9, "10% shorter"), (1.1, "10% longer")):
        result = run_for(case, SETTLING + 0.5, dt=share * default)
        error = errors(cycle_of(result.signals["p"], result.dt))
        cost = per_second(partial(run_for, case, dt=result.dt), 10)
        show(f"romflame, {result.dt * 1e6:.0f} us, {name}", error, cost)


def chain(ducts: int) -> dict[str, Any]:
    """Ducts of 0.1 m with steps between them, and a flame after the first."""
    elements: list[dict[str, Any]] = [
        {"type": "duct", "length": 0.1, "radius": 0.03 + 0.002 * np.sin(i)} for i in range(ducts)
    ]
    elements.insert(1, {"type": "flame", "model": "mild", "temperature_ratio": 2.0})
    return {
        "inlet": {"temperature": 300.0, "velocity": 2.0, "reflection": 0.9},
        "outlet": {"reflection": -0.9},
        "elements": elements,
        "flames": {"mild": MILD},
    }


def modal(modes: int, flames: int, folder: Path) -> dict[str, Any]:
    """Random modes up to 1500 Hz, in a random basis, so that A is full."""
    random, path = np.random.default_rng(0), folder / f"{modes}_{flames}.npz"
    omega = np.diag(2 * np.pi * np.linspace(100, 1500, modes))
    a = np.kron(omega, [[0, 1], [-1, 0]]) - 20 * np.eye(2 * modes)
    basis = np.linalg.qr(random.normal(size=a.shape))[0]
    b, c = random.normal(size=(2 * modes, flames)), random.normal(size=(flames, 2 * modes))
    np.savez(path, A=basis @ a @ basis.T, B=b, C=c)
    names = {"inputs": ["mild"] * flames, "outputs": ["u"] * flames}
    return {"acoustics": {"type": "state_space", "path": path} | names, "flames": {"mild": MILD}}


def growing(folder: Path) -> Iterator[tuple[str, int, dict[str, Any], dict[str, Any]]]:
    yield "ducts", 20, chain(20), chain(200)
    yield "modes", 20, modal(20, 1, folder), modal(200, 1, folder)
    yield "flames, on 10 modes", 4, modal(10, 4, folder), modal(10, 40, folder)


def scaling(folder: Path) -> None:
    print(f"{'Ten times as many':28}{'from':>5}{'ms per s':>10}{'10x, ms per s':>15}{'ratio':>8}")
    for name, count, *cases in growing(folder):
        keys = {"dt": 2.5e-5, "max_frequency": 2000.0}
        small, large = (
            per_second(partial(run_for, case, **keys), seconds)
            for case, seconds in zip(cases, (10, 2), strict=True)
        )
        print(f"{name:28}{count:5}{small * 1e3:10.1f}{large * 1e3:15.1f}{large / small:7.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if importlib.util.find_spec("dynamodels"):
            beside_dynamodels(Path(scratch))
        else:
            print("dynamodels is not installed; the top of this file says how to get it.")
        scaling(Path(scratch))
