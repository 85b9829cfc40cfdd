"""Rows and figures as people read them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Table(NamedTuple):
    """Rows for people to read. With no `columns`, each row is a label and a value."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def fact_tables(facts: Mapping[str, object], title: str = "Acoustics (SI units)") -> list[Table]:
    rows = [(name.replace("_", " "), value) for name, value in facts.items() if value is not None]
    return [Table(title, (), rows)] if rows else []


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    if value is None or value != value:
        return "-"
    return f"{value:.5g}" if isinstance(value, float) else str(value)
