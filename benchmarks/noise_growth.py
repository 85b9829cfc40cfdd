"""How often the interval of `analyse` holds the true growth rate, on seeded synthetic records.

    python benchmarks/noise_growth.py [RECORDS_PER_KIND] [SEED]

Each record is a second-order oscillator driven by white noise, p'' + ω² p = d/dt f(p) + noise,
where f is 2σp near rest. Frequency, growth rate, noise, duration and sensor noise are random.
"""

import sys
import time

import numpy as np
from timing import heading, row

import romflame
from romflame import jit

CUBIC, TANH, CLIP = range(3)


@jit
def integrate(omega, rate, damping, law, kicks, dt, start):
    """Rotates exactly, and adds the source at each step: p' = ω v + f(p), v' = -ω p + noise."""
    signal, p, v = np.empty(len(kicks)), start, 0.0
    cos, sin, gain = np.cos(omega * dt), np.sin(omega * dt), rate + damping
    for i in range(len(kicks)):
        p, v = cos * p + sin * v, cos * v - sin * p + kicks[i]
        if law == CUBIC:
            source = gain * p - damping * p**3 / 3
        else:
            source = gain * (np.tanh(p) if law == TANH else min(max(p, -1.0), 1.0))
        p += 2 * dt * (source - damping * p)
        signal[i] = p
    return signal


def oscillator(random, frequency, rate, damping, law, intensity, duration, start=0.0):
    """With 16 samples to a period. `intensity` is D, the diffusion of the amplitude."""
    dt = 1 / (64 * frequency)
    kicks = np.sqrt(4 * intensity * dt) * random.normal(size=int(duration / dt))
    return integrate(2 * np.pi * frequency, rate, damping, law, kicks, dt, start)[::4], 4 * dt


def stable_mode(random, frequency):
    rate = -frequency * 10 ** random.uniform(-2, -0.7)
    duration = 10 ** random.uniform(1.5, 2.8) / -rate
    return rate, *oscillator(random, frequency, rate, 0.0, CUBIC, 1.0, duration)


def two_stable_modes(random, frequency):
    rate, signal, dt = stable_mode(random, frequency)
    other = frequency * random.uniform(1.3, 2)
    second, step = oscillator(random, other, 2 * rate, 0.0, CUBIC, 1.0, 1.01 * len(signal) * dt)
    return (
        rate,
        signal + 0.5 * np.interp(np.arange(len(signal)) * dt / step, range(len(second)), second),
        dt,
    )


def cycle(random, frequency, law):
    rate = frequency * 10 ** random.uniform(-2, -1)
    damping = rate * 10 ** random.uniform(0, 1)
    quiet = oscillator(random, frequency, rate, damping, law, 0.0, 20 / rate, 1.0)[0]
    size = abs(quiet[-32:]).max()
    intensity = 2 * rate * (size * random.uniform(0.12, 0.27)) ** 2
    duration = 10 ** random.uniform(2, 2.8) / rate
    return rate, *oscillator(random, frequency, rate, damping, law, intensity, duration, size)


def cubic_cycle(random, frequency):
    return cycle(random, frequency, CUBIC)


def tanh_cycle(random, frequency):
    return cycle(random, frequency, TANH)


def clipped_cycle(random, frequency):
    return cycle(random, frequency, CLIP)


def ring_down(random, frequency):
    rate, dt = -frequency * 10 ** random.uniform(-2, -1), 1 / (16 * frequency)
    t = np.arange(0, random.uniform(3, 10) / -rate, dt)
    return rate, np.exp(rate * t) * np.cos(2 * np.pi * frequency * t), dt


def onset(random, frequency):
    rate = frequency * 10 ** random.uniform(-2, -1)
    intensity = rate * 10 ** random.uniform(-10, -6)
    return rate, *oscillator(random, frequency, rate, 3 * rate, TANH, intensity, 30 / rate)


KINDS = (stable_mode, two_stable_modes, cubic_cycle, tanh_cycle, clipped_cycle, ring_down, onset)


def made(kind, seed):
    """The true growth rate, the record, and its step."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    rate, signal, dt = kind(random, random.uniform(100, 800))
    sensor = random.choice([0.01, 0.1, 0.3]) * (0.01 if kind is onset else 1)
    return rate, signal + sensor * signal.std() * random.normal(size=len(signal)), dt


def main(count=100, first_seed=10_000):
    heading("Record", "Cannot tell", "Covered", "Median error", "Median half-width", "ms")
    held = []
    for kind in KINDS:
        found, seconds = [], 0.0
        for seed in range(first_seed, first_seed + count):
            rate, signal, dt = made(kind, seed)
            start = time.process_time()
            result = romflame.analyse(signal, dt=dt)
            seconds += time.process_time() - start
            if result.growth_rate_interval:
                found.append(np.array([result.growth_rate, *result.growth_rate_interval]) / rate)
        value, first, second = np.array(found).T
        held.append((first - 1) * (second - 1) <= 0)
        shares = held[-1].mean(), np.median(abs(value - 1)), np.median(abs(first - second)) / 2
        name = kind.__name__.replace("_", " ")
        row([name, count - len(found), *(f"{x:.1%}" for x in shares), 1e3 * seconds / count])
    print(f"\nOf the noise-driven records, {np.concatenate(held[:5]).mean():.1%} are covered.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
