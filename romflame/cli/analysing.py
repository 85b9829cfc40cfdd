"""`modes`, `cycles` and `analyse`: the checks on a prediction."""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import CaseFile, Figures, Flames, Json, Out, Set, overrides
from romflame.cli.output import complete, folder_for

app = typer.Typer()

MaxFrequency = Annotated[
    float | None, typer.Option(metavar="HZ", help="[default: as far as acoustics and flames hold]")
]


@app.command()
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


@app.command()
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


@app.command()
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
    keys = overrides(changes) | {key: value for key, value in given.items() if value is not None}
    complete(
        romflame.AnalyseResult,
        lambda progress: romflame.analyse(
            file, harmonics=harmonics, against=against, against_probe=against_probe, **keys
        ),
        folder_for(file, out),
        as_json,
        report,
    )
