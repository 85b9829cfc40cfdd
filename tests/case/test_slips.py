"""The slips that users make, and the answers that a model cannot give."""

from pathlib import Path

import numpy as np
import pytest

import romflame
from rigs import SATURATING, burner
from romflame import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
BURNER, TRAINING = EXAMPLES / "burner.toml", EXAMPLES / "training" / "slit.toml"
KEY = "elements.plenum.length"


def with_function(function):
    return romflame.run(burner(romflame.HistoryFlame(function, dt=1e-4, taps=4)))


def exported(network):
    return romflame.export(network, "never.onnx", dt=1e-4, taps=4, order="newest_first", band=500)


REFUSED = {
    "found a training file": lambda: romflame.run(TRAINING),
    "Duct.length: expected a number": lambda: romflame.Duct(length=True, radius=0.1),
    "found a case file": lambda: romflame.train(BURNER),
    r"did you mean .*burner\.toml": lambda: romflame.run(EXAMPLES / "burner"),
    "give that as `overrides`": lambda: romflame.run(BURNER, {KEY: 0.3}),
    "vary: expected a dict.*0.3}": lambda: romflame.sweep(BURNER, {KEY: 0.3}),
    "vary: expected a dict.*found 'elements": lambda: romflame.sweep(BURNER, KEY, [0.3]),
    "found a dict.*skl2onnx": lambda: exported({"weight": np.ones(4)}),
    "one number.*found None": lambda: with_function(lambda u: None),
    "one number.*found array": lambda: with_function(np.tanh),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_slip_is_named(message):
    with pytest.raises(InputError, match=message):
        REFUSED[message]()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"inlet.temperature": 20}, "Check the units"),
        ({"inlet.pressure": 1.013}, "Check the units"),
        ({KEY: 300}, "Check the units"),
        ({"elements.burner.power": 5.6}, "5.6 W, but its rise in temperature takes 5.5"),
        ({"flames.other": SATURATING}, "flames.other has no effect"),
    ],
)
def test_a_value_that_is_hardly_meant_is_pointed_out(overrides, words):
    case = burner(SATURATING, gas={"gamma": 1.4}, velocity=2.0)
    assert not romflame.load_combustor(case).all_warnings
    assert words in " ".join(romflame.load_combustor(case, overrides=overrides).all_warnings)


def test_a_table_cannot_say_which_of_two_growing_modes_wins(tmp_path):
    flame = {"type": "n_tau", "n": 1.0, "tau": 0.0032, "cutoff": 300.0, "saturation": 0.2}
    grid = np.arange(20, 601, 10), np.linspace(0.02, 2, 12)
    romflame.response(flame, *grid).save(tmp_path, report=False)
    table = {"type": "fdf", "path": tmp_path / "response.csv"}
    case = burner(flame, 0.98, -0.95, ratio=3, run={"max_frequency": 600, "duration": 1})
    first, second, *_ = (mode for mode in romflame.modes(case).modes if mode.growth_rate > 0)
    words = f"modes at {first.frequency:.0f}"
    for solve in (romflame.run, romflame.cycles):
        assert words[:-1] in " ".join(solve(case, table).warnings)
        assert "compete" not in " ".join(solve(case).warnings)
    start = {"frequency": min(first, second, key=lambda m: m.growth_rate).frequency, "amplitude": 1}
    result = romflame.run(case, overrides={"run.start": start, "run.duration": 0.3})
    assert "The growth rate is that of the mode at" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("flames.model.cutoff", True),
        ("elements.plenum.length", True),
        ("outlet.reflection", False),
        ("outlet.reflection", {"numerator": [True]}),
        ("run.seed", True),
    ],
)
def test_a_boolean_is_no_number(key, value):
    with pytest.raises(InputError, match=rf"{key}.*expected a number, found (true|false)"):
        romflame.run(burner(SATURATING), overrides={key: value})
