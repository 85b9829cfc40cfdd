"""The plugin hooks, and the registry of what plugins offer.

A plugin is a module, named by an entry point in the group `romflame`, with functions marked
`@romflame.hookimpl`. Each returns a dict from a name to an object, or to a "module:attribute"
string that is imported only when the name is used. Hooks never run inside the time loop.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from romflame.acoustics.elements import BUILT_IN
from romflame.errors import InputError, choices

hookimpl = pluggy.HookimplMarker("romflame")
_hookspec = pluggy.HookspecMarker("romflame")

Offers = Mapping[str, Any] | None


class _Hooks:
    @_hookspec
    def romflame_elements(self) -> Offers:
        """Values of `type` in `[[elements]]`: subclasses of `romflame.acoustics.Element`."""

    @_hookspec
    def romflame_flame_types(self) -> Offers:
        """Values of `type` in `[flames.NAME]`: `FlameModel` dataclasses or `FlameSettings`."""

    @_hookspec
    def romflame_trainers(self) -> Offers:
        """Values of `trainer` in a training file with `[[records]]` of a flame."""

    @_hookspec
    def romflame_table_trainers(self) -> Offers:
        """Values of `trainer` in a training file with a `[table]`."""

    @_hookspec
    def romflame_readers(self) -> Offers:
        """File suffixes such as ".tdms", each with a `romflame.io.Reader`."""

    @_hookspec
    def romflame_exporters(self) -> Offers:
        """Top-level packages such as "torch", each with a function that `export` calls."""


class _BuiltInElements:
    @hookimpl
    def romflame_elements(self) -> Offers:
        return BUILT_IN


@dataclass(frozen=True)
class Offer:
    plugin: str
    target: Any


class Catalogue(Mapping[str, Any]):
    """Names of one kind, whose objects are imported when they are looked up."""

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.offers: dict[str, Offer] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.offers)

    def __len__(self) -> int:
        return len(self.offers)

    def __contains__(self, name: object) -> bool:
        return name in self.offers

    def __getitem__(self, name: str) -> Any:
        offer = self.offers[name]
        if not isinstance(offer.target, str):
            return offer.target
        try:
            return pkgutil.resolve_name(offer.target)
        except Exception as error:
            raise InputError(
                f"the {self.noun} {name!r} of the plugin {offer.plugin!r} cannot be loaded: "
                f"{type(error).__name__}: {error}"
            ) from error

    def require(self, name: object) -> Any:
        if not isinstance(name, str) or name not in self:
            raise InputError(f"no {self.noun} is named {name!r}; {choices(str(name), self)}")
        return self[name]


class Registry:
    """What a set of plugins offers. A broken plugin is noted in `problems`, and skipped.

    A new registry has the built-in acoustic elements alone; `installed` gives the usual one.
    """

    def __init__(self) -> None:
        self.elements = Catalogue("element type")
        self.flame_types = Catalogue("flame type")
        self.trainers = Catalogue("trainer")
        self.table_trainers = Catalogue("table trainer")
        self.readers = Catalogue("reader")
        self.exporters = Catalogue("exporter")
        self.problems: list[str] = []
        self.add("romflame:elements", _BuiltInElements())

    @property
    def catalogues(self) -> dict[str, Catalogue]:
        """The offers of each hook, by its name without "romflame_"."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Catalogue)}

    @classmethod
    def installed(cls) -> "Registry":
        """Return a new registry with every plugin that has an entry point."""
        registry = cls()
        # romflame's own come first, so that no installation changes what a built-in name means.
        points = sorted(
            ((f"{point.dist.name if point.dist else ''}:{point.name}", point)
             for point in entry_points(group="romflame")),
            key=lambda named: (not named[0].startswith("romflame:"), named[0]),
        )  # fmt: skip
        for name, point in points:
            registry.add(name, point.value)
        return registry

    def add(self, name: str, plugin: object) -> None:
        """Register a plugin.

        Parameters
        ----------
        name
            What messages and `romflame plugins` call it.
        plugin
            A module or an object with hooks, or the import path of one.
        """
        # A manager of its own, since pluggy stops at the first plugin that fails.
        manager = pluggy.PluginManager("romflame")
        manager.add_hookspecs(_Hooks)
        try:
            manager.register(pkgutil.resolve_name(plugin) if isinstance(plugin, str) else plugin)
            manager.check_pending()
            offered = [
                (catalogue, key, target)
                for kind, catalogue in self.catalogues.items()
                for offers in getattr(manager.hook, f"romflame_{kind}")()
                for key, target in offers.items()
            ]
        except (Exception, SystemExit) as error:
            self.problems.append(f"The plugin {name!r} is skipped: {type(error).__name__}: {error}")
            return
        for catalogue, key, target in offered:
            first = catalogue.offers.setdefault(key, Offer(name, target))
            if first.plugin != name:
                self.problems.append(
                    f"The {catalogue.noun} {key!r} of the plugin {name!r} is skipped: "
                    f"{first.plugin!r} has that name already."
                )


@cache
def installed_registry() -> Registry:
    return Registry.installed()
