"""Derivatives from adjoints, against closed forms and against solving the case twice."""

import json

import numpy as np
import pandas as pd
import pytest

import romflame
from rigs import SATURATING, burner, duct, sound_speed, tube
from romflame.cli import main


def eigenvalues(case, overrides=None, **window):
    found = romflame.modes(case, overrides=overrides, shapes=False, **window).modes
    return np.array([mode.growth_rate + 2j * np.pi * mode.frequency for mode in found])


def derivatives(result, key):
    own = (next(s for s in mode.sensitivities if s.key == key) for mode in result.modes)
    return np.array([each.growth_rate + 2j * np.pi * each.frequency for each in own])


def assert_matches_differences(case, result, **window):
    for key, value in result.values.items():
        step = 1e-4 * abs(value) or 1e-5
        ends = (value, value + step) if value in (0, 1) else (value - step, value + step)
        ends = (1 - step, 1) if value == 1 else ends
        below, above = (eigenvalues(case, {key: end}, **window) for end in ends)
        expected = (above - below) / (ends[1] - ends[0])
        tolerance = 2e-3 * abs(expected).max() + 0.01 / (abs(value) or 1)
        assert derivatives(result, key) == pytest.approx(expected, abs=tolerance), key


def ring(count=6, **tables):
    flame = {"type": "flame", "name": "burner", "temperature_ratio": 4.0, "model": "delay"}
    elements = [
        duct(0.2),
        flame,
        duct(0.9, name="can"),
        {"type": "junction", "name": "gap"},
        duct(0.1),
    ]
    link = {"name": "link", "from": "gap", "to": "gap", "next_sector": True}
    branches = [link | {"elements": [duct(0.1, 0.016, name="cross")]}]
    flames = {"delay": {"type": "n_tau", "n": 0.15, "tau": 0.004}}
    return tube(
        elements, 0.9, 0.9, branches=branches, flames=flames, ring={"count": count} | tables
    )


def test_a_tube_has_the_derivatives_of_its_formula():
    case = tube([duct(0.8, name="pipe")], 0.9, -0.7)
    result = romflame.sensitivity(case, max_frequency=700)
    s, rate = eigenvalues(case, max_frequency=700), sound_speed(300) / 1.6
    assert derivatives(result, "elements.pipe.length") == pytest.approx(-s / 0.8, rel=1e-4)
    assert derivatives(result, "outlet.reflection") == pytest.approx(rate / -0.7, rel=1e-4)
    assert derivatives(result, "inlet.temperature") == pytest.approx(s / 600, rel=1e-4)
    assert derivatives(result, "acoustics.damping") == pytest.approx(-1, rel=1e-4)
    first = result.modes[0].sensitivities[0]
    assert first.key in ("inlet.reflection", "outlet.reflection")
    assert first.growth_rate_per_percent == pytest.approx(rate / 100, rel=1e-4)


def test_every_key_of_a_branched_rig_with_flow_and_a_damper_matches_two_solutions():
    case = burner(SATURATING)
    damper = {"type": "helmholtz", "volume": 1e-4, "radius": 0.004, "effective_length": 0.03}
    case["elements"][1:1] = [{"type": "junction", "name": "tee"}, duct(0.05, 0.04)]
    case["elements"].insert(-1, damper | {"bias_velocity": 5.0})
    side = {"name": "side", "from": "tee", "share": 0.2, "reflection": -0.6}
    case["branches"] = [side | {"elements": [duct(0.25, 0.02)]}]
    window = {"min_frequency": 50, "max_frequency": 400}
    result = romflame.sensitivity(case, cycles=False, **window)
    assert {"branches.side.share", "flames.model.cutoff", "elements.4.volume"} <= set(result.values)
    assert_matches_differences(case, result, **window)


def test_keys_at_which_the_equations_change_their_form_have_derivatives_too():
    case = burner(SATURATING, inlet=0.0, velocity=0.0)
    window = {"min_frequency": 50, "max_frequency": 400, "max_growth": 600}
    result = romflame.sensitivity(case, keys=["inlet.reflection", "inlet.velocity"], **window)
    assert result.modes
    assert list(result.values) == [each.key for each in result.modes[0].sensitivities]
    assert_matches_differences(case, result, **window)


def test_a_flame_that_is_linearised_by_stepping_has_smooth_derivatives(request):
    case, window = request.config.rootpath / "examples/burner.toml", {"max_frequency": 300}
    keys = ["flames.truth.flame_speed", "elements.plenum.length"]
    chosen = {"elements.burner.model": "truth"}
    result = romflame.sensitivity(case, overrides=chosen, keys=keys, cycles=False, **window)
    assert_matches_differences(romflame.load_case(case, chosen), result, **window)


def test_the_new_fit_of_a_two_port_is_not_taken_for_a_derivative(tmp_path):
    """Its matrix of p'/ρc and u' is given, so the areas beside it only weight its fit."""
    from acoustics.test_two_port import S, columns, rig, swirler

    case = rig(tmp_path / "matrix.csv", columns(swirler(S)))
    result = romflame.sensitivity(case, keys=["elements.2.area"], max_frequency=700)
    assert abs(derivatives(result, "elements.2.area") * 0.002 / 100).max() < 0.02


def test_a_cycles_amplitude_has_the_derivatives_of_two_solutions():
    case, keys = burner(SATURATING), ["flames.model.saturation", "elements.plenum.length"]
    [cycle] = romflame.sensitivity(case, keys=keys, max_frequency=300).cycles
    assert cycle.sensitivities[0].amplitude_per_percent == pytest.approx(1, abs=1e-3)
    below, above = (
        romflame.cycles(case, overrides={keys[1]: length}, max_frequency=300).cycles[0]
        for length in (0.2999, 0.3001)
    )
    found = cycle.sensitivities[1]
    assert found.amplitude == pytest.approx((above.amplitude - below.amplitude) / 2e-4, rel=5e-3)
    assert found.frequency == pytest.approx((above.frequency - below.frequency) / 2e-4, rel=5e-3)


def test_one_burner_splits_a_double_mode_and_all_burners_move_it_whole():
    window = {"min_frequency": 60, "max_frequency": 200}
    keys = ["flames.delay.n@2", "flames.delay.n"]
    result = romflame.sensitivity(ring(), keys=keys, **window)
    s = eigenvalues(ring(), **window)
    split = eigenvalues(ring(), {keys[0]: 0.1502}, **window)
    one, every = (derivatives(result, key) for key in keys)
    assert {mode.multiplicity for mode in result.modes} == {1, 2}
    for mode, root in zip(result.modes, s, strict=True):
        own = abs(s - root) < 1e-3
        expected = np.sort((split[own] - root) / 2e-4)[::-1]
        assert own.sum() == mode.multiplicity
        assert one[own] == pytest.approx(expected, abs=0.01 * abs(expected).max())
        assert every[own] == pytest.approx(6 * one[own].mean(), rel=1e-3)


def test_a_ring_of_unequal_sectors_has_a_key_for_each():
    case = ring(3, values={"flames.delay.n": [0.1, 0.15, 0.3]})
    window = {"min_frequency": 60, "max_frequency": 200}
    assert romflame.sensitivity(case, **window).values["flames.delay.n@2"] == 0.3
    result = romflame.sensitivity(case, keys=["elements.can.length@all"], **window)
    assert len(result.values) == 3
    assert_matches_differences(case, result, **window)


@pytest.mark.parametrize(
    ("element", "share", "inlet"),
    [("plenum", 0.3, 0.95), ("chamber", 0.6, 0.95), ("plenum", 0.5, 0)],
)
def test_the_damper_map_is_what_a_small_absorbing_branch_does(element, share, inlet):
    case, area = (
        burner(
            SATURATING, inlet, velocity=15.0, acoustics={"damping": -150.0 if not inlet else 20.0}
        ),
        1e-7,
    )
    result = romflame.sensitivity(case, keys=["inlet.reflection"], max_frequency=400, cycles=False)
    position = 0 if element == "plenum" else 2
    length, before = case["elements"][position]["length"], eigenvalues(case, max_frequency=400)
    tee = {"type": "junction", "name": "tee"}
    case["elements"][position : position + 1] = [
        duct(share * length),
        tee,
        duct((1 - share) * length),
    ]
    opening = {"type": "duct", "length": 1e-4, "area": area}
    case["branches"] = [{"name": "hole", "from": "tee", "reflection": 0.0, "elements": [opening]}]
    expected = (eigenvalues(case, max_frequency=400) - before).real * 1e-4 / area
    x, here = result.arrays["x"].values, result.arrays["element"].values == element
    place = x[here][0] + share * length
    found = [np.interp(place, x[here], row[here]) for row in result.arrays["damper"].values]
    assert found == pytest.approx(expected, abs=0.01 * abs(expected).max())


def test_in_a_cold_tube_a_damper_belongs_at_the_closed_end():
    [mode] = romflame.sensitivity(tube([duct(0.8, name="pipe")]), max_frequency=200).modes
    assert (mode.best_damper.element, mode.best_damper.x) == ("pipe", 0)
    volume = 0.8 * np.pi * 0.05**2
    assert mode.best_damper.growth_rate == pytest.approx(
        -1e-4 * sound_speed(300) / volume, rel=1e-4
    )


@pytest.mark.parametrize(
    "key", ["elements.plenum.lenght", "flames.spare.n", "elements.burner.model"]
)
def test_a_key_that_is_no_number_of_the_rig_is_refused_by_name(key):
    with pytest.raises(romflame.InputError, match=f"{key} is no number"):
        romflame.sensitivity(burner(SATURATING), keys=[key])


def test_the_command_writes_its_result_its_table_and_its_page(tmp_path, capsys, request):
    case = request.config.rootpath / "examples/damper.toml"
    with pytest.raises(SystemExit, match="0"):
        main(["sensitivity", str(case), "--max-frequency", "300", "--out", str(tmp_path), "--json"])
    printed = json.loads(capsys.readouterr().out)
    stored = romflame.load_result(tmp_path / "sensitivity.h5")
    assert stored.to_dict() == printed
    assert set(pd.read_csv(tmp_path / "sensitivity.csv")["of"]) == {"mode", "cycle"}
    assert (tmp_path / "sensitivity.html").read_text().count("<img") == len(stored.drawings()) >= 3


def test_an_empty_window_says_so(tmp_path):
    result = romflame.sensitivity(burner(SATURATING), max_frequency=20, min_frequency=10)
    assert result.headline() == "No mode lies in the window."
    result.save(tmp_path)
