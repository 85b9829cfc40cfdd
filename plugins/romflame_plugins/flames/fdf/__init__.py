"""The flame type `fdf`: a flame describing function (FDF) or flame transfer function (FTF)."""

from romflame_plugins.flames.fdf.loading import Fdf

__all__ = ["Fdf"]
