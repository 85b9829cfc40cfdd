"""The figures of `validate`, which are those of `train`."""

from romflame.report.train import drawings

__all__ = ["drawings"]
