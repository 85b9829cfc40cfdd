"""From the acoustic tables of a case, sector by sector, to its `Acoustics`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from romflame.acoustics.assembly import from_ducts, from_file
from romflame.acoustics.elements.interface import PluginTable
from romflame.acoustics.graph import Branch, Graph, Line, Sector, element_names
from romflame.acoustics.model import Acoustics
from romflame.acoustics.rig import Ducts
from romflame.case.load import CaseLoader
from romflame.case.ramp import ramped
from romflame.case.schema import Case
from romflame.errors import InputError, located
from romflame.flame.interface import FlameModel
from romflame.io import Channel, DataFile, Dataset, Signal


def acoustics_of(loader: CaseLoader, all_entropy: bool = False) -> Acoustics:
    """As any ramps leave them. With `all_entropy`, it reaches each end that leaves that open."""
    case, kind = loader.case, loader.case.acoustics
    limit = case.run.max_frequency
    if isinstance(kind, Ducts):
        cases = sector_cases(case, flames=False)
        made = {id(each): each for each in cases}
        sectors = {key: _sector(each, loader, all_entropy) for key, each in made.items()}
        graph = Graph([sectors[id(each)] for each in cases], is_ring=bool(case.ring))
        acoustics = from_ducts(kind, graph, limit, _ElementLoader(loader))
    else:
        for key in ("inlet", "elements", "outlet", "probes", "branches", "ring"):
            if getattr(case, key):
                raise InputError(
                    f"{key}: expected none with acoustics.type = {kind.type!r}, whose file "
                    "describes the whole combustor and whose `outputs` are its probes"
                )
        acoustics = from_file(kind, case.gas, limit, loader)
    return ramped(acoustics, case.run.ramps, inf) if case.run.ramps else acoustics


def acoustic_tables(case: Case) -> tuple[object, ...]:
    """All that `acoustics_of` depends on."""
    values = case.ring.values if case.ring else {}
    ring = case.ring and case.ring.count, [i for i in values.items() if not _of_flames(i[0])]
    ducts = case.inlet, case.elements, case.outlet, case.branches, case.probes
    return case.gas, case.acoustics, *ducts, ring, case.run.max_frequency, case.run.ramps


def sector_cases(case: Case, flames: bool) -> list[Case]:
    """Each sector with its own values of the `flames`, or else of all other tables.

    Sectors that are alike get one object, and those without such values get the case itself.
    """
    if not case.ring:
        return [case]
    bare, made, cases = case.model_copy(update={"ring": None}), {"{}": case}, []
    for sector in range(case.ring.count):
        values = case.ring.of_sector(sector, case.folder)
        values = {key: value for key, value in values.items() if _of_flames(key) == flames}
        if (key := repr(values)) not in made:
            with located(f"ring.values, sector {sector}"):
                made[key] = bare.updated(values)
        cases.append(made[key])
    return cases


def _of_flames(key: str) -> bool:
    return key.partition(".")[0] == "flames"


def leaves_entropy_open(case: Case) -> bool:
    """Whether flow leaves by a choked end, without the case saying how much entropy arrives."""
    ends = [case.outlet, *(branch.end() for branch in case.branches if branch.share)]
    return bool(case.inlet and (case.inlet.velocity or case.inlet.mach)) and any(map(_open, ends))


def _open(end: Any) -> bool:
    return bool(end) and end.reflection == "choked" and "entropy" not in end.model_fields_set


def _sector(case: Case, loader: CaseLoader, all_entropy: bool) -> Sector:
    if case.inlet is None or case.outlet is None:
        missing = "outlet" if case.inlet else "inlet"
        raise InputError(f"{missing}: this table is required, and not found")

    def decided(end: Any, flows: bool = True) -> Any:
        reaches = all_entropy and flows and _open(end)
        return end.model_copy(update={"entropy": 1.0}) if reaches else end

    def line(branch: Branch | None, tables: Sequence[Any]) -> Line:
        empty, kinds = Line(branch, ()), loader.registry.elements
        elements = [
            table.resolved(kinds, case.folder, f"{empty.key}.{table.name or position}")
            if isinstance(table, PluginTable)
            else table
            for position, table in enumerate(tables)
        ]
        return Line(branch, list(zip(element_names(tables, empty.name), elements, strict=True)))

    branches = [line(decided(each, each.share > 0), each.elements) for each in case.branches]
    lines = [line(None, case.elements), *branches]
    return Sector(case.gas, case.inlet, decided(case.outlet), lines, case.probes)


@dataclass(frozen=True)
class _ElementLoader:
    """The law that an element describes for its own port is no flame of the case."""

    loader: CaseLoader

    def read(self, source: DataFile | Path) -> Dataset:
        return self.loader.read(source)

    def signal(self, channel: Channel) -> Signal:
        return self.loader.signal(channel)

    def uses(self, *paths: Path) -> None:
        self.loader.uses(*paths)

    def flame(self, description: str | Mapping[str, Any]) -> FlameModel:
        if isinstance(description, str):
            return self.loader.flame(description)
        return CaseLoader(self.loader.case, self.loader.registry).flame(description)
