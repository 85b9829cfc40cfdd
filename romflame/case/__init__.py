"""The case: a combustor, its flame models and how to run it, from a file or from Python."""
