"""From the descriptions in `[flames]` to flame models."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter

from romflame.case.schema import Case, CaseLike, load_case
from romflame.errors import InputError, choices, located
from romflame.flame.interface import FlameModel, FlameSettings
from romflame.hooks import Registry, installed_registry
from romflame.io import Channel, DataFile, Dataset, Signal, read_dataset, read_signal
from romflame.provenance import Provenance, file_hashes
from romflame.settings import Overrides, validated

FlameLike = str | Mapping[str, Any] | FlameModel | FlameSettings
"""The name of a flame of the case, a table with a `type`, or a flame object."""


class CaseLoader:
    """Loads what a case refers to, once each, and keeps account of the files it took."""

    def __init__(self, case: Case, registry: Registry | None = None) -> None:
        self.case = case
        self.registry = registry or installed_registry()
        self._files: list[Path] = [case.source] if case.source else []
        self._loaded: dict[str, FlameModel | None] = {}
        self._resolved: dict[str, Any] = {}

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
            return self._load(description, "")
        name = description
        if name not in self.case.flames:
            raise InputError(f"no flame is named {name!r}; {choices(name, self.case.flames)}")
        if name not in self._loaded:
            self._loaded[name] = None
            try:
                self._loaded[name] = self._load(self.case.flames[name], name)
            finally:
                if self._loaded[name] is None:
                    del self._loaded[name]
        model = self._loaded[name]
        if model is None:
            raise InputError(f"the flame {name!r} contains itself")
        return model

    def _load(self, description: object, name: str) -> FlameModel:
        key = f"flames.{name}" if name else ""
        resolved: dict[str, Any] = {"type": type(description).__name__}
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
        self._resolved.setdefault(name or "given", resolved)
        return description

    @property
    def flames_loaded(self) -> tuple[str, ...]:
        """Their names; an ensemble comes after its members."""
        return tuple(self._resolved)

    def provenance(self) -> Provenance:
        settings = self.case.model_dump(mode="json", exclude={"flames"}, exclude_none=True)
        settings["flames"] = dict(self._resolved)
        return Provenance(settings=settings, files=file_hashes(self._files))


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
    """The flame model of a case (its first in use, or the one named), or of a model file, or of
    a table such as {"type": "n_tau", "n": 1, "tau": 0.002}."""
    return resolve_flame(source, flame, overrides, registry)[0]


def flame_in(content: bytes) -> FlameModel:
    """The flame of a model file that is not yet written, as a case would load it."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(content)
        return load_flame(path)
