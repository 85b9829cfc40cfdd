"""The `[acoustics]` table: which kind of acoustics a case has, and the switches they all share."""

from typing import Literal

from romflame.settings import Settings


class Switches(Settings):
    damping: float = 0.0
    """A measured damping rate that is added to every mode, in 1/s of amplitude."""
    flame_response: bool = True
    """If false, flames heat the gas but do not respond."""


class Ducts(Switches):
    """The chain that `inlet`, `elements` and `outlet` describe."""

    type: Literal["ducts"] = "ducts"
    cold: bool = False
    """If true, nothing burns and no heat is added."""


AnyAcoustics = Ducts
