"""A case as the text of a case file, which can be saved in any folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from romflame.case.combustor import Combustor
from romflame.case.schema import Case
from romflame.io import Variable
from romflame.settings import given_keys


def stored_case(
    case: Case, combustor: Combustor, heading: str
) -> tuple[dict[str, Variable], list[str]]:
    """The file as an array for a result, with the `combustor`'s flames; or else a warning."""
    if (text := _case_text(case, combustor, heading)) is None:
        return {}, ["No case file is written, since a flame is a Python object. Use `overrides`."]
    return {"case": Variable(np.frombuffer(text.encode(), np.uint8), ("byte",))}, []


def _case_text(case: Case, combustor: Combustor, heading: str) -> str | None:
    import tomli_w

    table = _plain(case, case.folder or Path())
    table.pop("source", None)
    in_use = {port.names[-1]: port.model for port in reversed(combustor.acoustics.flames)}
    if "given" in in_use.values() and "given" not in case.flames:
        return None
    if "none" not in in_use.values():
        _choose_flames(table, in_use)
    try:
        return f"# {heading}\n\n{tomli_w.dumps(table)}"
    except TypeError:
        return None


def _choose_flames(table: dict[str, Any], in_use: dict[str, str]) -> None:
    if "inputs" in table.get("acoustics", {}):
        table["acoustics"]["inputs"] = list(reversed(in_use.values()))
    for line in (table, *table.get("branches", ())):
        for position, element in enumerate(line.get("elements", ())):
            unnamed = f"{line.get('name', '')}_flame{position}".lstrip("_")
            if element.get("type") == "flame":
                element["model"] = in_use.get(element.get("name", unnamed), element["model"])


def _plain(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, BaseModel):
        aliases = {name: field.alias for name, field in type(value).model_fields.items()}
        named = {"type": value.type} if hasattr(value, "type") else {}
        value = {aliases.get(name) or name: v for name, v in given_keys(value).items()} | named
    if isinstance(value, Mapping):
        return {name: _plain(v, folder, name) for name, v in value.items() if v is not None}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item, folder, key) for item in value]
    if isinstance(value, str | Path):
        # A flame's table is checked only when it is loaded, so its paths are still text. Text
        # from an override is of another type, and its paths start at the working directory.
        path = Path(folder if type(value) is str else "", Path(value).expanduser())
        is_path = isinstance(value, Path) or key.endswith("path") or (path.suffix and path.exists())
        return str(path.absolute() if is_path else value)
    return value
