import copy
import pickle

import numpy as np
import pytest
from numpy import pi
from numpy.testing import assert_allclose, assert_array_equal

import romflame
from acoustics.solving import cone, response
from rigs import SATURATING, burner, duct, tube

FILTER = {"type": "n_tau", "n": 1.2, "tau": 0.002, "cutoff": 300.0}
FLAMES = {
    "law": SATURATING,
    "taps": {"type": "fir", "dt": 2e-4, "taps": list(np.hanning(20) / 10)},
    "front": {"type": "g_equation"},
    "python": romflame.HistoryFlame(np.mean, 1e-4, 12),
}
RIG = burner(SATURATING, inlet=0.6, outlet=-0.6, probes=[{"name": "mic", "x": 0.5}])
RIG["elements"][2] = cone(0.7, 0.05, 0.06)


def varying(usual, duration, seed=0):
    """Steps from a fifth to three times the usual one."""
    steps = usual * np.exp(np.random.default_rng(seed).uniform(-1.6, 1.1, int(duration / usual)))
    return steps, np.cumsum(steps)


def wave(time, frequency=170.0):
    return np.exp(2j * pi * frequency * time) * np.minimum(time / 0.005, 1) ** 2


@pytest.mark.parametrize("name", FLAMES)
def test_a_fixed_step_gives_what_the_model_does(name):
    stepper, u = romflame.FlameStepper(FLAMES[name], 1e-4), 0.3 * wave(np.arange(300) * 1e-4).imag
    wanted = stepper.model.drive(u, 1e-4)
    assert_allclose([stepper.advance(each) for each in u], wanted, atol=1e-12)
    assert stepper.time == pytest.approx(0.03)


@pytest.mark.parametrize(("usual", "error"), [(2e-6, 1e-4), (2e-5, 1e-4), (1e-4, 2e-3)])
def test_a_varying_step_adds_no_delay(usual, error):
    stepper = romflame.FlameStepper(FILTER, usual, max_frequency=1000)
    steps, time = varying(usual, 0.02)
    q = np.array(list(map(stepper.advance, wave(time).imag, steps)))
    s = 2j * pi * 170
    wanted = (1.2 * np.exp(-0.002 * s) / (1 + s / (600 * pi)) * wave(time)).imag
    assert abs(q - wanted)[time > 0.015].max() < error


def test_a_sliver_of_a_step_does_not_magnify_noise():
    steps = np.where(np.arange(600) % 50 == 49, 1e-12, 5e-5)
    time, stepper = np.cumsum(steps), romflame.FlameStepper(FILTER, 4e-5)
    u = wave(time).imag
    clean = list(map(copy.deepcopy(stepper).advance, u, steps))
    noisy = u + 1e-6 * np.random.default_rng(0).normal(size=600)
    assert_allclose(list(map(stepper.advance, noisy, steps)), clean, atol=1e-5)


def steppers():
    flames = [romflame.FlameStepper(flame, 5e-5) for flame in FLAMES.values()]
    return [*flames, romflame.AcousticStepper(RIG, 5e-5)]


def test_trials_leave_no_trace():
    steps, time = varying(5e-5, 0.008)
    for tried, plain in zip(steppers(), steppers(), strict=True):
        for u, dt in zip(0.3 * wave(time).imag, steps, strict=True):
            tried.output(0.9, 7 * dt)
            expected = tried.output(u, dt)
            tried.output(-0.5, dt / 9)
            assert_array_equal([tried.advance(u, dt), plain.advance(u, dt)], [expected] * 2)


def test_a_saved_state_goes_on_exactly_in_another_stepper(tmp_path):
    steps, time = varying(5e-5, 0.01)
    signal = list(zip(0.3 * wave(time).imag, steps, strict=True))
    for first, second in zip(steppers(), steppers(), strict=True):
        for sample in signal[:120]:
            first.advance(*sample)
        np.save(tmp_path / "state.npy", first.save())
        second.restore(np.load(tmp_path / "state.npy"))
        copies = [second, pickle.loads(pickle.dumps(first))]
        wanted = [first.advance(*sample) for sample in signal[120:]]
        assert np.abs(wanted).max() > 0.01
        for each in copies:
            assert_array_equal([each.advance(*sample) for sample in signal[120:]], wanted)
            assert each.time == first.time


def test_bad_steps_values_and_states_are_refused_and_change_nothing():
    flame, *_, other, acoustics = steppers()
    for stepper in (flame, acoustics):
        for dt in (0.0, -1e-5, np.nan, 1e3):
            with pytest.raises(romflame.InputError, match="dt: expected"):
                stepper.advance(0.1, dt)
        with pytest.raises(romflame.InputError, match="finite"):
            stepper.advance(np.nan)
        with pytest.raises(romflame.InputError, match="same model and dt"):
            stepper.restore(other.save())
        assert stepper.time == 0
        assert not np.any([stepper.advance(0.0) for _ in range(100)])
    with pytest.raises(romflame.InputError, match=r"each of \('burner.q',\), found 2"):
        acoustics.output([0.0, 0.0])


@pytest.mark.parametrize("usual", [4e-6, 6e-5])
def test_the_acoustics_alone_answer_as_in_frequency(usual):
    case = copy.deepcopy(RIG)
    case["elements"] += [case["elements"][1] | {"name": "second"}, duct(0.2, 0.06)]
    case["flames"]["model"] = {"type": "onnx", "path": "never loaded.onnx"}
    stepper = romflame.AcousticStepper(case, usual)
    assert (stepper.inputs, stepper.outputs[1:]) == (("burner.q", "second.q"), ("second.u", "mic"))
    steps, time = varying(usual, 0.06)
    q = wave(time)[:, None] * [1, 0.5j]
    found = np.array(list(map(stepper.advance, q.imag, steps)))
    case["flames"]["model"] = SATURATING
    gains = response(case, [2j * pi * 170])[0]
    error = abs(found - (q @ gains.T).imag)[time > 0.055].max(axis=0)
    assert (error < 1e-3 * abs(gains).sum(axis=1)).all()


def test_a_loudspeaker_plays_as_in_a_run():
    speaker = {"type": "loudspeaker", "frequency": 200.0, "amplitude": 0.1, "start": 0.001}
    case = tube([speaker, duct(1.0)], outlet=-0.8, run={"kick": 0.0, "duration": 0.03})
    result = romflame.run(case)
    stepper = romflame.AcousticStepper(case, result.dt)
    found = [stepper.advance()[0] for _ in result.time[1:]]
    assert_allclose(found, result.signals["p"][1:], atol=1e-6)


def test_the_two_steppers_together_reach_the_limit_cycle_of_run():
    case = burner(SATURATING, inlet=0.98, outlet=-0.96)
    expected, (steps, time) = romflame.run(case), varying(1e-4, 0.6)
    acoustics = romflame.AcousticStepper(case, 1e-4)
    flame = romflame.FlameStepper(case, 1e-4, expected.max_frequency)
    u = np.zeros(len(time))
    for n, (dt, push) in enumerate(
        zip(steps, np.exp(-(((time - 0.01) / 0.002) ** 2)), strict=True)
    ):
        q = flame.advance(acoustics.output(flame.output(0.0, dt) + push, dt)[0], dt)
        u[n] = acoustics.advance(q + push, dt)[0]
    late = time > time[-1] - 0.1
    turning = np.exp(2j * pi * expected.frequency * np.outer(time[late], [1, 3, 5]))
    parts = np.linalg.lstsq(np.hstack([turning.real, turning.imag]), u[late])[0]
    assert np.hypot(parts[0], parts[3]) == pytest.approx(expected.amplitude, rel=5e-3)
