"""`sweep`: solve a case for every combination of values of its keys."""
