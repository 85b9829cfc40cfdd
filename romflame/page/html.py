"""One self-contained HTML page for any result, verdict first."""

import base64
import re
import warnings
from importlib.resources import files
from typing import ClassVar, NamedTuple, Protocol

from romflame.page import origin
from romflame.page.drawing import Drawing
from romflame.page.svg import page_style, svg
from romflame.page.tables import Table, cell_text
from romflame.provenance import Provenance

OPEN_ROWS, MOST_ROWS = 12, 300
"""A long table shows this many rows while folded, and unfolded."""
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
        return self.total > (OPEN_ROWS + 4 if self.columns else 2 * OPEN_ROWS)

    @property
    def wide(self) -> bool:
        """Whether it needs more than half of the page's width."""
        columns = zip(*self.rows, *filter(None, [self.columns]), strict=False)
        return sum(max(map(len, column)) + 3 for column in columns) > (64 if self.columns else 90)

    @property
    def brief(self) -> bool:
        """Whether it can stand under the headline without pushing the figures out of sight."""
        return self.total <= (8 if self.columns else OPEN_ROWS)


class Reportable(Protocol):
    kind: ClassVar[str]
    other_files: ClassVar[tuple[str, ...]]

    @property
    def provenance(self) -> Provenance: ...
    def headline(self) -> str: ...
    def tables(self) -> list[Table]: ...
    def drawings(self) -> dict[str, Drawing]: ...


def page(result: Reportable, figures: bool = True) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    tables = [Listing.of(table) for table in result.tables() if table.rows]
    return template.render(
        result=result,
        headline=re.sub(r"(?<=\d) (?=Hz|1/s|m?[ms]\b)", "\N{NO-BREAK SPACE}", result.headline()),
        command=result.kind.partition("_")[0],
        summary=tables.pop(0) if tables and tables[0].brief else None,
        pictures=_pictures(result) if figures else [],
        tables=tables,
        files=origin.input_files(result.provenance),
        settings=origin.settings(result.provenance),
        data=[f"{result.kind}.h5", *(n for n in result.other_files if n.endswith(".csv"))],
        open_rows=OPEN_ROWS,
    )


def _is_number(text: str) -> bool:
    """Also one with its unit, such as "2%" or "0.3 1/s", and the dash for none."""
    return bool(re.fullmatch(r"-|-?\d[\d.e+-]*(%| \S+)?", text))


def _pictures(result: Reportable) -> list[Picture]:
    pictures = []
    with page_style():
        for name, drawing in result.drawings().items():
            try:
                data = base64.b64encode(svg(drawing).encode()).decode()
            except Exception as error:  # a figure must not cost the result that is saved with it
                warnings.warn(f"cannot draw {name!r}: {error!r}", RuntimeWarning, stacklevel=2)
                data = None
            pictures.append(Picture(name, drawing.caption, drawing.wide, data))
    return pictures
