"""The keys of a case file, as typed objects."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from romflame.acoustics.elements.boundary import Inlet, Outlet
from romflame.acoustics.elements.interface import AnyElement
from romflame.acoustics.gas import Gas
from romflame.acoustics.graph import Branch
from romflame.acoustics.probes import Probe
from romflame.acoustics.rig import AnyAcoustics, Ducts
from romflame.case.ramp import Ramp
from romflame.case.reference import Reference
from romflame.case.ring import Ring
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
    """An oscillation that a run starts in, to trigger a limit cycle."""

    frequency: Positive
    """In Hz."""
    amplitude: Positive
    """The peak value of u at the loudest flame."""
    q: tuple[tuple[float, float], ...] = ()
    """Its shape over several flames: the real and imaginary part of each q, to any scale."""
    order: int = 0
    """Its shape around a ring, in place of `q`: a wave of this azimuthal order, which spins towards
    rising sector numbers if the order is positive."""


class RunSettings(Settings):
    """The `[run]` table: how long and how finely a combustor is stepped, and what disturbs it."""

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
    """An oscillation to start in; by default the run starts at rest."""
    ramps: tuple[Ramp, ...] = ()
    """What changes during the run. The verdict is on the combustor as they leave it."""
    noise: NonNegative = 0.0
    """The rms of white noise up to `max_frequency`, which enters where the kick does."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Of the kick, the noise and uncertain values."""
    harmonics: Annotated[int, Field(ge=1, le=32)] = 5
    """How many are reported, the fundamental included."""


class Case(Settings):
    """A combustor, its flame models and how to run it. The fields are the tables of a case file."""

    gas: Gas = Gas()
    """The gas at the inlet."""
    inlet: Inlet | None = None
    """The mean flow, and the reflection at the start of the main line."""
    elements: tuple[AnyElement, ...] = ()
    """The main line, from the inlet to the outlet."""
    outlet: Outlet | None = None
    """The reflection at its end."""
    branches: tuple[Branch, ...] = ()
    """Further lines, which start at junctions."""
    ring: Ring | None = None
    """Repeats all of these, as the sectors of a ring."""
    probes: tuple[Probe, ...] = ()
    """Where pressure or velocity is recorded."""
    acoustics: AnyAcoustics = Ducts()
    """The kind of acoustics, and the switches that hold throughout."""
    flames: dict[str, Any] = Field(default_factory=dict)
    """Tables with a `type`, or flame objects. Only those in use are ever checked and loaded."""
    run: RunSettings = RunSettings()
    """How it is stepped through time."""
    reference: Reference | None = None
    """A measurement to hold the prediction to."""
    uncertain: tuple[Uncertain, ...] = ()
    """Values that are known only as a distribution."""
    source: Path | None = Field(default=None, exclude=True)
    """The file that it came from, which relative paths start at."""

    @property
    def folder(self) -> Path | None:
        """Where its relative paths start; None for the working directory."""
        return self.source.parent if self.source else None

    def updated(self, overrides: Overrides | None) -> Self:
        """Return a copy with new values, such as {"elements.plenum.length": 0.3}.

        In a ring, a key such as "flames.delay.n@3" sets the value of one sector alone.
        """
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
            case = validated(cls, _overridden(table, overrides), source.parent if source else None)
            # A misspelt name would start a new flame, which nothing uses and nothing checks.
            known = table.get("flames", {})
            for name, flame in case.flames.items():
                if name not in known and isinstance(flame, Mapping) and "type" not in flame:
                    raise InputError(f"flames: nothing is named {name!r}; {choices(name, known)}")
        return case


def _overridden(table: Mapping[str, Any], overrides: Overrides | None) -> dict[str, Any]:
    """Keys that are of single sectors go into `ring.values`, dots and all."""
    of_sectors = {
        key.removeprefix("ring.values."): overridden({}, {"value": value})["value"]
        for key, value in (overrides or {}).items()
        if key.startswith("ring.values.") or key.rpartition("@")[2].isdecimal()
    }
    others = {
        key: value
        for key, value in (overrides or {}).items()
        if not (key.startswith("ring.values.") or key in of_sectors)
    }
    result = overridden(table, others)
    if result.get("ring") is None:
        for key in of_sectors:
            raise InputError(f"{key}: expected a [ring] for the value of a sector, found none")
        return result
    ring = validated(Ring, result["ring"], key="ring")
    for key in others.keys() & ring.values.keys():
        raise InputError(
            f"{key}: ring.values overrules this in every sector; set ring.values.{key} to a list, "
            f"or {key}@0 for one sector"
        )
    if of_sectors:
        ring = validated(
            Ring, {"count": ring.count, "values": ring.values | of_sectors}, key="ring"
        )
    return result | {"ring": ring}


CaseLike = Case | Mapping[str, Any] | str | Path


def load_case(case: CaseLike, overrides: Overrides | None = None) -> Case:
    """Read and check a case, without loading its flames or data files.

    Parameters
    ----------
    case
        The path of a TOML file, a dict of the same keys, or another case.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    """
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
