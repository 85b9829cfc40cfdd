"""Starting a run in full swing, to trigger a cycle or to carry one along a sweep."""

import numpy as np

from romflame.case.combustor import Combustor
from romflame.errors import InputError
from romflame.freqdomain.devices import driven_ports
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.timedomain.simulation import InitialCondition


def initial_condition(combustor: Combustor) -> InitialCondition | None:
    """The acoustic field of `run.start`: that which the flames would drive at its frequency."""
    start, acoustics = combustor.case.run.start, combustor.acoustics
    if start is None:
        return None
    sectors = np.array([port.sector for port in acoustics.flames]) / (acoustics.sectors or 1)
    q = np.array(
        [complex(*pair) for pair in start.q] or np.exp(-2j * np.pi * start.order * sectors)
    )
    if not acoustics.flames or len(q) != len(acoustics.flames):
        raise InputError(
            f"run.start: expected a flame to start from, and one q for each of the "
            f"{len(acoustics.flames)} flames, found {len(q)}"
        )
    if start.order and (start.q or not acoustics.sectors):
        raise InputError(f"run.start.order: expected a [ring] and no q, found {start.order}")
    # Dampers and controllers answer according to the amplitude, which in turn depends on them.
    response = AcousticResponse.of(acoustics)
    for _ in range(8 if acoustics.devices else 1):
        u, every_q = driven_ports(response, start.frequency, q)
        scale = start.amplitude / (abs(u[: len(q)]).max() or 1.0)
        q = q * scale
    signals = [*acoustics.system.unknowns, *(port.q for port in acoustics.ports)]
    field = response.field(2j * np.pi * start.frequency, every_q * scale)
    return InitialCondition(start.frequency, dict(zip(signals, field, strict=True)), u * scale)
