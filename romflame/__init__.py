"""Limit cycles of combustors with neural, measured and ensemble flame models.

The public names are listed in `__init__.pyi`, and imported when first used.
"""

import os

import lazy_loader

# onnxruntime reads this as it is imported. Workers import romflame first, so it holds there too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
