"""The frequency domain: modes and harmonic balance, the independent check on the time loop."""
