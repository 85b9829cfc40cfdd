"""The time loop against closed forms."""

import threading

import numpy as np
import pytest
from scipy.optimize import newton

import romflame
from rigs import SATURATING, burner, duct, sound_speed, stepped, tube
from romflame.timedomain import recorder

C = sound_speed(300)
STILL = 1e-6  # m/s: a mean flow too slow to matter, as the closed forms assume


def two_duct_root(guess, flame, inlet, outlet, lengths=(0.3, 0.7), ratio=2.0):
    """Pressure is continuous at the flame, and velocity jumps by 1 + (T₂/T₁ - 1) F."""

    def mismatch(s):
        before = inlet * np.exp(-2 * s * lengths[0] / C)
        after = outlet * np.exp(-2 * s * lengths[1] / (C * ratio**0.5))
        jump = 1 + (ratio - 1) * flame(s)
        return (1 + before) * (1 - after) * ratio**0.5 + (1 - before) * (1 + after) * jump

    return newton(mismatch, guess, tol=1e-10)


def growth(damping=0.0):
    case = burner(SATURATING, acoustics={"damping": damping})
    return romflame.modes(case).least_stable.growth_rate


def lines(result, name, count):
    signal = result.signals[name] * np.hanning(len(result.time))
    heights = abs(np.fft.rfft(signal, 1 << 20))
    peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:])) + 1
    tall = peaks[heights[peaks] > 0.1 * heights.max()]
    return tall[:count] / ((1 << 20) * result.dt)


@pytest.mark.parametrize(("inlet", "first"), [("closed", 0.5), ("open", 1.0)])
def test_duct_resonances(inlet, first):
    probe = {"name": "mic", "x": 0.11}
    result = romflame.run(tube([duct(0.83)], inlet, probes=[probe], run={"duration": 2}))
    spacing = 1 / ((1 << 20) * result.dt)
    assert lines(result, "mic", 4) == pytest.approx((first + np.arange(4)) * C / 1.66, abs=spacing)
    assert result.state == "stable"


def test_a_lossless_tube_keeps_its_energy_over_a_million_steps():
    places = (np.arange(20) + 0.5) * 0.83 / 20
    probes = [
        {"name": f"{quantity}{i}", "x": x, "quantity": quantity}
        for quantity in ("pressure", "velocity")
        for i, x in enumerate(places)
    ]
    case = tube([duct(0.83)], probes=probes, run={"duration": 20.5, "dt": 2e-5})
    result = romflame.run(case)
    impedance = 101325 / (287.05 * 300) * C
    scales = np.repeat([1, impedance], 20)[:, None]
    energy = ((np.array(list(result.signals.values())) * scales) ** 2).sum(axis=0)
    assert result.duration / result.dt > 1e6
    assert energy[-50_000:].mean() == pytest.approx(energy[5000:55_000].mean(), rel=1e-6)


def test_the_intrinsic_mode_between_anechoic_ends():
    n, tau, ratio = 0.9, 0.004, 5.0
    flame = {"type": "n_tau", "n": n, "tau": tau}
    case = burner(flame, "anechoic", "anechoic", ratio=ratio, velocity=STILL)
    result = romflame.run(case, overrides={"run.max_frequency": 2000})
    assert result.state == "growing"
    assert stepped(case, {"run.max_frequency": 2000}).real == pytest.approx(
        np.log(n * (ratio - 1) / (1 + ratio**0.5)) / tau, abs=0.02
    )
    assert result.frequency * 2 * tau % 2 == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("tau", [0.003, 0.0])
def test_growth_converges_at_second_order_or_better(tau):
    """With no delay, q acts on u in the same instant; a lag of one step would be first order."""
    corner, n = 2 * np.pi * 300, 1.0 if tau else -0.5
    flame = {
        "type": "transfer",
        "numerator": [0.3 * n * (not tau), n * corner],
        "denominator": [1, corner],
    }
    outlet = {"numerator": [-0.98 * 9000], "denominator": [1, 9000]}
    case = burner(flame | {"delay": tau}, 0.98, outlet, velocity=STILL)

    def transfer(s):
        return np.polyval(flame["numerator"], s) / (s + corner) * np.exp(-s * tau)

    found = [
        stepped(case, {"run.dt": dt, "run.max_frequency": 1500}) for dt in (1.6e-4, 8e-5, 4e-5)
    ]
    exact = found[-1]
    for _ in range(30):
        exact = two_duct_root(exact, transfer, 0.98, -0.98 * 9000 / (exact + 9000))
    errors = np.array([abs(s.real - exact.real) for s in found])
    assert errors[-1] < 0.1
    assert (np.log2(errors[:-1] / errors[1:]) > 1.8).all()


def test_two_flames_in_series():
    first = {"type": "n_tau", "n": 1.0, "tau": 0.003, "cutoff": 100.0}
    second = {"type": "n_tau", "n": 0.8, "tau": 0.0045, "cutoff": 150.0}
    elements = [
        duct(0.3),
        {"type": "flame", "name": "pilot", "temperature": 600.0, "model": "first"},
        duct(0.2),
        {"type": "flame", "name": "main", "temperature": 1200.0, "model": "second"},
        duct(0.6),
    ]
    case = tube(elements, 0.95, -0.9, STILL, flames={"first": first, "second": second})
    result, found = romflame.run(case), stepped(case)

    def mismatch(s):
        pressure, velocity = 1.95, -0.05  # velocity times the cold impedance
        for length, temperature, flame in (
            (0.3, 300, first),
            (0.2, 600, second),
            (0.6, 1200, None),
        ):
            z, phase = (300 / temperature) ** 0.5, s * length / sound_speed(temperature)
            pressure, velocity = (
                pressure * np.cosh(phase) - z * velocity * np.sinh(phase),
                velocity * np.cosh(phase) - pressure / z * np.sinh(phase),
            )
            if flame:
                lag = np.exp(-s * flame["tau"]) / (1 + s / (2 * np.pi * flame["cutoff"]))
                velocity *= 1 + flame["n"] * lag
        return pressure - z * velocity + 0.9 * (pressure + z * velocity)

    assert found == pytest.approx(newton(mismatch, found), abs=0.02)
    assert {"pilot.u", "main.q"} <= result.signals.keys()


def test_sixty_ducts_shorter_than_a_step_are_one_duct():
    flame = {"type": "n_tau", "n": 1.0, "tau": 0.003, "cutoff": 75.0}
    case = burner(flame, velocity=STILL)
    case["elements"][:1] = [duct(0.003) for _ in range(60)]
    result = romflame.run(case)
    assert result.dt > 0.003 / C

    def transfer(s):
        return np.exp(-s * 0.003) / (1 + s / (2 * np.pi * 75))

    exact = two_duct_root(stepped(case), transfer, 0.95, -0.9, (0.18, 0.7))
    assert stepped(case) == pytest.approx(exact, abs=0.02)


def test_a_clipped_flame_settles_where_its_describing_function_says():
    result = romflame.run(burner(SATURATING | {"saturation_law": "clip"}, velocity=STILL))
    omega = 2 * np.pi * result.frequency
    share = 0.2 / (result.amplitude / abs(1 + 1j * omega / (2 * np.pi * 75)))
    gain = 2 / np.pi * (np.arcsin(share) + share * np.sqrt(1 - share**2))

    def transfer(s):
        return gain * np.exp(-s * 0.003) / (1 + s / (2 * np.pi * 75))

    assert result.state == "limit_cycle"
    assert two_duct_root(1j * omega, transfer, 0.95, -0.9) == pytest.approx(1j * omega, abs=0.3)


def test_a_function_of_the_history_is_a_flame():
    function = romflame.HistoryFlame(
        lambda u: 0.2 * np.tanh(u[20:41].mean() / 0.1), 1e-4, 41, band=600
    )
    network = romflame.flame.DenseNetwork.stack(
        [np.r_[np.zeros(20), np.ones(21)][None] / 21 / 0.1, np.array([[0.2]])], [[0], [0]]
    )
    plain = romflame.run(burner(function))
    compiled = romflame.run(burner(romflame.HistoryFlame(network, 1e-4, 41, band=600)))
    assert (plain.flames["burner"].path, compiled.flames["burner"].path) == ("python", "compiled")
    assert plain.state == compiled.state == "limit_cycle"
    assert plain.amplitude == pytest.approx(compiled.amplitude, rel=1e-3)


def test_an_exception_in_a_flame_reaches_the_caller():
    def faulty(u):
        if abs(u[0]) > 1e-3:
            raise KeyError("mine")
        return 0.0

    with pytest.raises(KeyError, match="mine"):
        romflame.run(burner(romflame.HistoryFlame(faulty, 1e-5, 3)))


def test_a_run_that_blows_up_keeps_what_it_computed():
    result = romflame.run(burner(SATURATING | {"saturation": None}, run={"duration": 5}))
    assert result.state == "diverged"
    assert result.time[-1] == pytest.approx(result.duration, abs=1e-4)
    assert 0.5 < result.duration < 2
    assert f"t = {result.duration:.5g} s" in result.warnings[0]
    assert np.isfinite(result.signals["burner.u"]).all()
    assert result.growth_rate == pytest.approx(growth(), abs=0.02)


def test_a_flame_that_gives_nan_diverges():
    flame = romflame.HistoryFlame(lambda u: np.nan if abs(u[0]) > 1e-3 else 0.0, 1e-5, 3)
    assert romflame.run(burner(flame)).state == "diverged"


def test_a_short_run_is_not_called_a_limit_cycle():
    states = [
        romflame.run(burner(SATURATING, run={"duration": t})).state
        for t in (0.001, 0.02, 0.3, 0.45)
    ]
    assert states == ["growing"] * 4


@pytest.mark.parametrize("rate", [0.05, -0.05])
def test_a_marginal_rig_is_judged_by_the_sign_of_its_growth(rate):
    damping = newton(lambda damping: growth(damping) - rate, 20.0, tol=1e-6)
    result = romflame.run(
        burner(SATURATING, acoustics={"damping": damping}, run={"max_duration": 5})
    )
    assert result.state == ("growing" if rate > 0 else "stable")
    assert result.growth_rate == pytest.approx(rate, abs=0.005)


def test_an_oscillation_above_the_limit_is_never_the_answer():
    flame = {"type": "n_tau", "n": 1.0, "tau": 0.0006, "saturation": 0.2}
    found = romflame.modes(burner(flame, ratio=4)).modes
    limit = 0.6 * min(mode.frequency for mode in found if mode.growth_rate > 0)
    for duration in (None, 3):
        run = {"max_frequency": limit, "duration": duration, "dt": 2e-5}
        result = romflame.run(burner(flame, ratio=4, run=run))
        assert result.frequency is None or result.frequency < limit
    assert "above run.max_frequency" in result.failures[0]


def test_a_fundamental_outside_the_band_fails_and_an_amplitude_outside_the_range_warns():
    network = romflame.flame.DenseNetwork.stack(
        [np.r_[np.zeros(20), np.ones(21)][None] / 21 / 0.1, np.array([[0.2]])], [[0], [0]]
    )
    flame = romflame.HistoryFlame(network, 1e-4, 41, band=600)
    narrow = romflame.run(burner(flame.declaring(romflame.flame.Traits(0, lowest_frequency=200))))
    assert "outside the band" in narrow.failures[0]
    assert narrow.flames["burner"].outside_band > 0.9
    faint = romflame.run(
        burner(flame.declaring(romflame.flame.Traits(0, amplitude_range=(0, 0.1))))
    )
    assert not faint.failures
    assert not faint.in_range
    late = np.mean(faint.arrays["envelope"].values > 0.1)
    assert faint.flames["burner"].outside_amplitude_range == pytest.approx(late)
    assert 0.3 < late < 1


def test_noise_is_seeded_and_told_from_a_limit_cycle():
    noisy = {"noise": 0.05, "seed": 3}
    first, again = (romflame.run(burner(SATURATING, run=noisy)) for _ in range(2))
    other = romflame.run(burner(SATURATING, run=noisy | {"seed": 4, "duration": first.duration}))
    quiet = romflame.run(burner(SATURATING))
    assert np.array_equal(first.signals["p"], again.signals["p"])
    assert not np.allclose(first.signals["p"], other.signals["p"])
    assert (first.state, first.amplitude) == (
        "limit_cycle",
        pytest.approx(quiet.amplitude, rel=0.03),
    )
    damped = romflame.run(burner(SATURATING, run=noisy, acoustics={"damping": 30}))
    assert (damped.state, damped.growth_rate) == ("stable", pytest.approx(growth(30), abs=0.02))


def test_a_loudspeaker_drives_a_duct_as_a_piston_would():
    speaker = {"type": "loudspeaker", "frequency": 150.0, "amplitude": 0.1}
    probes = [{"name": "mic", "x": 0.4}]
    result = romflame.run(tube([speaker, duct(1.0)], "closed", "anechoic", probes=probes))
    assert (result.state, result.frequency) == ("stable", pytest.approx(150))
    assert result.amplitude == pytest.approx(0.1 * 101325 / (287.05 * 300) * C, rel=1e-4)


@pytest.mark.parametrize(("damping", "state"), [(0, "limit_cycle"), (30, "stable")])
def test_only_an_oscillation_that_outlives_the_loudspeaker_is_a_limit_cycle(damping, state):
    free = romflame.run(burner(SATURATING))
    case = burner(SATURATING, run={"duration": 8}, acoustics={"damping": damping})
    speaker = {"type": "loudspeaker", "frequency": free.frequency, "amplitude": 0.05}
    result = romflame.run(case | {"elements": [speaker, *case["elements"]]})
    assert (result.state, result.frequency) == (state, pytest.approx(free.frequency))


def test_a_long_run_keeps_its_start_and_its_end(monkeypatch):
    case = burner(SATURATING, run={"duration": 6})
    whole = romflame.run(case)
    monkeypatch.setattr(recorder, "MOST_SAMPLES", 1 << 16)
    short = romflame.run(case)
    assert len(short.time) == 1 << 16
    kept = np.searchsorted(whole.time, short.time - short.dt / 2)
    assert np.array_equal(short.signals["p"], whole.signals["p"][kept])
    assert (kept[0], kept[-1]) == (0, len(whole.time) - 1)
    assert np.array_equal(short.arrays["envelope"].values, whole.arrays["envelope"].values)
    assert short.amplitude == pytest.approx(whole.amplitude, rel=1e-5)
    assert short.growth_rate == pytest.approx(whole.growth_rate, rel=1e-3)


def test_the_loop_releases_the_gil():
    from romflame.timedomain.loop import take_steps

    romflame.run(burner(SATURATING, run={"duration": 0.01}))
    assert take_steps.targetoptions["nogil"]
    results = []
    threads = [
        threading.Thread(target=lambda: results.append(romflame.run(burner(SATURATING))))
        for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert np.array_equal(results[0].signals["p"], results[1].signals["p"])


def test_a_slow_tail_does_not_hide_the_least_damped_mode():
    case = tube([duct(2, 0.003, wall_loss=True)], run={"max_frequency": 2000})
    mode = romflame.modes(case, max_frequency=200).least_stable
    result = romflame.run(case)
    assert result.state == "stable"
    found = stepped(case)
    assert (found.imag / (2 * np.pi), found.real) == pytest.approx(
        (mode.frequency, mode.growth_rate), rel=0.01
    )


def test_without_a_kick_rounding_is_not_judged_and_instability_is_still_found():
    quiet = {"kick": 0, "duration": 0.2}
    passive = romflame.run(tube([duct(1.0)], run=quiet))
    assert (passive.state, passive.failures) == ("stable", ())
    unstable = romflame.run(burner(SATURATING, run=quiet))
    assert (unstable.state, unstable.growth_rate) == ("growing", pytest.approx(growth(), abs=0.02))


@pytest.mark.parametrize("duration", [0.03, 0.05, 0.1, 0.3])
def test_a_passive_rig_is_stable_however_short_the_run(duration):
    elements = [duct(0.2), duct(0.15, 0.0125), duct(0.55, 0.035)]
    assert (
        romflame.run(tube(elements, 0.99, velocity=1.7, run={"duration": duration})).state
        == "stable"
    )


@pytest.mark.parametrize("dt", [None, 1.3e-5, 7e-5])
def test_a_flame_with_a_step_of_its_own_grows_as_modes_says_at_any_step(dt):
    family = {
        "type": "ensemble",
        "members": [{"type": "g_equation", "flame_speed": s} for s in (0.36, 0.38)],
    }
    case = burner(family, lengths=(0.5, 0.1), ratio=6, run={"dt": dt})
    expected = romflame.modes(case).least_stable.growth_rate
    assert stepped(case).real == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("duration", [6, 12, 22])
def test_the_jitter_of_a_cusp_does_not_unsettle_a_long_run(duration):
    case = burner({"type": "heckl", "gain": 1.0, "tau": 0.003}, 0.7, -0.8)
    assert romflame.run(case, overrides={"run.duration": duration}).state == "limit_cycle"


def test_a_mode_that_grows_without_oscillating():
    flame = {"type": "n_tau", "n": -3.0, "tau": 0.0, "cutoff": 5.0}
    case = burner(flame, -0.9, -0.8, ratio=3, velocity=STILL)
    mode = romflame.modes(case).least_stable
    result = romflame.run(case)
    assert (mode.frequency, result.frequency, result.state) == (0, 0, "growing")
    assert stepped(case).real == pytest.approx(mode.growth_rate, rel=0.01)


def test_a_fast_mode_above_the_limit_leaves_no_ghost_below_it():
    case = burner({"type": "n_tau", "n": 1.5, "tau": 0.00014}, "closed", 0.9, (0.35, 0.3), 5.7, 0.3)
    case["elements"][0]["radius"] = 0.027
    result = romflame.run(case)
    mode = romflame.modes(case).least_stable
    assert romflame.modes(case, max_frequency=8000).least_stable.frequency > result.max_frequency
    assert (result.state, result.frequency) == ("growing", pytest.approx(mode.frequency))
