"""`cycles`: limit cycles found directly by harmonic balance, stable and unstable ones."""

from romflame.commands.cycles.command import cycles
from romflame.commands.cycles.description import described
from romflame.commands.cycles.result import Cycle, CycleEstimate, CyclesResult

__all__ = ["Cycle", "CycleEstimate", "CyclesResult", "cycles", "described"]
