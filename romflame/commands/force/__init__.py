"""`force`: drive a flame, or design the forcing of a CFD run."""
