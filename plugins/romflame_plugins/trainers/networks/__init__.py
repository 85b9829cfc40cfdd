"""Fitting networks with torch, which only this package imports."""
