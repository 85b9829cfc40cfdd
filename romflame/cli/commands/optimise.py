"""`romflame optimise`"""

from typing import Annotated

import typer

import romflame
from romflame.cli.bounds import bounds
from romflame.cli.options import CaseFile, Figures, Flames, Json, MaxFrequency, Out, Set, overrides
from romflame.cli.output import complete, folder_for


def optimise(
    case: CaseFile,
    vary: Annotated[
        list[str], typer.Option(metavar="KEY=LOW:HIGH", help="A key to choose; repeat for several.")
    ],
    percentile: Annotated[
        float, typer.Option(help="Of the worst growth rate, if anything is uncertain.")
    ] = 95.0,
    samples: Annotated[int | None, typer.Option(help="For each design. [default: 64]")] = None,
    min_frequency: Annotated[float, typer.Option(metavar="HZ")] = 0.0,
    max_frequency: MaxFrequency = None,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Choose keys within bounds for the most stable design, and check it for triggered cycles."""
    complete(
        romflame.OptimiseResult,
        lambda progress: romflame.optimise(
            case,
            bounds(vary, "--vary"),  # type: ignore[arg-type]
            flame,
            overrides(changes),
            percentile=percentile,
            samples=samples,
            min_frequency=min_frequency,
            max_frequency=max_frequency,
            progress=progress,
        ),
        folder_for(case, out),
        as_json,
        report,
    )
