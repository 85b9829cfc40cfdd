"""Forwards the names that romflame/__init__.pyi still takes from here."""

from romflame.acoustics.probes import Probe as Probe
