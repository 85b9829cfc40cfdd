"""`plugins`: what the installed plugins offer."""

from dataclasses import dataclass

from romflame.errors import InputError
from romflame.hooks import Registry, installed_registry


@dataclass(frozen=True)
class PluginList:
    offers: tuple[dict[str, str], ...]
    """The `kind`, `name`, `plugin` and `summary` of everything that can be used."""
    problems: tuple[str, ...]


def plugins(registry: Registry | None = None) -> PluginList:
    """Load everything that the plugins offer, and list it."""
    registry = registry or installed_registry()
    offers, problems = [], list(registry.problems)
    for catalogue in registry.catalogues.values():
        for name, offer in catalogue.offers.items():
            try:
                summary = (catalogue[name].__doc__ or "").strip().partition("\n")[0]
            except InputError as error:
                problems.append(str(error))
                continue
            entry = {"kind": catalogue.noun, "name": name, "plugin": offer.plugin}
            offers.append(entry | {"summary": summary})
    return PluginList(tuple(offers), tuple(problems))
