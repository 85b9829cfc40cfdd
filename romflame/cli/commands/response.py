"""`romflame response`"""

from typing import Annotated

import typer

import romflame
from romflame.cli.options import (
    Figures,
    FlameSource,
    Json,
    OneFlame,
    Out,
    Set,
    numbers,
    overrides,
)
from romflame.cli.output import complete, folder_for


def response(
    case: FlameSource,
    frequency: Annotated[
        list[str] | None, typer.Option(metavar="HZ", help="As 100,150 or FIRST:LAST:COUNT.")
    ] = None,
    amplitude: Annotated[
        list[str] | None, typer.Option(metavar="PEAK", help="Of u, written like the frequencies.")
    ] = None,
    harmonics: Annotated[int, typer.Option(help="How many, the fundamental included.")] = 5,
    flame: OneFlame = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """The describing function and higher harmonics of a flame."""
    grid = numbers(frequency, "--frequency"), numbers(amplitude, "--amplitude")
    complete(
        romflame.ResponseResult,
        lambda progress: romflame.response(
            case, *grid, flame, overrides(changes), harmonics=harmonics, progress=progress
        ),
        folder_for(case, out),
        as_json,
        report,
    )
