"""What the names of columns say: their quantity, and in a wide table their amplitude."""

import re

from romflame.io import Dataset, split_unit

# A name stands for the first quantity that one of its words fits, so "phase(F)" is no frequency.
_WORDS = {
    "": "std sd err error sigma uncertainty min max lower upper bulk",
    "phase": "phase phases phas ph phi φ ϕ angle arg theta",
    "real": "real re",
    "imag": "imag imaginary im",
    "gain": "gain gains g magnitude mag abs modulus",
    "frequency": "frequency frequencies freq freqs",
    "amplitude": "amplitude amplitudes amp amps ampl a level u uratio urms rms",
    "response": "response fdf ftf",
}
_NUMBER = re.compile(r"(?<![\d.])(\d+\s*%|\d*[.,]\d+(?:e-?\d+)?\s*%?|(?<==)\s*\d+|^\d+$)")


def words_of(name: str) -> set[str]:
    bare = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(name)[0])
    return set(re.findall(r"[^\W\d_]+", bare.lower()))


def quantity_of(dataset: Dataset, name: str) -> str | None:
    leaf = name.rpartition("/")[2] if dataset.nested else name
    words = words_of(leaf)
    if leaf.startswith("|") and "u" not in words:
        return "gain"
    if leaf.startswith(("∠", "∡")):
        return "phase"
    if words == {"f"} or (dataset.unit(name) or "").lower() in ("hz", "khz", "rad/s"):
        return "frequency"
    if words == {"u", "mean"} and "/" not in leaf:
        return None
    found = next((kind for kind, known in _WORDS.items() if words & set(known.split())), None)
    # "f_gain" and "Phase frequency" are the frequencies of those.
    if found in ("gain", "phase") and (words & {"freq", "frequency"} or re.match(r"f[_ ]", leaf)):
        return "frequency"
    return "frequency" if found is None and "f" in words else found


def names_of(dataset: Dataset, quantity: str) -> list[str]:
    return [name for name in dataset.names if quantity_of(dataset, name) == quantity]


def amplitude_in(name: str) -> float | None:
    """As in "gain_0.1", "gain (A=1)", "gain 10%" or "0.1"; the 1 of "gain1" only counts."""
    numbers = _NUMBER.findall(name.lower())
    if len(numbers) != 1:
        return None
    return float(numbers[0].rstrip("% ").replace(",", ".")) / (100 if "%" in numbers[0] else 1)


def unit_of(dataset: Dataset, name: str) -> str | None:
    """The unit, unless the brackets hold an amplitude or its kind."""
    unit = dataset.unit(name)
    if unit is None or unit.lower() in ("rms", "peak"):
        return None
    return unit if unit == "1" or amplitude_in(unit) is None else None
