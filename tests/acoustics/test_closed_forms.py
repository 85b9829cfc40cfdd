"""Each element against an answer that is worked out without romflame."""

import numpy as np
import pytest
from numpy import cosh, pi, sinh, sqrt, tanh
from numpy.testing import assert_allclose
from scipy import special
from scipy.integrate import solve_ivp

import romflame
from acoustics.solving import (
    DENSITY,
    C,
    cone,
    eigenvalues,
    helmholtz,
    orifice,
    quarter_wave,
    response,
    roots_near,
)
from rigs import SATURATING, burner, duct, sound_speed, tube

VISCOSITY = 1.846e-5 / DENSITY
THERMAL = 0.4 / sqrt(0.71)


@pytest.mark.parametrize(
    ("length", "first", "last"), [(0.5, 0.02, 0.06), (1, 0.01, 0.1), (0.3, 0.1, 0.01)]
)
def test_cone_has_the_modes_of_spherical_waves_up_to_the_cut_on(length, first, last):
    case = tube([cone(length, first, last)])
    top = romflame.load_combustor(case).acoustics.max_frequency
    assert top == pytest.approx(1.8412 * C / (2 * pi * max(first, last)))
    s, apex = eigenvalues(case, top), length * first / (last - first)
    k = roots_near(lambda k: np.sin(k * length) + k * apex * np.cos(k * length), s.imag / C)
    assert_allclose(s, 1j * k * C, rtol=1e-4)


def test_probes_in_a_cone_see_the_spherical_wave():
    x = np.array([0.0, 0.137, 0.3, 0.5])
    probes = [
        {"name": f"{kind}{i}", "element": "horn", "x": at, "quantity": kind}
        for kind in ("pressure", "velocity")
        for i, at in enumerate(x)
    ]
    case = burner(SATURATING, outlet="open", velocity=0.0, probes=probes)
    case["elements"][2] = cone(0.5, 0.02, 0.06, name="horn")
    k, r = 2 * pi * 400 / sound_speed(600), x + 0.25
    found = response(case, [2j * pi * 400])[0, 1:, 0]
    pressure = np.sin(k * (0.5 - x)) / r
    velocity = (k * np.cos(k * (0.5 - x)) + pressure) / r / (2j * pi * 400 * DENSITY / 2)
    assert_allclose(found[:4] / found[0], pressure / pressure[0], atol=1e-4)
    assert_allclose(found[4:] / found[0], velocity / pressure[0], rtol=1e-4)


def test_a_diffuser_recovers_pressure_and_a_step_loses_it():
    def last_pressure(middle):
        case = tube([duct(0.1, 0.02), *middle, duct(0.1, 0.04)], velocity=10.0)
        return romflame.load_combustor(case).acoustics.segments[-1].flow.pressure - 101325

    assert last_pressure([cone(0.3, 0.02, 0.04)]) == pytest.approx(DENSITY * 46.875, rel=2e-3)
    assert last_pressure([]) == pytest.approx(DENSITY * 2.5 * 7.5, rel=2e-3)


@pytest.mark.parametrize(("first", "last"), [(1500.0, 600.0), (300.0, 1800.0)])
def test_temperature_gradient_has_the_modes_of_bessel_functions(first, last):
    s = eigenvalues(tube([duct(1.0, end_temperature=last)], temperature=first), 1900)

    def mismatch(omega):
        a, b = 2 * omega * sqrt(np.array([first, last]) / (1.4 * 287.05)) / abs(last - first)
        return special.j1(a) * special.y0(b) - special.y1(a) * special.j0(b)

    assert_allclose(s, 1j * roots_near(mismatch, s.imag), rtol=1e-4)


def test_cooled_cone_with_flow_follows_the_linearised_euler_equations():
    case = tube([cone(0.8, 0.03, 0.05, end_temperature=700.0)], velocity=15.0, temperature=1400.0)

    def mean_velocity(x):
        return 15 * (1 - x / 1.6) / (1 + x / 1.2) ** 2

    def end_pressure(s):
        def slopes(x, y):
            (p, u), v, widening = y, mean_velocity(x), 2 / (1.2 + x)
            density = 101325 / 287.05 / (1400 - 875 * x)
            strain = (mean_velocity(x + 1e-6) - v) / 1e-6
            energy = -s * p - 1.4 * (101325 * u * widening + p * (strain + v * widening))
            return np.linalg.solve(
                [[v, 1.4 * 101325], [1 / density, v]], [energy, -(s + strain) * u]
            )

        return solve_ivp(slopes, (0, 0.8), [1e3 + 0j, 0], rtol=1e-8, atol=1e-9).y[0, -1]

    s = eigenvalues(case, 700)
    assert abs(s.real).min() > 2  # the terms of first order in the Mach number are tested
    assert_allclose(s, roots_near(end_pressure, s), atol=0.4)


@pytest.mark.parametrize("radius", [0.05, 0.005])
def test_wall_loss_is_kirchhoffs(radius):
    s = eigenvalues(tube([duct(1.0, radius, wall_loss=True)]), 2000)
    exact = roots_near(lambda s: cosh((s + sqrt(VISCOSITY * s) * (1 + THERMAL) / radius) / C), s)
    assert abs((s - exact) / exact.real).max() < 0.01


def test_a_neck_has_viscous_loss_and_a_volume_thermal_loss():
    def piece(s, length, radius):
        layer = 2 * sqrt(VISCOSITY / s) / radius
        series, shunt = 1 + layer, 1 + THERMAL * layer
        return s / C * length * sqrt(series * shunt), sqrt(series / shunt) / radius**2

    def mismatch(s):
        (volume, wide), (neck, narrow) = piece(s, 0.1, 0.05), piece(s, 0.1, 0.01)
        return wide / tanh(volume) + narrow * tanh(neck)

    case = tube([duct(0.1, 0.05), duct(0.1, 0.01)], acoustics={"wall_loss": True})
    [s] = eigenvalues(case, 300)
    assert abs(s - roots_near(mismatch, [s])) < 0.02 * abs(s.real)


def test_wall_loss_takes_a_factor_and_an_element_has_the_last_word():
    def decay(own):
        case = tube([duct(1.0, **own)], acoustics={"wall_loss": True})
        return eigenvalues(case, 100)[0].real

    assert decay({"wall_loss": 2.0}) == pytest.approx(2 * decay({}), rel=0.01)
    assert decay({"wall_loss": False}) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(("length", "radius"), [(0.02, 0.05), (0.0, 0.05), (0.01, 0.03)])
def test_orifice_is_a_series_impedance(length, radius):
    plate = orifice(length, 2.0, porosity=0.1)
    s = eigenvalues(tube([duct(0.43), plate, duct(0.6, radius)], velocity=0.05))

    def mismatch(s):
        impedance = (length * s + 2.0 * 0.5) / 0.1 / C + (0.05 / radius) ** 2 * tanh(0.6 * s / C)
        return (cosh(0.43 * s / C) + impedance * sinh(0.43 * s / C)) * cosh(0.6 * s / C)

    exact = roots_near(mismatch, s)
    assert exact.real.min() < -3
    assert_allclose(s, exact, atol=0.15)  # the ducts' own Mach terms are left out


def test_orifice_loses_mean_pressure_and_says_when_it_is_too_fast():
    def loaded(porosity):
        elements = [duct(0.1), orifice(0.01, 1.5, porosity=porosity), duct(0.1)]
        return romflame.load_combustor(tube(elements, velocity=2.0)).acoustics

    lost = 101325 - loaded(0.1).segments[1].flow.pressure
    assert lost == pytest.approx(1.5 * DENSITY * 20**2 / 2, rel=1e-3)
    assert "Mach 0.38" in loaded(0.015).warnings[0]
    with pytest.raises(romflame.InputError, match=r"orifice1: porosity: .* choke, found 0.005"):
        loaded(0.005)


def test_an_orifice_on_a_closed_inlet_is_refused():
    with pytest.raises(romflame.InputError, match="a duct between a closed inlet and an orifice"):
        romflame.load_combustor(tube([orifice(0.01, 1.0), duct(1.0)], velocity=2.0))


def with_branch(branch, admittance):
    """`admittance` is the velocity in the duct that the branch takes, times ρ c, per pressure."""
    s = eigenvalues(tube([duct(0.23), branch, duct(0.8)]))
    exact = roots_near(lambda s: tanh(0.23 * s / C) + admittance(s) + 1 / tanh(0.8 * s / C), s)
    assert exact.real.min() < -1
    return s, exact


def test_helmholtz_resonator_is_a_mass_on_a_spring():
    area, density = pi * 0.01**2, DENSITY / 2

    def admittance(s):
        impedance = density * (0.05 * s + 1.5 * 4.0) + 1.4 * 101325 * area / (2e-4 * s)
        return DENSITY * C * 0.04 / impedance

    keys = {"bias_velocity": 4.0, "loss_coefficient": 1.5, "temperature": 600.0}
    assert_allclose(*with_branch(helmholtz(2e-4, 0.01, 0.05, **keys), admittance), rtol=1e-9)


def test_helmholtz_neck_has_the_resistance_of_its_boundary_layer():
    omega = C * sqrt(pi * 0.01**2 / (2e-4 * 0.05))
    resistance = sqrt(2 * VISCOSITY * omega) / 0.01
    branch = helmholtz(2e-4, 0.01, 0.05, wall_loss=True)
    s, exact = with_branch(branch, lambda s: C * 0.04 / 0.05 / (s + resistance + omega**2 / s))
    assert_allclose(s, exact, atol=0.01)


def test_quarter_wave_tube_is_a_closed_pipe():
    branch = quarter_wave(0.3, 0.02, bias_velocity=10.0)
    assert_allclose(*with_branch(branch, lambda s: 0.16 / (10 / C + 1 / tanh(0.3 * s / C))), 1e-9)

    def lossy(s):
        layer = sqrt(VISCOSITY / s) / 0.02
        return 0.16 * tanh(0.3 * s / C * (1 + layer * (1 + THERMAL))) / (1 + layer * (1 - THERMAL))

    s, exact = with_branch(quarter_wave(0.3, 0.02, wall_loss=True), lossy)
    assert_allclose(s, exact, atol=0.08)


def test_area_change_keeps_pressure_and_volume_flow():
    s = eigenvalues(tube([duct(0.3, 0.05), duct(0.5, 0.02)]))
    exact = roots_near(lambda s: 6.25 * tanh(0.3 * s / C) * tanh(0.5 * s / C) + 1, s)
    assert_allclose(s, exact, rtol=1e-9)


@pytest.mark.parametrize("gain", [0.0, 0.3])
def test_heat_and_flame_expand_the_gas(gain):
    case = burner({"type": "n_tau", "n": gain, "tau": 0.002}, "closed", "open", ratio=4, velocity=0)
    if not gain:
        case["elements"][1] = {"type": "heat", "temperature": 1200.0}

    def mismatch(s):
        jump = 1 + 3 * gain * np.exp(-0.002 * s)
        return jump * tanh(0.3 * s / C) * tanh(0.35 * s / C) / 2 + 1

    s = eigenvalues(case)
    assert_allclose(s, roots_near(mismatch, s), rtol=1e-9)


def test_power_alone_sets_the_temperature():
    heater = {"type": "heat", "power": 5000.0}
    case = tube([duct(0.1), heater, duct(0.1)], velocity=1.0)
    rise = 5000 / (DENSITY * pi * 0.05**2 * 3.5 * 287.05)
    hot = romflame.load_combustor(case).acoustics.segments[1].flow
    assert hot.temperature == pytest.approx(300 + rise, rel=1e-5)


def test_loudspeaker_drives_the_standing_wave():
    speaker = {"type": "loudspeaker", "frequency": 200.0, "amplitude": 0.1}
    probes = [{"name": "wall", "x": 0.0}]
    result = romflame.run(tube([speaker, duct(1.0)], outlet=-0.8, probes=probes))
    echo = -0.8 * np.exp(-4j * pi * 200 / C)
    assert result.state == "stable"
    assert result.amplitude == pytest.approx(0.1 * DENSITY * C * abs((1 + echo) / (1 - echo)), 1e-3)


def test_choked_ends_with_flow():
    mach = 0.2
    s = eigenvalues(tube([duct(1.0)], "choked", "choked", velocity=mach * C))
    inlet = (1 - 1.4 * mach + 0.4 * mach**2) / (1 + 1.4 * mach + 0.4 * mach**2)
    outlet = (1 - 0.2 * mach) / (1 + 0.2 * mach)
    turns = np.log(inlet * outlet) + 2j * pi * np.arange(1, len(s) + 1)
    assert_allclose(s, turns * C * (1 - mach**2) / 2, rtol=1e-9)


def test_entropy_makes_sound_at_a_nozzle_after_its_travel():
    s, speed = 2j * pi * np.array([50.0, 130.0, 411.0]), sound_speed(600)
    case = burner(SATURATING, "anechoic", "choked", velocity=0.2)
    case["outlet"]["entropy"] = 0.5
    cold, hot = 1 / (DENSITY * C), 2 / (DENSITY * speed)  # admittances
    trip, passed = np.exp(-0.7 * s / speed), 2 * hot / (hot + cold)
    echoes = 1 / (1 - (passed - 1) * trip**2)
    by_flame = -cold / (cold + hot) * (1 + passed * trip**2 * echoes)
    # The flame leaves T'/T = (q - u)/2, half of it arrives, and the nozzle then draws ū T'/2T.
    drawn = 0.4 * 0.5 / 4 * np.exp(-s * 0.7 / 0.4)
    by_nozzle = drawn * cold / hot * passed * trip * echoes / 0.2
    assert abs(by_nozzle).min() > 0.1
    assert_allclose(response(case, s)[:, 0, 0], (by_flame + by_nozzle) / (1 + by_nozzle), atol=0.01)


def test_entropy_passes_a_cone_and_is_replaced_at_an_expansion():
    case = burner(SATURATING, outlet="choked")
    case["elements"][2], case["outlet"]["entropy"] = cone(0.7, 0.05, 0.025), 1.0
    equations = romflame.load_combustor(case).acoustics.system.equations
    travel = 0.7 / 4.0 * (1 + 0.5 + 0.25) / 3
    assert max(each.delay for each in equations) == pytest.approx(travel, rel=2e-3)
    case = burner(SATURATING, outlet="choked")
    case["elements"].append(duct(0.1, 0.06, name="wide"))
    case["outlet"]["entropy"] = 1.0
    assert "made at wide" in romflame.load_combustor(case).acoustics.warnings[0]


def test_damping_moves_every_mode_of_the_acoustics():
    case = tube([duct(0.2), helmholtz(2e-4, 0.01, 0.05), cone(0.5, 0.05, 0.03)], outlet="flanged")
    damped = eigenvalues(case, overrides={"acoustics.damping": 25.0})
    assert_allclose(damped, eigenvalues(case) - 25, rtol=1e-9)


def test_switches_for_the_cold_rig_and_the_silent_flame():
    case = burner({"type": "onnx", "path": "absent.onnx"}, "closed", "open", velocity=0.0)
    hot = eigenvalues(case, overrides={"acoustics.flame_response": False})
    ratio = sqrt(2)
    exact = roots_near(lambda s: tanh(0.3 * s / C) * tanh(0.7 * s / C / ratio) / ratio + 1, hot)
    assert_allclose(hot, exact, rtol=1e-9)
    case["elements"][2]["end_temperature"] = 500.0
    cold = eigenvalues(case, overrides={"acoustics.cold": True})
    assert_allclose(cold, 1j * pi * C * (np.arange(len(cold)) + 0.5), rtol=1e-9)


def with_heat(flame=None, **keys):
    element = {"type": "flame", "temperature": 1600.0, "model": "f", **keys}
    flames = {"f": flame or {"type": "n_tau", "n": 0.0, "tau": 0.002}}
    return tube([duct(0.3), element, duct(0.7)], 0.9, -0.9, velocity=0.02, flames=flames)


def test_power_scales_the_flame_and_leaves_the_passive_modes():
    needed = 3.5 * 287.05 * 1300 * DENSITY * 0.02 * pi * 0.05**2
    assert_allclose(eigenvalues(with_heat(power=1.33 * needed)), eigenvalues(with_heat()))
    weaker, stronger = ({"type": "n_tau", "n": n, "tau": 0.002} for n in (0.2, 0.3))
    assert_allclose(
        eigenvalues(with_heat(weaker, power=1.5 * needed)), eigenvalues(with_heat(stronger)), 1e-6
    )


def test_a_stated_enthalpy_rise_weakens_the_jump_in_velocity():
    """At low Mach number, u₂' = u₁' (1 + (cp ΔT - Δh)/(cp T₁)) with no heat release."""
    rise, hot = 0.8 * 3.5 * 287.05 * 1300, C * (1600 / 300) ** 0.5
    jump = 1 + 0.2 * 1300 / 300

    def mismatch(s):
        up, down = 0.9 * np.exp(-0.6 * s / C), -0.9 * np.exp(-1.4 * s / hot)
        return jump * (up - 1) * (1 + down) - (1 - down) * (1 + up) * hot / C

    found = eigenvalues(with_heat(enthalpy_rise=rise))
    assert_allclose(found, roots_near(mismatch, found), atol=1.0)
