"""How romflame writes a table."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from romflame.io.cells import is_number, is_words, marked


def csv_text(columns: Mapping[str, Iterable[Any]]) -> str:
    """CSV that reads back without loss, and that a spreadsheet cannot take for formulas.

    None and NaN become empty cells, and True and False become 1 and 0.
    """
    values = [c.tolist() if isinstance(c, np.ndarray) else list(c) for c in columns.values()]
    names = list(columns)
    # Numbers pass as names only after a named column of numbers, as in a wide table.
    is_wide = bool(names) and is_words(names[0]) and not any(isinstance(v, str) for v in values[0])
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    header = [
        marked(name, not is_words(name) and not (is_wide and is_number(name))) for name in names
    ]
    # Other delimiters inside a name or label must not part it when it is read.
    for cells in [
        header,
        *zip(*([_cell(value) for value in part] for part in values), strict=True),
    ]:
        writer.writerow(cells if any(cells) else ["nan", *cells[1:]])
    return stream.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, complex):
        return f"({value.real!r}{value.imag:+}j)"
    return repr(value) if isinstance(value, int | float) else marked(str(value))
