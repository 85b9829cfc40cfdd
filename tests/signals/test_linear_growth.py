"""Growth rates from noise, against oscillators whose rate is known by construction."""

import numpy as np
import pytest
from scipy.signal import lfilter

import romflame
from rigs import SATURATING, burner

DT, FREQUENCY = 5e-4, 140.0


def ringing(seed, decay, duration=20.0, frequency=FREQUENCY):
    """A damped mode that white noise keeps going."""
    kicks = np.random.default_rng(seed).standard_normal(int(duration / DT))
    return lfilter([1], [1, -np.exp((-decay + 2j * np.pi * frequency) * DT)], kicks).real


def noisy_cycles(count, rate, intensity, duration=30.0):
    """a' = (rate - 8 |a|²) a + noise, on a carrier."""
    random, step = np.random.default_rng(1), 4 * DT
    kicks = random.standard_normal((int(duration / step), count, 2)) @ [1, 1j]
    envelope = np.ones((len(kicks), count), complex)
    for i, kick in enumerate(kicks[1:] * np.sqrt(2 * intensity * step)):
        envelope[i + 1] = envelope[i] * np.exp(step * (rate - 8 * abs(envelope[i]) ** 2)) + kick
    time = np.arange(4 * len(kicks)) * DT
    carrier = np.exp(2j * np.pi * FREQUENCY * time)
    return [(np.interp(time, time[::4], each) * carrier).real for each in envelope.T]


def switched_off():
    time = np.arange(5000) * DT
    sensor = np.random.default_rng(0).normal(0, 0.001, len(time))
    return np.sin(2 * np.pi * 47 * time) * (time < 1.88) + sensor


def holds(result, rate):
    return result.growth_rate_interval[0] <= rate <= result.growth_rate_interval[1]


def test_the_decay_of_a_noise_driven_mode_is_unbiased_and_its_interval_is_as_wide_as_needed():
    results = []
    for seed in range(20):
        signal = ringing(seed, 10) + 0.5 * ringing(100 + seed, 25, frequency=190)
        sensor = np.random.default_rng(200 + seed).normal(0, 0.5 * signal.std(), len(signal))
        results.append(romflame.analyse(signal + sensor, dt=DT))
    rates = np.array([result.growth_rate for result in results])
    assert {result.growth_rate_method for result in results} == {"correlation"}
    assert rates.mean() == pytest.approx(-10, abs=0.6)
    assert sum(holds(result, -10) for result in results) >= 17
    widths = [np.ptp(result.growth_rate_interval) for result in results]
    assert np.mean(widths) == pytest.approx(3.92 * rates.std(), rel=0.4)
    misses = [(result.frequency - FREQUENCY) / result.frequency_std for result in results]
    assert 0.6 < np.sqrt(np.mean(np.square(misses))) < 1.6


def test_a_noisy_cycle_gives_its_growth_rate_at_rest_whatever_the_sensor_adds():
    clean = noisy_cycles(6, rate=8, intensity=1)
    sensor = np.random.default_rng(2).normal(0, 0.3, len(clean[0]))
    for signals in (clean, [signal + sensor for signal in clean]):
        results = [romflame.analyse(signal, dt=DT) for signal in signals]
        assert {result.growth_rate_method for result in results} == {"drift_and_diffusion"}
        assert all(holds(result, 8) for result in results)
        assert np.mean([result.growth_rate for result in results]) == pytest.approx(8, rel=0.1)
    assert "growth rate at rest" in results[0].headline()


def test_at_onset_the_saturation_is_not_taken_for_damping():
    result = romflame.analyse(noisy_cycles(1, rate=0, intensity=2, duration=60)[0], dt=DT)
    assert result.growth_rate_method == "drift_and_diffusion"
    assert holds(result, 0)


def test_the_noise_of_a_stable_run_gives_the_eigenvalue():
    case = burner(SATURATING | {"n": 0.6}, run={"noise": 0.01, "duration": 20.0})
    run = romflame.run(case)
    result = romflame.analyse(run.signals["burner.u"], dt=run.dt, band=(60, 200))
    assert holds(result, romflame.modes(case).least_stable.growth_rate)
    assert np.ptp(result.growth_rate_interval) < 0.5 * abs(result.growth_rate)


def test_a_ring_down_has_an_interval_too():
    time = np.arange(2000) * DT
    signal = np.exp(-5 * time) * np.cos(2 * np.pi * FREQUENCY * time)
    noises = np.random.default_rng(0).normal(0, 0.02, (20, len(time)))
    results = [romflame.analyse(signal + noise, dt=DT) for noise in noises]
    assert sum(holds(result, -5) for result in results) >= 17
    assert max(np.ptp(result.growth_rate_interval) for result in results) < 2


def test_the_interval_of_an_onset_allows_for_the_noise_that_drives_it():
    results = []
    for seed in range(30):
        kicks = np.random.default_rng(seed).standard_normal((2000, 2)) @ [3e-4, 3e-4j]
        mode = lfilter([1], [1, -np.exp((20 + 2j * np.pi * FREQUENCY) * DT)], kicks)
        results.append(romflame.analyse((mode / np.hypot(1, abs(mode))).real, dt=DT))
    told = [result for result in results if result.growth_rate is not None]
    assert len(told) >= 15
    assert all(result.growth_rate_interval[0] > 0 for result in told)
    assert sum(not holds(result, 20) for result in told) <= 2
    assert "growth rate at rest" in told[0].headline()


@pytest.mark.parametrize(
    ("signal", "words"),
    [
        (np.cos(2 * np.pi * FREQUENCY * DT * np.arange(9000)), "never shows the mode near rest"),
        (np.random.default_rng(0).normal(size=9000), "no mode stands out"),
        (noisy_cycles(1, 8, 0.3, duration=2.0)[0], "correlation times"),
        (ringing(0, 20) * np.repeat([3, 1, 3, 1], 10_000), "the level changes"),
        (switched_off(), "too abruptly"),
    ],
    ids=["quiet cycle", "noise", "short", "unsteady", "switched off"],
)
def test_a_record_that_cannot_tell_says_why(signal, words):
    result = romflame.analyse(signal, dt=DT)
    assert result.growth_rate is result.growth_rate_interval is None
    assert words in result.growth_rate_undecided
    assert words in str(result.tables()[0].rows)


def test_the_headline_names_a_loud_line_that_was_left_out():
    turns = 2 * np.pi * DT * np.arange(4000)
    result = romflame.analyse(1000 * np.sin(50.1 * turns) + 5 * np.sin(347 * turns), dt=DT)
    assert result.headline().startswith("Limit cycle at 347 Hz, amplitude 5. Mains hum at 50.1 Hz")
