"""How romflame writes a table."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from romflame.io.cells import is_number, is_words, marked


def csv_text(columns: Mapping[str, Iterable[Any]]) -> str:
    """Write a table as CSV that reads back without loss.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    columns
        Columns of equal length, by name. None and NaN become empty cells, and True and False
        become 1 and 0.
    """
    values = [c.tolist() if isinstance(c, np.ndarray) else list(c) for c in columns.values()]
    names = list(columns)
    # Numbers pass as names only after a named column of numbers, as in a wide table.
    is_wide = bool(names) and is_words(names[0]) and not any(isinstance(v, str) for v in values[0])
    header = [
        _quoted(marked(name, always=not is_words(name) and not (is_wide and is_number(name))))
        for name in names
    ]
    rows = map(",".join, zip(*(map(_cell, part) for part in values), strict=True))
    # A row of nothing but empty cells would be skipped as a blank line.
    lines = [",".join(header), *(row if row.strip(",") else f"nan{row}" for row in rows)]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """In quotation marks if any usual delimiter, and not only the comma, could part it."""
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;|"\t\r\n]', text) else text


def _cell(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, complex):
        return f"({value.real!r}{value.imag:+}j)"
    return repr(value) if isinstance(value, int | float) else _quoted(marked(str(value)))
