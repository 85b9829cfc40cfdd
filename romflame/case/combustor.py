"""A case with everything loaded: what the solvers work on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from romflame.acoustics.assembly import assemble
from romflame.acoustics.ends import Outlet
from romflame.acoustics.model import Acoustics
from romflame.case.load import CaseLoader, FlameLike
from romflame.case.reference import Reference
from romflame.case.schema import Case, CaseLike, load_case
from romflame.errors import InputError, choices, located
from romflame.flame.history import HistoryFlame
from romflame.flame.interface import FlameModel
from romflame.flame.traits import Traits
from romflame.hooks import Registry
from romflame.provenance import Provenance
from romflame.settings import Overrides

FlameChoice = FlameLike | Sequence[str] | None
"""A flame for every flame element, or "ELEMENT=NAME" for one of them, or several such strings."""

_RESERVED = {
    "u",
    "q",
    "time",
    "envelope",
    "harmonics",
    "harmonic",
    "signal",
    "flame",
    "state",
    "describing",
}


@dataclass(frozen=True, eq=False)
class Combustor:
    """Acoustics and a model for each flame. It holds no open file, and can be pickled."""

    case: Case
    acoustics: Acoustics
    flames: tuple[FlameModel, ...]
    provenance: Provenance
    warnings: tuple[str, ...] = ()
    reference: Reference | None = None
    """That of the case, with what its record shows filled in."""
    with_entropy: Acoustics | None = None
    """The acoustics if all entropy reached a choked outlet, where the case leaves that open."""
    flames_loaded: tuple[str, ...] = ()
    """The names of the flames in use, and of their members."""

    def with_flames(self, flames: Sequence[FlameModel]) -> Self:
        limit = self.acoustics.max_frequency
        # A model that serves several flames stays one object, so that it is prepared once.
        prepared = {id(model): model.within(limit) for model in flames}
        return replace(self, flames=tuple(prepared[id(model)] for model in flames))

    def running(self, **settings: object) -> Self:
        """With other values in `[run]`."""
        run = self.case.run.model_copy(update=settings)
        return replace(self, case=self.case.model_copy(update={"run": run}))

    def undisturbed(self) -> Self:
        """Without noise, and with the loudspeakers off."""
        tones = [replace(t, amplitude=0.0, start=0.0, stop=None) for t in self.acoustics.tones]
        quiet = replace(self.acoustics, tones=tuple(tones))
        return replace(self.running(noise=0.0), acoustics=quiet)

    def ignores(self, key: str) -> bool:
        """Whether a dotted key is of a flame that is not in use."""
        table, name, *_ = (*key.split("."), "")
        return table == "flames" and name not in ("", *self.flames_loaded)

    @property
    def disturbed(self) -> bool:
        return bool(self.case.run.noise or any(tone.amplitude for tone in self.acoustics.tones))

    @property
    def linear(self) -> bool:
        return all(model.traits.linear for model in self.flames)

    @property
    def all_warnings(self) -> list[str]:
        """What the plugins, the acoustics and the flame models have to say."""
        of_flames = [
            f"{port.model}: {text}"
            for port, model in zip(self.acoustics.flames, self.flames, strict=True)
            for text in (*model.traits.caveats, *model.traits.warnings)
        ]
        return list(dict.fromkeys([*self.warnings, *self.acoustics.warnings, *of_flames]))


def load_combustor(
    case: CaseLike | Combustor,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    registry: Registry | None = None,
) -> Combustor:
    """Load a case once, to hand it to several commands."""
    if isinstance(case, Combustor):
        if flame is not None or overrides:
            raise InputError("a loaded combustor takes no flame or overrides; give them the case")
        return case
    combustor = build_combustor(CaseLoader(load_case(case, overrides), registry), flame)
    idle = [
        f"{key} has no effect, since that flame is not in use; choose it with --flame."
        for key in overrides or ()
        if combustor.ignores(key)
    ]
    return replace(combustor, warnings=(*combustor.warnings, *idle))


def build_combustor(loader: CaseLoader, flame: FlameChoice = None) -> Combustor:
    case = loader.case
    with located(case.source):
        acoustics = _assembled(loader, case.outlet)
        with_entropy = None
        if _leaves_entropy_open(case) and case.outlet:
            with_entropy = _assembled(loader, case.outlet.model_copy(update={"entropy": 1.0}))
        if taken := _RESERVED.intersection(sensor.name for sensor in acoustics.sensors):
            raise InputError(f"probes: results use the name {taken.pop()!r}; choose another")
        chosen = _chosen({port.name: port.model for port in acoustics.flames}, flame)
        if case.acoustics.flame_response and not getattr(case.acoustics, "cold", False):
            distinct = {id(choice): choice for choice in chosen.values()}
            loaded = {key: loader.flame(choice) for key, choice in distinct.items()}
            models = [loaded[id(choice)] for choice in chosen.values()]
        else:
            chosen, models = dict.fromkeys(chosen, "none"), [silent_flame()] * len(chosen)
        reference = _resolved(case.reference, acoustics, loader)
    names = [choice if isinstance(choice, str) else "given" for choice in chosen.values()]
    ports = [replace(port, model=name) for port, name in zip(acoustics.flames, names, strict=True)]
    provenance = loader.provenance().with_settings(flames_in_use={p.name: p.model for p in ports})
    acoustics = replace(acoustics, flames=tuple(ports))
    problems = tuple(loader.registry.problems)
    loaded_names = loader.flames_loaded
    return Combustor(
        case, acoustics, (), provenance, problems, reference, with_entropy, loaded_names
    ).with_flames(models)


def _assembled(loader: CaseLoader, outlet: Outlet | None) -> Acoustics:
    case = loader.case
    tables = case.acoustics, case.gas, case.inlet, case.elements, outlet, case.probes
    return assemble(*tables, case.run.max_frequency, loader.read)


def _leaves_entropy_open(case: Case) -> bool:
    if not (case.inlet and case.outlet and case.outlet.reflection == "choked"):
        return False
    return "entropy" not in case.outlet.model_fields_set and bool(
        case.inlet.velocity or case.inlet.mach
    )


def _resolved(
    reference: Reference | None, acoustics: Acoustics, loader: CaseLoader
) -> Reference | None:
    if reference is None:
        return None
    known = ["u", "q"] * bool(acoustics.flames) + [sensor.name for sensor in acoustics.sensors]
    known += [f"{port.name}.{signal}" for port in acoustics.flames[1:] for signal in "uq"]
    if reference.probe not in (None, *known):
        raise InputError(
            f"reference.probe: found {reference.probe!r}; {choices(reference.probe or '', known)}"
        )
    with located("reference.record"):
        return (
            reference.filled_from(loader.signal(reference.record))
            if reference.record
            else reference
        )


def _chosen(models: dict[str, FlameLike], flame: FlameChoice) -> dict[str, FlameLike]:
    """The flame of each element, by the element's name."""
    if flame is None:
        return models
    several: Sequence[FlameLike] = (
        flame if isinstance(flame, Sequence) and not isinstance(flame, str) else [flame]
    )
    for choice in several:
        if not models:
            raise InputError("a flame was chosen, but the case has no flame element")
        if not isinstance(choice, str) or "=" not in choice:
            models = dict.fromkeys(models, choice)
            continue
        element, _, name = choice.partition("=")
        if element not in models:
            raise InputError(f"no flame element is named {element!r}; {choices(element, models)}")
        models[element] = name
    return models


def silent_flame() -> FlameModel:
    return HistoryFlame.fir(np.zeros(1), dt=1e-9).declaring(Traits(0, from_physics=True))
