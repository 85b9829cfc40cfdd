"""`romflame train`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import Figures, Json, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def train(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The training file (TOML).")],
    records: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[RECORD ...]", help="More records: data or training files."),
    ] = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Train a flame model on records, or an ensemble on a table."""
    kind: type[romflame.Result] = romflame.TrainResult
    complete(
        kind,
        lambda progress: romflame.train(
            file, overrides(changes), more_records=records or (), progress=progress
        ),
        folder_for(file, out),
        as_json,
        report,
    )
