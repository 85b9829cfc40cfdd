"""Flame networks in ONNX files, from whichever framework."""

from romflame_plugins.flames.networks.loading import Onnx

__all__ = ["Onnx"]
