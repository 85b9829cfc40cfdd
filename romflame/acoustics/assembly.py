"""From the acoustic tables of a case to `Acoustics`, whichever kind they describe."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from romflame.acoustics.chain import Probe
from romflame.acoustics.ducts import AnyElement, Network
from romflame.acoustics.ends import Inlet, Outlet
from romflame.acoustics.gas import Gas
from romflame.acoustics.measured import Measurement, ReflectionTable
from romflame.acoustics.model import Acoustics
from romflame.acoustics.rig import AnyAcoustics, Imported
from romflame.acoustics.state_space import imported
from romflame.errors import InputError, located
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
    if isinstance(kind, Imported):
        given = {"inlet": inlet, "elements": elements, "outlet": outlet, "probes": probes}
        if unused := [key for key, table in given.items() if table]:
            raise InputError(
                f"{unused[0]}: expected none with acoustics.type = {kind.type!r}, whose file "
                "describes the whole combustor and whose `outputs` are its probes"
            )
        with located("acoustics"):
            acoustics = imported(kind, gas, read(kind), max_frequency)
    elif inlet is None or outlet is None:
        raise InputError(f"{'outlet' if inlet else 'inlet'}: this table is required, and not found")
    else:
        measured = {}
        for key, table in (("inlet", inlet.reflection), ("outlet", outlet.reflection)):
            if isinstance(table, ReflectionTable):
                with located(f"{key}.reflection"):
                    measured[key] = Measurement.of(table, read(table))
        network = Network(kind, gas, inlet, elements, outlet, probes, measured)
        acoustics = network.assembled(max_frequency)
    return replace(acoustics, system=acoustics.system.damped(kind.damping))
