"""The figures of each command, in a module of its name.

Its function `drawings(result)` returns them by name, the main one first.
"""
