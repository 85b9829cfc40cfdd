"""`romflame modes`"""

from typing import Annotated

import typer

import romflame
from romflame.cli.options import CaseFile, Figures, Flames, Json, MaxFrequency, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def modes(
    case: CaseFile,
    max_frequency: MaxFrequency = None,
    max_growth: Annotated[
        float | None,
        typer.Option(metavar="1/S", help="Of either sign. [default: 200, and all that grow]"),
    ] = None,
    min_frequency: Annotated[float, typer.Option(metavar="HZ")] = 0.0,
    amplitude: Annotated[float, typer.Option(help="Linearise the flames at this u.")] = 0.0,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Every linear mode in a window, with its shape."""
    complete(
        romflame.ModesResult,
        lambda progress: romflame.modes(
            case,
            flame,
            overrides(changes),
            max_frequency=max_frequency,
            max_growth=max_growth,
            min_frequency=min_frequency,
            amplitude=amplitude,
        ),
        folder_for(case, out),
        as_json,
        report,
    )
