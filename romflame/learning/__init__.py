"""Training on flame records: windows, splits and checks, and what a trainer is made of."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
