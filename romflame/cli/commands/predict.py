"""`romflame predict`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import Figures, Json, Out, overrides
from romflame.cli.output import complete, folder_for


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model trained on a table.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The inputs, a row for each.")],
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of several targets. [default: all]")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="How to read the table: sheet=Queries"),
    ] = None,
    out: Out = None,
    as_json: Json = False,
    report: Figures = True,
) -> None:
    """Mean and intervals of a table model at new inputs."""
    from romflame.io import DataFile
    from romflame.settings import overridden, validated

    source = validated(DataFile, overridden({"path": table}, overrides(changes)))
    complete(
        romflame.PredictResult,
        lambda _: romflame.predict(model, source, target),
        folder_for(table, out),
        as_json,
        report,
    )
