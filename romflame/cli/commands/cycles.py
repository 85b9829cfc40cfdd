"""`romflame cycles`"""

from typing import Annotated

import typer

import romflame
from romflame.cli.options import CaseFile, Figures, Flames, Json, MaxFrequency, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def cycles(
    case: CaseFile,
    harmonics: Annotated[
        int | None, typer.Option(help="How many feed back. [default: all that are plane waves]")
    ] = None,
    max_frequency: MaxFrequency = None,
    max_amplitude: Annotated[float, typer.Option(help="Of u.")] = 5.0,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Stable and unstable limit cycles, by harmonic balance."""
    complete(
        romflame.CyclesResult,
        lambda progress: romflame.cycles(
            case,
            flame,
            overrides(changes),
            harmonics=harmonics,
            max_frequency=max_frequency,
            max_amplitude=max_amplitude,
        ),
        folder_for(case, out),
        as_json,
        report,
    )
