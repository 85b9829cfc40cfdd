"""Doing a command's work under a progress bar, then saving and printing its result."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from romflame.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from romflame.arrays import Progress
    from romflame.page.tables import Table
    from romflame.results.result import Result

AnyResult = TypeVar("AnyResult", bound="Result")
_MOST_ROWS = 40


def folder_for(source: Path, out: Path | None) -> Path:
    from romflame.settings import absolute_path

    source = absolute_path(source)
    folder = out or Path(source.stem)
    # An input may itself be a folder, or a file without a suffix, in the working directory.
    return Path(f"{folder}-results") if absolute_path(folder) == source and not out else folder


def complete(
    kind: type[AnyResult],
    work: Callable[["Progress"], AnyResult],
    folder: Path,
    as_json: bool,
    report: bool,
    checkpoint: Path | None = None,
) -> None:
    """Exits with status 3 if a check failed. The `checkpoint` is removed once all is saved."""
    kind.check_folder(folder)
    # Whatever a plugin prints must not end up inside the JSON.
    with redirect_stdout(sys.stderr), _progress_bar(kind.kind) as progress:
        result = work(progress)
    if source := result.input_in_the_way(folder):
        folder = next(path for n in count(2) if not (path := folder / f"{kind.kind}-{n}").exists())
        print(f"{source} is an input, so the result goes to {folder}.", file=sys.stderr)
    try:
        written = result.save(folder, report)
    finally:  # a full disk does not cost the answer too
        if as_json:
            print_json(result.to_dict())
        else:
            _print_summary(result)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if not as_json:
        say(f"Wrote {', '.join(map(str, written))}\n")
    if result.failures:
        raise typer.Exit(3)


def say(text: str) -> None:
    """Write to standard output. A reader that has left, as `head` does, changes no status."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        # Python flushes the stream once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"the output cannot be written: {error.strerror}") from None


def print_json(document: dict[str, Any]) -> None:
    say(json.dumps(document, allow_nan=False) + "\n")


@contextmanager
def _progress_bar(label: str) -> Iterator["Progress"]:
    """A bar on a terminal, once the work has taken long enough to want one."""
    started, bars = time.monotonic(), list[Any]()
    with ExitStack() as stack:

        def show(done: float, total: float) -> None:
            if not bars and sys.stderr.isatty() and time.monotonic() > started + 1:
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bars.append((bar, bar.add_task(label)))
            for bar, task in bars:
                bar.update(task, completed=done, total=total)

        yield show


@contextmanager
def _console() -> Iterator["Console"]:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    with console.capture() as captured:
        yield console
    say(captured.get())


def _print_summary(result: "Result") -> None:
    with _console() as console:
        console.print(result.headline(), style="bold", soft_wrap=True)
        for text in result.failures:
            console.print(f"Check failed: {text}", style="red", soft_wrap=True)
        for text in result.warnings:
            console.print(f"Warning: {text}", style="yellow", soft_wrap=True)
    print_tables(result.tables())


def print_tables(tables: Iterable["Table"]) -> None:
    from rich import box
    from rich.table import Table

    from romflame.page.tables import cell_text

    with _console() as console:
        for title, columns, rows in tables:
            table = Table(*columns, box=box.SIMPLE_HEAD, show_header=bool(columns), show_edge=False)
            for row in rows[:_MOST_ROWS]:
                table.add_row(*map(cell_text, row))
            console.print(f"\n{title}", style="bold")
            console.print(table)
            if len(rows) > _MOST_ROWS:
                console.print(f" ... and {len(rows) - _MOST_ROWS} more rows in the files")
        console.print()


def checkpoint_for(folder: Path, case: Path, *arguments: object) -> Path:
    """Each study has its own, so that one which ends leaves the points of the others."""
    digest = hashlib.sha256(repr((case.resolve(), arguments)).encode()).hexdigest()
    return folder / ".romflame" / f"{digest[:16]}.checkpoint"


def print_case_written(path: Path, as_json: bool) -> None:
    if as_json:
        print_json({"path": str(path)})
    else:
        say(f"Wrote {path}. Try: romflame run {path}\n")
