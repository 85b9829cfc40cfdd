"""The flame type `fdf`: a table of gain and phase over frequency and amplitude, in time."""

from romflame_plugins.flames.fdf.loading import Fdf

__all__ = ["Fdf"]
