"""The command line: parse, call the Python function of the same name, print.

Nothing heavy is imported here or at the top of a command's module, so that `--help` is quick.
"""

import atexit
import gc
import io
import pkgutil
import sys
from typing import Annotated

import typer

from romflame.errors import InputError
from romflame.version import __version__

COMMANDS = (
    "run",
    "response",
    "modes",
    "cycles",
    "analyse",
    "compare",
    "uncertainty",
    "sweep",
    "calibrate",
    "sensitivity",
    "optimise",
    "force",
    "train",
    "validate",
    "confirm",
    "predict",
    "init",
    "import_oscilos",
    "plugins",
)

app = typer.Typer(
    help="Limit cycles of combustors with neural, measured and ensemble flame models.",
    epilog="Exit status: 0 done; 2 bad input; 3 done, but a check failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command()(pkgutil.resolve_name(f"romflame.cli.commands.{name}:{name}"))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"romflame {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None: ...


def main(arguments: list[str] | None = None) -> None:
    # The libraries hold so many objects that walking them would cost a run 0.2 s, and 0.4 s more
    # as the process ends.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe has no ū or τ
    try:
        app(arguments, prog_name="romflame")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
