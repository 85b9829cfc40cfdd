"""`force`: drive a flame, or design the forcing of a CFD run."""

from romflame.commands.force.command import force as force
from romflame.commands.force.result import ForceResult as ForceResult
