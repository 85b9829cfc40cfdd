"""The names and units of a table's columns, from one, two or three rows of header."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from romflame.errors import InputError
from romflame.io.cells import is_missing, is_number, is_percentage, unmarked
from romflame.io.names import listed
from romflame.io.units import is_unit, split_unit

# Anything in brackets, and a laboratory's units that are never converted.
_LIKE_A_UNIT = re.compile(
    r"\[.*\]|\(\D.*\)|°[CF]|a\.u\.|counts|mA|ppm|rpm|s?lpm|l/min|k?g/[sh]|m/s\^?[2²]"
)


class Row(NamedTuple):
    """One of the first rows of a table, with the number by which the user knows it."""

    number: int
    cells: Sequence[str]
    is_comment: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        return max((place + 1 for place, cell in enumerate(self.cells) if cell), default=0)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def holds_units(row: Row, width: int) -> bool:
    filled = [cell for cell in row.cells[:width] if cell]
    cells = [cell for cell in filled if cell != "1"]
    if any(is_number(cell) or cell.lower() in ("t", "time") for cell in cells):
        return False
    units = [cell for cell in cells if is_unit(cell) or _LIKE_A_UNIT.fullmatch(cell)]
    only_dashes = all(map(is_missing, cells)) and len(cells) < len(filled)
    return bool(units) and 3 * len(units) >= len(cells) and not only_dashes


def names_and_units(
    above: Row | None, header: Row, below: Row | None, decimal: str
) -> tuple[list[str], dict[int, str]]:
    """`below` is a row of units. `above` counts only if `header` cannot name the columns alone."""
    names = _texts(header, len(header.cells), decimal)
    stated = [below.cell(i).strip("[]() ") if below else "" for i in range(len(names))]
    for i, unit in enumerate(stated):
        if below and not names[i] and split_unit(below.cell(i))[1] and not is_unit(unit):
            names[i], stated[i] = below.cell(i), ""  # a name with its unit, among the bare units
    upper = _texts(above, len(names), decimal) if above else []
    repeated = _repeated(names)
    fills_a_gap = any(top and not name for top, name in zip(upper, names, strict=False))
    if repeated and not below and _names_all(upper, names):
        names, stated = upper, names  # names above units that are not known, such as a.u.
    elif upper and (repeated or (fills_a_gap and above and not _is_title(above, len(names)))):
        # A merged cell is saved as its text, followed by empty cells.
        group = ""
        for i, name in enumerate(names):
            group = upper[i] or group
            if name in repeated or _is_amplitude(name):
                names[i] = f"{group} {name}".strip()
                stated[i] = stated[i] or _unit_under(group, name)
            names[i] = names[i] or upper[i]
    if still := _repeated(names):
        raise InputError(
            f"row {header.number} has the column name {(repeated or still)[0]!r} more than once, "
            f"expected distinct names; found {listed(header.cells)}. Rename one, or choose a part "
            "with `range`"
        )
    # A dash gives way to a unit in the name.
    pairs = enumerate(zip(names, stated, strict=True))
    return names, {i: unit for i, (name, unit) in pairs if unit != "-" or not split_unit(name)[1]}


def _texts(row: Row, width: int, decimal: str) -> list[str]:
    texts = [unmarked(" ".join(row.cell(i).split())) for i in range(width)]
    return [text.replace(decimal, ".") if is_number(text) else text for text in texts]


def _repeated(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _is_title(row: Row, width: int) -> bool:
    """Or a setting, such as "Power, 10 kW"."""
    has_value = any(cell[0].isdecimal() for cell in row.filled)
    return len(row.filled) < 2 or len(row.cells) < width or has_value


def _is_amplitude(name: str) -> bool:
    return is_number(name) or is_percentage(name) or "=" in name


def _unit_under(group: str, name: str) -> str:
    """The unit of "Phase [deg]" holds for the columns below it. That of "A = 5 %" does not."""
    unit = split_unit(group)[1] or ""
    is_value = "=" in group or group.removesuffix(unit).rstrip()[-1:].isdecimal()
    has_its_own = split_unit(name)[1] and not _is_amplitude(name)
    return "" if is_value or has_its_own else unit


def _names_all(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Whether each column has a name of its own in the upper row, and neither has amplitudes."""
    covers = bool(upper) and all(top or not name for top, name in zip(upper, lower, strict=True))
    return covers and not _repeated(upper) and not any(map(_is_amplitude, [*upper, *lower]))
