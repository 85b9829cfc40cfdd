import numpy as np
import pytest
from numpy import pi
from numpy.testing import assert_allclose
from scipy import special
from scipy.integrate import quad

import romflame
from acoustics.solving import DENSITY, C, eigenvalues, reflection_at_outlet
from rigs import SATURATING, burner, duct, tube
from romflame.acoustics.passive_fit import fit_passive
from romflame.io import csv_text

FREQUENCY = np.linspace(20, 1000, 99)
S = 2j * pi * FREQUENCY


def levine_schwinger(ka):
    def inside(function):
        return quad(lambda t: function(ka * np.sin(t)) / (ka * np.sin(t)), 0, pi / 2)[0] / pi

    def outside(x):
        return -np.log(2 * special.i1e(x) * special.k1e(x)) / (pi * x * np.hypot(x, ka))

    loss = inside(lambda x: np.arctan2(special.j1(x), -special.y1(x)))
    length = inside(lambda x: np.log(pi * special.j1(x) * abs(special.hankel1(1, x))))
    return -np.exp(-2 * ka * (loss + 1j * (length + quad(outside, 0, np.inf, limit=200)[0])))


def baffled(ka, modes):
    """The duct's radial modes, matched to the half space through their Hankel transforms."""
    zeros = np.append(0, special.jn_zeros(1, modes - 1))
    angle, beyond = (np.arange(200) + 0.5) * pi / 400, (np.arange(20000) + 0.5) / 20
    radial = np.concatenate([ka * np.sin(angle), np.hypot(beyond, ka)])
    weights = np.concatenate([radial[:200] * pi / 400, np.full(20000, 1j / 20)])
    shapes = radial * special.j1(radial) / (radial**2 - zeros[:, None] ** 2)
    inside = np.append(1, 1j * ka / np.sqrt(zeros[1:] ** 2 - ka**2))
    impedance = 2 * ka * (shapes * weights) @ shapes.T + np.diag(inside)
    return 1 - 2 * np.linalg.inv(impedance)[0, 0]


@pytest.mark.parametrize(("ka", "error"), [(0.05, 2e-5), (0.5, 3e-3), (1.2, 9e-3), (1.84, 9e-3)])
def test_unflanged_end_radiates_as_levine_and_schwinger_found(ka, error):
    [found] = reflection_at_outlet("unflanged", [1j * ka * C / 0.05])
    assert abs(found - levine_schwinger(ka)) < error


@pytest.mark.parametrize("ka", [0.2, 0.9, 1.84])
def test_flanged_end_radiates_as_a_modal_solution_does(ka):
    [found] = reflection_at_outlet("flanged", [1j * ka * C / 0.05])
    assert abs(found - baffled(ka, 40)) < 1e-3


def test_a_radiating_end_takes_another_radius():
    case = tube([duct(1.0, 0.02)], outlet="flanged")
    wide = eigenvalues(tube([duct(1.0, 0.05)], outlet="flanged"))
    assert_allclose(eigenvalues(case, overrides={"outlet.radius": 0.05}), wide)
    with pytest.raises(romflame.InputError, match="outlet: radius applies only"):
        romflame.load_case(tube([duct(1.0)]), {"outlet.radius": 0.05})


@pytest.mark.parametrize("reflection", [{"gain": 0.8, "phase": -0.7}, 0.8 * np.exp(-0.7j)])
def test_a_constant_complex_reflection_has_modes_but_no_run(reflection):
    case = tube([duct(1.0)], outlet=reflection)
    s = eigenvalues(case)
    assert_allclose(s, (np.log(0.8) - 0.7j + 2j * pi * np.arange(1, len(s) + 1)) * C / 2)
    with pytest.raises(romflame.InputError, match=r"no form in time.*delay.*table.*modes"):
        romflame.run(case)


def test_a_constant_phase_of_pi_runs():
    result = romflame.run(tube([duct(1.0)], outlet={"gain": 0.9, "phase": pi}))
    assert result.growth_rate == pytest.approx(np.log(0.9) * C / 2, rel=1e-3)


def resonator(frequency, quality, resistance):
    omega = 2 * pi * frequency
    impedance = resistance * (1 + quality * (S / omega + omega / S))
    return (impedance - 1) / (impedance + 1)


SHAPES = {
    "low-pass": -5000 / (S + 5000),
    "far end": -np.exp(-0.02 * S) / (1 + S / 9000),
    "two resonators": resonator(300, 20, 0.3) * resonator(700, 10, 0.6) * np.exp(-4e-4 * S),
    "lossless": (0.5 - np.exp(-2e-3 * S)) / (1 - 0.5 * np.exp(-2e-3 * S)),
    "closed": np.ones(len(S), complex),
}


@pytest.mark.parametrize("noise", [0.0, 0.02])
@pytest.mark.parametrize("name", SHAPES)
def test_fit_is_stable_passive_and_closer_to_the_truth_than_the_noise(name, noise):
    scatter = [1, 1j] @ np.random.default_rng(1).normal(size=(2, len(S))) / np.sqrt(2)
    fit = fit_passive(FREQUENCY, SHAPES[name] + noise * scatter)
    assert np.sqrt(np.mean(abs(fit.at(FREQUENCY)[:, 0, 0] - SHAPES[name]) ** 2)) < 3e-4 + noise / 2
    a, b, c, d = fit.state_space()
    poles, vectors = np.linalg.eig(a)
    assert (poles.real < 0).all()
    s = 2j * pi * np.concatenate([np.linspace(0, 4000, 20001), np.geomspace(4000, 1e8, 500)])
    residues = (c @ vectors)[0] * np.linalg.solve(vectors, b)[:, 0]
    assert abs(d[0] + (residues / (s[:, None] - poles)).sum(axis=1)).max() <= 1


def test_a_long_table_keeps_its_narrow_resonance():
    frequency = np.linspace(10, 2000, 8000)
    s = 2j * pi * frequency
    reflection = (s**2 + 2 * s + 4e6) / (s**2 + 12 * s + 4e6)
    fitted = fit_passive(frequency, reflection).at(frequency)[:, 0, 0]
    assert abs(fitted - reflection).max() < 5e-3


R = -0.95 * np.exp(-2e-4 * S) / (1 + S / 8000)
Z = (1 + R) / (1 - R)
TABLES = {
    "polar": ({"f [kHz]": FREQUENCY / 1e3, "gain": abs(R), "phase [deg]": np.angle(R, True)}, {}),
    "symbols": ({"Frequency": FREQUENCY, "|R|": abs(R), "arg(R)": np.angle(R)}, {}),
    "parts, falling": ({"f": FREQUENCY[::-1], "Re(R)": R.real[::-1], "Im(R)": R.imag[::-1]}, {}),
    "complex, twice": ({"freq": np.tile(FREQUENCY, 2), "R": np.tile(R, 2)}, {}),
    "named": (
        {"a": R.imag, "b": R.real, "c": FREQUENCY},
        {"frequency": "c", "real": 1, "imag": 0},
    ),
    "amplitude": ({"f": FREQUENCY, "Amplitude": abs(R), "R_angle": np.angle(R)}, {}),
    "joined": ({"f": FREQUENCY, "rer": R.real, "ImR": R.imag}, {}),
    "apart": ({"f": FREQUENCY, "abs (R)": abs(R), "arg (R)": np.angle(R)}, {}),
    "beside others": (
        {"f": FREQUENCY, "Re(Z)": Z.real, "Im(Z)": Z.imag, "Re(R)": R.real, "Im(R)": R.imag},
        {},
    ),
    "as for flames": (
        {
            "omega [rad/s]": S.imag,
            "G [dB]": 20 * np.log10(abs(R)),
            "G std": abs(Z),
            "∠R": np.angle(R) / pi,
        },
        {"phase_unit": "pi"},
    ),
    "other sign": (
        {"f": FREQUENCY, "real": R.real, "imag": -R.imag},
        {"phase_convention": "lag_positive"},
    ),
    "relative": ({"f": FREQUENCY, "Z": Z}, {"quantity": "impedance", "normalised": True}),
    "in pascals": (
        {
            "f": FREQUENCY,
            "resistance [Pa s/m]": Z.real * DENSITY * C,
            "reactance [Pa s/m]": Z.imag * DENSITY * C,
        },
        {"quantity": "impedance"},
    ),
}


def table(folder, columns, **keys):
    (folder / "end.csv").write_text(csv_text(columns))
    return {"path": folder / "end.csv", **keys}


@pytest.mark.parametrize("name", TABLES)
def test_every_form_of_table_gives_the_same_end(name, tmp_path):
    columns, keys = TABLES[name]
    assert_allclose(reflection_at_outlet(table(tmp_path, columns, **keys), S), R, atol=3e-4)


@pytest.mark.parametrize("end", ["inlet", "outlet"])
def test_a_measured_end_runs_like_its_source_and_reports_its_fit(end, tmp_path):
    sign = 1 if end == "outlet" else -1
    source = {"numerator": [-0.95 * sign], "denominator": [1 / 8000, 1], "delay": 2e-4}
    measured = table(tmp_path, {"f": FREQUENCY, "R": sign * R})
    wanted, found = (romflame.run(burner(SATURATING, **{end: each})) for each in (source, measured))
    s = max(eigenvalues(burner(SATURATING, **{end: measured})), key=np.real)
    assert found.growth_rate == pytest.approx(wanted.growth_rate, abs=0.05)
    assert found.growth_rate == pytest.approx(s.real, abs=0.05)
    assert found.facts[f"{end}_fit_rms_error"] < 3e-4
    assert found.max_frequency == 1000
    assert str(tmp_path / "end.csv") in found.provenance.files


def test_a_poor_fit_and_extrapolation_are_stated(tmp_path):
    case = tube([duct(1.0)], outlet=table(tmp_path, {"f": FREQUENCY, "R": np.full(99, 1.06 + 0j)}))
    acoustics = romflame.load_combustor(case, overrides={"run.max_frequency": 1500.0}).acoustics
    assert acoustics.facts["outlet_fit_largest_error"] == pytest.approx(0.06, abs=1e-3)
    assert "misses end.csv by 0.06" in acoustics.warnings[1]
    assert "ends at 1000 Hz" in acoustics.warnings[2]


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({"f": FREQUENCY, "R": R.conj()}, {}, 'phase_convention = "lag_positive"'),
        ({"f": FREQUENCY, "gain": abs(R), "phase": np.angle(R, True)}, {}, "without a unit"),
        ({"f": FREQUENCY, "Z": Z}, {}, "check `quantity`"),
        ({"f": FREQUENCY, "Re(Z)": Z.real, "Im(Z)": Z.imag}, {}, "check `quantity`"),
        ({"f": FREQUENCY, "Z": Z}, {"quantity": "impedance"}, "set normalised"),
        ({"f": FREQUENCY, "Z": -Z}, {"quantity": "impedance", "normalised": True}, "out of the"),
        ({"f": FREQUENCY, "R": 100 * R}, {}, "expected a passive end"),
        ({"f": FREQUENCY, "R": abs(R)}, {}, "as gain and phase"),
        ({"f": FREQUENCY, "R": np.full(99, 0.8j)}, {}, "best causal fit misses"),
        ({"f": FREQUENCY - 50, "R": R}, {}, "row 2: expected frequencies of 0 or more.* -30 Hz"),
        ({"f": FREQUENCY[:3], "R": R[:3]}, {}, "at least 4 different frequencies, found 3"),
        ({"x": FREQUENCY, "R": R}, {}, "no frequencies for 'R'"),
        ({"f": FREQUENCY, "R": R}, {"gian": "R"}, "reflection.gian: unknown key"),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(columns, keys, message, tmp_path):
    with pytest.raises(romflame.InputError, match=f"outlet.*{message}"):
        romflame.load_combustor(tube([duct(1.0)], outlet=table(tmp_path, columns, **keys)))


@pytest.mark.parametrize("seed", range(2))
def test_noise_in_a_table_adds_no_modes(seed, tmp_path):
    frequency = np.linspace(20, 1000, 200)
    exact = {"numerator": [-7200.0], "denominator": [1.0, 8000.0], "delay": 2e-4}
    scatter = np.random.default_rng(seed).normal(size=(200, 2)) @ [1, 1j]
    noisy = romflame.Rational(**exact).at(2j * pi * frequency)
    noisy += scatter * 0.002 * (1 + 10 * np.exp(-frequency / 120))  # worst at low frequency
    table = {"f": frequency, "real": noisy.real, "imag": noisy.imag}
    (tmp_path / "end.csv").write_text(csv_text(table))
    found = eigenvalues(tube([duct(0.6)], outlet={"path": tmp_path / "end.csv"}))
    assert_allclose(found, eigenvalues(tube([duct(0.6)], outlet=exact)), atol=3)


def test_an_outlier_is_named_and_left_out(tmp_path):
    spoilt = table(tmp_path, {"f": FREQUENCY, "R": np.where(FREQUENCY == 400, 0.2j, R)})
    assert_allclose(reflection_at_outlet(spoilt, S), R, atol=3e-4)
    dropped, kept = (
        romflame.load_combustor(tube([duct(1.0)], outlet=spoilt | keys)).acoustics
        for keys in ({}, {"outliers": "keep"})
    )
    assert "the point at 400 Hz is an outlier" in " ".join(dropped.warnings)
    assert "outlier" not in " ".join(kept.warnings)


def test_a_touchstone_file_is_a_reflection(tmp_path):
    rows = np.c_[FREQUENCY, 20 * np.log10(abs(R)), np.angle(R, True)]
    np.savetxt(tmp_path / "end.s1p", rows, header="Hz S DB R 50")
    assert_allclose(reflection_at_outlet({"path": tmp_path / "end.s1p"}, S), R, atol=3e-4)
