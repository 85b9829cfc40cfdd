"""`romflame sweep`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import romflame
from romflame.cli.options import (
    CaseFile,
    Cores,
    Figures,
    Flames,
    Json,
    Out,
    Scheduler,
    Set,
    assignment,
    numbers,
    overrides,
)
from romflame.cli.output import checkpoint_for, complete, folder_for
from romflame.errors import InputError


def _values(text: str) -> tuple[str, list[Any]]:
    """FIRST:LAST:COUNT, a TOML list, or values with commas between them."""
    from romflame.settings import parse_value

    key, values = assignment(text, "--vary")
    if ":" in values and values[0] in "+-.0123456789":
        return key, numbers([values], "--vary") or []
    listed = parse_value(values if values.startswith("[") else f"[{values}]")
    return key, listed if isinstance(listed, list) else list(map(parse_value, values.split(",")))


def _axes(texts: list[str]) -> dict[str, list[Any]]:
    axes = dict(map(_values, texts))
    if len(axes) < len(texts):
        raise InputError("--vary: a key is given twice; list all its values in one place")
    return axes


def sweep(
    case: CaseFile,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUES", help="As A,B,C or FIRST:LAST:COUNT; repeat for a map."),
    ] = None,
    points: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Keys that move together: a row for each point."),
    ] = None,
    over: Annotated[str, typer.Option(help="run, modes, cycles or uncertainty.")] = "run",
    hysteresis: Annotated[
        bool, typer.Option("--hysteresis", help="Sweep up, then down, carrying the state along.")
    ] = False,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="For the command swept over: max_frequency=500"),
    ] = None,
    workers: Cores = None,
    scheduler: Scheduler = None,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Stability maps and bifurcation diagrams over any case keys.

    A sweep that was killed goes on where it stopped, when the same command is given again.
    """
    folder = folder_for(case, out)
    checkpoint = checkpoint_for(
        folder, case, vary, points, over, hysteresis, option, flame, changes
    )
    complete(
        romflame.SweepResult,
        lambda progress: romflame.sweep(
            case,
            _axes(vary or []),
            over,  # type: ignore[arg-type]
            flame,
            overrides(changes),
            points=points,
            hysteresis=hysteresis,
            options={name.replace("-", "_"): value for name, value in overrides(option).items()},
            workers=workers,
            scheduler=scheduler,
            checkpoint=checkpoint,
            progress=progress,
        ),
        folder,
        as_json,
        report,
        checkpoint,
    )
