"""The options of each command, in a module and a function of its name."""
