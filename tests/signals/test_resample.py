import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from romflame.signals.resample import REACH, evenly_spaced, resampled


@given(ratio=st.floats(0.1, 30), start=st.floats(0, 3), share=st.floats(0.01, 0.39))
def test_a_sine_in_the_pass_band_keeps_its_amplitude_and_phase(ratio, start, share):
    coarse = max(1.0, ratio)

    def sine(time):
        return 5 + np.sin(2 * np.pi * share / coarse * time + 1)

    time = start + ratio * np.arange(int(90 * coarse / ratio))
    values = resampled(sine(np.arange(int(95 * coarse) + 4)), 1.0, ratio, start, len(time))
    inner = (time > REACH * coarse) & (time < (95 - REACH) * coarse)
    assert values[inner] == pytest.approx(sine(time[inner]), abs=1e-3)


@pytest.mark.parametrize("ratio", [3.0, 7.3])
def test_what_the_new_step_cannot_carry_does_not_alias(ratio):
    tone = np.sin(2 * np.pi * 0.9 / ratio * np.arange(2000))
    assert abs(resampled(tone, 1.0, ratio, 0, 200)[REACH:]).max() < 2e-4


def test_a_smooth_signal_is_right_up_to_its_ends():
    values = resampled(np.sin(0.01 * np.arange(1001) + 1), 1.0, 10.0, 0, 101)
    assert values == pytest.approx(np.sin(0.1 * np.arange(101) + 1), abs=2e-3)


def test_varying_steps_become_even():
    time = 7 + np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 500))
    values, step = evenly_spaced(time, np.sin(0.2 * time))
    assert values == pytest.approx(
        np.sin(0.2 * (time[0] + step * np.arange(len(values)))), abs=1e-3
    )
