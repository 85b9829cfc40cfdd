"""Ramps during a run, and the levels of a run that noise drives."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import brentq

import romflame
from acoustics.solving import cans, response
from rigs import SATURATING, burner

LOW = {"max_frequency": 400}


def growth(overrides):
    return romflame.modes(burner(SATURATING, run=LOW), None, overrides).least_stable.growth_rate


RAMPS = {
    "strength": ("flames.model.n", 0.5, 1.2),
    "damping": ("acoustics.damping", 25.0, 10.0),
}


@pytest.mark.parametrize("quantity", RAMPS)
def test_the_amplitude_follows_the_growth_rate_of_each_instant(quantity):
    key, first, last = RAMPS[quantity]
    ramp = {"quantity": quantity, "from": first, "to": last, "stop": 2.0}
    result = romflame.run(burner(SATURATING, run=LOW | {"ramps": [ramp], "kick": 1e-4}))
    onset = result.onset
    assert onset.values[0] == pytest.approx(brentq(lambda v: growth({key: v}), first, last), 1e-3)
    assert onset.delay == pytest.approx(onset.observed_time - onset.time)
    assert "Rest becomes unstable" in result.headline()

    time, envelope = (result.arrays[name].values for name in ("envelope.time", "envelope"))
    instants = np.linspace(0.4, 1.6, 9)
    rates = [growth({key: first + (last - first) * t / 2}) for t in instants]
    seen = np.interp(instants, time, np.log(envelope))
    gained = cumulative_trapezoid(rates, instants, initial=0)
    assert seen - seen[0] == pytest.approx(gained, abs=0.1, rel=0.02)
    assert np.interp(onset.observed_time, time, envelope) == pytest.approx(onset.threshold, 0.01)


def test_the_verdict_is_on_the_rig_as_the_ramps_leave_it():
    ramps = [{"quantity": "damping", "from": 30.0, "to": -2.0, "stop": 1.0}]
    case = burner(SATURATING, run=LOW | {"ramps": ramps})
    result, left = romflame.run(case, verify=True), {"acoustics.damping": -2.0}
    assert not result.failures
    assert result.growth_rate == pytest.approx(growth(left))
    steady = romflame.run(burner(SATURATING, run=LOW), overrides=left)
    assert result.amplitude == pytest.approx(steady.amplitude, rel=3e-3)


def test_a_slower_ramp_overshoots_less_and_one_back_puts_the_oscillation_out():
    ramps = [{"quantity": "strength", "from": 0.5, "stop": 2.0}]
    case = burner(SATURATING, run=LOW | {"ramps": ramps, "noise": 1e-4})
    fast, slow = romflame.sweep(case, {"run.ramps.0.stop": [2.0, 8.0]}, workers=1).points
    assert fast.onset.values == pytest.approx(slow.onset.values, rel=1e-3)
    assert fast.onset.observed_values > slow.onset.observed_values > slow.onset.values

    back = [{"quantity": "strength", "to": 0.3, "start": 2.0, "stop": 3.0}]
    result = romflame.run(burner(SATURATING, run=LOW | {"ramps": back}))
    assert (result.state, result.onset) == ("stable", None)
    assert result.extinction.values == pytest.approx(fast.onset.values, rel=1e-3)
    assert result.extinction.delay > 0


def test_one_burner_of_a_ring_can_be_turned_down():
    ramps = [{"quantity": "strength", "flame": "burner[1]", "to": 0.8, "stop": 0.5}]
    result = romflame.run(cans(3, run=LOW | {"ramps": ramps}), verify=True)
    assert (result.state, result.failures) == ("limit_cycle", ())
    assert np.argmin(result.pattern.amplitudes) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"flame": "burners"}, "no flame element is named 'burners'"),
        ({"start": 2.0}, "expected a time after start"),
        ({"stop": 40.0}, "run.max_duration: expected at least 40 s"),
    ],
)
def test_a_ramp_that_cannot_be_run_is_refused(keys, message):
    ramps = [{"quantity": "strength", "from": 0.5, "stop": 1.0} | keys]
    with pytest.raises(romflame.InputError, match=message):
        romflame.run(burner(SATURATING, run={"ramps": ramps}))


def test_the_level_of_a_noisy_run_is_the_integral_of_its_spectrum():
    settings = LOW | {"noise": 0.01, "duration": 20.0}
    case = burner(SATURATING, acoustics={"flame_response": False}, run=settings)
    result = romflame.run(case)
    # The noise fades out between 0.8 and 1 times the limit.
    answers = response(case, 2j * np.pi * np.linspace(0.1, 0.9 * 400, 4000))[:, :, 0]
    expected = 0.01 * np.sqrt(np.mean(abs(answers) ** 2, axis=0))
    assert result.state == "stable"
    assert 0.003 < result.rms_error < 0.05
    assert [result.rms["burner.u"], result.rms["p"]] == pytest.approx(
        expected, 3 * result.rms_error
    )
    assert "Noise keeps burner.u at" in result.headline()
