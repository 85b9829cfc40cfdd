"""Forwards the names that romflame/__init__.pyi still takes from here."""

from romflame.acoustics.elements.damper import Helmholtz as Helmholtz
from romflame.acoustics.elements.damper import Orifice as Orifice
from romflame.acoustics.elements.damper import QuarterWave as QuarterWave
