"""Keys that would overflow, or take for ever, are refused at once."""

import pytest

import romflame

LAW = {"type": "n_tau", "n": 1.0, "tau": 0.003}


@pytest.mark.parametrize(
    ("flame", "words"),
    [
        ({"type": "g_equation", "radius": 1.0}, "radius: expected m, not mm"),
        ({"type": "g_equation", "flame_speed": 1e-9}, "1000 times flame_speed"),
        (LAW | {"saturation": 1e-320}, "saturation: expected a size between"),
        (LAW | {"n": 10**400}, "n: expected a size between"),
        (LAW | {"cutoff": 1e-9}, "cutoff"),
        ({"type": "transfer", "numerator": [1], "denominator": [1e300, 1]}, "poles that decay"),
        ({"type": "transfer", "numerator": [1e300]}, "a gain of at most"),
        ({"type": "fir", "taps": [1e300], "dt": 1e-4}, "taps of at most"),
    ],
)
def test_extreme_keys(flame, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.load_flame(flame)


@pytest.mark.parametrize(
    ("flame", "frequency", "amplitude", "words"),
    [
        ({"type": "g_equation"}, 1e-9, 0.1, "frequency: expected numbers above 0, from 0.001"),
        ({"type": "g_equation"}, 1e-3, 0.1, "for at most 1e.07 steps"),
        (LAW, 1e300, 0.1, "frequency"),
        (LAW, 100, 1e-320, "amplitude"),
    ],
)
def test_forcing_without_end(flame, frequency, amplitude, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.response(flame, frequency, amplitude)


def nested(depth, width):
    flames = {
        f"e{k}": {"type": "ensemble", "members": [f"e{k - 1}"] * width} for k in range(depth, 0, -1)
    }
    return {"flames": flames | {"e0": LAW}}, f"e{depth}"


def test_nested_ensembles_are_bounded_in_depth_and_in_size():
    assert len(romflame.load_flame(*nested(8, 2)).members) == 256
    for depth, width, words in (9, 10, "8 deep"), (2000, 1, "8 deep"), (8, 10, "1000 members"):
        with pytest.raises(romflame.InputError, match=words):
            romflame.load_flame(*nested(depth, width))
