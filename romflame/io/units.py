"""Units as people write them in a header, and conversion between those of one kind."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Any

from numpy.typing import NDArray

from romflame.errors import InputError

_TURN = 2 * math.pi

# For each kind of quantity: the size of a unit, and its spellings with the usual one first.
_KINDS: dict[str, dict[float, str]] = {
    "time": {
        1: "s sec secs second seconds",
        1e-3: "ms msec millisecond milliseconds",
        1e-6: "us usec microsecond microseconds",
        1e-9: "ns nsec nanosecond nanoseconds",
        60: "min minute minutes",
        3600: "h hour hours",
    },
    "frequency": {
        1: "Hz hertz 1/s",
        1e-3: "mHz",
        1e3: "kHz 1/ms",
        1e6: "MHz",
        1 / _TURN: "rad/s rad/sec",
    },
    # A growth rate in Hz is sigma to some authors and sigma/2pi to others, so it is left out.
    "rate": {1: "1/s rad/s rad/sec", 1e3: "1/ms"},
    "angle": {
        1: "rad radian radians",
        _TURN / 360: "deg degree degrees °",
        math.pi: "pi π rad/pi rad/π",
        _TURN: "cycles turns",
    },
    "length": {1: "m metre metres meter meters", 1e-2: "cm", 1e-3: "mm", 1e-6: "um", 0.0254: "in"},
    "area": {1: "m2", 1e-4: "cm2", 1e-6: "mm2"},
    "volume": {1: "m3", 1e-3: "l litre liter", 1e-6: "cm3 ml cc", 1e-9: "mm3"},
    "pressure": {
        1: "Pa pascal N/m2",
        1e-3: "mPa",
        1e2: "mbar hPa",
        1e3: "kPa",
        1e5: "bar",
        1e6: "MPa",
        101325: "atm",
        6894.757293168: "psi",
    },
    "velocity": {1: "m/s", 1e-2: "cm/s", 1e-3: "mm/s"},
    "power": {1: "W watt J/s", 1e-3: "mW", 1e3: "kW", 1e6: "MW"},
    "voltage": {1: "V volt volts", 1e-3: "mV"},
    "temperature": {1: "K kelvin"},
    "ratio": {1: "1 - dimensionless", 1e-2: "% percent pct"},
}
_SIZES = {
    kind: {spelling: size for size, spellings in units.items() for spelling in spellings.split()}
    for kind, units in _KINDS.items()
}
_DECIBEL = "dB"
_CELSIUS = ("°C", "degC", "celsius")
_SPELLINGS = {_DECIBEL, *_CELSIUS}.union(*_SIZES.values())
_BY_LOWER_CASE = {
    lower: [spelling for spelling in _SPELLINGS if spelling.lower() == lower]
    for lower in map(str.lower, _SPELLINGS)
}

_BRACKETS = re.compile(r"(.*?)(\s*)(?:\[([^\[\]]*)\]|\(([^()]*)\)|\{([^{}]*)\})([^\[({]*)")
_SEPARATOR = re.compile(r"\s+in\s+|_in_|\s*[/,]\s*|\s+|_")


@lru_cache
def _spelling(unit: str) -> str | None:
    """The entry of the table that `unit` means. Letter case counts only where it must: mPa, MPa."""
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).strip().partition(" since ")[0]
    text = re.sub("[μΜ]", "u", text).replace("−", "-").replace("–", "-")
    text = re.sub(r"[ .*·]?s\^?-1$|(?:^|[_ ])per[_ ]s$|_s$", "/s", text)
    text = re.sub(r"^/", "1/", re.sub(r"[ ^]", "", text))
    if text in _SPELLINGS:
        return text
    matches = _BY_LOWER_CASE.get(text.lower(), [])
    return matches[0] if len(matches) == 1 else None


def is_unit(text: str) -> bool:
    return _spelling(text) is not None


def is_time_unit(text: str | None) -> bool:
    return text is not None and _spelling(text) in _SIZES["time"]


def split_unit(header: str) -> tuple[str, str | None]:
    """Part the header of a column into its name and its unit.

    Parameters
    ----------
    header
        Such as `time [ms]`, `time (ms)`, `time/ms`, `time in ms` or `time_ms`.

    Returns
    -------
    tuple
        The name, and the unit as written, or None.
    """
    header = " ".join(header.split())
    if match := _BRACKETS.fullmatch(header):
        before, gap, square, round_, curly, after = match.groups()
        unit = (square or round_ or curly or "").strip()
        # Neither p[0] nor volIntegrate(rho) has a unit.
        is_index = unit.isdecimal() and not (gap and unit == "1")
        if not is_index and (round_ is None or gap or not before or is_unit(unit)):
            return f"{before} {after.strip()}".strip() or header, unit or None
    for separator in _SEPARATOR.finditer(header, 1):
        name, unit = header[: separator.start()], header[separator.end() :]
        if _is_suffix(name, separator[0], unit):
            return name, unit
    return header, None


def _is_suffix(name: str, separator: str, unit: str) -> bool:
    """Without brackets there is doubt: u_in, p_s, mic_1 and u/v are names."""
    if unit in ("1", "-") or unit.lower() in ("in", "min", "l", "cc", "m2", "m3"):
        return False
    if len(unit) == 1 and unit.isalpha():
        is_symbol = len(name) == 1 and separator == "_" and name + unit not in ("ts", "xm")
        return unit in _SPELLINGS and not is_symbol
    return is_unit(unit)


def converted(values: NDArray[Any], written: str | None, wanted: str) -> NDArray[Any]:
    """Convert values to another unit of the same kind.

    Parameters
    ----------
    values
        The numbers.
    written
        Their unit, such as "ms". With None they are taken to be in the wanted one already.
        Decibels are those of an amplitude: ratio = 10^(dB/20).
    wanted
        The unit of the result.

    Raises
    ------
    InputError
        If the written unit is unknown, or of another kind.
    """
    if written is None or written == wanted:
        return values
    source, target = _spelling(written), _spelling(wanted)
    if source == _DECIBEL and target in _SIZES["ratio"]:
        return converted(10 ** (values / 20), "1", wanted)
    if source in _CELSIUS and target in _SIZES["temperature"]:
        absolute: NDArray[Any] = values + 273.15
        return absolute
    kinds = [kind for kind, sizes in _SIZES.items() if target in sizes]
    kind = "rate" if target == "1/s" else next(iter(kinds), None)
    if kind is not None and target is not None and source in _SIZES[kind]:
        divisor = _SIZES[kind][target] / _SIZES[kind][source]
        return values if divisor == 1 else values / divisor
    expected = repr(wanted)
    if kind is not None:
        usual = ", ".join(spellings.split()[0] for spellings in _KINDS[kind].values())
        expected = f"a unit of {kind} ({usual})"
    raise InputError(f"found the unit {written!r}, expected {expected}; the key `units` states it")
