"""What `force --budget` takes from a case: a flame to drive, a rig, and a model to improve."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from romflame.case.combustor import build_combustor, silent_flame
from romflame.case.load import CaseLoader, FlameLike, resolve_flame
from romflame.case.schema import Case, CaseLike, load_case
from romflame.commands.force.focus import Resonances
from romflame.flame.interface import FlameModel, FlameSettings
from romflame.hooks import Registry
from romflame.provenance import Provenance
from romflame.settings import Overrides


@dataclass(frozen=True, eq=False)
class Campaign:
    flame: FlameModel | None
    """What stands in for CFD."""
    name: str
    provenance: Provenance
    rig: Resonances | None = None
    model: FlameModel | None = None
    """What is known of the flame already."""

    @classmethod
    def of(
        cls,
        case: CaseLike | FlameLike | None,
        flame: str | None,
        model: FlameLike | Path | None,
        overrides: Overrides | None,
        registry: Registry | None,
    ) -> "Campaign":
        """A rig's own flame is the model if it has limits, as networks and tables do. It is then
        driven only if it is named: its own answers could teach it nothing."""
        rig, driven, name, provenance = _rig(case, overrides, registry), None, "", Provenance()
        if rig:
            provenance = rig.combustor.provenance
        if case is not None and (flame or not rig or rig.combustor.case.flames):
            driven, name, provenance = resolve_flame(case, flame, overrides, registry)
        known = driven if rig and driven and driven.traits.has_limits else None
        if known and not flame:
            driven = None
        if model is not None:
            named = isinstance(model, str) and Path(model).suffix.lower() != ".onnx" and case
            known, _, origin = (
                resolve_flame(named, str(model), overrides, registry)
                if named
                else resolve_flame(model, registry=registry)
            )
            provenance = provenance.model_copy(update={"files": provenance.files | origin.files})
        return cls(driven, name, provenance, rig, known)

    @property
    def stream(self) -> int:
        """Joins the seed, so that the next run never repeats one that the model has seen."""
        members = self.model.members if self.model else ()
        return zlib.crc32(repr([each.traits.trained_on for each in members[:1]]).encode())


def _rig(
    case: CaseLike | FlameLike | None, overrides: Overrides | None, registry: Registry | None
) -> Resonances | None:
    """The acoustics alone, so that no flame model needs to exist yet."""
    if case is None or isinstance(case, FlameModel | FlameSettings):
        return None
    if isinstance(case, str | Path) and Path(case).suffix.lower() == ".onnx":
        return None
    if not isinstance(case, str | Path | Case) and "type" in case:
        return None
    loaded = load_case(case, overrides)
    if not (getattr(loaded.acoustics, "inputs", None) or _has_flame_element(loaded)):
        return None
    return Resonances(build_combustor(CaseLoader(loaded, registry), silent_flame()))


def _has_flame_element(case: Case) -> bool:
    return any(hasattr(element, "model") for element in case.elements)
