"""`romflame confirm`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import CaseFile, Figures, Flames, Json, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def confirm(
    case: CaseFile,
    records: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[RECORD ...]",
            help="The forced runs so far: data with time, u and q, or training files.",
        ),
    ] = None,
    frequency: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="Choose the cycle near it. [default: that from rest]"),
    ] = None,
    amplitude: Annotated[
        float | None, typer.Option(metavar="PEAK", help="Choose the cycle near this amplitude.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(help="The relative error of the amplitude that counts as confirmed.")
    ] = 0.01,
    velocity: Annotated[
        float | None, typer.Option(metavar="M/S", help="The mean, for an inlet table in m/s.")
    ] = None,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Check and correct a predicted limit cycle with short forced CFD runs."""
    complete(
        romflame.ConfirmResult,
        lambda progress: romflame.confirm(
            case,
            records or [],
            flame,
            overrides(changes),
            frequency=frequency,
            amplitude=amplitude,
            tolerance=tolerance,
            velocity=velocity,
        ),
        folder_for(case, out),
        as_json,
        report,
    )
