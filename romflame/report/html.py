"""One self-contained HTML page for any result, verdict first."""

import base64
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from romflame.report.drawing import drawings
from romflame.report.svg import page_style, svg
from romflame.results import Provenance, Result, Table, cell_text

OPEN_ROWS, MOST_ROWS = 12, 300
"""A long table shows this many rows while folded, and unfolded."""
_LONGEST_VALUE = 160
_CHECK_COLUMNS = ("agrees", "passed")


class Picture(NamedTuple):
    name: str
    caption: str
    wide: bool
    data: str | None
    """The SVG in base 64, or None if it could not be drawn."""


class Listing(NamedTuple):
    """A table as the page shows it."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    missed: list[bool]
    """For each row, whether it is a check that failed."""
    total: int

    @classmethod
    def of(cls, table: Table) -> "Listing":
        rows = table.rows[:MOST_ROWS]
        texts = [[cell_text(value) for value in row] for row in rows]
        checks = [i for i, name in enumerate(table.columns) if name in _CHECK_COLUMNS]
        return cls(
            table.title,
            list(table.columns),
            texts,
            [all(map(_is_number, column)) for column in zip(*texts, strict=False)],
            [any(row[i] is False for i in checks) for row in rows],
            len(table.rows),
        )

    @property
    def folded(self) -> bool:
        return self.total > OPEN_ROWS + 4

    @property
    def wide(self) -> bool:
        """Whether it needs more than half of the page's width."""
        columns = zip(*self.rows, *filter(None, [self.columns]), strict=False)
        return sum(max(map(len, column)) + 3 for column in columns) > (64 if self.columns else 90)

    @property
    def brief(self) -> bool:
        """Whether it can stand under the headline without pushing the figures out of sight."""
        return self.total <= (8 if self.columns else OPEN_ROWS)


def page(result: Result, figures: bool = True) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    tables = [Listing.of(table) for table in result.tables() if table.rows]
    hashes, settings = _origin(result.provenance)
    return template.render(
        result=result,
        command=result.kind.partition("_")[0],
        summary=tables.pop(0) if tables and tables[0].brief else None,
        pictures=_pictures(result) if figures else [],
        tables=tables,
        hashes=hashes,
        settings=settings,
        data=[f"{result.kind}.h5", *(n for n in result.other_files if n.endswith(".csv"))],
        open_rows=OPEN_ROWS,
    )


def _is_number(text: str) -> bool:
    """Also one with its unit, such as "2%" or "0.3 1/s", and the dash for none."""
    return bool(re.fullmatch(r"-|-?\d[\d.e+-]*(%| \S+)?", text))


def _pictures(result: Result) -> list[Picture]:
    pictures = []
    with page_style():
        for name, drawing in drawings(result).items():
            try:
                data = base64.b64encode(svg(drawing).encode()).decode()
            except Exception as error:  # a figure must not cost the result that is saved with it
                warnings.warn(f"cannot draw {name!r}: {error!r}", RuntimeWarning, stacklevel=2)
                data = None
            pictures.append(Picture(name, drawing.caption, drawing.wide, data))
    return pictures


def _origin(provenance: Provenance) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The hash of each file, and the settings. A page gets sent on, so it names no home folder."""
    parents = [Path(name).absolute().parent for name in provenance.files]
    same_drive = len({parent.anchor for parent in parents}) == 1
    shared = Path(os.path.commonpath(parents)) if same_drive else None

    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{k} = {text(v)}" for k, v in _given(value).items()) + "}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(text, value[:_LONGEST_VALUE]))}]"
        if isinstance(value, str | Path) and (path := Path(value)).is_absolute():
            inside = shared and shared != shared.parent and path.is_relative_to(shared)
            return str(path.relative_to(shared or "")) if inside else path.name
        return str(value).lower() if isinstance(value, bool) else str(value)

    def clipped(value: Any) -> str:
        whole = text(value)
        return whole if len(whole) <= _LONGEST_VALUE else f"{whole[:_LONGEST_VALUE]}…"

    settings = [
        (name, ", ".join(f"{key} = {clipped(value)}" for key, value in keys.items()))
        for name, keys in _sections("", provenance.settings)
    ]
    return {text(name): digest for name, digest in provenance.files.items()}, settings


def _given(table: Mapping[str, Any]) -> dict[str, Any]:
    empty = (key for key, value in table.items() if isinstance(value, list | dict) and not value)
    skipped = {*empty, *(key for key, value in table.items() if value is None)}
    return {key: value for key, value in table.items() if key not in skipped}


def _sections(name: str, table: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each table of a settings file under its dotted name, with its own keys."""
    own, inner = {}, list[tuple[str, Mapping[str, Any]]]()
    for key, value in _given(table).items():
        if isinstance(value, Mapping):
            inner.append((key, value))
        elif isinstance(value, list) and all(isinstance(each, Mapping) for each in value):
            inner += [(f"{key}.{each.get('name') or i}", each) for i, each in enumerate(value)]
        else:
            own[key] = value
    if own:
        yield name, own
    for key, value in inner:
        yield from _sections(f"{name}.{key}".removeprefix("."), value)
