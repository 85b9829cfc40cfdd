"""The keys of a case file, as typed objects."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from romflame.acoustics.chain import Probe
from romflame.acoustics.ducts import AnyElement
from romflame.acoustics.ends import Inlet, Outlet
from romflame.acoustics.gas import Gas
from romflame.acoustics.rig import AnyAcoustics, Ducts
from romflame.case.reference import Reference
from romflame.case.uncertain import Uncertain
from romflame.errors import InputError, choices, located
from romflame.settings import (
    NonNegative,
    Overrides,
    Positive,
    Settings,
    given_keys,
    overridden,
    read_toml,
    validated,
)


class Start(Settings):
    """An oscillation that the run starts in, of this `amplitude` of u."""

    frequency: Positive
    amplitude: Positive
    q: tuple[tuple[float, float], ...] = ()
    """Its shape over several flames: the real and imaginary part of each q, to any scale."""


class RunSettings(Settings):
    duration: Positive | None = None
    """Simulated seconds. Without it, the run goes on until its verdict is settled."""
    max_duration: Positive = 30.0
    """The bound on a run without a duration."""
    max_frequency: Positive | None = None
    """Where plane waves end, in Hz; by default the lowest cut-on of the ducts."""
    tolerance: Annotated[float, Field(ge=1e-7, le=0.05)] = 0.0032
    """The relative error in frequency that the time step may cause where the flames act."""
    dt: Positive | None = None
    """The time step in s, in place of the one that `tolerance` gives."""
    kick: NonNegative = 0.01
    """The height of the pulse that starts the run: in q, or without a flame in u at the inlet."""
    start: Start | None = None
    noise: NonNegative = 0.0
    """The rms of white noise up to `max_frequency`, which enters where the kick does."""
    seed: Annotated[int, Field(ge=0)] = 0
    harmonics: Annotated[int, Field(ge=1, le=32)] = 5


class Case(Settings):
    gas: Gas = Gas()
    inlet: Inlet | None = None
    elements: tuple[AnyElement, ...] = ()
    outlet: Outlet | None = None
    probes: tuple[Probe, ...] = ()
    acoustics: AnyAcoustics = Ducts()
    flames: dict[str, Any] = Field(default_factory=dict)
    """Tables with a `type`, or flame objects. Only those in use are ever checked and loaded."""
    run: RunSettings = RunSettings()
    reference: Reference | None = None
    uncertain: tuple[Uncertain, ...] = ()
    source: Path | None = Field(default=None, exclude=True)
    """The file that it came from, which relative paths start at."""

    @property
    def folder(self) -> Path | None:
        return self.source.parent if self.source else None

    def updated(self, overrides: Overrides | None) -> Self:
        """A copy with new values, such as {"elements.plenum.length": 0.3}."""
        return self._from_table(given_keys(self), overrides) if overrides else self

    @classmethod
    def _from_table(cls, table: Mapping[str, Any], overrides: Overrides | None) -> Self:
        source = table.get("source")
        with located(source):
            for key in overrides or ():
                if (first := key.partition(".")[0]) not in cls.model_fields and "." in key:
                    tables = (name for name in cls.model_fields if name != "source")
                    raise InputError(
                        f"{key}: unknown key; {choices(first, tables)}. "
                        "The keys of an element start with elements.NAME"
                    )
            case = validated(cls, overridden(table, overrides), source.parent if source else None)
            # A misspelt name would start a new flame, which nothing uses and nothing checks.
            known = table.get("flames", {})
            for name, flame in case.flames.items():
                if name not in known and isinstance(flame, Mapping) and "type" not in flame:
                    raise InputError(f"flames: nothing is named {name!r}; {choices(name, known)}")
        return case


CaseLike = Case | Mapping[str, Any] | str | Path


def load_case(case: CaseLike, overrides: Overrides | None = None) -> Case:
    """A case from a TOML file, a dict of the same keys, or another case."""
    if isinstance(case, Case):
        return case.updated(overrides)
    if isinstance(case, Mapping):
        return Case._from_table(case, overrides)
    table = read_toml(Path(case))
    if table.keys() & {"records", "table", "trainer"}:
        raise InputError(f"{case}: expected a case file, found a training file")
    if "source" in table:
        raise InputError(f"{case}: source: unknown key")
    return Case._from_table(table | {"source": Path(case).absolute()}, overrides)
