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
    MaxFrequency,
    Out,
    Scheduler,
    Set,
    overrides,
)
from romflame.cli.output import checkpoint_for, complete, folder_for


def uncertainty(
    case: CaseFile,
    over: Annotated[
        str, typer.Option(help="run, or modes for the probability of instability alone.")
    ] = "run",
    samples: Annotated[
        int | None, typer.Option(help="[default: each member, or 128 with uncertain values]")
    ] = None,
    min_frequency: Annotated[float, typer.Option(metavar="HZ", help="Over modes.")] = 0.0,
    max_frequency: MaxFrequency = None,
    workers: Cores = None,
    scheduler: Scheduler = None,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Every member of an ensemble, and uncertain values, through the combustor."""
    folder = folder_for(case, out)
    window = min_frequency, max_frequency
    checkpoint = checkpoint_for(folder, case, over, window, samples, flame, changes)
    complete(
        romflame.UncertaintyResult,
        lambda progress: romflame.uncertainty(
            case,
            flame,
            overrides(changes),
            over=over,  # type: ignore[arg-type]
            samples=samples,
            min_frequency=min_frequency,
            max_frequency=max_frequency,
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
