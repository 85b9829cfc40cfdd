"""From the descriptions in `[flames]` to flame models."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter

from romflame.case.schema import Case, CaseLike, load_case
from romflame.errors import InputError, choices, located
from romflame.flame.interface import FlameModel, FlameSettings
from romflame.flame.scaling import VelocityScaling
from romflame.hooks import Registry, installed_registry
from romflame.io import Channel, DataFile, Dataset, Signal, read_dataset, read_signal
from romflame.provenance import Provenance, file_hashes
from romflame.settings import Overrides, validated

FlameLike = str | Mapping[str, Any] | FlameModel | FlameSettings
"""The name of a flame of the case, a table with a `type`, or a flame object."""

_DEEPEST = 8
"""How many flames, such as ensembles, may stand one inside the other around a flame."""
_MOST_PARTS = 1000
"""How many flames one may be made of, counting each as often as it is used."""
_EXTREME = 1e30
"""No key of a flame is this large in SI units, or this much smaller than 1."""


class CaseLoader:
    """Loads what a case refers to, once each, and keeps account of the files it took."""

    def __init__(self, case: Case, registry: Registry | None = None) -> None:
        self.case = case
        self.registry = registry or installed_registry()
        self._files: list[Path] = [case.source] if case.source else []
        self._loaded: dict[str, FlameModel | None] = {}
        self._resolved: dict[str, Any] = {}
        self._part_counts: dict[str, int] = {}
        self._open_counts: list[int] = []  # the parts so far of each flame that is being loaded

    def uses(self, *paths: Path) -> None:
        self._files += paths

    def read(self, source: DataFile | Path) -> Dataset:
        dataset = read_dataset(source, self.registry.readers)
        self.uses(*dataset.files)
        return dataset

    def signal(self, channel: Channel) -> Signal:
        signal = read_signal(channel, self.registry.readers)
        self.uses(*signal.files)
        return signal

    def flame(self, description: FlameLike) -> FlameModel:
        if not isinstance(description, str):
            return self._counted(description, "")
        name = description
        if name not in self.case.flames:
            raise InputError(f"no flame is named {name!r}; {choices(name, self.case.flames)}")
        if name not in self._loaded:
            self._loaded[name] = None
            try:
                self._loaded[name] = self._counted(self.case.flames[name], name)
            finally:
                if self._loaded[name] is None:
                    del self._loaded[name]
        else:
            self._add_parts(self._part_counts.get(name, 0))
        model = self._loaded[name]
        if model is None:
            raise InputError(f"the flame {name!r} contains itself")
        return model

    def _counted(self, description: object, name: str) -> FlameModel:
        """Load a flame, unless its parts multiply beyond what could ever be run."""
        if len(self._open_counts) > _DEEPEST:
            raise InputError(
                f"expected ensembles nested at most {_DEEPEST} deep, found more; list their "
                "members in one ensemble"
            )
        self._open_counts.append(0)
        try:
            model = self._load(description, name)
        finally:
            count = self._open_counts.pop()
        self._part_counts[name] = max(count, len(model.members))
        self._add_parts(self._part_counts[name])
        return model

    def _add_parts(self, count: int) -> None:
        if self._open_counts:
            self._open_counts[-1] += count
            if self._open_counts[-1] > _MOST_PARTS:
                raise InputError(
                    f"expected at most {_MOST_PARTS} members, with those of nested ensembles, "
                    f"found {self._open_counts[-1]} or more"
                )

    def _load(self, description: object, name: str) -> FlameModel:
        key = f"flames.{name}" if name else ""
        resolved: dict[str, Any] = {"type": type(description).__name__}
        scaling = VelocityScaling()
        if isinstance(description, Mapping):
            keys = dict(description)
            if not name and any("." in str(each) for each in keys):
                raise InputError(f"expected a flame, found {keys!r:.80}; give that as `overrides`")
            with located(f"{key}.type".lstrip(".")):
                given = keys.pop("type", None)
                kind = (
                    given if isinstance(given, type) else self.registry.flame_types.require(given)
                )
            resolved["type"] = getattr(given, "__name__", given)
            _refuse_extremes(keys, key)
            shared = {each: keys.pop(each) for each in scaling.keys_left_by(kind) if each in keys}
            scaling = validated(VelocityScaling, shared, None, key)
            resolved |= scaling.model_dump(exclude_none=True)
            description = validated(kind, keys, self.case.folder, key)
            if is_dataclass(kind):
                resolved |= TypeAdapter(kind).dump_python(description, mode="json", fallback=repr)
        with located(key or None):
            if isinstance(description, FlameSettings):
                resolved |= description.model_dump(mode="json", fallback=repr)
                description = description.load(self)
            if not isinstance(description, FlameModel):
                raise InputError(
                    f"expected a table with a type or a flame model, found {description!r:.80}; "
                    "a function becomes one as romflame.HistoryFlame(function, dt, taps)"
                )
            model = scaling.applied_to(description)
        self._resolved.setdefault(name or "given", resolved)
        return model

    @property
    def flames_loaded(self) -> tuple[str, ...]:
        """Their names; an ensemble comes after its members."""
        return tuple(self._resolved)

    @property
    def flame_settings(self) -> dict[str, Any]:
        """The keys of each flame loaded so far, with their defaults."""
        return dict(self._resolved)

    @property
    def settings(self) -> dict[str, Any]:
        """The same for the whole case."""
        own = self.case.model_dump(mode="json", exclude={"flames"}, exclude_none=True)
        return own | {"flames": self.flame_settings}

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of each file used so far."""
        return file_hashes(self._files)

    def provenance(self) -> Provenance:
        return Provenance(settings=self.settings, files=self.files)


def _refuse_extremes(keys: Mapping[str, Any], table: str) -> None:
    """The squares and reciprocals of such numbers overflow, in any flame type."""
    for name, value in keys.items():
        size = abs(value) if isinstance(value, int | float) else 0
        if 0 < size < 1 / _EXTREME or _EXTREME < size < inf:
            raise InputError(
                f"{table}.{name}: expected a size between {1 / _EXTREME:g} and {_EXTREME:g}, "
                f"found {value!r:.30}".lstrip(".")
            )


def resolve_flame(
    source: CaseLike | FlameLike,
    flame: str | None = None,
    overrides: Overrides | None = None,
    registry: Registry | None = None,
) -> tuple[FlameModel, str, Provenance]:
    """One flame model, its name, and where it came from. See `load_flame`."""
    if isinstance(source, str | Path) and Path(source).suffix.lower() == ".onnx":
        source = {"type": "onnx", "path": source}
    if isinstance(source, FlameModel | FlameSettings) or (
        isinstance(source, Mapping) and "type" in source
    ):
        source = Case(flames={"given": source})
    loader = CaseLoader(load_case(source, overrides), registry)
    case = loader.case
    in_use = [element.model for element in case.elements if hasattr(element, "model")]
    in_use += getattr(case.acoustics, "inputs", [])
    with located(case.source):
        if not (flame or in_use or len(case.flames) == 1):
            raise InputError(f"choose a flame with --flame; {choices('', case.flames)}")
        model = loader.flame((flame or "").rpartition("=")[2] or [*in_use, *case.flames][0])
    return model, loader.flames_loaded[-1], loader.provenance()


def load_flame(
    source: CaseLike | FlameLike,
    flame: str | None = None,
    overrides: Overrides | None = None,
    registry: Registry | None = None,
) -> FlameModel:
    """Load one flame model, to drive it, to check it, or to hand it to several commands.

    Parameters
    ----------
    source
        A case, a model file (`.onnx`), a flame object, or a table such as
        `{"type": "n_tau", "n": 1, "tau": 0.002}`.
    flame
        The name of a flame of the case. By default it is the first one in use.
    overrides
        New values by dotted key, such as `{"flames.slit.radius": 0.002}`.
    registry
        The plugins that offer flame types. By default, those that are installed.

    Returns
    -------
    FlameModel
        The model, which maps u = u'/ū to q = Q'/Q̄.
    """
    return resolve_flame(source, flame, overrides, registry)[0]


def flame_in(content: bytes) -> FlameModel:
    """The flame of a model file that is not yet written, as a case would load it."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(content)
        return load_flame(path)
