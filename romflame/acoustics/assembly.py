"""From the acoustic tables of a case to `Acoustics`, whichever kind they describe."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from romflame.acoustics.chain import Probe
from romflame.acoustics.ducts import AnyElement, assemble_ducts
from romflame.acoustics.ends import Inlet, Outlet
from romflame.acoustics.gas import Gas
from romflame.acoustics.model import Acoustics
from romflame.acoustics.rig import AnyAcoustics
from romflame.errors import InputError
from romflame.io import DataFile, Dataset


def assemble(
    kind: AnyAcoustics,
    gas: Gas,
    inlet: Inlet | None,
    elements: Sequence[AnyElement],
    outlet: Outlet | None,
    probes: Sequence[Probe],
    max_frequency: float | None,
    read: Callable[[DataFile], Dataset],
) -> Acoustics:
    if inlet is None or outlet is None:
        raise InputError(f"{'outlet' if inlet else 'inlet'}: this table is required, and not found")
    acoustics = assemble_ducts(gas, inlet, elements, outlet, probes, kind.cold)
    return replace(
        acoustics,
        system=acoustics.system.damped(kind.damping),
        max_frequency=max_frequency or acoustics.max_frequency,
    )
