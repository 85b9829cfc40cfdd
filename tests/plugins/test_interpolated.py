"""Flames across operating points: Strouhal scaling, and interpolation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fdf_tables as tables
import rigs
import romflame
from romflame.flame import check_flame

S = 2j * np.pi * np.linspace(10, 500, 50)


def convected(velocity):
    """`rigs.SATURATING` at 2 m/s, with all its times in proportion to 1/velocity."""
    return rigs.SATURATING | {"tau": 0.006 / velocity, "cutoff": 37.5 * velocity}


def family(flames, **keys):
    points = [{"value": value, "flame": flame} for value, flame in flames.items()]
    return {"type": "interpolated", "over": "velocity", "points": points, **keys}


SCALED = convected(1.5) | {"scaling": "strouhal", "mean_velocity": 1.5}
BETWEEN = family({v: convected(v) for v in (3.0, 1.2, 1.7)})


@pytest.mark.parametrize("flame", [SCALED, BETWEEN])
def test_the_flame_follows_the_velocity_of_its_rig(flame):
    case, true = rigs.burner(flame), romflame.run(rigs.burner(convected(2.0)))
    found = romflame.run(pickle.loads(pickle.dumps(romflame.load_combustor(case))))
    assert found.state == true.state == "limit_cycle"
    assert found.amplitude == pytest.approx(true.amplitude, rel=2e-3)
    assert found.growth_rate == pytest.approx(true.growth_rate, abs=0.05)
    [cycle] = romflame.cycles(case).cycles
    assert cycle.stable
    assert cycle.amplitude == pytest.approx(true.amplitude, rel=3e-3)
    faster = romflame.load_combustor(case, overrides={"inlet.velocity": 2.6}).flames[0]
    assert_allclose(faster.transfer(S), romflame.load_flame(convected(2.6)).transfer(S), atol=2e-3)
    check_flame(faster)


def test_scaling_moves_a_table_s_coverage_and_a_filter_s_step(tmp_path):
    keys = {"scaling": "strouhal", "mean_velocity": 4.0}
    table = romflame.load_flame(tables.written(tmp_path / "fdf.csv", tables.columns(), **keys))
    slower = table.at_velocity(2.0)
    assert slower.traits.coverage.bands == [(5, 250)]
    assert slower.tabulated(100.0, 0.4) == pytest.approx(tables.saturating(200, 0.4))
    taps = np.append(np.zeros(20), np.hanning(21) / 10)
    fir = romflame.load_flame({"type": "fir", "taps": taps.tolist(), "dt": 1e-4, **keys})
    time = np.arange(4000) * 2e-5
    q = fir.at_velocity(2.0).drive(np.sin(600 * time), 2e-5)
    answer = taps @ np.exp(-600j * 2e-4 * np.arange(len(taps)))
    assert_allclose(q[1000:], (answer * np.exp(600j * time[1000:])).imag, atol=2e-3)


@pytest.mark.parametrize(
    ("flame", "state"),
    [
        (rigs.SATURATING | {"mean_velocity": 1.0}, "undetermined"),
        (rigs.SATURATING | {"mean_velocity": 1.9}, "limit_cycle"),
        (rigs.SATURATING | {"mean_velocity": 1.0, "scaling": "none"}, "limit_cycle"),
        (family({0.5: convected(1.5), 1.0: convected(2.0)}), "undetermined"),
    ],
)
def test_a_flame_holds_only_near_the_velocities_that_it_knows(flame, state):
    assert romflame.run(rigs.burner(flame)).state == state


def test_gains_do_not_cancel_between_different_delays():
    flames = {
        phi: {"type": "n_tau", "n": n, "tau": tau}
        for phi, n, tau in [(0.6, 1, 0.005), (0.8, 2, 0.003)]
    }
    model = romflame.load_flame(family(flames, over="equivalence ratio", at=0.7))
    assert_allclose(model.transfer(S), 1.5 * np.exp(-S * 2 / (1 / 0.005 + 1 / 0.003)), rtol=0.01)
    assert romflame.response(model, 100, 0.1).points[0].gain_std is None
    assert model.traits.facts["equivalence ratio"] == 0.7


def test_flames_that_do_not_line_up_are_named():
    flames = {1.0: convected(2.0), 2.0: convected(2.0) | {"n": -1.0}}
    assert "1 and 2 differ by" in romflame.load_flame(family(flames, at=1.5)).traits.warnings[0]


@pytest.mark.parametrize("left_out", [1.0, 1.5, 2.0])
def test_kornilov_flames_are_found_from_their_neighbours(public_data, left_out):
    paths = {float(p.stem[4:7]): p for p in (public_data / "kornilov/velocities").glob("*.csv")}
    flames = {velocity: {"type": "fir", "path": path} for velocity, path in paths.items()}
    others = {velocity: flame for velocity, flame in flames.items() if velocity != left_out}
    s = 2j * np.pi * np.linspace(0, 1000, 401)
    lags, taps = np.loadtxt(paths[left_out], delimiter=",", skiprows=1).T
    true = np.exp(-np.outer(s, lags)) @ taps
    found = romflame.load_flame(family(others, at=left_out)).transfer(s)
    error = np.linalg.norm(found - true) / np.linalg.norm(true)
    assert error < 0.26
    reported = romflame.load_flame(family(flames, at=left_out + 0.1)).traits.facts
    assert error - 0.01 < reported["leave_one_out_error"] < 0.26


@pytest.mark.parametrize(
    ("flame", "message"),
    [
        (rigs.SATURATING | {"scaling": "strouhal"}, "give it in m/s as `mean_velocity`"),
        (rigs.SATURATING | {"scaling": "Strouhal number"}, "scaling"),
        (BETWEEN, "as the flame's key `at`"),
        (BETWEEN | {"at": 4.0}, "expected 1.2 to 3"),
        (BETWEEN | {"over": "power"}, "at: this key is required"),
        (BETWEEN | {"points": BETWEEN["points"] * 2}, "points.3: found the value 3 twice"),
    ],
)
def test_what_is_left_open_is_refused(flame, message):
    with pytest.raises(romflame.InputError, match=message):
        romflame.response(flame, 100, 0.1)


def test_tables_over_two_values_keep_their_saturation_in_a_sweep(tmp_path):
    def table(velocity, gain):
        columns = tables.columns(
            lambda f, a: gain * tables.saturating(2 * f / velocity, a),
            amplitude=np.linspace(0.05, 1.25, 13),
        )
        return tables.written(tmp_path / f"{velocity}_{gain}.csv", columns)

    by_gain = {g: family({v: table(v, g) for v in (1.6, 2.4)}) for g in (0.8, 1.2)}
    case = rigs.burner(family(by_gain, over="gain", at=1.0))
    found = romflame.sweep(case, {"inlet.velocity": [1.8, 2.0]}, workers=1).to_dataframe()
    for velocity, amplitude in zip((1.8, 2.0), found["amplitude"], strict=True):
        true = romflame.run(rigs.burner(table(velocity, 1.0), velocity=velocity))
        assert amplitude == pytest.approx(true.amplitude, rel=0.01)
