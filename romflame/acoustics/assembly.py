"""From the acoustic tables of a case to `Acoustics`, whichever kind they describe."""

from dataclasses import replace

from romflame.acoustics.equations import acoustics_of
from romflame.acoustics.gas import Gas
from romflame.acoustics.graph import Graph
from romflame.acoustics.mean_flow import mean_flow
from romflame.acoustics.model import Acoustics
from romflame.acoustics.rig import Ducts, ModeTable, StateSpaceFile
from romflame.acoustics.state_space import imported
from romflame.errors import located
from romflame.flame.interface import Loader


def from_ducts(kind: Ducts, graph: Graph, max_frequency: float | None, loader: Loader) -> Acoustics:
    acoustics = acoustics_of(graph, mean_flow(graph, kind, loader), max_frequency)
    return replace(acoustics, system=acoustics.system.damped(kind.damping))


def from_file(
    kind: StateSpaceFile | ModeTable, gas: Gas, max_frequency: float | None, loader: Loader
) -> Acoustics:
    with located("acoustics"):
        acoustics = imported(kind, gas, loader.read(kind), max_frequency)
    return replace(acoustics, system=acoustics.system.damped(kind.damping))
