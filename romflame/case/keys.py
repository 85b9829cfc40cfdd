"""The numeric keys of a case: which there are, their values, and their units."""

from collections.abc import Iterator, Mapping
from typing import Any

from romflame.case.combustor import Combustor

_UNITS = {
    "m": ("length", "radius", "end_radius", "effective_length", "x"),
    "m²": ("area", "end_area"),
    "m³": ("volume",),
    "s": ("tau", "delay", "dt", "duration", "start", "stop"),
    "K": ("temperature", "end_temperature"),
    "m/s": ("velocity", "flame_speed", "bias_velocity"),
    "Hz": ("frequency", "cutoff", "band", "max_frequency"),
    "1/s": ("damping",),
    "Pa": ("pressure",),
    "W": ("power",),
    "rad": ("phase",),
    "1": ("n", "gain", "reflection", "mach", "share", "porosity", "temperature_ratio"),
}
_LEAST_SIZES = {"1": 0.5, "rad": 1.0, "1/s": 50.0, "s": 1e-3, "m": 5e-3}
_NOT_OF_THE_RIG = ("run", "reference", "uncertain", "ring", "flames_in_use")
_LONGEST_LIST = 8
"""A longer list is data, such as the taps of a filter, and not a set of parameters."""


def unit_of(key: str) -> str | None:
    """The SI unit of a dotted key, if its last word tells."""
    last = key.partition("@")[0].rpartition(".")[2]
    return next((unit for unit, names in _UNITS.items() if last in names), None)


def labelled(key: str) -> str:
    """A key with its unit, for the axis of a figure."""
    return key if unit_of(key) in (None, "1") else f"{key} ({unit_of(key)})"


def size_of(key: str, value: float) -> float:
    """What counts as a large change of a key. Near zero its unit says that, and not its value."""
    return max(abs(value), _LEAST_SIZES.get(unit_of(key) or "", 0.0)) or 1.0


def numeric_keys(combustor: Combustor) -> dict[str, float]:
    """Every real number that describes the rig and the flames in use, defaults included.

    A key whose value differs around a ring stands once for each sector, as KEY@SECTOR.
    """
    tables = combustor.settings.items()
    found = dict(_numbers({name: table for name, table in tables if name not in _NOT_OF_THE_RIG}))
    if ring := combustor.case.ring:
        for key in dict.fromkeys(key.partition("@")[0] for key in ring.values):
            found.pop(key, None)
            each = {f"{key}@{i}": value_of(combustor, f"{key}@{i}") for i in range(ring.count)}
            found |= {name: value for name, value in each.items() if value is not None}
    return {key: value for key, value in found.items() if not combustor.ignores(key)}


def value_of(combustor: Combustor, key: str) -> float | None:
    """The value of a dotted key, or None if that is not set or is no number."""
    bare, _, sector = key.partition("@")
    node: Any = combustor.settings
    for step in bare.split("."):
        entries = dict(_entries(node))
        if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            entries.setdefault(step, node[int(step)])
        node = entries.get(step)
    if combustor.case.ring and sector.isdecimal() and int(sector) < combustor.case.ring.count:
        node = combustor.case.ring.of_sector(int(sector)).get(bare, node)
    return float(node) if type(node) in (int, float) else None


def _entries(node: Any) -> Iterator[tuple[str, Any]]:
    """The items of a list go by their names, where they have them."""
    if isinstance(node, Mapping):
        yield from node.items()
    elif isinstance(node, list):
        for position, item in enumerate(node):
            yield (isinstance(item, Mapping) and item.get("name")) or str(position), item


def _numbers(node: Any, key: str = "") -> Iterator[tuple[str, float]]:
    is_data = isinstance(node, list) and len(node) > _LONGEST_LIST and type(node[0]) is float
    if type(node) is float:
        yield key, node
    elif not is_data:
        for name, item in _entries(node):
            yield from _numbers(item, f"{key}.{name}".lstrip("."))
