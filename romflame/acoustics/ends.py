"""Forwards the names that romflame/__init__.pyi still takes from here."""

from romflame.acoustics.elements.boundary import ConstantReflection as ConstantReflection
from romflame.acoustics.elements.boundary import Inlet as Inlet
from romflame.acoustics.elements.boundary import Outlet as Outlet
