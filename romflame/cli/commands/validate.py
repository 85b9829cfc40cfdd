"""`romflame validate`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import Figures, Json, OneFlame, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def validate(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model that romflame wrote, or a case file.")
    ],
    records: Annotated[
        Path, typer.Argument(metavar="RECORDS", help="A training file, or data with u and q.")
    ],
    flame: OneFlame = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Hold any flame model to records, and audit a split for leakage."""
    complete(
        romflame.ValidateResult,
        lambda progress: romflame.validate(
            model, records, flame, overrides(changes), progress=progress
        ),
        folder_for(records, out),
        as_json,
        report,
    )
