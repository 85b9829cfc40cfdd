"""Places in the ducts at which pressure or velocity is read."""

from typing import Literal

from romflame.acoustics.rig import Name
from romflame.settings import NonNegative, Settings


class Point(Settings):
    """A place in a duct, and the quantity that is read there, such as a flame's `reference`."""

    x: NonNegative
    """The distance in m from the start of `element`, or else from the inlet."""
    element: str | None = None
    """The name of a duct or cone, in the main line or in a branch."""
    quantity: Literal["pressure", "velocity"] = "velocity"
    """A flame model is given the relative fluctuation, u'/ū or p'/p̄."""


class Probe(Point):
    """A microphone or a hot wire, whose signal every result records."""

    name: Name
    """The name of the signal."""
    quantity: Literal["pressure", "velocity"] = "pressure"
    """p' in Pa, or u' in m/s."""
