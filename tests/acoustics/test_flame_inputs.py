"""Flames that take their input elsewhere, or from several places."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romflame
from acoustics.solving import eigenvalues, response, roots_near
from rigs import SATURATING, burner

INJECTOR = {"element": "plenum", "x": 0.1}
MIXTURE = {"type": "n_tau", "n": -3.0, "tau": 0.005, "cutoff": 100.0, "saturation": 0.05}


def test_the_end_of_the_duct_before_is_the_default_reference():
    own = {"elements.burner.reference": {"element": "plenum", "x": 0.3}}
    case = burner(SATURATING)
    assert_allclose(eigenvalues(case, overrides=own), eigenvalues(case), atol=1e-8)


def two_inputs():
    case = burner(SATURATING, velocity=10.0, run={"max_frequency": 800})
    term = {"model": "mixture", "reference": {"x": 0.2, "quantity": "pressure"}}
    case["elements"][1] |= {"reference": INJECTOR, "terms": [term]}
    case["flames"]["mixture"] = MIXTURE
    return case


def test_the_terms_of_a_flame_add_up_each_with_its_own_input():
    probes = [{"name": "hot wire", "quantity": "velocity", **INJECTOR}, {"name": "mic", "x": 0.2}]
    plain = burner(SATURATING, velocity=10.0, probes=probes)

    def round_trip(s):
        _, velocity, pressure = response(plain, [s])[0, :, 0]
        first = np.exp(-0.003 * s) / (1 + s / (2 * np.pi * 75)) * velocity / 10
        second = -3 * np.exp(-0.005 * s) / (1 + s / (2 * np.pi * 100)) * pressure / 101325
        return 1 - first - second

    found = eigenvalues(two_inputs(), 400, 100)
    assert_allclose(found, roots_near(round_trip, found + 0.01), atol=1e-6)
    assert abs(found - eigenvalues(plain, 400, 100)).min() > 1


def test_run_modes_and_cycles_agree_on_a_flame_with_two_inputs():
    case = two_inputs()
    case["flames"]["model"] = SATURATING | {"n": 4.0, "saturation": 0.1}
    result = romflame.run(case, verify=True)
    assert (result.state, result.failures) == ("limit_cycle", ())
    assert list(result.flames) == ["burner", "burner+mixture"]


def test_a_reference_outside_the_ducts_is_refused():
    overrides = {"elements.burner.reference": {"element": "plenum", "x": 0.4}}
    with pytest.raises(romflame.InputError, match=r"burner.reference.x: expected at most 0.3 m"):
        romflame.load_combustor(burner(SATURATING), overrides=overrides)


def test_a_lossless_expansion_gives_emmerts_mode_of_the_brs_rig(public_data):
    """Emmert, Bomberg, Jaensch and Polifke, Proc. Combust. Inst. 36 (2017)."""
    lines = (public_data / "brs" / "brs_impulse_response.csv").read_text().splitlines()
    taps = [float(line.split(",")[3]) for line in lines if line[0].isdigit()]
    case = {
        "gas": {"gamma": 1.4},
        "inlet": {"temperature": 293.0, "mach": 0.0011, "reflection": "closed"},
        "outlet": {"reflection": "open"},
        "acoustics": {"expansion": "lossless"},
        "elements": [
            {"type": "duct", "length": 0.17, "area": 0.02976},
            {"type": "duct", "length": 0.18, "area": 0.001},
            {"type": "flame", "temperature_ratio": 6.59, "model": "brs"},
            {"type": "duct", "length": 0.7, "area": 0.001 / 0.13},
        ],
        "flames": {"brs": {"type": "fir", "dt": 0.00025, "taps": taps}},
    }
    (lossless,), (sudden,) = (
        romflame.modes(
            case, None, {"acoustics.expansion": kind}, min_frequency=80, max_frequency=140
        ).modes
        for kind in ("lossless", "sudden")
    )
    assert lossless.frequency == pytest.approx(111.04, abs=0.25)
    assert lossless.growth_rate == pytest.approx(-12.7, abs=0.3)
    assert sudden.growth_rate < -16
