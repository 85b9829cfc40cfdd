"""Figures and HTML pages.

The module named after a result's `kind` has a function `drawings(result)`, which returns that
result's figures by name.
"""

from romflame.report.drawing import plot
from romflame.report.html import page

__all__ = ["page", "plot"]
