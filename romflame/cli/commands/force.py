"""`romflame force`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import Figures, Json, OneFlame, Out, Set, numbers, overrides
from romflame.cli.output import complete, folder_for


def force(
    case: Annotated[
        Path | None,
        typer.Argument(
            metavar="[CASE]", help="A case or model file; none for the excitation alone."
        ),
    ] = None,
    amplitude: Annotated[
        list[str] | None,
        typer.Option(metavar="PEAK", help="Of u, as 0.5,1 or FIRST:LAST:COUNT. [default: 0.1]"),
    ] = None,
    frequency: Annotated[
        list[str] | None, typer.Option(metavar="HZ", help="Force with sines, not with broadband.")
    ] = None,
    band: Annotated[
        list[str] | None,
        typer.Option(metavar="[LOW,]HIGH", help="Of the broadband, in Hz. [default: the flame's]"),
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="[default: 1, or 20 periods of a sine]")
    ] = None,
    dt: Annotated[float | None, typer.Option(metavar="S", help="The step of the records.")] = None,
    seed: Annotated[int, typer.Option(help="Of the broadband's phases.")] = 0,
    velocity: Annotated[
        float | None, typer.Option(metavar="M/S", help="The mean, for an inlet table in m/s.")
    ] = None,
    flame: OneFlame = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Drive a flame with broadband or sines: records for training, and a table for a CFD inlet."""
    complete(
        romflame.ForceResult,
        lambda progress: romflame.force(
            case,
            numbers(frequency, "--frequency"),
            numbers(amplitude, "--amplitude"),
            flame,
            overrides(changes),
            band=numbers(band, "--band"),
            duration=duration,
            dt=dt,
            seed=seed,
            velocity=velocity,
            progress=progress,
        ),
        folder_for(case, out) if case else out or Path("excitation"),
        as_json,
        report,
    )
