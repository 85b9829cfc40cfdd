"""`compare`, `uncertainty` and `sweep`."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

import typer

import romflame
from romflame.cli.options import (
    CaseFile,
    Figures,
    Flames,
    Json,
    Out,
    Set,
    assignment,
    numbers,
    overrides,
)
from romflame.cli.output import complete, folder_for
from romflame.errors import InputError

app = typer.Typer()

Cores = Annotated[int | None, typer.Option(help="How many local cores. [default: all]")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of a Dask cluster.")]


@app.command()
def compare(
    case: CaseFile,
    flame: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these. [default: all]")
    ] = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Every flame of a case through the same combustor."""
    complete(
        romflame.CompareResult,
        lambda progress: romflame.compare(case, flame, overrides(changes), progress=progress),
        folder_for(case, out),
        as_json,
        report,
    )


def _checkpoint(folder: Path, case: Path, *arguments: object) -> Path:
    """Each study has its own, so that one which ends leaves the points of the others."""
    digest = hashlib.sha256(repr((case.resolve(), arguments)).encode()).hexdigest()
    return folder / ".romflame" / f"{digest[:16]}.checkpoint"


@app.command()
def uncertainty(
    case: CaseFile,
    samples: Annotated[
        int | None, typer.Option(help="[default: each member, or 128 with uncertain values]")
    ] = None,
    workers: Cores = None,
    scheduler: Scheduler = None,
    flame: Flames = None,
    changes: Set = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Every member of an ensemble through the combustor."""
    folder = folder_for(case, out)
    checkpoint = _checkpoint(folder, case, samples, flame, changes)
    complete(
        romflame.UncertaintyResult,
        lambda progress: romflame.uncertainty(
            case,
            flame,
            overrides(changes),
            samples=samples,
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


@app.command()
def sweep(
    case: CaseFile,
    vary: Annotated[
        list[str],
        typer.Option(metavar="KEY=VALUES", help="As A,B,C or FIRST:LAST:COUNT; repeat for a map."),
    ],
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
    checkpoint = _checkpoint(folder, case, vary, over, hysteresis, option, flame, changes)
    complete(
        romflame.SweepResult,
        lambda progress: romflame.sweep(
            case,
            _axes(vary),
            over,  # type: ignore[arg-type]
            flame,
            overrides(changes),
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
