"""Studies made of several solutions: verification, comparison, uncertainty and sweeps."""
