"""`optimise`, against closed forms, scans, and runs of the design that it chose."""

import json

import numpy as np
import pytest

import romflame
from rigs import SATURATING, SUBCRITICAL, burner, duct, sound_speed, tube
from romflame.cli import main

RADIUS, PURGE = "elements.damper.radius", "elements.damper.bias_velocity"


def test_the_optimum_on_a_corner_is_that_of_a_fine_scan():
    """Each delay damps one mode and drives another, so the best lies where two are equal."""
    case, key = burner(SATURATING | {"n": 0.3, "saturation": None}), "flames.model.tau"
    result = romflame.optimise(case, {key: (0.001, 0.009)}, max_frequency=500)
    delays = np.r_[np.linspace(0.001, 0.009, 81), result.values[key] + np.linspace(-1e-4, 1e-4, 41)]
    scan = romflame.sweep(case, {key: delays}, "modes", options={"max_frequency": 500}, workers=1)
    assert result.after.growth_rate == pytest.approx(
        scan.arrays["growth_rate"].values.min(), abs=0.05
    )
    assert (result.state, result.percentile, result.failures) == ("stable", None, ())


def test_the_percentile_is_that_of_the_formula_and_scatter_scales_with_the_design():
    key = "elements.pipe.length"
    case = tube(
        [duct(1.0, name="pipe")], 1.0, -0.8, uncertain=[{"key": key, "mean": 1, "std": 0.05}]
    )
    result = romflame.optimise(case, {key: (0.5, 1.5)}, samples=32, max_frequency=250)
    assert result.parameters[0].at_bound
    assert (result.uncertain[0].mean, result.uncertain[0].std) == pytest.approx((0.5, 0.025))
    expected = sound_speed(300) * np.log(0.8) / (1 + 1.645 * 0.05)
    assert result.after.growth_rate_percentile == pytest.approx(expected, rel=0.005)


def test_under_scatter_a_damper_is_chosen_that_the_nominal_one_loses_to(request):
    case = romflame.load_case(request.config.rootpath / "examples/damper.toml")
    wide = [{"key": "elements.damper.temperature", "low": 320.0, "high": 480.0}]
    sized = {
        "elements.damper.volume": 2e-4,
        "flames.swirl.saturation": None,
        "flames.swirl.n": 0.14,
    }
    case = case.updated(sized | {"uncertain": wide, "elements.damper.nonlinear": False})
    vary, keys = {RADIUS: (0.002, 0.005), PURGE: (2, 20)}, {"max_frequency": 300}
    nominal = romflame.optimise(case, vary, overrides={"uncertain": []}, **keys)
    robust = romflame.optimise(case, vary, samples=8, **keys)
    tried = romflame.uncertainty(case, overrides=nominal.values, over="modes", samples=32, **keys)
    assert nominal.after.growth_rate < robust.after.growth_rate
    assert (
        robust.after.growth_rate_percentile
        < np.quantile(tried.arrays["growth_rate"].values, 0.95) - 2
    )


def test_a_design_that_can_be_triggered_fails_its_check():
    result = romflame.optimise(
        burner(SUBCRITICAL), {"acoustics.damping": (-10, 0)}, max_frequency=300
    )
    assert result.after.growth_rate < 0
    assert result.state == "bistable"
    assert f"an amplitude above {result.threshold:.3g} triggers a cycle" in result.failures[0]


def test_bounds_that_hold_no_stable_design_say_so():
    result = romflame.optimise(burner(SATURATING), {"flames.model.n": (1, 2)}, max_frequency=300)
    assert result.values == {"flames.model.n": 1}
    assert result.failures == ("No design was found within the bounds that is stable.",)


def test_the_written_case_is_stable_when_it_is_run(tmp_path, capsys, request):
    case = request.config.rootpath / "examples/damper.toml"
    vary = ["--vary", f"{RADIUS}=0.002:0.005", "--samples", "8", "--out", str(tmp_path), "--json"]
    sized = ["--set", "elements.damper.volume=2e-4", "--set", f"{PURGE}=9"]
    scatter = ["--set", "uncertain.0.mean=2e-4", "--set", "uncertain.0.std=2e-6"]
    with pytest.raises(SystemExit, match="0"):
        main(["optimise", str(case), *vary, *sized, *scatter])
    printed = json.loads(capsys.readouterr().out)
    assert romflame.load_result(tmp_path / "optimise.h5").to_dict() == printed
    assert (tmp_path / "optimise.html").read_text().count("<img") == 3
    run = romflame.run(tmp_path / "optimised.toml")
    assert (romflame.run(case).state, run.state) == ("limit_cycle", "stable")
    assert run.growth_rate == pytest.approx(printed["after"]["growth_rate"], abs=0.01)


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"elements.plenum.lenght": (0.2, 0.4)}, "lenght: unknown key"),
        ({"elements.plenum.length": None}, "expected both bounds"),
        ({"elements.plenum.length": (0.4, 0.2)}, "lower bound below"),
        ({"flames.spare.n": (0, 1)}, "not in use"),
        ({}, "vary: expected"),
    ],
)
def test_keys_that_cannot_be_chosen_are_refused(vary, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.optimise(burner(SATURATING), vary)
