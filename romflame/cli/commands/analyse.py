"""`romflame analyse`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import romflame
from romflame.cli.options import Figures, Json, Out, overrides
from romflame.cli.output import complete, folder_for


def analyse(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A measured or CFD signal.")],
    column: Annotated[str | None, typer.Option(help="By name, or by position from 0.")] = None,
    dt: Annotated[float | None, typer.Option(metavar="S", help="If it has no time.")] = None,
    start: Annotated[float | None, typer.Option(metavar="S", help="From its first sample.")] = None,
    stop: Annotated[float | None, typer.Option(metavar="S")] = None,
    scale: Annotated[float | None, typer.Option(help="A calibration factor.")] = None,
    harmonics: Annotated[int, typer.Option(help="How many, the fundamental included.")] = 5,
    against: Annotated[
        Path | None, typer.Option(metavar="RUN.H5", help="A run to hold to this signal.")
    ] = None,
    against_probe: Annotated[
        str | None, typer.Option(metavar="NAME", help="The signal of that run: u, q or a probe.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="band, time, probe, component, sheet, ..."),
    ] = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """The verdict on a recorded signal, in its own units."""
    given = {"column": column, "dt": dt, "start": start, "stop": stop, "scale": scale}
    keys: dict[str, Any] = overrides(changes)
    keys |= {key: value for key, value in given.items() if value is not None}
    complete(
        romflame.AnalyseResult,
        lambda progress: romflame.analyse(
            file, harmonics=harmonics, against=against, against_probe=against_probe, **keys
        ),
        folder_for(file, out),
        as_json,
        report,
    )
