"""Starting a run in full swing, to trigger a cycle or to carry one along a sweep."""

import numpy as np

from romflame.acoustics.delay_system import Fluctuation
from romflame.case.combustor import Combustor
from romflame.errors import InputError
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.timedomain.simulation import InitialCondition


def initial_condition(combustor: Combustor) -> InitialCondition | None:
    """The acoustic field of `run.start`: that which the flames would drive at its frequency."""
    start, acoustics = combustor.case.run.start, combustor.acoustics
    if start is None:
        return None
    q = np.array([complex(*pair) for pair in start.q] or [1.0] * len(acoustics.flames), complex)
    if not acoustics.flames or len(q) != len(acoustics.flames):
        raise InputError(
            f"run.start: expected a flame to start from, and one q for each of the "
            f"{len(acoustics.flames)} flames, found {len(q)}"
        )
    response = AcousticResponse(acoustics)
    signals = [*acoustics.system.unknowns, *(port.q for port in acoustics.flames)]
    reading = response.reading([Fluctuation({signal: 1.0}) for signal in signals])
    field = response.at(np.array([2j * np.pi * start.frequency]), reading)[1][0] @ q
    u = response.u_reading @ field
    scale = start.amplitude / (abs(u).max() or 1.0)
    return InitialCondition(
        start.frequency, dict(zip(signals, field * scale, strict=True)), u * scale
    )
