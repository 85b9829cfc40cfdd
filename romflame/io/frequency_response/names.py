"""What the names of columns say: their quantity, their symbol, their amplitude and harmonic."""

import re
from dataclasses import dataclass
from functools import cached_property

from romflame.io.cells import parse_number
from romflame.io.dataset import Dataset
from romflame.io.units import split_unit

# A name stands for the first quantity that one of its words fits, so "phase(F)" is no frequency.
_WORDS = {
    "": "std sd err error sigma uncertainty min max lower upper bulk",
    "phase": "phase phases phas ph phi φ ϕ angle ang arg theta winkel",
    "real": "real re realteil",
    "imag": "imag imaginary im imaginärteil",
    "gain": "gain gains g magnitude mag abs modulus module betrag verstärkung",
    "frequency": "frequency frequencies freq freqs frequenz fréquence",
    "amplitude": "amplitude amplitudes amp amps ampl a level u uratio urms rms",
    "response": "response fdf ftf tf h",
}
_PARTS = "|".join(word for words in _WORDS.values() for word in words.split() if len(word) > 1)
_OF_IMPEDANCE = {"resistance": "real", "reactance": "imag"}
_NUMBER = re.compile(r"(?<![\d.])(\d+\s*%|\d*[.,]\d+(?:e-?\d+)?\s*%?|(?<==)\d+|(?<== )\d+|^\d+$)")
_HARMONIC = re.compile(r"(?i)harmonic[ _]?(\d+)(?![\d.%])|(?<![a-z\d.])(\d+)f(?![a-z])")


@dataclass(frozen=True)
class Subject:
    """Which of the responses in a file is wanted. By default that of a flame."""

    symbols: tuple[str, ...] = ()
    """What it may be called, such as "R" or "T12". Such a response has no amplitudes."""
    rivals: tuple[str, ...] | None = ()
    """Symbols of other responses. With None, every column must name one of `symbols`."""
    harmonic: int = 1


@dataclass(frozen=True)
class Columns:
    """The names of a file that belong to one subject."""

    dataset: Dataset
    subject: Subject

    def of(self, quantity: str) -> list[str]:
        found = [name for name, kind in self._quantities.items() if kind == quantity]
        if self.subject.symbols:  # "R gain" goes before "gain", and that before "gain fitted"
            found = [name for name in found if _bare(name, self.subject.symbols) != name] or found
            words = {name: len(words_of(self._leaf(name))) for name in found}
            found = [name for name in found if words[name] == min(words.values())]
        return found

    def amplitude(self, name: str) -> float | None:
        """As in "gain_0.1", "gain (A=1)" or "gain 10%". Beside those, "gain 1" has one too."""
        amplitude = amplitude_in(name)
        others = self.of(self._quantities.get(name) or "")
        if amplitude is None and any(amplitude_in(other) is not None for other in others):
            whole = re.findall(r"\d+", _HARMONIC.sub("", split_unit(name)[0]))
            return float(whole[0]) if len(whole) == 1 else None
        return amplitude

    def unit(self, name: str) -> str | None:
        """The unit, unless what looks like one is a symbol, an amplitude or its kind."""
        unit = self.dataset.unit(name)
        if unit is None or unit.lower() in ("rms", "peak") or _HARMONIC.search(unit):
            return None
        if unit in self.subject.symbols or (unit == "%" and re.search(r"\d\s+%$", name)):
            return None
        return unit if unit == "1" or amplitude_in(unit) is None else None

    def _leaf(self, name: str) -> str:
        return name.rpartition("/")[2] if self.dataset.nested else name

    @cached_property
    def _quantities(self) -> dict[str, str | None]:
        found = {name: self._quantity(name) for name in self.dataset.names}
        kinds = set(found.values())
        if self.subject.symbols and "gain" not in kinds and "phase" in kinds:
            gain = "amplitude" if "amplitude" in kinds else "response"
            return {name: "gain" if kind == gain else kind for name, kind in found.items()}
        return found

    def _quantity(self, name: str) -> str | None:
        subject, leaf = self.subject, self._leaf(name)
        bare = _bare(leaf, subject.symbols)
        quantity = _quantity_of(_HARMONIC.sub(" ", bare), self.dataset.unit(name))
        if quantity == "frequency":
            return quantity
        if subject.symbols:
            if "Z" in subject.symbols and (parts := words_of(leaf) & _OF_IMPEDANCE.keys()):
                return _OF_IMPEDANCE[parts.pop()]
            if bare != leaf:
                return "response" if quantity is None else quantity
            return (
                quantity
                if subject.rivals is not None and _bare(leaf, subject.rivals) == leaf
                else None
            )
        return (
            quantity if quantity == "amplitude" or harmonic_in(leaf) == subject.harmonic else None
        )


def _bare(name: str, symbols: tuple[str, ...]) -> str:
    """The name without these symbols, as in "Re(R)", "ReR", "T_12 phase" or "|T(1,2)|"."""
    for symbol in symbols:
        written = re.sub(r"(\d)(\d)", r"[_ ]?[({]?\1[,_ ]?\2", symbol)
        around = rf"(?i)(?<![^\W_])({_PARTS})?{written}({_PARTS})?(?![^\W_])"
        name = re.sub(around, r"\1 \2", name)
    return name


def _quantity_of(name: str, unit: str | None) -> str | None:
    words = words_of(name)
    if any("u" not in words_of(inside) for inside in name.split("|")[1::2]):
        return "gain"
    if "∠" in name or "∡" in name:
        return "phase"
    if words == {"f"} or (unit or "").lower() in ("hz", "khz", "rad/s"):
        return "frequency"
    if words == {"u", "mean"} and "/" not in name:
        return None
    found = next((kind for kind, known in _WORDS.items() if words & set(known.split())), None)
    # "f_gain" and "Phase frequency" are the frequencies of those, as "A = 0.1 f" is of that.
    if found in ("gain", "phase") and (words & {"freq", "frequency"} or re.match(r"f[_ ]", name)):
        return "frequency"
    is_open = found is None or (found == "amplitude" and amplitude_in(name) is not None)
    return "frequency" if is_open and "f" in words else found


def words_of(name: str) -> set[str]:
    bare = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(name)[0])
    return set(re.findall(r"[^\W\d_]+", bare.lower()))


def harmonic_in(name: str) -> int:
    """2 for "harmonic 2 gain" or "gain_2f", and 1 for a name that does not say."""
    match = _HARMONIC.search(name)
    return int(match[1] or match[2]) if match else 1


def amplitude_in(name: str) -> float | None:
    numbers = _NUMBER.findall(_HARMONIC.sub("", name.lower()))
    if len(numbers) != 1:
        return None
    value = parse_number(numbers[0].replace(" ", ""), "," if "," in numbers[0] else ".")
    return None if value is None else value.real
