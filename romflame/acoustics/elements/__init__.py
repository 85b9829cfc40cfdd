"""The elements of a combustor. Each is written once, as its mean flow and its equations."""

BUILT_IN = {
    name: f"{__name__}.{target}"
    for name, target in {
        "duct": "duct:Duct",
        "cone": "duct:Cone",
        "flame": "heat:Flame",
        "heat": "heat:Heat",
        "junction": "junction:Junction",
        "orifice": "damper:Orifice",
        "two_port": "two_port:TwoPort",
        "helmholtz": "damper:Helmholtz",
        "quarter_wave": "damper:QuarterWave",
        "loudspeaker": "source:Loudspeaker",
    }.items()
}
"""What romflame itself offers through the hook `romflame_elements`, by `type`."""


def __getattr__(name: str) -> type:
    """Forwards the names that romflame/__init__.pyi still takes from here."""
    import pkgutil

    if name.lower() not in BUILT_IN or name.islower():
        raise AttributeError(name)
    return pkgutil.resolve_name(BUILT_IN[name.lower()])  # type: ignore[no-any-return]
