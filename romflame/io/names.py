"""Which of a file's names a user means."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from romflame.io.units import split_unit

# Slashes inside brackets, as in "flame/u [m/s]", do not separate groups.
_GROUP = re.compile(r"(.*)/(?![^\[(]*[\])])(.+)", re.DOTALL)
_LISTED = 40


@dataclass(frozen=True)
class Name:
    """A name as written, and its parts: "flame/u [m/s]" is `u` in the group `flame`."""

    written: str
    group: str
    bare: str
    unit: str | None

    @classmethod
    def parse(cls, written: str, nested: bool) -> "Name":
        match = _GROUP.fullmatch(written) if nested else None
        group, leaf = match.groups() if match else ("", written)
        return cls(written, group, *split_unit(leaf))

    @property
    def stem(self) -> str:
        return joined(self.group, self.bare)


def joined(group: str, name: str) -> str:
    return f"{group}/{name}" if group else name


def folded(name: str) -> str:
    """A name without letter case, and with one kind of blank between its words."""
    return re.sub(r"(?:[\s_]|(?<=\w)-)+", " ", name.casefold()).strip()


def matching(key: str, names: Iterable[Name], nested: bool) -> list[str]:
    """The names that fit `key` best: whole paths before their ends, exact case before any."""
    names = list(names)
    key = key.strip().removeprefix("/") if nested else key.strip()
    asked = Name.parse(key, nested)
    fits: list[Callable[[str, str], bool]] = [str.__eq__]
    if nested:
        fits.append(lambda name, end: name.endswith(f"/{end}"))
    # A key with a unit must not pick up numbers that are written in another one.
    compatible = [name for name in names if not asked.unit or name.unit in (None, asked.unit)]
    for fit in fits:
        for form in (str.strip, folded):
            whole, stem = form(key), form(asked.stem)
            found = (
                [name for name in names if fit(form(name.written), whole)]
                or [name for name in names if fit(form(name.stem), whole)]
                or [name for name in compatible if fit(form(name.stem), stem)]
            )
            if found:
                return [name.written for name in found]
    return []


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(f"{name!r:.80}" for name in names[:_LISTED]) + more or "none"
