"""The rms levels of a run that noise drives."""

from collections.abc import Mapping
from math import log10
from typing import Any

import numpy as np

from romflame.page.tables import Table
from romflame.signals.classify import Verdict
from romflame.timedomain.simulation import Simulation

_BLOCKS = 16
_HEARING = 2e-5  # Pa


def levels(
    simulation: Simulation, verdict: Verdict, leader: complex | None, names: list[str]
) -> dict[str, Any]:
    """`rms` and `rms_error`, over the end of the run in which nothing changes any more."""
    settings, dt = simulation.combustor.case.run, simulation.dt
    if not settings.noise or verdict.state in ("growing", "diverged"):
        return {}
    steady = simulation.time - max((ramp.stop for ramp in settings.ramps), default=0)
    decay = -leader.real if leader and verdict.state == "stable" and not verdict.window else 0
    # The level of a stable mode builds up as fast as that mode decays.
    seconds = max(steady / 2, steady - 5 / decay) if decay > 0 else steady / 2
    count = min(round(seconds / dt), verdict.window or np.inf, simulation.recorder.end.shape[1])
    if (block := int(count) // _BLOCKS) < 2:
        return {}
    signals = simulation.recorder.end[:, -block * _BLOCKS :]
    judged = signals[simulation.judged]
    powers = ((judged - judged.mean()) ** 2).reshape(_BLOCKS, -1).mean(axis=1)
    error = powers.std(ddof=1) / np.sqrt(_BLOCKS) / (2 * powers.mean() or 1)
    if decay > 0 and decay * block * dt < 3:  # the blocks are too short to be independent
        error = max(error, 1 / (2 * np.sqrt(decay * count * dt)))
    rms = {name: float(signal.std()) for name, signal in zip(names, signals, strict=True)}
    return {"rms": rms, "rms_error": error}


def level_table(rms: Mapping[str, float], units: Mapping[str, str], error: float) -> Table:
    rows = [
        (
            name,
            units[name],
            size,
            20 * log10(size / _HEARING) if units[name] == "Pa" and size else None,
        )
        for name, size in rms.items()
    ]
    columns = "signal", "units", "rms", "dB re 20 µPa"
    return Table(f"Levels (standard error {error:.1%})", columns, rows)
