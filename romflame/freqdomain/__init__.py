"""The frequency domain: eigenvalues, harmonic balance and Floquet exponents."""
