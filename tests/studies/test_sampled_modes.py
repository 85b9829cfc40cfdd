"""`uncertainty --over modes`, correlated values, and the ranking of what is uncertain."""

import numpy as np
import pytest

import romflame
from commands.test_sensitivity import ring
from rigs import SATURATING, burner, duct, tube
from romflame.case.uncertain import Uncertain, drawn
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.following import Window, followed

SCATTER = [
    {"key": "flames.model.tau", "mean": 0.003, "std": 0.0002},
    {"key": "elements.plenum.length", "low": 0.25, "high": 0.35},
]


def assert_each_sample_is_as_alone(case, result, **window):
    keys = [each["key"] for each in case["uncertain"]]
    for sample in result.samples:
        overrides = {key: sample[key] for key in keys}
        alone = romflame.modes(case, overrides=overrides, shapes=False, **window).least_stable
        assert sample["growth_rate"] == pytest.approx(alone.growth_rate, abs=1e-3)
        assert sample["state"] == ("growing" if alone.growth_rate > 0 else "stable")


@pytest.mark.parametrize(
    "uncertain",
    [SCATTER, [{"key": "elements.plenum.length", "low": 0.1, "high": 2.5}]],
    ids=["narrow", "so wide that modes come and go"],
)
def test_followed_modes_are_those_of_a_search(uncertain):
    case = burner(SATURATING, uncertain=uncertain)
    result = romflame.uncertainty(case, over="modes", samples=32, max_frequency=500)
    assert 0 < result.probability_unstable < 1
    assert_each_sample_is_as_alone(case, result, max_frequency=500)


def test_interpolated_samples_have_the_verdict_of_a_search_and_nearly_its_growth_rate():
    case = burner(SATURATING, uncertain=SCATTER)
    result = romflame.uncertainty(case, over="modes", max_frequency=500, workers=1)
    assert 0 < result.probability_unstable < 1
    read = [sample for sample in result.samples if sample.get("interpolated")]
    assert len(read) > 64
    tolerance = 0.02 * result.arrays["growth_rate"].values.std()
    for sample in read:
        overrides = {each["key"]: sample[each["key"]] for each in SCATTER}
        alone = romflame.modes(case, None, overrides, shapes=False, max_frequency=500).least_stable
        assert sample["growth_rate"] == pytest.approx(alone.growth_rate, abs=tolerance)
        assert sample["frequency"] == pytest.approx(alone.frequency, abs=tolerance / 6)
        assert sample["state"] == ("growing" if alone.growth_rate > 0 else "stable")


def test_a_sample_that_makes_no_rig_fails_and_is_not_interpolated():
    case = tube([duct(0.8)], uncertain=[{"key": "inlet.velocity", "mean": 2, "std": 1}])
    result = romflame.uncertainty(case, over="modes", max_frequency=200, workers=1)
    failed = [("error" in sample) for sample in result.samples]
    assert any(failed)
    assert failed == [sample["inlet.velocity"] < 0 for sample in result.samples]


def test_many_modes_are_followed_over_a_good_part_of_their_spacing(request):
    path = request.config.rootpath / "examples/rig.toml"
    moved = {"flames.swirl.tau": 0.0028, "elements.plenum.length": 0.24}
    first, second = (LinearLoop.of(romflame.load_combustor(path, None, o)) for o in ({}, moved))
    window = Window(0, 2500)
    found = followed(second, window.searched(first))
    assert found.roots == pytest.approx(window.searched(second).roots, abs=1e-3)


@pytest.mark.parametrize("key", ["flames.delay.n", "flames.delay.n@1"])
def test_the_modes_of_a_ring_are_followed_whether_it_stays_symmetric_or_not(key):
    case = ring(4) | {"uncertain": [{"key": key, "low": 0.1, "high": 0.2}]}
    result = romflame.uncertainty(case, over="modes", samples=8, max_frequency=200)
    assert_each_sample_is_as_alone(case, result, max_frequency=200)


def test_modes_and_runs_agree_on_the_probability(tmp_path):
    members = [SATURATING | {"n": n, "saturation": None} for n in (0.7, 1.0)]
    case = burner({"type": "ensemble", "members": members}, uncertain=SCATTER[1:])
    runs, modes = (romflame.uncertainty(case, over=over, samples=16) for over in ("run", "modes"))
    assert 0 < modes.probability_unstable == runs.probability_unstable < 1
    assert modes.growth_rate.mean == pytest.approx(runs.growth_rate.mean, abs=1e-3)
    assert modes.importance[0].key == "member"
    modes.save(tmp_path)
    assert romflame.load_result(tmp_path / "uncertainty.h5").importance == modes.importance


def test_the_ranking_gives_each_values_share_of_the_variance():
    """The decay is damping + (c/2L) ln(R), so the variances add."""
    rate = 347.22 / 1.6
    uncertain = [
        {"key": "inlet.pressure", "low": 9e4, "high": 11e4},
        {"key": "acoustics.damping", "mean": 10, "std": 1},
        {"key": "inlet.reflection", "mean": 0.9, "std": 2 * 0.9 / rate},
    ]
    case = tube([duct(0.8)], uncertain=uncertain)
    ranking = romflame.uncertainty(case, over="modes", max_frequency=200).importance
    assert [each.key for each in ranking] == [each["key"] for each in uncertain[::-1]]
    assert [each.growth_rate for each in ranking] == pytest.approx([0.8, 0.2, 0], abs=0.05)


def test_correlated_values_are_drawn_and_cut_off_together():
    first = Uncertain(key="a", mean=1, std=0.1)
    second = Uncertain(key="b", mean=-5, std=2, correlation={"a": -0.98})
    draws = drawn([first, Uncertain(key="c", low=0, high=1), second], 1024, 0)
    assert np.corrcoef(draws.T)[2, :2] == pytest.approx([-0.98, 0], abs=0.01)
    assert draws.std(axis=0) == pytest.approx([0.1, 12**-0.5, 2], rel=0.02)
    cut = drawn([first, second.model_copy(update={"high": -5})], 1024, 0)
    assert cut[:, 0].mean() == pytest.approx(1 + 0.098 * np.sqrt(2 / np.pi), abs=0.002)


@pytest.mark.parametrize(
    ("correlations", "words"),
    [
        ([{"inlet.reflexion": 0.5}, {}, {}], "did you mean 'inlet.reflection'"),
        ([{"inlet.reflection": 1.5}, {}, {}], "found 1.5"),
        (
            [{"inlet.reflection": 0.9, "inlet.velocity": 0.9}, {"inlet.velocity": -0.9}, {}],
            "contradict",
        ),
    ],
)
def test_correlations_that_cannot_be_are_refused(correlations, words):
    keys = "acoustics.damping", "inlet.reflection", "inlet.velocity"
    each = zip(keys, correlations, strict=True)
    uncertain = [{"key": key, "mean": 0.9, "std": 0.01, "correlation": c} for key, c in each]
    with pytest.raises(romflame.InputError, match=words):
        romflame.uncertainty(burner(SATURATING, uncertain=uncertain), over="modes")
