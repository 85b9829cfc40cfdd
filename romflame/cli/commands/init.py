"""`romflame init`"""

from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import Json
from romflame.cli.output import print_case_written


def init(
    path: Annotated[Path, typer.Argument(metavar="[CASE]")] = Path("case.toml"),
    as_json: Json = False,
) -> None:
    """Write a commented case file that runs as it is."""
    print_case_written(romflame.init(path), as_json)
