"""The confusion table of `analyse` on seeded synthetic signals of known kind.

python benchmarks/verdicts.py [SIGNALS_PER_KIND] [SEED]
"""

import sys
from collections import Counter
from functools import cache

import numpy as np
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter

import romflame

NOISES = (0.0, 1e-3, 1e-2, 0.05, 0.2)


def wave(phase, random):
    """A cycle with two harmonics."""
    sizes, offsets = random.uniform(0, [0.3, 0.1]), random.uniform(0, 2 * np.pi, 3)
    return np.cos(phase + offsets[0]) + sum(
        size * np.cos(k * phase + offset)
        for k, size, offset in zip((2, 3), sizes, offsets[1:], strict=True)
    )


def coloured(rate, t, random):
    """Complex noise of unit variance that forgets at `rate`, per period."""
    pole = np.exp(-rate * t[1])
    kicks = random.normal(size=(len(t), 2)) @ [1, 1j] * np.sqrt((1 - pole**2) / 2)
    kicks[0] /= np.sqrt(1 - pole**2)
    return lfilter([1], [1, -pole], kicks)


def second_frequency(random):
    """Relative to the first, and away from its harmonics and their simple fractions."""
    while True:
        ratio = random.uniform(0.3, 2.9)
        if abs(ratio - np.array([1 / 3, 1 / 2, 1, 2, 3])).min() > 0.08:
            return ratio


@cache
def rossler(c):
    def rates(_, v):
        return [-v[1] - v[2], v[0] + 0.2 * v[1], 0.2 + v[2] * (v[0] - c)]

    time = np.arange(0, 9000, 0.1)
    x = solve_ivp(rates, (0, 9000), [1, 1, 0], "DOP853", time, rtol=1e-7).y[0]
    return CubicSpline(time, x / (x.std() * np.sqrt(2)))


def cycle(t, random, noise):
    return wave(2 * np.pi * t, random)


def drifting_cycle(t, random, noise):
    drift = 1 + random.uniform(-0.04, 0.04) * t / t[-1] + 0.002 * coloured(0.1, t, random).real
    return drift * wave(2 * np.pi * t, random)


def noise_driven_cycle(t, random, noise):
    jitter = random.uniform(0.02, 0.15) * coloured(random.uniform(0.1, 0.4), t, random).real
    wander = np.cumsum(random.normal(size=len(t))) * np.sqrt(t[1]) * random.uniform(0.01, 0.1)
    return (1 + jitter) * wave(2 * np.pi * t + wander, random)


def onset_then_cycle(t, random, noise):
    rise = (t / t[-1] - random.uniform(0.15, 0.5)) * random.uniform(40, 80)
    return np.cos(2 * np.pi * t) / np.sqrt(1 + np.exp(-rise))


def period_doubled(t, random, noise):
    size = max(random.uniform(0.03, 0.4), 2 * noise)
    return wave(2 * np.pi * t, random) + size * np.cos(np.pi * t + random.uniform(0, 6))


def cycle_with_hum(t, random, noise):
    return wave(2 * np.pi * t, random)


def two_tones(t, random, noise):
    size = max(10 ** random.uniform(-1.7, 0), 2 * noise)
    return wave(2 * np.pi * t, random) + size * np.cos(2 * np.pi * second_frequency(random) * t)


def second_mode_grows(t, random, noise):
    size = max(random.uniform(0.03, 0.3), 3 * noise) * np.exp(
        random.uniform(2, 6) * (t / t[-1] - 1)
    )
    return wave(2 * np.pi * t, random) + size * np.cos(2 * np.pi * second_frequency(random) * t)


def chaos(t, random, noise):
    return rossler(random.choice([4.6, 5.0, 5.7, 6.3]))(random.uniform(200, 1200) + 5.86 * t)


def growth(t, random, noise):
    return np.exp(random.uniform(1, 12) * (t / t[-1] - 1)) * np.cos(2 * np.pi * t)


def ring_down(t, random, noise):
    return np.exp(-random.uniform(1, 20) * t / t[-1]) * np.cos(2 * np.pi * t)


def ring_down_with_hum(t, random, noise):
    return ring_down(t, random, noise)


def switched_off(t, random, noise):
    after = np.maximum(t / t[-1] - random.uniform(0.3, 0.85), 0)
    return np.exp(-random.uniform(30, 200) * after) * np.cos(2 * np.pi * t)


def noise_driven_mode(t, random, noise):
    rate = min(10 ** random.uniform(1.3, 2.5) / t[-1], 1)
    return (coloured(rate, t, random) * np.exp(2j * np.pi * t)).real


def noise_alone(t, random, noise):
    return coloured(10 ** random.uniform(0.5, 2), t, random).real


def blow_up(t, random, noise):
    after = np.maximum(t / t[-1] - (start := random.uniform(0.8, 0.99)), 0) / (1 - start)
    sign = (-1) ** (np.arange(len(t)) * random.integers(2))
    return wave(2 * np.pi * t, random) + sign * (10 ** (random.uniform(3, 20) * after) - 1)


KINDS = {
    **dict.fromkeys(
        (cycle, drifting_cycle, noise_driven_cycle, onset_then_cycle, cycle_with_hum), "limit_cycle"
    ),
    period_doubled: "limit_cycle",
    two_tones: "quasi_periodic",
    second_mode_grows: "unsettled",
    chaos: "irregular",
    growth: "growing",
    **dict.fromkeys((ring_down, ring_down_with_hum, switched_off), "stable"),
    **dict.fromkeys((noise_driven_mode, noise_alone), "stable"),
    blow_up: "diverged",
}


def made(kind, seed):
    """The signal, its step, its fundamental, and its noise as a share of the amplitude."""
    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    frequency, noise = random.uniform(130, 900), random.choice(NOISES)
    per_period, periods = 10 ** random.uniform([0.9, 2], [2, 3.1])
    noise = min(noise, 0.05) if kind is chaos else noise
    t = np.arange(int(per_period * periods)) / per_period
    signal = kind(t, random, noise) + noise * random.normal(size=len(t))
    if kind.__name__.endswith("hum"):
        mains = 2 * np.pi * (random.choice([50, 60]) + random.normal() * 0.02) * t / frequency
        size = max(10 ** random.uniform(-2.7, 0.3), noise)
        signal += size * (np.cos(mains) + 0.2 * np.cos(3 * mains))
    signal = (signal + random.normal()) * 10 ** random.uniform(-3, 3)
    return signal, 1 / (per_period * frequency), frequency / (1 + (kind is period_doubled)), noise


def outcome(kind, seed):
    """The state found, or "wrong frequency"."""
    signal, dt, frequency, _ = made(kind, seed)
    result = romflame.analyse(signal, dt=dt)
    off = (
        result.state in ("limit_cycle", "growing") and abs(result.frequency / frequency - 1) > 0.01
    )
    return "wrong frequency" if off and result.state == KINDS[kind] else result.state


def main(count=100, first_seed=10_000):
    print("| Signal | Truth | Right | `unsettled` | Wrong |\n| --- | --- | --- | --- | --- |")
    totals = Counter()
    for kind, truth in KINDS.items():
        found = Counter(outcome(kind, first_seed + seed) for seed in range(count))
        right, unsettled = found.pop(truth, 0), found.pop("unsettled", 0)
        totals.update(right=right, unsettled=unsettled, wrong=found.total())
        wrong = ", ".join(f"{number} `{state}`" for state, number in found.items()) or 0
        print(
            f"| {kind.__name__.replace('_', ' ')} | `{truth}` | {right} | {unsettled} | {wrong} |"
        )
    shares = " | ".join(f"{number / totals.total():.1%}" for number in totals.values())
    print(f"| all {totals.total():,} | | {shares} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
