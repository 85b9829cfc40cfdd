"""Synthetic records of flames whose answer is known in closed form."""

import numpy as np

import romflame

DT, BAND, DELAY = 1e-4, 400.0, 0.003


def forcing(seed=0, rms=0.2):
    """u as a function of time, flat up to BAND, so that it can be sampled on any grid."""
    random = np.random.default_rng(seed)
    frequencies = np.linspace(2, BAND, 120) + random.uniform(-1.5, 0, 120)
    phases = random.uniform(0, 2 * np.pi, 120)
    return lambda t: rms / 60**0.5 * np.cos(2 * np.pi * np.outer(t, frequencies) + phases).sum(1)


def delayed(seed=0, duration=1.0, dt=DT, law=lambda u: 0.8 * u, rms=0.2, **keys):
    """A record of q = law(u(t - DELAY))."""
    u, time = forcing(seed, rms), np.arange(round(duration / dt)) * dt
    return {"u": u(time), "q": law(u(time - DELAY)), "dt": dt, **keys}


def linear_fit(*records, history=0.008, **tables):
    model = {"history": history} if history else {}
    return romflame.train({"trainer": "fir", "model": model, "records": records, **tables})


def transfer_error(flame, gain=0.8):
    """The largest distance from gain × exp(-s DELAY), well inside the band."""
    s = 2j * np.pi * np.linspace(20, 0.8 * BAND, 16)
    return abs(flame.transfer(s) - gain * np.exp(-s * DELAY)).max()
