"""`calibrate`: fit numeric keys of a case to measured modes and limit cycles."""
