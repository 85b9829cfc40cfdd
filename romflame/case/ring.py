"""`[ring]`: the case is one sector, repeated around an annular or can-annular combustor."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from romflame.errors import choices
from romflame.settings import Settings

MOST_SECTORS = 1000
_OF_A_SECTOR = ("gas", "inlet", "outlet", "elements", "branches", "probes", "flames")


class Ring(Settings):
    """The `[ring]` table. Branches with `next_sector` join each sector to the one after it."""

    count: Annotated[int, Field(ge=2, le=MOST_SECTORS)]
    """The number of sectors."""
    values: dict[str, Any] = Field(default_factory=dict)
    """What differs between them: a list with a value for each sector, by dotted key. A key that
    ends in @ and a number, counted from 0, gives the value of that sector alone."""

    @field_validator("values")
    @classmethod
    def _dotted(cls, values: dict[str, Any]) -> dict[str, Any]:
        return dict(_flattened(values))

    @model_validator(mode="after")
    def _fit_the_sectors(self) -> Self:
        for key, value in self.values.items():
            _, at, sector = key.partition("@")
            if (table := key.partition(".")[0]) not in _OF_A_SECTOR:
                known = choices(table, _OF_A_SECTOR)
                raise ValueError(f"values: {key} cannot differ between sectors; {known}")
            if at and not (sector.isdecimal() and int(sector) < self.count):
                raise ValueError(f"{key}: expected a sector from 0 to {self.count - 1} after @")
            if not (at or (isinstance(value, list | tuple) and len(value) == self.count)):
                found = len(value) if isinstance(value, list | tuple) else repr(value)
                raise ValueError(
                    f"values: expected {self.count} values of {key}, one for each sector, "
                    f"found {found}"
                )
        return self

    def of_sector(self, sector: int, folder: Path | None = None) -> dict[str, Any]:
        """Return the overrides that make the case this sector's. Paths start at `folder`."""
        listed = {key: value[sector] for key, value in self.values.items() if "@" not in key}
        each = ((*key.split("@"), value) for key, value in self.values.items() if "@" in key)
        own = listed | {key: value for key, number, value in each if int(number) == sector}
        return {key: _anchored(key, value, folder) for key, value in own.items()}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted key without quotes as nested tables."""
    for key, value in table.items():
        if isinstance(value, Mapping) and "@" not in key:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value.tolist() if hasattr(value, "tolist") else value


def _anchored(key: str, value: Any, folder: Path | None) -> Any:
    """An override's paths start at the working directory, but those from the file must not."""
    if isinstance(value, dict):
        return {name: _anchored(name, item, folder) for name, item in value.items()}
    if folder and type(value) is str and key.rpartition(".")[2] == "path":
        return value if value.startswith("~") else folder / value
    return value
