"""`romflame calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.bounds import bounds
from romflame.cli.options import CaseFile, Figures, Flames, Json, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def calibrate(
    case: CaseFile,
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="The measurements: a row for each mode or cycle."),
    ],
    fit: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY[=LOW:HIGH]", help="Repeat for several. [default: [[uncertain]]]"),
    ] = None,
    starts: Annotated[int | None, typer.Option(help="[default: 4, and 2 for each key]")] = None,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="How to read TABLE: sheet, range, decimal, ..."),
    ] = None,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Fit keys of a case to measured frequencies, growth rates and amplitudes."""
    from romflame.io import DataFile
    from romflame.settings import validated

    complete(
        romflame.CalibrateResult,
        lambda progress: romflame.calibrate(
            case,
            validated(DataFile, overrides(read) | {"path": table}),
            bounds(fit, "--fit") if fit else None,
            flame,
            overrides(changes),
            starts=starts,
            progress=progress,
        ),
        folder_for(case, out),
        as_json,
        report,
    )
