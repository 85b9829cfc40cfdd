"""`romflame sensitivity`"""

from typing import Annotated

import typer

import romflame
from romflame.cli.options import CaseFile, Figures, Flames, Json, MaxFrequency, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def sensitivity(
    case: CaseFile,
    key: Annotated[
        list[str] | None,
        typer.Option("--key", metavar="KEY", help="Repeat for several. [default: every number]"),
    ] = None,
    max_frequency: MaxFrequency = None,
    max_growth: Annotated[
        float | None,
        typer.Option(metavar="1/S", help="Of either sign. [default: 200, and all that grow]"),
    ] = None,
    min_frequency: Annotated[float, typer.Option(metavar="HZ")] = 0.0,
    cycles: Annotated[bool, typer.Option(help="Those of limit cycles too.")] = True,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Which keys move each mode and limit cycle most, and where a damper works best."""
    complete(
        romflame.SensitivityResult,
        lambda progress: romflame.sensitivity(
            case,
            flame,
            overrides(changes),
            keys=key or None,
            max_frequency=max_frequency,
            max_growth=max_growth,
            min_frequency=min_frequency,
            cycles=cycles,
            progress=progress,
        ),
        folder_for(case, out),
        as_json,
        report,
    )
