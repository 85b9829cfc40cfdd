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
    budget: Annotated[
        float | None, typer.Option(metavar="S", help="Design the forcing for so much CFD time.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="With --budget: force where this model lacks most."),
    ] = None,
    overtones: Annotated[
        bool, typer.Option(help="With --budget: add harmonics up to twice the band.")
    ] = True,
    amplitude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PEAK",
            help="Of u, as 0.5,1 or FIRST:LAST:COUNT. [default: 0.1; with --budget, 1]",
        ),
    ] = None,
    frequency: Annotated[
        list[str] | None, typer.Option(metavar="HZ", help="Force with sines, not with broadband.")
    ] = None,
    band: Annotated[
        list[str] | None,
        typer.Option(metavar="[LOW,]HIGH", help="In Hz. [default: the flame's]"),
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="[default: 1, or 20 periods of a sine]")
    ] = None,
    dt: Annotated[float | None, typer.Option(metavar="S", help="The step of the records.")] = None,
    seed: Annotated[int, typer.Option(help="Of the random phases.")] = 0,
    velocity: Annotated[
        float | None, typer.Option(metavar="M/S", help="The mean, for an inlet table in m/s.")
    ] = None,
    flame: OneFlame = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Design forcing for a CFD inlet, or drive a flame model to get records for training."""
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
            budget=budget,
            model=model,
            overtones=overtones,
            dt=dt,
            seed=seed,
            velocity=velocity,
            progress=progress,
        ),
        folder_for(case, out) if case else out or Path("excitation"),
        as_json,
        report,
    )
