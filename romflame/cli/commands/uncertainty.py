"""`romflame uncertainty`"""

from typing import Annotated

import typer

import romflame
from romflame.cli.options import (
    CaseFile,
    Cores,
    Figures,
    Flames,
    Json,
    Out,
    Scheduler,
    Set,
    overrides,
)
from romflame.cli.output import checkpoint_for, complete, folder_for


def uncertainty(
    case: CaseFile,
    samples: Annotated[
        int | None, typer.Option(help="[default: each member, or 128 with uncertain values]")
    ] = None,
    workers: Cores = None,
    scheduler: Scheduler = None,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Every member of an ensemble through the combustor."""
    folder = folder_for(case, out)
    checkpoint = checkpoint_for(folder, case, samples, flame, changes)
    complete(
        romflame.UncertaintyResult,
        lambda progress: romflame.uncertainty(
            case,
            flame,
            overrides(changes),
            samples=samples,
            workers=workers,
            scheduler=scheduler,
            checkpoint=checkpoint,
            progress=progress,
        ),
        folder,
        as_json,
        report,
        checkpoint,
    )
