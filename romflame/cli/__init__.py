"""The command line."""

from romflame.cli.app import main

__all__ = ["main"]
