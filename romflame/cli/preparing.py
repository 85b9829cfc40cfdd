"""`init`, `import-oscilos` and `plugins`: what comes before the first run."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import romflame
from romflame.cli.options import Json
from romflame.cli.output import print_json, print_tables

app = typer.Typer()


def _wrote_case(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": str(path)})
    else:
        print(f"Wrote {path}. Try: romflame run {path}")


@app.command()
def init(
    path: Annotated[Path, typer.Argument(metavar="[CASE]")] = Path("case.toml"),
    as_json: Json = False,
) -> None:
    """Write a commented case file that runs as it is."""
    _wrote_case(romflame.init(path), as_json)


@app.command()
def import_oscilos(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An OSCILOS_lite input folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="CASE", help="[default: named after the folder]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn an OSCILOS_lite input folder into a case file."""
    _wrote_case(romflame.import_oscilos(folder, out), as_json)


@app.command()
def plugins(as_json: Json = False) -> None:
    """List the flame types, trainers and readers that are installed."""
    from romflame.results import Table

    with redirect_stdout(sys.stderr):
        found = romflame.plugins()
    if as_json:
        print_json(asdict(found))
        return
    rows = [list(offer.values()) for offer in found.offers]
    print_tables([Table("Loaded", ("kind", "name", "plugin", "summary"), rows)])
    for problem in found.problems:
        print(f"Warning: {problem}")
