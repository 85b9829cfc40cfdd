"""The frequency domain against closed forms, other programs and the time loop."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import brentq

import romflame
from rigs import SATURATING, SUBCRITICAL, burner, duct, sound_speed, stepped, tube
from romflame.freqdomain.contour_roots import Box, Roots

C = sound_speed(300)
EXAMPLES = Path(__file__).parents[2] / "examples"


def eigenvalues(result):
    return np.array([complex(m.growth_rate, 2 * np.pi * m.frequency) for m in result.modes])


@given(st.lists(st.complex_numbers(max_magnitude=9), max_size=12), st.integers(1, 3))
def test_every_zero_is_found_as_often_as_it_counts(zeros, multiplicity):
    zeros = np.unique(np.round(np.array(zeros, complex), 1))
    zeros = np.r_[zeros, np.repeat(zeros[:1], multiplicity - 1)]

    def log_function(z):
        return np.log(z[..., None] - zeros + 1e-300).sum(axis=-1) + 2 * z

    found = Roots(log_function, 0.4).find(Box(-10 - 10j, 10 + 10j))
    assert np.sort(np.round(found, 3)) == pytest.approx(np.sort(zeros), abs=1e-3)


def test_modes_and_shapes_of_a_lossless_tube_without_flow():
    result = romflame.modes(tube([duct(0.3), duct(0.7)]), max_frequency=1500)
    wavenumbers = (0.5 + np.arange(9)) * np.pi
    assert eigenvalues(result) == pytest.approx(1j * wavenumbers * C, abs=1e-6)
    x, pressure = result.arrays["x"].values, result.arrays["pressure"].values
    assert abs(pressure) == pytest.approx(abs(np.cos(np.outer(wavenumbers, x))), abs=1e-5)


def test_every_intrinsic_mode_between_anechoic_ends():
    case = burner(
        {"type": "n_tau", "n": 0.5, "tau": 0.01}, "anechoic", "anechoic", ratio=4, velocity=0
    )
    expected = (np.log(0.5 * 3 / (1 + 2)) + 1j * np.pi * (1 + 2 * np.arange(20))) / 0.01
    assert eigenvalues(romflame.modes(case, max_frequency=2000)) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_rijke_tube_with_mean_flow_against_oscilos():
    """Eigenvalues from OSCILOS (Morgans group, Imperial College London)."""
    case = burner(
        {"type": "n_tau", "n": 0.5, "tau": 0.0012},
        "open",
        "open",
        (0.25, 0.75),
        velocity=27.7776202,
    )
    case["gas"] = {"gamma": 1.4, "gas_constant": 287.052151}
    found = romflame.modes(case, min_frequency=5, max_frequency=1000).modes
    expected = [
        (211.4903, 46.1954),
        (462.2457, -7.2735),
        (660.0316, -23.5087),
        (882.3251, -15.0534),
    ]
    assert np.array([(m.frequency, m.growth_rate) for m in found]) == pytest.approx(
        np.array(expected), abs=2e-3
    )


def test_a_mode_that_grows_beyond_the_window_is_not_lost():
    case = burner(
        {"type": "n_tau", "n": 3.0, "tau": 0.002}, "anechoic", "anechoic", ratio=4, velocity=0
    )
    rate = np.log(3) / 0.002
    assert romflame.modes(case, max_frequency=500).modes[0].growth_rate == pytest.approx(rate)
    narrow = romflame.modes(case, max_frequency=500, max_growth=100)
    assert not narrow.modes
    assert any(f"{rate:.4g} 1/s" in text for text in narrow.warnings)


ducts = st.lists(
    st.builds(duct, st.floats(0.02, 0.6), st.floats(0.01, 0.06)), min_size=1, max_size=6
)


@given(ducts, st.floats(-1, 1), st.floats(-1, 1))
def test_passive_rigs_without_flow_have_no_growing_mode(elements, inlet, outlet):
    result = romflame.modes(tube(elements, inlet, outlet))
    assert all(mode.growth_rate <= 1e-6 for mode in result.modes)


@st.composite
def burners(draw):
    flame = SATURATING | {"n": draw(st.floats(0.6, 2)), "tau": draw(st.floats(0.001, 0.006))}
    lengths = draw(st.floats(0.1, 0.6)), draw(st.floats(0.2, 0.9))
    ends = draw(st.floats(0.85, 0.99)), draw(st.floats(-0.98, -0.8))
    case = burner(flame, *ends, lengths, draw(st.floats(1.5, 5)), draw(st.floats(0.5, 20)))
    case["elements"][0]["radius"] = draw(st.floats(0.03, 0.06))
    return case


@given(burners())
def test_the_time_loop_agrees_with_modes(case):
    found = romflame.modes(case)
    first, *others = sorted(found.modes, key=lambda mode: -mode.growth_rate)
    # The kick fades out just below the limit, so a mode that decays there is too faint to name.
    assume(first.growth_rate > 0 or first.frequency < 0.9 * found.max_frequency)
    assume(all(first.growth_rate - other.growth_rate > 2 for other in others) and first.frequency)
    result = romflame.run(case, overrides={"flames.model.saturation": None})
    assert result.state == ("growing" if first.growth_rate > 0 else "stable")
    found = stepped(case)
    assert found.imag / (2 * np.pi) == pytest.approx(first.frequency, rel=5e-4)
    assert found.real == pytest.approx(first.growth_rate, abs=0.1)


@given(burners())
def test_the_time_loop_agrees_with_cycles(case):
    result = romflame.run(case)
    found = romflame.cycles(case, max_amplitude=max(5.0, 1.5 * (result.amplitude or 0)))
    assert found.linearly_stable == (result.state == "stable")
    if result.state != "limit_cycle":
        # Only a rig that is slow to settle may have a stable cycle and not reach it.
        assert not any(c.stable for c in found.cycles) or result.duration == pytest.approx(30, 1e-3)
        return
    cycle = min(found.cycles, key=lambda c: abs(c.frequency - result.frequency))
    assert cycle.stable
    assert cycle.frequency == pytest.approx(result.frequency, rel=5e-4)
    assert cycle.amplitude == pytest.approx(result.amplitude, rel=0.01)
    assert cycle.harmonics["p"][0] == pytest.approx(result.harmonics["p"][0], rel=0.01)


def test_at_the_amplitude_of_its_cycle_a_mode_neither_grows_nor_decays():
    cycle = romflame.cycles(burner(SATURATING), harmonics=1).cycles[0]
    mode = romflame.modes(
        burner(SATURATING), amplitude=cycle.amplitude, max_frequency=600
    ).least_stable
    assert mode.frequency == pytest.approx(cycle.frequency, abs=0.005)
    assert mode.growth_rate == pytest.approx(0, abs=0.02)


def test_a_subcritical_flame_has_both_branches_of_the_closed_form():
    """Its describing function is (gain + 3/4 cubic A² - 5/8 quintic A⁴) times a linear filter."""
    flame = SUBCRITICAL

    def growth(gain):
        linear = type(flame)(gain, 0.0, 0.0)
        return romflame.modes(burner(linear), max_frequency=300).least_stable.growth_rate

    critical = brentq(growth, 0.1, 2)
    squares = np.roots([-5 / 8 * flame.quintic, 3 / 4 * flame.cubic, flame.gain - critical])
    result = romflame.cycles(burner(flame), harmonics=1, max_frequency=300, max_amplitude=1.1)
    upper, lower = result.cycles
    assert result.linearly_stable
    assert (upper.stable, lower.stable) == (True, False)
    assert [upper.amplitude, lower.amplitude] == pytest.approx(np.sqrt(squares), rel=1e-3)
    assert result.threshold == lower.amplitude

    for factor, state in ((0.8, "stable"), (1.25, "limit_cycle")):
        start = {"frequency": lower.frequency, "amplitude": factor * lower.amplitude}
        assert romflame.run(burner(flame, run={"start": start})).state == state


def test_a_cycle_on_which_another_mode_grows_is_unstable():
    flame = {"type": "n_tau", "n": 1.0, "tau": 0.0032, "cutoff": 300.0, "saturation": 0.2}
    case = burner(flame, 0.98, -0.95, ratio=3)
    found = romflame.cycles(case).cycles
    assert {cycle.stable for cycle in found} == {True, False}
    for cycle in found[:3]:
        start = {"frequency": cycle.frequency, "amplitude": cycle.amplitude}
        result = romflame.run(case, overrides={"run.start": start, "run.duration": 6})
        stayed = (
            result.state == "limit_cycle" and abs(result.frequency / cycle.frequency - 1) < 0.01
        )
        assert (cycle.slope < 0, stayed) == (True, cycle.stable)


def test_a_mode_grows_on_the_cycle_of_a_table_as_fast_as_in_the_time_loop():
    case = EXAMPLES / "flames.toml"
    lengths = {"elements.plenum.length": 0.9, "elements.chamber.length": 0.25}
    rig = romflame.load_combustor(case, "table", lengths)
    (cycle,) = (c for c in romflame.cycles(rig).cycles if c.slope < 0 and c.frequency > 400)
    (rival,) = cycle.growing_modes
    start = romflame.Start(frequency=cycle.frequency, amplitude=cycle.amplitude)
    result = romflame.run(rig.running(start=start, duration=0.4))

    def height(at):
        window = np.exp(-(((result.time - at) / 0.02) ** 2))
        turning = np.exp(-2j * np.pi * rival.frequency * result.time)
        return abs(result.signals["burner.u"] @ (window * turning))

    assert np.log(height(0.3) / height(0.1)) / 0.2 == pytest.approx(rival.growth_rate, rel=0.05)


def test_two_flames_settle_on_the_cycle_that_harmonic_balance_finds():
    case = burner(SATURATING)
    second = {"type": "flame", "name": "reheat", "temperature_ratio": 1.3, "model": "model"}
    case["elements"][2:] = [duct(0.1), second, duct(0.6)]
    result = romflame.run(case, verify=True)
    assert result.state == "limit_cycle"
    assert {check.against for check in result.verification} == {"half the step", "modes", "cycles"}
    assert not result.failures
    assert romflame.cycles(case).cycles[0].stable


def test_verify_fails_a_step_that_is_too_coarse():
    case = burner(SATURATING, outlet={"numerator": [-1800], "denominator": [1, 1900]})
    assert not romflame.run(case, verify=True).failures
    coarse = romflame.run(case, overrides={"run.dt": 1e-3, "run.max_frequency": 300}, verify=True)
    assert any("growth rate" in text and "modes" in text for text in coarse.failures)


def test_both_cycles_are_found_close_to_their_fold():
    flame = SUBCRITICAL
    peak = flame.gain + 9 / 40 * flame.cubic**2 / flame.quintic
    near_fold = burner(type(flame)(0.998 * peak, 0.0, 0.0))

    def growth(damping):
        return romflame.modes(
            near_fold, overrides={"acoustics.damping": damping}
        ).least_stable.growth_rate

    case = burner(flame, acoustics={"damping": brentq(growth, 0, 30)})
    found = [c.amplitude for c in romflame.cycles(case, harmonics=1).cycles if c.amplitude < 1]
    squares = np.roots([-5 / 8 * flame.quintic, 3 / 4 * flame.cubic, flame.gain - 0.998 * peak])
    assert found == pytest.approx(np.sqrt(squares), rel=0.02)


def test_a_resonant_harmonic_does_not_make_a_stable_cycle_seem_to_repel():
    case = {
        "inlet": {"temperature": 293.0, "velocity": 1.296, "reflection": 0.7753},
        "outlet": {"reflection": "unflanged"},
        "elements": [
            {"type": "duct", "length": 0.5763, "radius": 0.02996},
            {"type": "flame", "temperature": 1276, "model": "flame"},
            {"type": "duct", "length": 0.196, "radius": 0.0237},
        ],
        "acoustics": {"damping": 9.953},
        "flames": {
            "flame": {
                "type": "g_equation",
                "convection_ratio": 2.066,
                "velocity": 1.155,
                "flame_speed": 0.3145,
            }
        },
        "run": {"max_duration": 10.0},
    }
    result = romflame.run(case)
    found = romflame.cycles(case, max_frequency=200).cycles
    cycle = min(found, key=lambda cycle: abs(cycle.amplitude - result.amplitude))
    assert cycle.amplitude == pytest.approx(result.amplitude, rel=0.01)
    assert (result.state, cycle.stable, cycle.slope < 0) == ("limit_cycle", True, True)


def test_the_headline_marks_a_cycle_beyond_the_flames_evidence(tmp_path):
    points = romflame.response(SATURATING, np.arange(10.0, 400, 10), [0.02, 0.3]).to_dataframe()
    points[["frequency", "amplitude", "gain", "phase"]].to_csv(tmp_path / "fdf.csv", index=False)
    table = {"type": "fdf", "path": tmp_path / "fdf.csv", "phase_convention": "lag_negative"}
    assert "(extrapolated)" in romflame.cycles(burner(table), harmonics=1).headline()
    assert "(extrapolated)" not in romflame.cycles(burner(SATURATING), harmonics=1).headline()


def test_a_ring_draws_its_leading_cycle_and_refuses_a_duct_in_millimetres():
    case, few = EXAMPLES / "cans.toml", {"ring.count": 3}
    result = romflame.cycles(case, None, few, harmonics=1, max_frequency=200)
    assert result.plot("ring").axes[0].texts[-1].get_text() == result.cycles[0].pattern.kind
    with pytest.raises(romflame.InputError, match="cross is 150 m long"):
        romflame.cycles(case, None, few | {"branches.crosstalk.elements.cross.length": 150.0})


def test_a_mode_that_locks_to_an_even_harmonic_breaks_the_symmetry_of_a_cycle():
    case = {
        "inlet": {"temperature": 293.0, "velocity": 0.95776, "reflection": 0.9662},
        "outlet": {"reflection": "unflanged"},
        "elements": [
            {"type": "duct", "length": 0.74826, "radius": 0.022673},
            {"type": "flame", "temperature": 1515.9, "model": "flame"},
            {"type": "duct", "length": 0.6897, "radius": 0.022305},
        ],
        "acoustics": {"damping": 12.957},
        "flames": {
            "flame": {
                "type": "n_tau",
                "n": 0.81808,
                "tau": 0.0052466,
                "cutoff": 290.75,
                "saturation": 0.22315,
            }
        },
    }
    broken, symmetric = romflame.cycles(case, max_frequency=150).cycles
    assert (broken.stable, symmetric.stable) == (True, False)
    assert symmetric.harmonics["u"][3] == pytest.approx(0, abs=1e-4)
    assert broken.harmonics["u"][:4] == pytest.approx(romflame.run(case).harmonics["u"][:4], 0.02)
