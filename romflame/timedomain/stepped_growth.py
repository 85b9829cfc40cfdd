"""The leading mode as the time loop has it: the independent check on the eigenvalue."""

from dataclasses import replace
from math import inf, log

import numpy as np

from romflame.arrays import Complexes
from romflame.case.combustor import Combustor
from romflame.flame.ensemble import MeanFlame
from romflame.flame.history import HistoryFlame
from romflame.flame.interface import FlameModel
from romflame.flame.linearise import impulse_response
from romflame.signals.damped_modes import least_damped, strongest_modes
from romflame.timedomain.simulation import Simulation
from romflame.timedomain.stopping import earliest_verdict
from romflame.timedomain.time_step import time_step


def stepped_mode(
    combustor: Combustor, expected: complex, shape: Complexes | None = None
) -> complex | None:
    """s of the mode at about the `expected` frequency, from a run with the flames linearised.

    Saturation, noise and rounding all blur the small amplitudes of a real run. So each flame is
    replaced by its own answer to a faint impulse. Several flames, as in a ring, make clusters of
    modes that no one signal tells apart, so their u are summed with the weights of the mode's
    `shape`: its q at each flame.
    """
    dt = time_step(combustor)
    distinct = {id(model): model for model in combustor.flames}
    linearised = {key: _linearised(model, dt) for key, model in distinct.items()}
    faint = combustor.undisturbed().with_flames([linearised[id(m)] for m in combustor.flames])
    devices = [replace(port, law=_linearised(port.law, dt)) for port in faint.acoustics.devices]
    faint = replace(faint, acoustics=replace(faint.acoustics, devices=tuple(devices)))
    duration = 2 * earliest_verdict(faint)
    if expected.real > 0:
        duration = max(duration, min(log(1e4) / expected.real, 10 * duration))
    simulation = Simulation(faint.running(dt=dt, duration=duration, start=None, kick=1e-4))
    simulation.run_to(duration, duration)
    signal, near = simulation.signal, expected.imag / (2 * np.pi)
    if shape is not None and len(shape) > 1:
        weights = (shape * shape[abs(shape).argmax()].conjugate()).real
        signal = weights / (abs(weights).max() or 1) @ simulation.recorder.end[: len(shape)]
    if not near:
        means = [part.mean() for part in np.split(signal[-(len(signal) // 30) * 3 :], 3)]
        early, late = abs(np.diff(means))
        return complex(np.log(late / early) / (len(signal) // 30 * dt))
    if expected.real > 0:
        return next(iter(strongest_modes(signal[len(signal) // 3 :], dt, inf, 1, near)), None)
    return least_damped(signal, dt, inf, 1e-12 * abs(signal).max(), 1, near)


def _linearised(model: FlameModel, dt: float) -> FlameModel:
    if model.traits.linear:
        return model
    members = [HistoryFlame.fir(impulse_response(*own), own[2]) for own in model.own_kernels(dt)]
    return members[0] if len(members) == 1 else MeanFlame(tuple(members))
