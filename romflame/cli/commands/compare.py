"""`romflame compare`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import (
    CaseFile,
    Figures,
    Json,
    Out,
    Set,
    overrides,
)
from romflame.cli.output import complete, folder_for


def compare(
    case: CaseFile,
    records: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[RECORD ...]", help="Data or training files to rank the flames on."
        ),
    ] = None,
    flame: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these. [default: all]")
    ] = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Every flame of a case through the same combustor."""
    complete(
        romflame.CompareResult,
        lambda progress: romflame.compare(
            case, flame, overrides(changes), records=records or (), progress=progress
        ),
        folder_for(case, out),
        as_json,
        report,
    )
