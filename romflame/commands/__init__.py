"""A module for each command, with its function and its result."""
