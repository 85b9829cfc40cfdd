"""`romflame import-oscilos`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import Json
from romflame.cli.output import print_case_written


def import_oscilos(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An OSCILOS_lite input folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="CASE", help="[default: named after the folder]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn an OSCILOS_lite input folder into a case file."""
    print_case_written(romflame.import_oscilos(folder, out), as_json)
