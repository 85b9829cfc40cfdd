"""Nonlinear dampers and active control, against closed forms and against each other."""

import numpy as np
import pytest
from numpy import pi
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.optimize import brentq

import romflame
from acoustics.solving import DENSITY, C, eigenvalues, helmholtz, orifice, quarter_wave, roots_near
from rigs import SATURATING, burner, duct, stepped, tube


def jet_resistance(amplitude, purge):
    """Over ρ ζ, in m/s: the first harmonic of |v| v/2 for v = purge + amplitude cos θ."""
    if amplitude <= purge:
        return purge
    ratio = purge / amplitude
    return (
        2 / pi * (purge * np.arcsin(ratio) + amplitude * (2 + ratio**2) * np.sqrt(1 - ratio**2) / 3)
    )


def test_the_closed_form_is_the_first_harmonic_of_the_loss():
    def loss(angle):
        return abs(v := 1.5 + 4 * np.cos(angle)) * v / 2 * np.cos(angle)

    assert jet_resistance(4, 1.5) == pytest.approx(2 / pi * quad(loss, 0, pi)[0] / 4)


def driven(element, drive, frequency):
    """The amplitude in the holes of an element, which a loudspeaker drives between silent ends."""
    speaker = {"type": "loudspeaker", "frequency": frequency, "amplitude": drive}
    elements = [duct(0.1), speaker, duct(0.2), element | {"name": "jet"}, duct(0.1)]
    case = tube(elements, "anechoic", "anechoic", run={"duration": 1.0, "max_frequency": 1500})
    return romflame.run(case).harmonics["jet.velocity"][0]


@pytest.mark.parametrize(("purge", "drive"), [(0, 0.3), (2, 0.01), (2, 0.3), (2, 3)])
def test_a_helmholtz_resonator_saturates_as_its_one_harmonic_closed_form(purge, drive):
    area, volume, length, loss = pi * 0.008**2, 3e-4, 0.05, 1.5
    frequency = C * np.sqrt(area / volume / length) / (2 * pi)

    def balance(v):  # at resonance the neck is a resistance, in series with the two ducts
        ducts = DENSITY * C / 2 * (0.008 / 0.05) ** 2
        return v * (DENSITY * loss * jet_resistance(v, purge) + ducts) - DENSITY * C * drive / 2

    damper = helmholtz(volume, 0.008, length, bias_velocity=purge, loss_coefficient=loss)
    assert driven(damper, drive, frequency) == pytest.approx(brentq(balance, 0, 100), rel=5e-3)


def test_an_orifice_saturates_as_its_one_harmonic_closed_form():
    def balance(v):
        impedance = jet_resistance(v, 0) + 2 * C * 0.02 + 2j * pi * 200 * 0.1
        return v * abs(impedance) - C * 20

    plate = orifice(0.1, 1.0, porosity=0.02)
    assert driven(plate, 20.0, 200.0) == pytest.approx(brentq(balance, 0, 500), rel=5e-3)


DAMPERS = {
    "helmholtz": helmholtz(1e-4, 0.005, 0.05, bias_velocity=1.0),
    "quarter wave": quarter_wave(0.6, 0.008),
    "orifice": orifice(0.01, 1.0, porosity=0.5),
}


@pytest.mark.parametrize("name", DAMPERS)
def test_the_jet_loss_changes_the_cycle_and_leaves_the_modes(name):
    case = burner(SATURATING | {"saturation": 1.0}, 0.98, -0.98, run={"max_frequency": 800})
    case["elements"][2:] = [duct(0.1), DAMPERS[name] | {"name": "damper"}, duct(0.6)]
    linear = {"elements.damper.nonlinear": False}
    assert_allclose(eigenvalues(case, 600), eigenvalues(case, 600, overrides=linear), atol=1e-6)
    result = romflame.run(case, verify=True)
    assert (result.state, result.failures) == ("limit_cycle", ())
    assert result.amplitude < 0.98 * romflame.run(case, overrides=linear).amplitude


def test_a_damper_that_holds_at_rest_can_be_overwhelmed():
    """Beyond its best resistance, a resonator damps the less the harder it is driven."""
    flame = SATURATING | {"saturation": 1.0}
    case = burner(flame, 0.98, -0.98, velocity=10.0, run={"max_frequency": 800})
    case["elements"].insert(0, helmholtz(2e-4, 0.005, 0.06, bias_velocity=4.0))
    result = romflame.run(case)
    assert result.state == "stable"
    (other,) = result.alternatives
    for factor, state in ((0.8, "stable"), (1.25, "limit_cycle")):
        start = {"frequency": other.frequency, "amplitude": factor * other.threshold}
        assert romflame.run(case, overrides={"run.start": start}).state == state


def test_a_controller_gives_the_modes_of_its_closed_form():
    gain, delay = -2e-4, 0.0013
    low_pass = {"numerator": [3000.0], "denominator": [1.0, 3000.0]}
    control = {"probe": "mic", "gain": gain, "delay": delay, "filter": low_pass}
    elements = [{"type": "loudspeaker", "input": control}, duct(1.0)]
    case = tube(elements, probes=[{"name": "mic", "x": 0.3}])
    found = eigenvalues(case, 2000)

    def velocity_at_the_wall(s):
        fed = gain * 3000 / (s + 3000) * np.exp(-s * delay) * np.sinh(0.7 * s / C)
        return np.cosh(s / C) - DENSITY * C * fed

    assert_allclose(found, roots_near(velocity_at_the_wall, found + 1), atol=1e-6)
    assert stepped(case) == pytest.approx(found[found.real.argmax()], abs=0.2)


def controlled(signal):
    case = burner(SATURATING, probes=[{"name": "mic", "x": 0.1}], run={"max_frequency": 400})
    case["elements"].insert(0, {"type": "loudspeaker", "name": "speaker", "input": signal})
    return case


BAND_PASS = {"numerator": [600.0, 0.0], "denominator": [1.0, 600.0, 7.5e5]}
CONTROL = {"probe": "mic", "gain": -4e-4, "filter": BAND_PASS}


def test_a_controller_holds_the_rig_until_its_limit_is_reached():
    assert romflame.run(controlled(CONTROL | {"gain": 0.0})).state == "limit_cycle"
    free = romflame.run(controlled(CONTROL))
    assert (free.state, free.alternatives) == ("stable", ())
    case = controlled(CONTROL | {"limit": 0.002})
    found = romflame.cycles(case)
    assert found.state == "bistable"
    start = {"frequency": found.cycles[0].frequency, "amplitude": 1.3 * found.threshold}
    result = romflame.run(case, overrides={"run.start": start})
    assert result.amplitude == pytest.approx(found.cycles[0].amplitude, rel=5e-3)
    assert abs(result.signals["speaker.velocity"]).max() == pytest.approx(0.002, rel=0.2)


def test_a_controller_outside_the_stepper_acts_like_one_in_the_case():
    dt, steps, gain = 5e-5, 20, -2e-5
    inside = controlled({"probe": "mic", "gain": gain, "delay": steps * dt})
    s = max(eigenvalues(inside, 400), key=np.real)
    stepper = romflame.AcousticStepper(controlled("external"), dt, flames=True)
    assert stepper.inputs == ("speaker.velocity",)
    heard = [0.0] * steps
    for step in range(8000):
        kick = 1e-9 * np.sin(s.imag * dt * step) * (step < 300)
        heard.append(stepper.advance([gain * heard[-steps] + kick])[-1])
    time = dt * np.arange(len(heard))
    early, late = (
        heard @ np.exp(-(((time - at) / 0.02) ** 2) - 1j * s.imag * time) for at in (0.2, 0.3)
    )
    assert np.log(late / early) / 0.1 == pytest.approx(s.real, abs=0.1)


def test_a_controller_needs_a_probe_that_exists():
    with pytest.raises(romflame.InputError, match=r"speaker.*input.probe.*'mics'.*mic"):
        romflame.load_combustor(controlled(CONTROL | {"probe": "mics"}))
