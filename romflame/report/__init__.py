"""The figures of each command, in a module of its name.

Its function `drawings(result)` returns them by name, the main one first.
"""

from romflame.page.drawing import Drawing
from romflame.results.result import Result

__all__ = ["drawings"]


def drawings(result: Result) -> dict[str, Drawing]:
    """Return the figures of any result by name, as `result.drawings()` does."""
    return result.drawings()
