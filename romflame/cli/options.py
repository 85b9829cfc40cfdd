"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from romflame.errors import InputError

MOST_VALUES = 1_000_000

CaseFile = Annotated[Path, typer.Argument(metavar="CASE", help="The case file (TOML).")]
FlameSource = Annotated[
    Path, typer.Argument(metavar="CASE", help="A case file, or a model that romflame wrote.")
]
Flames = Annotated[
    list[str] | None,
    typer.Option("--flame", metavar="[ELEMENT=]NAME", help="Swap in another flame of the case."),
]
OneFlame = Annotated[
    str | None, typer.Option("--flame", metavar="NAME", help="Which flame of the case.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set any key: elements.plenum.length=0.3"),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the files go. [default: named after the input]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
Figures = Annotated[bool, typer.Option("--report/--no-report", help="Draw the HTML report.")]


def assignment(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        raise InputError(f"{option}: expected KEY=VALUE, found {text!r}")
    return key.strip(), value.strip()


def overrides(texts: list[str] | None) -> dict[str, Any]:
    from romflame.settings import parse_value

    pairs = (assignment(text, "--set") for text in texts or ())
    return {key: parse_value(value) for key, value in pairs}


def numbers(texts: list[str] | None, option: str) -> list[float] | None:
    """Values such as "100", "100,150,200", and "50:500:10" for 10 of them, both ends included."""
    values: list[float] = []
    for item in (item for text in texts or () for item in text.split(",")):
        try:
            if ":" not in item:
                values.append(float(item))
                continue
            first, last, count = item.split(":")
            start, stop, steps = float(first), float(last), int(count) - 1
        except ValueError:
            raise InputError(
                f"{option}: expected numbers as A,B,C or as FIRST:LAST:COUNT, found {item!r}"
            ) from None
        if not 1 <= steps < MOST_VALUES:
            raise InputError(f"{option}: expected a count of 2 to {MOST_VALUES:,}, found {count}")
        values += [float(f"{start + (stop - start) * i / steps:.12g}") for i in range(steps + 1)]
    return values or None


MaxFrequency = Annotated[
    float | None, typer.Option(metavar="HZ", help="[default: as far as acoustics and flames hold]")
]


Cores = Annotated[int | None, typer.Option(help="How many local cores. [default: all]")]


Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of a Dask cluster.")]
