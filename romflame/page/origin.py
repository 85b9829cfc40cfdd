"""A result's provenance, as a page lists it. A page gets sent on, so it names no folder."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from romflame.provenance import Provenance

_LONGEST_VALUE = 160


def input_files(provenance: Provenance) -> list[tuple[str, str]]:
    """The name and the hash of each. Namesakes are told apart by the folder that holds them."""
    paths = [Path(name) for name in provenance.files]
    counts = Counter(path.name for path in paths)
    names = ["/".join(path.parts[-2 if counts[path.name] > 1 else -1 :]) for path in paths]
    return list(zip(names, provenance.files.values(), strict=True))


def settings(provenance: Provenance) -> list[tuple[str, str]]:
    """Each table of the settings under its dotted name, with its own keys on one line."""
    return [(name, _pairs(keys)) for name, keys in _sections("", provenance.settings)]


def _sections(name: str, table: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    own, inner = {}, list[tuple[str, Mapping[str, Any]]]()
    for key, value in table.items():
        if isinstance(value, Mapping):
            inner.append((key, value))
        elif isinstance(value, list) and all(isinstance(each, Mapping) for each in value):
            inner += [(f"{key}.{each.get('name') or i}", each) for i, each in enumerate(value)]
        elif value is not None:
            own[key] = value
    if own:
        yield name, own
    for key, value in inner:
        yield from _sections(f"{name}.{key}".removeprefix("."), value)


def _pairs(table: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {_text(value)}" for key, value in table.items())


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        text = f"{{{_pairs(value)}}}"
    elif isinstance(value, list | tuple):
        text = f"[{', '.join(map(_text, value[:_LONGEST_VALUE]))}]"
    elif isinstance(value, str | Path) and Path(value).is_absolute():
        text = f"…/{Path(value).name}"
    else:
        text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
