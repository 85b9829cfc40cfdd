"""Acoustics of any kind, reduced to one sparse linear system with delays.

The names here are those that an acoustic element of a plugin is written with.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
