"""`romflame run`"""

from typing import Annotated

import typer

import romflame
from romflame.cli.options import (
    CaseFile,
    Figures,
    Flames,
    Json,
    Out,
    Set,
    overrides,
)
from romflame.cli.output import complete, folder_for


def run(
    case: CaseFile,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check it at half the step, by modes and by cycles.")
    ] = False,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Step a combustor through time, and judge what it does."""
    complete(
        romflame.RunResult,
        lambda progress: romflame.run(
            case, flame, overrides(changes), verify=verify, progress=progress
        ),
        folder_for(case, out),
        as_json,
        report,
    )
