"""Figures and HTML pages.

The module named after a result's `kind` has a function `drawings(result)`, which returns that
result's figures by name, the main one first.
"""

from romflame.report.drawing import Drawing, drawings, plot
from romflame.report.html import page

__all__ = ["Drawing", "drawings", "page", "plot"]
