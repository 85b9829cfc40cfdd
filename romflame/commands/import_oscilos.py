"""`import-oscilos`: from an OSCILOS_lite input folder to a commented case file."""

import tomllib
from contextlib import suppress
from itertools import pairwise
from math import radians
from pathlib import Path

from romflame.acoustics.elements.boundary import ConstantReflection
from romflame.case.combustor import load_combustor
from romflame.errors import InputError, located
from romflame.io import write_files
from romflame.io.oscilos import OscilosRow, read_rows

_GAS_CONSTANT = 287.052151  # that of OSCILOS's air
_PLAIN, _STEADY, _FLAME = 0, 10, 11
_SECTIONS = {_PLAIN: "plain", _STEADY: "steady heat", _FLAME: "flame"}
_TUBES = {0: "straight", 1: "cone"}
_ENDS = {1: "open", 2: "closed", 4: "gain and delay", 5: "gain and phase lag"}
_ENDS |= {11: "unflanged", 12: "flanged"}
_OTHER_ENDS = {3: "choked", 6: "polynomial", 7: "polynomial from data", 8: "heat exchanger"}
_OTHER_ENDS |= {9: "interpolated data", 10: "functions as text"}
_GEOMETRY = ("x", "radius", "section index", "tube index")
_MEAN_FLOW = ("p", "T", "selector", "Mach or velocity", "gamma option", "temperature ratio")
_END = ("type", "parameter 1", "parameter 2", "parameter 3")
_SCAN = ("min_freq", "max_freq", "number_freq", "min_gr", "max_gr", "number_gr")


def import_oscilos(folder: str | Path, out: str | Path | None = None) -> Path:
    """Write the case file `out`, by default named after the folder, and return its path."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: expected a folder with Geometry.txt, found no folder")
    if not (folder / "Geometry.txt").exists() and (folder / "Inputs").is_dir():
        folder /= "Inputs"
    named = folder.resolve().parent if folder.resolve().name == "Inputs" else folder.resolve()
    path = Path(out or f"{named.name}.toml")
    return write_files(path.parent, {path.name: _case_text(folder)})[0]


def _case_text(folder: Path) -> str:
    geometry = _geometry(folder / "Geometry.txt")
    [flow] = read_rows(folder / "Mean_flow.txt", _MEAN_FLOW, single=True)
    flow.choice("gamma option", {1: "a constant 1.4"}, {2: "varying with temperature"})
    speed = ("mach", "velocity")[flow.choice("selector", {1: "Mach number", 2: "velocity"}) - 1]
    before_last, last = geometry[-2:]
    # OSCILOS works out the radiation for the last row's radius, though no duct has it.
    stepped = before_last.number("radius") != last.number("radius") and not _is_cone(before_last)
    lines = [
        "# Imported from OSCILOS_lite. SI units: m, s, K, Pa, rad.",
        *_scan(folder / "Scan_range.txt"),
        *("", "[gas]", "gamma = 1.4", f"gas_constant = {_GAS_CONSTANT}"),
        *("", "[inlet]  # Mean_flow.txt and Inlet.txt"),
        f"pressure = {flow.number('p', above=0)}",
        f"temperature = {flow.number('T', above=0)}",
        f"{speed} = {flow.number('Mach or velocity', least=0)}",
        *_end(folder / "Inlet.txt", None),
        *("", "[outlet]  # Outlet.txt"),
        *_end(folder / "Outlet.txt", last.number("radius") if stepped else None),
    ]
    ducts = [_duct(i, *pair) for i, pair in enumerate(pairwise(geometry), start=1)]
    with located(folder):
        cold = load_combustor(tomllib.loads("\n".join(sum(ducts, lines)))).acoustics
    flames = []
    for i, (row, duct) in enumerate(zip(geometry, ducts, strict=False), start=1):
        if section := row.number("section index"):
            # OSCILOS's ratio is to the temperature after the change of area.
            unheated = next(s.flow.temperature for s in cold.segments if s.element == f"duct{i}")
            lines += _heat(section == _FLAME, flow, unheated)
            flames = _flame(folder / "Flame.txt") if section == _FLAME else []
        lines += duct
    text = "\n".join([*lines, *flames, ""])
    with located(folder):
        load_combustor(tomllib.loads(text), overrides={"acoustics.flame_response": False})
    return text


def _geometry(path: Path) -> list[OscilosRow]:
    rows = read_rows(path, _GEOMETRY)
    if len(rows) < 2:
        raise InputError(f"{path}: expected a row for the inlet and one for the outlet, found one")
    heated = False
    for i, row in enumerate(rows):
        row.number("x", above=rows[i - 1].number("x") if i else None)
        row.number("radius", above=0)
        _is_cone(row)
        if row.choice("section index", _SECTIONS) != _PLAIN:
            if i in (0, len(rows) - 1):
                raise row.refusal("section index", "0, since no heat can be added at an end")
            if heated:
                raise row.refusal("section index", "0, since OSCILOS_lite has one heat source")
            heated = True
    return _with_midpoint(*rows) if len(rows) == 2 and not _is_cone(rows[0]) else rows


def _with_midpoint(first: OscilosRow, last: OscilosRow) -> list[OscilosRow]:
    """OSCILOS's solver needs three rows, so it adds one with the mean position and radius."""
    means = {key: repr((first.number(key) + last.number(key)) / 2) for key in ("x", "radius")}
    return [first, OscilosRow(first.place, {**first.cells, **means}), last]


def _is_cone(row: OscilosRow) -> bool:
    return row.choice("tube index", _TUBES) == 1


def _duct(number: int, row: OscilosRow, following: OscilosRow) -> list[str]:
    start, end, is_cone = row.number("x"), following.number("x"), _is_cone(row)
    return [
        "",
        f"[[elements]]  # Geometry.txt, from x = {start:g} to {end:g} m",
        f'type = "{"cone" if is_cone else "duct"}"',
        f'name = "duct{number}"',
        f"length = {float(f'{end - start:.12g}')}",
        f"radius = {row.number('radius')}",
        *[f"end_radius = {following.number('radius')}"] * is_cone,
    ]


def _heat(is_flame: bool, flow: OscilosRow, unheated: float) -> list[str]:
    ratio = flow.number("temperature ratio", above=1 if is_flame else 0)
    return [
        "",
        "[[elements]]",
        'type = "flame"' if is_flame else 'type = "heat"',
        'name = "burner"' if is_flame else 'name = "heater"',
        f"temperature = {ratio * unheated:.4f}  # {ratio:g} times that of the gas that it heats",
        *['model = "n_tau"'] * is_flame,
    ]


def _flame(path: Path) -> list[str]:
    [row] = read_rows(path, ("type", "n", "tau"), single=True)
    row.choice("type", {1: "n-tau"})
    return [
        "",
        "[flames.n_tau]  # Flame.txt. It is linear: add `saturation` to find a limit cycle.",
        'type = "n_tau"',
        f"n = {row.number('n')}",
        f"tau = {row.number('tau', least=0) / 1000:.12g}",
    ]


def _end(path: Path, radius: float | None) -> list[str]:
    [row] = read_rows(path, _END, single=True)
    kind = row.choice("type", _ENDS, _OTHER_ENDS)
    if kind == 4:
        gain, delay = row.number("parameter 1"), row.number("parameter 2", least=0) / 1000
        return [f"reflection = {{ numerator = [{gain}], delay = {delay:.12g} }}"]
    if kind != 5:
        mouth = [f"radius = {radius}  # of the last row"] * bool(radius and kind in (11, 12))
        return [f'reflection = "{_ENDS[kind]}"', *mouth]
    gain, lag = row.number("parameter 1"), row.number("parameter 2")
    if row.cells["parameter 3"] != "-" and row.choice("parameter 3", {0: "radians", 1: "degrees"}):
        lag = radians(lag)
    value = ConstantReflection(gain=gain, phase=-lag).value
    if not isinstance(value, complex):
        return [f"reflection = {value:.12g}"]
    return [
        "# A constant phase has no form in time. For `romflame run`, give a gain and a delay",
        "# that match it at the frequency of interest: { numerator = [gain], delay = seconds }.",
        f"reflection = {{ gain = {gain}, phase = {-lag} }}",
    ]


def _scan(path: Path) -> list[str]:
    """The scan range is no part of a case, so it is only passed on as a hint, if it can be."""
    with suppress(InputError):
        [row] = read_rows(path, _SCAN, single=True)
        growth = max(abs(row.number("min_gr")), abs(row.number("max_gr")))
        window = f"--max-frequency {row.number('max_freq'):g} --max-growth {growth:g}"
        return [f"# Its scan range: romflame modes CASE {window}"]
    return []
