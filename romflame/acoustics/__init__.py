"""Acoustics of any kind, reduced to one sparse linear system with delays."""
