"""A case with everything loaded: what the solvers work on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from romflame.acoustics.model import Acoustics, FlamePort
from romflame.case.load import CaseLoader, FlameLike
from romflame.case.reference import Reference
from romflame.case.schema import Case, CaseLike, load_case
from romflame.case.sectors import acoustic_tables, acoustics_of, leaves_entropy_open, sector_cases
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
    """A case with everything loaded, as `load_combustor` returns it.

    Every command takes one in place of a case. It holds no open file, and can be pickled.
    """

    case: Case
    """What it was built from."""
    acoustics: Acoustics
    """Its linear equations, and the ports at which nonlinear blocks plug in."""
    flames: tuple[FlameModel, ...]
    """The model at each flame."""
    settings: dict[str, Any]
    """The keys of the case and of the flames in use, with every default filled in."""
    files: dict[str, str]
    """The SHA-256 of each file that it was built from."""
    warnings: tuple[str, ...] = ()
    """About its plugins and overrides."""
    reference: Reference | None = None
    """That of the case, with what its record shows filled in."""
    with_entropy: Acoustics | None = None
    """The acoustics if all entropy reached a choked outlet, where the case leaves that open."""
    flames_loaded: tuple[str, ...] = ()
    """The names of the flames in use, and of their members."""

    @property
    def models(self) -> tuple[FlameModel, ...]:
        """The model at every port: the flames', and then those of dampers and controllers."""
        return (*self.flames, *(port.law for port in self.acoustics.devices))

    @property
    def provenance(self) -> Provenance:
        """What a result records of it."""
        return Provenance(settings=self.settings, files=self.files)

    def with_flames(self, flames: Sequence[FlameModel]) -> Self:
        """Return the same combustor with these models, one for each flame."""
        # A model that serves several flames stays one object, so that it is prepared once.
        keys = [
            (id(m), port.velocity) for m, port in zip(flames, self.acoustics.flames, strict=True)
        ]
        limit = self.acoustics.max_frequency
        prepared = {
            key: (model.at_velocity(key[1]) if key[1] else model).within(limit)
            for key, model in dict(zip(keys, flames, strict=True)).items()
        }
        return replace(self, flames=tuple(prepared[key] for key in keys))

    def running(self, **settings: object) -> Self:
        """Return the same combustor with other values in `[run]`."""
        run = self.case.run.model_copy(update=settings)
        return replace(self, case=self.case.model_copy(update={"run": run}))

    def undisturbed(self) -> Self:
        """Return it without noise and tones, and as its ramps leave it."""
        tones = [replace(t, amplitude=0.0, start=0.0, stop=None) for t in self.acoustics.tones]
        quiet = replace(self.acoustics, tones=tuple(tones))
        return replace(self.running(noise=0.0, ramps=()), acoustics=quiet)

    def ignores(self, key: str) -> bool:
        """Return whether a dotted key is of a flame that is not in use."""
        table, name, *_ = (*key.partition("@")[0].split("."), "")
        return table == "flames" and name not in ("", *self.flames_loaded)

    @property
    def disturbed(self) -> bool:
        """Whether noise or a tone acts on it."""
        return bool(self.case.run.noise or any(tone.amplitude for tone in self.acoustics.tones))

    @property
    def linear(self) -> bool:
        """Whether nothing in it depends on the amplitude."""
        return all(model.traits.linear for model in self.models)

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
    """Load a case once, to hand it to several commands.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, or a `Case`.
    flame
        A flame for every flame element, in place of the case's own: a name in `[flames]`, a table
        with a `type`, or a model. "ELEMENT=NAME" swaps one, and a list of such strings several.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    registry
        The plugins to use; by default those that are installed.
    """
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


def build_combustor(
    loader: CaseLoader, flame: FlameChoice = None, like: Combustor | None = None
) -> Combustor:
    """`like` is an earlier combustor with the same `flame`. Its acoustics are kept if they fit."""
    case = loader.case
    with located(case.source):
        if like and acoustic_tables(like.case) == acoustic_tables(case):
            acoustics, with_entropy = like.acoustics, like.with_entropy
            loader.uses(*map(Path, like.files))
        else:
            acoustics = acoustics_of(loader)
            with_entropy = acoustics_of(loader, True) if leaves_entropy_open(case) else None
        if taken := _RESERVED.intersection(sensor.name for sensor in acoustics.sensors):
            raise InputError(f"probes: results use the name {taken.pop()!r}; choose another")
        chosen, loaders = _chosen(acoustics.flames, flame), _sector_loaders(loader)
        if case.acoustics.flame_response and not getattr(case.acoustics, "cold", False):
            models = _loaded(chosen, [loaders[port.sector] for port in acoustics.flames])
        else:
            chosen, models = ["none"] * len(chosen), [silent_flame()] * len(chosen)
        reference = _resolved(case.reference, acoustics, loader)
    names = [choice if isinstance(choice, str) else "given" for choice in chosen]
    if names != [port.model for port in acoustics.flames]:
        each = zip(acoustics.flames, names, strict=True)
        acoustics = replace(acoustics, flames=tuple(replace(p, model=name) for p, name in each))
    in_use = {port.name: port.model for port in acoustics.flames}
    loaded = tuple(dict.fromkeys(name for each in loaders for name in each.flames_loaded))
    # The lists in ring.values say how the other sectors' flames differ from the first's.
    of_flames = {"flames": loaders[0].flame_settings, "flames_in_use": in_use}
    sources = loader.settings | of_flames, loader.files
    problems = tuple(loader.registry.problems)
    bare = Combustor(case, acoustics, (), *sources, problems, reference, with_entropy, loaded)
    return bare.with_flames(models)


class _SectorLoader(CaseLoader):
    """For a sector with flames of its own, whose files count among those of the whole ring."""

    def __init__(self, case: Case, whole: CaseLoader) -> None:
        super().__init__(case, whole.registry)
        self._whole = whole

    def uses(self, *paths: Path) -> None:
        self._whole.uses(*paths)


def _sector_loaders(loader: CaseLoader) -> list[CaseLoader]:
    cases = sector_cases(loader.case, flames=True)
    made = {id(case): _SectorLoader(case, loader) for case in cases if case is not loader.case}
    return [made.get(id(case), loader) for case in cases]


def _loaded(chosen: list[FlameLike], loaders: list[CaseLoader]) -> list[FlameModel]:
    keys = [(id(loader), id(choice)) for loader, choice in zip(loaders, chosen, strict=True)]
    distinct = dict(zip(keys, zip(loaders, chosen, strict=True), strict=True))
    models = {key: loader.flame(choice) for key, (loader, choice) in distinct.items()}
    return [models[key] for key in keys]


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


def _chosen(ports: Sequence[FlamePort], flame: FlameChoice) -> list[FlameLike]:
    """The flame at each port. A further term of a flame is swapped only by its name."""
    models: list[FlameLike] = [port.model for port in ports]
    if flame is None:
        return models
    several: Sequence[FlameLike] = (
        flame if isinstance(flame, Sequence) and not isinstance(flame, str) else [flame]
    )
    for choice in several:
        if not models:
            raise InputError("a flame was chosen, but the case has no flame element")
        swapped = [not port.term for port in ports]
        if isinstance(choice, str) and "=" in choice:
            element, _, choice = choice.partition("=")
            if not any(swapped := [element in port.names for port in ports]):
                known = choices(element, dict.fromkeys(port.names[-1] for port in ports))
                raise InputError(f"no flame element is named {element!r}; {known}")
        models = [choice if swap else own for swap, own in zip(swapped, models, strict=True)]
    return models


def silent_flame() -> FlameModel:
    return HistoryFlame.fir(np.zeros(1), dt=1e-9).declaring(Traits(0, from_physics=True))
