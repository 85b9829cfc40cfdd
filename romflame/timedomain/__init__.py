"""The time domain: the compiled loop, when to stop it, and steppers for other solvers."""
