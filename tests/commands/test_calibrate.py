"""Calibration, against closed forms, refits and rigs whose true values are known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm, t

import romflame
from rigs import SATURATING, burner, duct, sound_speed, tube
from romflame.cli import main

LINEAR = {"type": "n_tau", "n": 0.3, "tau": 0.004, "cutoff": 150.0}
TRUTH = {"outlet.reflection": -0.85, "flames.model.n": 0.5, "flames.model.tau": 0.0044}
BOUNDS = {
    "outlet.reflection": (-1, -0.5),
    "flames.model.n": (0, 1),
    "flames.model.tau": (0.003, 0.005),
}
LENGTH, PIPE = "elements.plenum.length", tube([duct(0.8, name="pipe")], 1.0, -0.9)


def measured(points, truth=TRUTH, noise=1.0, case=None):
    random, rows = np.random.default_rng(0), []
    for point in points:
        window = {"min_frequency": 70, "max_frequency": 200}
        mode = romflame.modes(
            case or burner(LINEAR), overrides=truth | point, **window
        ).least_stable
        errors = noise * random.normal(size=2) * [0.3, 1.5]
        values = {
            "frequency": mode.frequency + errors[0],
            "growth_rate": mode.growth_rate + errors[1],
        }
        rows.append(point | values | {"frequency_std": 0.3, "growth_rate_std": 1.5})
    return rows


@pytest.fixture(scope="module")
def rows():
    return measured([{LENGTH: length} for length in (0.2, 0.3, 0.4, 0.5)])


@pytest.fixture(scope="module")
def result(rows):
    return romflame.calibrate(burner(LINEAR), rows, BOUNDS, starts=4)


def test_cold_and_hot_rows_give_the_true_values_back():
    points = [{"acoustics.cold": True}, {LENGTH: 0.25}, {LENGTH: 0.45}]
    found = romflame.calibrate(burner(LINEAR), measured(points, noise=0), BOUNDS, starts=2)
    assert found.values == pytest.approx(TRUTH, rel=1e-3)


def test_a_linear_problem_has_the_posterior_and_the_evidence_of_its_formula():
    decay, rates = sound_speed(300) / 1.6 * np.log(0.9), np.array([-30.0, -33.0, -28.0])
    table = {"frequency": [108.5] * 3, "frequency_std": [1] * 3, "growth_rate": rates}
    table["growth_rate_std"] = [2] * 3
    prior = {"uncertain": [{"key": "acoustics.damping", "mean": 5.0, "std": 3.0}]}
    found = romflame.calibrate(PIPE | prior, table)
    variance = 1 / (3 / 4 + 1 / 9)
    mean = variance * ((decay - rates).sum() / 4 + 5 / 9)
    assert found.parameters[0].value == pytest.approx(mean, abs=0.02)
    assert found.parameters[0].std == pytest.approx(variance**0.5, rel=1e-3)
    damping = np.linspace(-20, 30, 5001)
    likelihood = norm.pdf(rates[:, None], decay - damping, 2).prod(axis=0)
    likelihood *= norm.pdf(108.5, sound_speed(300) / 3.2) ** 3
    evidence = np.trapezoid(likelihood * norm.pdf(damping, 5, 3), damping)
    assert found.log_evidence == pytest.approx(np.log(evidence), abs=1e-3)
    uniform = romflame.calibrate(PIPE, table, {"acoustics.damping": (-20, 30)})
    assert uniform.log_evidence == pytest.approx(np.log(likelihood.mean()), abs=0.01)


def test_a_key_without_bounds_that_starts_at_zero_has_the_interval_of_its_measurement():
    rows = [{"growth_rate": -60.0, "growth_rate_std": 5.0}]
    (damping,) = romflame.calibrate(tube([duct(0.8)]), rows, ["acoustics.damping"]).parameters
    assert damping.identifiable
    assert damping.std == pytest.approx(5, rel=0.01)


def test_errors_that_are_not_stated_come_from_the_residuals_with_students_t():
    rates = np.array([-30.0, -33.0, -28.0, -29.5, -32.0])
    table = {"frequency": [108.5] * 5, "frequency_std": [1] * 5, "growth_rate": rates}
    [found] = romflame.calibrate(
        PIPE, table, ["acoustics.damping"], overrides={"acoustics.damping": 50}
    ).parameters
    error = rates.std(ddof=1) / np.sqrt(5)
    assert found.std == pytest.approx(error, rel=0.03)
    assert found.upper - found.value == pytest.approx(t.ppf(0.975, 4) * error, rel=0.03)


def test_leave_one_out_errors_are_those_of_a_refit(rows, result):
    others = rows[:1] + rows[2:]
    refit = romflame.calibrate(burner(LINEAR), others, BOUNDS, overrides=result.values, starts=1)
    [alone] = measured([{LENGTH: 0.3}], refit.values, noise=0)
    for each in result.residuals[2:4]:
        assert each.left_out == pytest.approx(
            alone[each.quantity] - each.measured, abs=0.05 * each.std
        )


def test_the_calibrated_case_predicts_with_the_joint_distribution(result, tmp_path):
    result.save(tmp_path)
    case = romflame.load_case(tmp_path / "calibrated.toml")
    assert case.outlet.reflection == result.values["outlet.reflection"]
    window = {"min_frequency": 70, "max_frequency": 200}
    sensitive = romflame.sensitivity(case, keys=BOUNDS, **window)
    slopes = [s.growth_rate for s in sensitive.modes[sensitive.leading[0]].sensitivities]
    scaled = np.array(slopes) * [each.std for each in result.parameters]
    expected = np.sqrt(scaled @ result.correlations @ scaled)
    spread = romflame.uncertainty(case, over="modes", samples=64, **window).growth_rate
    assert spread.std == pytest.approx(expected, rel=0.1)
    assert expected < 0.7 * np.linalg.norm(scaled)
    assert (tmp_path / "calibrate.html").read_text().count("<img") == 5


def test_a_wrong_model_is_ranked_lower_and_said_not_to_fit(rows, result):
    poorer = romflame.calibrate(burner(LINEAR), rows, {"outlet.reflection": (-1, -0.5)}, starts=2)
    assert result.fits
    assert not result.failures + result.other_optima
    assert poorer.log_evidence < result.log_evidence - 10
    assert "cannot fit the measurements within their stated errors" in poorer.failures[0]


@pytest.mark.parametrize("count", [1, 4])
def test_a_gross_misfit_fails_even_if_no_errors_are_stated(count):
    """The pipe's modes are at 108 and 325 Hz, whatever its outlet loses."""
    table = {"frequency": 150.0 + np.arange(count), "growth_rate": -30.0 - np.arange(count)}
    found = romflame.calibrate(PIPE, table, {"outlet.reflection": (-1, -0.5)}, starts=1)
    assert not found.fits
    assert "cannot fit the frequency within any usual error: it gives 108.5" in found.failures[0]
    assert found.residuals[0].std == pytest.approx(42, rel=0.05)


def test_the_warnings_are_those_of_the_fitted_rig():
    rows = [{"frequency": 108.5, "growth_rate": 20.0, "growth_rate_std": 1.0}]
    found = romflame.calibrate(PIPE, rows, ["outlet.reflection"], starts=1)
    (expected,) = romflame.modes(PIPE, overrides=found.values).warnings
    assert expected in found.warnings


def test_an_empty_cell_of_pandas_is_no_measurement():
    rates = pd.array([-30, None], dtype="Float64")
    table = pd.DataFrame({"frequency": [108.5, 325.4], "growth_rate": rates})
    assert len(romflame.calibrate(PIPE, table, ["acoustics.damping"], starts=1).residuals) == 3


def test_two_keys_that_act_as_their_product_are_not_identifiable():
    table = {"frequency": [108.5, 325.4], "growth_rate": [-40, -41], "growth_rate_std": [1, 1]}
    ends = {"inlet.reflection": (0.7, 1), "outlet.reflection": (-1, -0.7)}
    found = romflame.calibrate(PIPE, table, ends | {"elements.pipe.length": (0.7, 0.9)}, starts=4)
    assert [each.identifiable for each in found.parameters] == [False, False, True]
    assert "only together with outlet.reflection" in found.warnings[0]
    assert not found.other_optima
    # The product is known, so the calibrated case still predicts the decay.
    spread = romflame.uncertainty(
        PIPE, overrides=found.overrides, over="modes", samples=32, max_frequency=200
    )
    assert spread.growth_rate.mean == pytest.approx(-40.5, abs=2)


def test_a_second_optimum_is_reported():
    """One frequency is the first mode of a short tube, or the second of one three times as long."""
    table = {"frequency": [200.0], "frequency_std": [0.5]}
    found = romflame.calibrate(PIPE, table, {"elements.pipe.length": (0.3, 1.5)})
    lengths = [*found.values.values(), *found.other_optima[0].values.values()]
    assert sorted(lengths) == pytest.approx(sound_speed(300) / 800 * np.array([1, 3]), rel=1e-3)
    assert "Another optimum" in found.headline()


def test_amplitudes_fit_a_saturation_even_from_a_start_that_is_stable():
    truth, table = {"flames.model.n": 1.1, "flames.model.saturation": 0.15}, []
    for length, probe in ((0.3, "u"), (0.35, "p")):
        found = romflame.cycles(
            burner(SATURATING), overrides=truth | {LENGTH: length}, max_frequency=300
        )
        amplitude = found.cycles[0].harmonics[probe][0]
        row = {"frequency": found.cycles[0].frequency, "frequency_std": 0.1, "probe": probe}
        table.append(
            row | {LENGTH: length, "amplitude": amplitude, "amplitude_std": 0.01 * amplitude}
        )
    bounds = {"flames.model.n": (0.3, 2), "flames.model.saturation": (0.05, 0.5)}
    found = romflame.calibrate(burner(SATURATING | {"n": 0.5}), table, bounds, starts=1)
    assert found.residuals[1].before == 0
    assert found.values == pytest.approx(truth, rel=2e-3)
    assert list(found.rms) == ["frequency", "amplitude", "amplitude of p"]


def test_the_frequency_of_a_recorded_cycle_is_not_taken_for_that_of_the_linear_mode(tmp_path):
    case, key = burner(SATURATING), "flames.model.tau"
    cycle = romflame.cycles(case, max_frequency=300).cycles[0]
    assert abs(romflame.modes(case).least_stable.frequency - cycle.frequency) > 0.5
    np.savez(tmp_path / "p.npz", p=np.sin(np.pi * cycle.frequency * np.arange(2000) / 1e3), dt=5e-4)
    rows = [{"record": str(tmp_path / "p.npz")}]
    found = romflame.calibrate(
        case, rows, [key], overrides={key: 1.03 * SATURATING["tau"]}, starts=1
    )
    assert found.values[key] == pytest.approx(SATURATING["tau"], rel=1e-3)


def test_one_burner_of_a_ring_is_found_from_the_modes_that_it_splits():
    from commands.test_sensitivity import ring

    found = romflame.modes(
        ring(4), overrides={"flames.delay.n@1": 0.25}, min_frequency=60, max_frequency=200
    )
    table = [mode.model_dump(exclude={"order"}) for mode in found.modes]
    result = romflame.calibrate(ring(4), table, {"flames.delay.n@1": (0, 0.5)}, starts=3)
    assert result.parameters[0].value == pytest.approx(0.25, abs=1e-3)


def test_a_row_may_name_a_record_and_the_case_file_works_from_another_folder(tmp_path, capsys):
    kicks = np.random.default_rng(0).standard_normal(40_000)
    pressure = lfilter([1], [1, -np.exp((-12 + 2j * np.pi * 100) * 5e-4)], kicks).real
    np.savez(tmp_path / "mic.npz", p=pressure, dt=5e-4)
    (tmp_path / "rows.csv").write_text(
        "record,record.start [ms],acoustics.cold\nmic.npz,100,true\nTotal,,\n"
    )
    np.savetxt(tmp_path / "taps.csv", np.hanning(9))
    (tmp_path / "case.toml").write_text(
        'inlet = { temperature = 300, velocity = 0, reflection = "closed" }\n'
        'outlet.reflection = "open"\n'
        'elements = [{ type = "duct", name = "a", length = 0.5, radius = 0.05 },\n'
        '{ type = "flame", temperature = 600, model = "x" },\n'
        '{ type = "duct", length = 0.3, radius = 0.05 }]\n'
        'flames.x = { type = "n_tau", n = 0, tau = 0.001 }\n'
        'flames.y = { type = "fir", path = "taps.csv", dt = 1e-4 }\n'
    )
    files = [str(tmp_path / "case.toml"), str(tmp_path / "rows.csv"), "--flame", "y"]
    files += ["--read", "range=:2"]
    fit = ["--fit", "elements.a.length", "--fit", "acoustics.damping=0:50"]
    with pytest.raises(SystemExit, match="0"):
        main(["calibrate", *files, *fit, "--out", str(tmp_path / "out"), "--json", "--no-report"])
    printed = json.loads(capsys.readouterr().out)
    length, damping = printed["parameters"]
    assert length["lower"] < sound_speed(300) / 400 - 0.3 < length["upper"] < length["lower"] + 0.01
    assert 9 < damping["lower"] < 12 < damping["upper"] < 15
    assert romflame.load_result(tmp_path / "out/calibrate.h5").to_dict() == printed
    assert len(pd.read_csv(tmp_path / "out/residuals.csv")) == 2
    assert romflame.load_combustor(tmp_path / "out/calibrated.toml").flames_loaded == ("y",)


@pytest.mark.parametrize(
    ("table", "fit", "words"),
    [
        ({"frequency": [100]}, BOUNDS, "1 measurement for 3 unknowns"),
        ({"frequency": [100], "elements.plenum.lenght": [1]}, ["inlet.reflection"], "lenght"),
        ({"frequency": [100], "plenum": [1]}, ["inlet.reflection"], "'plenum' is unknown"),
        ({"frequncy": [100]}, ["inlet.reflection"], "did you mean 'frequency'"),
        ({"frequency [rpm]": [100]}, ["inlet.reflection"], "'rpm'"),
        ({"growth_rate [Hz]": [1]}, ["inlet.reflection"], "'Hz', expected a unit of rate"),
        ({"frequency [kHz]": [0.1], "frequency_std": [1]}, ["inlet.reflection"], "needs its unit"),
        (
            {"frequency": [100, 90], "frequency_std": [1, 0]},
            ["inlet.reflection"],
            "row 2: frequency_std",
        ),
        ({"frequency": [100], LENGTH: [0.3]}, [LENGTH], "cannot be a column"),
        ({"amplitude": [0.3]}, ["inlet.reflection"], "a flame that saturates"),
        ({"amplitude [Pa]": [300]}, ["inlet.reflection"], "amplitude of u is a ratio"),
        ({"amplitude [dB]": [140], "probe": ["p"]}, ["inlet.reflection"], "of p is in Pa"),
        ({"frequency": [100], "probe": ["mic"]}, ["inlet.reflection"], "probe: found 'mic'"),
        ({"frequency": [100]}, ["inlet.reflexion"], "did you mean 'inlet.reflection'"),
        ({"frequency": [100]}, {"inlet.reflexion": (0, 1)}, "inlet.reflexion"),
        ({"frequency": [100]}, {"inlet.reflection": (1, 0)}, "lower bound below"),
        ({"frequency": [100]}, None, "found neither"),
    ],
)
def test_input_that_cannot_work_is_refused_by_name(table, fit, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.calibrate(burner(LINEAR), table, fit)
