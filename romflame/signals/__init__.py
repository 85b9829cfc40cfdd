"""Signal processing that knows nothing of combustors: filters, band limits, the verdict."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
