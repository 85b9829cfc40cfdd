"""The verdict on synthetic signals whose state is known by construction."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter

import romflame

DT = 1e-4
T = np.arange(30_000) * DT


def judged(signal, **keys):
    return romflame.analyse(signal, dt=DT, **keys)


def tone(frequency, phase=0.0):
    return np.cos(2 * np.pi * frequency * T + phase)


def noise(seed, count=T.size):
    return np.random.default_rng(seed).standard_normal(count)


def resonance(seed, frequency, decay):
    """A damped mode that white noise keeps going, with an rms of 1."""
    pole = np.exp((-decay + 2j * np.pi * frequency) * DT)
    signal = lfilter([1], [1, -pole], noise(seed, 2 * len(T))).real[len(T) :]
    return signal / signal.std()


def saturating(rate, start=1e-4):
    """The amplitude of a' = rate a (1 - a²)."""
    return 1 / np.sqrt(1 + (1 / start**2 - 1) * np.exp(-2 * rate * T))


@given(st.floats(30, 900), st.floats(0, 0.5), st.floats(-3, 3), st.floats(1e-6, 1e6))
def test_a_periodic_signal_gives_its_harmonics_in_any_units(frequency, second, phase, scale):
    result = judged(scale * (5 + tone(frequency) + second * tone(2 * frequency, phase)))
    assert result.state == "limit_cycle"
    assert result.frequency == pytest.approx(frequency, rel=1e-6)
    assert result.harmonics["recorded"][:3] == pytest.approx(
        [scale, scale * second, 0], abs=1e-4 * scale
    )
    if second > 0.01:
        found = result.arrays["harmonics"].values[0, 1]
        assert np.angle(found * np.exp(-1j * phase)) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("tallest", [2, 3, 5])
@pytest.mark.parametrize("blur", [0, 0.05])
def test_the_fundamental_need_not_be_the_tallest_peak(tallest, blur):
    result = judged(0.3 * tone(97.3) + tone(97.3 * tallest, 1) + blur * noise(0))
    assert result.state == "limit_cycle"
    assert (result.frequency, result.amplitude) == pytest.approx((97.3, 0.3), rel=0.01)


@pytest.mark.parametrize("rate", [1e-4, 0.01, 0.3, 5.0])
def test_slow_growth_is_no_limit_cycle(rate):
    result = judged(np.exp(rate * T) * tone(140))
    assert result.state == "growing"
    assert result.growth_rate == pytest.approx(rate, rel=1e-3)


@pytest.mark.parametrize("blur", [0, 0.01])
@pytest.mark.parametrize(
    ("other", "height"), [(140.2, 0.1), (140.7, 0.3), (143, 0.05), (161, 1), (333.3, 0.2)]
)
def test_beating_is_no_limit_cycle(other, height, blur):
    result = judged(tone(140) + height * tone(other, 1) + blur * noise(1))
    assert result.state != "limit_cycle"
    if other > 142:
        assert result.state == "quasi_periodic"
        lines = sorted([result.frequency, result.second_frequency])
        assert lines == pytest.approx([140, other], rel=0.005)


def test_a_cycle_that_another_mode_invades_is_not_settled():
    assert judged(tone(140) + 1e-5 * np.exp(1.5 * T) * tone(333)).state == "unsettled"


@pytest.mark.parametrize(("blur", "accuracy"), [(0, 0.002), (0.002, 0.1)])
def test_growth_is_that_of_the_small_amplitude_phase(blur, accuracy):
    result = judged(saturating(12) * tone(210) + blur * noise(2))
    assert result.state == "limit_cycle"
    assert result.amplitude == pytest.approx(1, rel=1e-3)
    assert result.growth_rate == pytest.approx(12, rel=accuracy)


@pytest.mark.parametrize(("blur", "accuracy"), [(0, 1e-4), (0.01, 0.05)])
@pytest.mark.parametrize("rate", [0.5, 4, 30, 100])
def test_a_ring_down_gives_its_decay_rate(rate, blur, accuracy):
    result = judged(np.exp(-rate * T) * tone(260) + blur * noise(3))
    assert (result.state, result.amplitude) == ("stable", None)
    assert result.frequency == pytest.approx(260, rel=0.005)
    assert result.growth_rate == pytest.approx(-rate, rel=accuracy)


def test_a_short_cycle_whose_third_harmonic_is_the_tallest_line():
    size = 1 / np.sqrt(1 + np.exp(-80 * (T - 0.2)))
    result = judged((140 * size * tone(111.4) + 173 * size**3 * tone(3 * 111.4))[:6600])
    assert (result.state, result.frequency) == ("limit_cycle", pytest.approx(111.4, rel=1e-4))
    assert result.growth_rate == pytest.approx(40, rel=0.02)


def test_a_rise_that_has_ended_is_not_growth():
    size = 0.6 + 0.2 * np.clip((T - 2) / 0.6, 0, 1)
    assert judged(size * tone(450)).state in ("unsettled", "limit_cycle")


def test_a_ring_down_starts_when_the_loudspeaker_stops():
    envelope = np.exp(-25 * np.maximum(T - 1.2, 0))
    result = judged(envelope * tone(260) + 0.003 * noise(4))
    assert result.state == "stable"
    assert result.growth_rate == pytest.approx(-25, rel=0.05)


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_stable(seed):
    assert judged(noise(seed)).state == "stable"
    assert judged(resonance(seed, 180, 40) + 0.1 * noise(seed + 50)).state == "stable"
    assert judged(resonance(seed, 180, 8)).state != "limit_cycle"


@pytest.mark.parametrize("seed", range(10))
def test_a_noisy_limit_cycle_keeps_its_amplitude_and_harmonics(seed):
    phase = 0.02 * np.cumsum(noise(seed))
    slow = lfilter([1], [1, -np.exp(-40 * DT)], noise(seed + 20))
    cycle = (1 + 0.08 * slow / slow.std()) * (tone(164, phase) + 0.2 * tone(328, 2 * phase))
    result = judged(cycle + 0.5 * noise(seed + 40))
    assert result.state == "limit_cycle"
    assert result.frequency == pytest.approx(164, rel=0.005)
    assert result.harmonics["recorded"][:2] == pytest.approx([1, 0.2], abs=0.04)


def test_a_whine_in_the_noise_is_no_limit_cycle():
    result = judged(tone(2858) + 0.3 * resonance(0, 165, 30) + 0.6 * noise(1))
    assert result.state == "stable"


def test_a_band_leaves_out_a_tone():
    signal = 5 * tone(40) + resonance(0, 180, 40)
    assert judged(signal).frequency == pytest.approx(40, rel=0.01)
    assert judged(signal, band=(80, 1000)).state == "stable"


def test_a_window_and_a_calibration():
    signal = np.where(T < 1.5, 0.01 * noise(5), tone(120))
    late = judged(signal, start=1.6, scale=250)
    assert (late.state, late.amplitude) == ("limit_cycle", pytest.approx(250))
    assert judged(signal, stop=1.4).state == "stable"


def test_variable_time_steps():
    time = np.cumsum(np.random.default_rng(0).uniform(0.5e-4, 1.5e-4, 20_000))
    result = romflame.analyse(0.4 * np.sin(2 * np.pi * 120 * time), time=time)
    assert result.state == "limit_cycle"
    assert (result.frequency, result.amplitude) == pytest.approx((120, 0.4), rel=1e-3)


@pytest.mark.parametrize(
    ("signal", "keys", "words"),
    [
        (np.ones(500), {"dt": DT}, "constant"),
        (tone(100), {}, "needs `dt`"),
        (tone(100), {"dt": DT, "start": 9}, "is 2.9999 s long"),
        (np.append(tone(100), np.nan), {"dt": DT}, "sample 30000"),
        (tone(100), {"dt": DT, "strat": 1}, "strat"),
    ],
)
def test_refusals(signal, keys, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.analyse(signal, **keys)


@pytest.mark.parametrize("window", [{}, {"stop": 1.0}, {"start": 1.0, "stop": 2.0}, {"start": 2.0}])
def test_a_rijke_tube_below_and_above_onset(public_data, window):
    """Microphone records by Pavithran and Sujith."""
    folder = public_data / "rijke-pressure"
    assert romflame.analyse(folder / "577W.txt", **window).state == "stable"
    above = romflame.analyse(folder / "728W.txt", **window)
    assert above.state == "limit_cycle"
    assert (above.frequency, above.amplitude) == pytest.approx((164.14, 0.0759), rel=0.01)


def test_a_slow_cycle_in_a_finely_sampled_cfd_signal():
    time = np.arange(1_500_000) * 1e-6
    result = romflame.analyse(
        np.sin(2 * np.pi * 24 * time) + 1e-4 * np.sin(2e4 * np.pi * time), dt=1e-6
    )
    assert result.state == "limit_cycle"
    assert (result.frequency, result.amplitude) == pytest.approx((24, 1), rel=1e-4)


def test_a_tone_near_the_nyquist_frequency_and_noise_without_a_mode():
    result = judged(tone(4300))
    assert (result.state, result.amplitude) == ("limit_cycle", pytest.approx(1, rel=1e-3))
    assert judged(noise(0)).frequency is None


@pytest.mark.parametrize("rate", [5, 20, 40])
def test_growth_out_of_the_noise_until_the_record_ends(rate):
    result = judged(np.exp(rate * (T - 3)) * tone(164) + 0.005 * noise(0))
    assert (result.state, result.growth_rate) == ("growing", pytest.approx(rate, rel=0.1))


@pytest.mark.parametrize(
    "disturbance",
    [10 * T, 30 * np.exp(-T / 0.05), 0.02 * np.cumsum(noise(7)), 0.03 * tone(50)],
    ids=["drift", "start-up", "random walk", "hum near a third of it"],
)
def test_what_a_measurement_adds_to_a_cycle(disturbance):
    result = judged(tone(150.02) + disturbance + 0.03 * noise(1))
    assert result.state == "limit_cycle"
    assert (result.frequency, result.amplitude) == pytest.approx((150.02, 1), rel=0.01)


@pytest.mark.parametrize("blur", [0, 0.01])
def test_an_onset_late_in_the_record(blur):
    result = judged(saturating(12, start=1e-12) * tone(164) + blur * noise(0))
    assert (result.state, result.amplitude) == ("limit_cycle", pytest.approx(1, rel=0.01))
    assert result.growth_rate == pytest.approx(12, rel=0.1)


def test_a_dying_mode_at_a_seventh_of_a_cycle_is_not_its_fundamental():
    result = judged(tone(700) + 0.3 * np.exp(-1.2 * T) * tone(100.03))
    assert result.frequency == pytest.approx(700)


@pytest.mark.parametrize("blur", [0, 1e-3, 0.02])
def test_a_trace_of_noise_hides_no_second_line(blur):
    def state(extra):
        result = judged(tone(140) + extra + blur * noise(0))
        return result.state, pytest.approx(result.second_frequency or result.frequency, rel=1e-3)

    assert state(0.05 * tone(333.3)) == ("quasi_periodic", 333.3)
    assert state(0.05 * tone(70)) == ("limit_cycle", 70)
    assert state(0.07 * np.exp(2 * (T - 3)) * tone(333.3)) == ("unsettled", 140)


@pytest.mark.parametrize("blur", [0, 1e-3, 0.02])
def test_chaos_is_irregular(blur):
    size = [0.3]
    for _ in range(430):
        size.append(3.9 * size[-1] * (1 - size[-1]))
    swell = CubicSpline(np.arange(431) / 140, size)(T)
    assert judged((1 + 0.5 * swell) * tone(140) + blur * noise(0)).state == "irregular"


@pytest.mark.parametrize("mains", [50.02, 59.97])
@pytest.mark.parametrize("size", [0.002, 3])
def test_hum_is_named_and_the_rest_is_judged(mains, size):
    hum = size * (tone(mains) + 0.2 * tone(3 * mains)) + 1e-4 * noise(0)
    ring, cycle = judged(np.exp(-12 * T) * tone(140) + hum), judged(0.2 * tone(140) + hum)
    assert (ring.state, ring.growth_rate) == ("stable", pytest.approx(-12, rel=0.02))
    assert (cycle.state, cycle.amplitude) == ("limit_cycle", pytest.approx(0.2, rel=1e-3))
    assert all("Mains hum" in result.warnings[0] for result in (ring, cycle))


@pytest.mark.parametrize("frequency", [25, 50, 120, 150])
def test_a_cycle_near_the_mains_is_no_hum_if_nothing_else_is_there(frequency):
    result = judged(tone(frequency) + 0.2 * tone(2 * frequency) + 0.01 * noise(0))
    assert result.harmonics["recorded"][:2] == pytest.approx([1, 0.2], rel=0.01)
    assert result.frequency == pytest.approx(frequency, rel=1e-4)


def test_a_fast_tone_in_equal_noise():
    result = judged(tone(1500) + noise(0))
    assert (result.state, result.amplitude) == ("limit_cycle", pytest.approx(1, rel=0.03))


@pytest.mark.parametrize("decades", [4, 200])
@pytest.mark.parametrize("shape", [1, (-1) ** np.arange(T.size)], ids=["smooth", "sawtooth"])
def test_a_solver_that_blew_up(decades, shape):
    runaway = 10 ** (decades * np.maximum(T - 2.9, 0) / 0.1) - 1
    assert judged(1e5 + tone(140) + shape * runaway).state == "diverged"


def test_a_smooth_start_up_is_no_oscillation():
    result = judged((1 - np.exp(-T) * (1 + T)).astype(np.float32))
    assert (result.state, result.frequency) == ("unsettled", None)


@pytest.mark.parametrize("drift", [0.03, -0.03])
def test_a_cycle_that_drifts(drift):
    result = judged((1 + drift * T / 3) * tone(164) + 0.003 * noise(0))
    assert (result.state, result.growth_rate) == ("limit_cycle", None)


@pytest.mark.parametrize("rate", [30, 3000])
def test_a_cycle_that_is_switched_off_is_reported(rate):
    result = judged(2 * np.exp(-rate * np.maximum(T - 2, 0)) * tone(164) + 0.003 * noise(0))
    assert result.state == "stable"
    assert dict(result.ended) == pytest.approx({"frequency": 164, "amplitude": 2, "time": 2}, 0.02)
    assert "164 Hz, amplitude 2" in result.headline()


@pytest.mark.parametrize(("height", "state"), [(2e-4, "limit_cycle"), (2e-3, "unsettled")])
def test_a_faint_line_counts_as_growing_only_above_the_steady_aliases(height, state):
    cycle = 0.6 * tone(198.7) + tone(397.4, 1) + 1e-3 * tone(1324.7)
    swelling = height * (tone(463.2) - tone(463.3))
    result = judged(cycle + swelling)
    assert result.state == state
    assert state == "unsettled" or result.frequency == pytest.approx(198.7, rel=1e-5)


@pytest.mark.parametrize("drift", [0.03, -0.03])
def test_a_cycle_that_drifts_without_any_noise(drift):
    assert judged((1 + drift * T / 3) * tone(271)).state == "limit_cycle"


def test_hum_whose_third_harmonic_is_its_tallest():
    hum = 0.002 * tone(50.02) + 0.006 * tone(150.06)
    ring = judged(np.exp(-9 * T) * tone(233) + hum)
    assert (ring.state, ring.growth_rate) == ("stable", pytest.approx(-9, rel=0.01))
    assert judged(tone(233) + hum).state == "limit_cycle"


def test_a_cycle_that_slips_against_a_harmonic_of_strong_hum():
    result = judged(tone(150.1) + 0.6 * tone(50.01) + 0.01 * noise(0))
    assert (result.state, result.amplitude) == ("limit_cycle", pytest.approx(1, rel=0.01))


def test_neither_a_screech_nor_a_harmonic_is_a_whine():
    both = judged(tone(2800) + 0.6 * tone(203) + 0.01 * noise(0))
    assert (both.state, both.frequency) == ("quasi_periodic", pytest.approx(2800, rel=1e-4))
    assert not judged(tone(173).clip(-0.6, 0.6) + 0.001 * noise(0)).warnings


def test_a_glitch_near_the_end_is_no_blow_up():
    signal = tone(173) + 0.01 * noise(0)
    signal[-100] += 300
    assert judged(signal).state in ("limit_cycle", "unsettled")


def test_a_record_that_ends_in_one_of_many_bursts_is_no_limit_cycle():
    on = np.interp(T, np.linspace(0, 3, 24), [int(bit) for bit in "001100011000011100100111"])
    assert judged(on * tone(400) + 0.02 * noise(0)).state == "irregular"
