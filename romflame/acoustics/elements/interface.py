"""The contract of an acoustic element, and how a table of keys becomes one."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import pi
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    InstanceOf,
    SerializeAsAny,
    ValidationInfo,
    model_validator,
)

from romflame.acoustics.elements import BUILT_IN
from romflame.acoustics.elements.site import Place, Site
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section
from romflame.acoustics.probes import Point
from romflame.acoustics.rig import Name, WallLoss
from romflame.errors import InputError, located
from romflame.settings import Positive, Settings, validated


class Element(Settings, ABC):
    """One item of `[[elements]]`. The fields of a subclass are its keys.

    A combustor is built in two steps. First `mean_flow` carries the mean flow through every
    element. Then `equations` relates the fluctuations after each element to those before it.
    Those equations serve `run`, `modes` and `cycles` alike.
    """

    from_plugin: ClassVar[bool] = True
    """An override keeps the class as the table's `type`, since it may not be registered."""

    type: str = "element"
    """The name that it is registered under."""
    name: Name | None = None
    """What overrides, probes and results call it; by default its type and its position."""

    @property
    def inlet_area(self) -> float | None:
        """The area in m² at its upstream end, if the element has a length."""
        return None

    @property
    def extent(self) -> float:
        """The length in m that it takes up along its line."""
        return 0.0

    @property
    def points(self) -> Mapping[str, Point]:
        """The places in ducts that it reads, by the key that names each."""
        return {}

    def mean_flow(self, before: Flow, place: Place) -> Flow:
        """Return the mean flow that leaves the element. By default it passes unchanged.

        Parameters
        ----------
        before
            The mean flow that arrives.
        place
            Where the element stands.
        """
        return before

    @abstractmethod
    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        """Add the element's equations to `site.builder`, and return the section that leaves it.

        It must `require` as many equations as it makes `unknown`s.

        Parameters
        ----------
        before
            The mean flow and the fluctuations that arrive.
        after
            What `mean_flow` returned.
        site
            Where the element stands, with the system under construction.
        """


def area_of(radius: float | None, area: float | None, prefix: str = "") -> float:
    if (radius is None) == (area is None):
        found = "neither" if area is None else "both"
        raise ValueError(f"expected one of {prefix}radius and {prefix}area, found {found}")
    size = area or pi * (radius or 0) * (radius or 0)
    if not 1e-18 < size < 1e12:
        key, value = ("area", area) if area else ("radius", radius)
        raise ValueError(
            f"expected the {prefix}{key} of a real passage, in SI units, found {value:g}"
        )
    return size


class Bore(Element):
    """An element with a passage, given by its `radius` or its `area`."""

    radius: Positive | None = None
    """In m."""
    area: Positive | None = None
    """In m²."""
    wall_loss: WallLoss | None = None
    """In place of `acoustics.wall_loss`."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        area_of(self.radius, self.area)
        return self

    @property
    def bore(self) -> float:
        """The area of the passage in m², however it was given."""
        return area_of(self.radius, self.area)


class PluginTable(Settings):
    """The keys of an element whose type only a registry of plugins can look up."""

    model_config = ConfigDict(extra="allow")

    type: str
    name: Name | None = None

    def resolved(self, kinds: Any, folder: Path | None, key: str) -> Element:
        with located(f"{key}.type"):
            kind = kinds.require(self.type)
            if not (isinstance(kind, type) and issubclass(kind, Element)):
                raise InputError(f"expected a subclass of romflame.acoustics.Element, found {kind}")
        return validated(kind, dict(self), folder, key)


def _typed(table: Any, info: ValidationInfo) -> Any:
    if isinstance(table, Element | PluginTable):
        return table
    if not isinstance(table, Mapping):
        raise ValueError("expected a table")
    if "type" not in table:
        raise ValueError("the key 'type' is required, and was not found")
    keys, kind = dict(table), table["type"]
    if isinstance(kind, type) and issubclass(kind, Element):
        del keys["type"]
    elif isinstance(kind, str) and kind in BUILT_IN:
        kind = pkgutil.resolve_name(BUILT_IN[kind])
    else:
        kind = PluginTable
    return kind.model_validate(keys, context=info.context)


AnyElement = Annotated[
    SerializeAsAny[InstanceOf[Settings]],
    BeforeValidator(_typed),
]
"""An `Element`, or the `PluginTable` that becomes one when the combustor is built."""
