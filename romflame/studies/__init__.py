"""What sweeps and uncertainty share: variants of a case, parallel jobs, and statistics."""
