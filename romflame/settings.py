"""Settings: frozen, validated tables of keys, from a TOML file or from Python."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
)

from romflame.decoding import read_text
from romflame.errors import InputError, choices

T = TypeVar("T")

Overrides = Mapping[str, Any]
"""New values by dotted key, such as {"elements.plenum.length": 0.3}."""

_DEEPEST = 50
"""Levels of tables and lists: more than any case needs, and fewer than recursion allows."""

STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Settings(BaseModel):
    """A table of keys, as a pydantic model.

    Unknown keys, infinity and NaN are errors, and nothing changes once it is built. A plugin
    derives from it to declare the keys that it takes.
    """

    model_config = STRICT

    if not TYPE_CHECKING:  # so that type checkers keep the signature that the fields give

        def __init__(self, /, **keys: Any) -> None:
            super().__init__(**keys)
            _refuse_booleans_as_numbers(keys, self, type(self).__name__)

        # Otherwise pydantic would build nested tables through it, and lose the file's folder.
        __init__.__pydantic_base_init__ = True


class _Overridden(str):
    """Text that came from an override, so that a path in it starts at the working directory."""


def absolute_path(path: str | Path, folder: Path | None = None) -> Path:
    """With `~` and links resolved. A relative path starts at `folder`, or the working directory."""
    try:
        return Path(folder or "", Path(path).expanduser()).resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"the path {str(path)!r:.200} cannot be followed: {error}") from None


def _existing_path(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str | Path):
        return value
    folder = None if isinstance(value, _Overridden) else (info.context or {}).get("folder")
    path = absolute_path(value, folder)
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise InputError(f"expected a file, but {path} does not exist")
    return path


InputPath = Annotated[Path, BeforeValidator(_existing_path)]
"""A path that exists. In a file it is relative to that file."""

Positive = Annotated[float, Field(gt=0)]
"""A number above 0."""
NonNegative = Annotated[float, Field(ge=0)]
"""A number of 0 or more."""


def _in_seconds(delay: float) -> float:
    if delay > 1:
        raise ValueError("expected a delay in s, not ms, of at most 1")
    return delay


Delay = Annotated[NonNegative, AfterValidator(_in_seconds)]
"""A time of 0 to 1 s. A larger one is refused, since it was most likely meant in ms."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = read_text(path)
    except OSError as error:
        meant = os.path.isfile(f"{path}.toml")  # noqa: PTH113 - Path.is_file may raise
        guess = f"; did you mean {path}.toml?" if meant else ""
        raise InputError(f"{path}: cannot be read: {error.strerror}{guess}") from None
    except ValueError as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    try:
        return _parsed(text)
    except ValueError as error:
        raise InputError(f"{path}: expected TOML: {error}") from None


def parse_value(text: str) -> Any:
    """A value typed on the command line: TOML, or else a bare string."""
    try:
        return _parsed(f"value = {text}")["value"]
    except ValueError:
        return text


def _parsed(text: str) -> dict[str, Any]:
    too_deep = ValueError(f"tables and lists are nested more than {_DEEPEST} deep")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [table]
    for _ in range(_DEEPEST):
        parts = (node.values() if isinstance(node, dict) else node for node in level)
        level = [item for part in parts for item in part if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return table


def overridden(table: Mapping[str, Any], overrides: Overrides | None) -> dict[str, Any]:
    """A copy of `table` with new values. Items of a list go by their `name` or position."""
    result = dict(table)
    for key, value in (overrides or {}).items():
        if key.count(".") >= _DEEPEST:
            raise InputError(f"{key:.60}...: expected a key of at most {_DEEPEST} parts")
        result = _with_value(result, key.split("."), _marked(value), key)
    return result


def _marked(value: Any) -> Any:
    if isinstance(value, str | Path):
        return _Overridden(value)
    if isinstance(value, list):
        return [_marked(item) for item in value]
    if isinstance(value, dict):
        return {key: _marked(item) for key, item in value.items()}
    return value


def _with_value(node: Any, steps: list[str], value: Any, key: str) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(node, BaseModel):
        node = given_keys(node)
    if isinstance(node, list | tuple):
        names = [_name_of(item, position) for position, item in enumerate(node)]
        if step in names:
            position = names.index(step)
        elif step.isdecimal() and int(step) < len(node):
            position = int(step)
        else:
            raise InputError(f"{key}: nothing is named {step!r}; {choices(step, names)}")
        changed = _with_value(node[position], rest, value, key)
        return [*node[:position], changed, *node[position + 1 :]]
    if node is None or isinstance(node, Mapping):
        table = dict(node or {})
        return table | {step: _with_value(table.get(step), rest, value, key)}
    raise InputError(f"{key}: expected a table to hold {step!r}, found the value {node!r}")


def given_keys(settings: BaseModel) -> dict[str, Any]:
    """The table that would build these settings again, one level deep."""
    keys = settings.model_fields_set | ({"type"} & type(settings).model_fields.keys())
    table = {key: value for key, value in settings if key in keys}
    return table | ({"type": type(settings)} if getattr(settings, "from_plugin", False) else {})


def _name_of(item: Any, position: int) -> str:
    name = item.get("name") if isinstance(item, Mapping) else getattr(item, "name", None)
    return name if isinstance(name, str) and name else str(position)


_adapter = cache(TypeAdapter)


def validated(kind: type[T], table: Any, folder: Path | None = None, key: str = "") -> T:
    """Build `kind` from a table that stands under `key` in a file in `folder`."""
    try:
        built = _adapter(kind).validate_python(table, context={"folder": folder})  # type: ignore[arg-type]
    except ValidationError as error:
        raise InputError("; ".join(_problems(error, table, key))) from None
    _refuse_booleans_as_numbers(table, built, key)
    return cast(T, built)


def _refuse_booleans_as_numbers(given: Any, built: Any, key: str) -> None:
    """pydantic reads `true` as 1, and its strict mode would refuse a list for a tuple."""
    if isinstance(given, bool) and type(built) in (int, float):
        raise InputError(f"{key}: expected a number, found {str(given).lower()}".lstrip(": "))
    if isinstance(given, Mapping) and given is not built:
        for name, value in given.items():
            part = built.get(name) if isinstance(built, Mapping) else getattr(built, name, None)
            _refuse_booleans_as_numbers(value, part, f"{key}.{name}".lstrip("."))
    elif isinstance(given, list | tuple) and isinstance(built, list | tuple):
        for position, (value, part) in enumerate(zip(given, built, strict=False)):
            _refuse_booleans_as_numbers(value, part, f"{key}.{_name_of(value, position)}")


def _problems(error: ValidationError, table: Any, prefix: str) -> Iterator[str]:
    """One sentence per key. The alternatives that a union tried are joined into one."""
    found: dict[str, list[Any]] = {}
    for problem in error.errors():
        if problem["type"] == "too_short" and len(problem["input"]) >= problem["ctx"]["min_length"]:
            continue  # only because an item was refused, which is said by itself
        found.setdefault(_dotted_key(problem, table, prefix), []).append(problem)
    for key, problems in found.items():
        first = problems[0]
        is_union = len(problems) > 1 or first["type"] == "literal_error"
        if key and any(other.startswith(f"{key}.") for other in found) and is_union:
            continue  # a table, which one alternative took and has more to say about
        if first["type"] == "missing":
            text = "this key is required, and was not found"
        elif first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            unknown, known = str(first["loc"][-1]), set(_keys_of(Settings))
            meant = get_close_matches(unknown, known, n=1, cutoff=0.8)
            text = f"unknown key, with the value {first['input']!r:.80}"
            text += f"; did you mean {meant[0]!r}?" if meant and unknown not in known else ""
        else:
            text = " or ".join(dict.fromkeys(_expectation(problem) for problem in problems))
            is_whole = isinstance(first.get("ctx", {}).get("error"), InputError)
            if not (is_whole or isinstance(first["input"], Mapping | BaseModel)):
                text += f", found {first['input']!r:.200}"
        yield f"{key}: {text}" if key else text


def _keys_of(kind: type[Settings]) -> Iterator[str]:
    """Those of every table, since pydantic does not say which one refused a key."""
    yield from kind.model_fields
    for subclass in kind.__subclasses__():
        yield from _keys_of(subclass)


def _expectation(problem: Any) -> str:
    if problem["type"] == "union_tag_invalid":
        context = problem["ctx"]
        return f"found type {context['tag']!r}, expected one of {context['expected_tags']}"
    if problem["type"] == "union_tag_not_found":
        return "the key 'type' is required, and was not found"
    if problem["type"] in ("model_type", "model_attributes_type", "dict_type", "dataclass_type"):
        return "expected a table"
    message = str(problem["msg"]).removeprefix("Value error, ")
    return message.replace("Input should be", "expected")


def _dotted_key(problem: Any, table: Any, prefix: str) -> str:
    """Follow pydantic's location through the user's table, dropping the names of alternatives."""
    steps, node = [prefix] if prefix else [], table
    for position, step in enumerate(problem["loc"], start=1):
        if isinstance(node, list | tuple) and isinstance(step, int) and step < len(node):
            node = node[step]
            steps.append(_name_of(node, step))
        elif isinstance(node, Mapping) and step in node:
            node = node[step]
            steps.append(str(step))
        elif problem["type"] == "missing" and position == len(problem["loc"]):
            steps.append(str(step))
    return ".".join(steps)
