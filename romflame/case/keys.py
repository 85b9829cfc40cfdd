"""The units of the numeric keys of a case."""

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


def unit_of(key: str) -> str | None:
    """The SI unit of a dotted key, if its last word tells."""
    last = key.partition("@")[0].rpartition(".")[2]
    return next((unit for unit, names in _UNITS.items() if last in names), None)


def labelled(key: str) -> str:
    """A key with its unit, for the axis of a figure."""
    return key if unit_of(key) in (None, "1") else f"{key} ({unit_of(key)})"
