"""Intervals, the split of the spread and the selection, on tables whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import romflame
from romflame import InputError
from romflame.tabular import TableTrainer
from romflame.tabular.selection import ranking

QUERIES = np.linspace(0.01, 0.99, 50)


def covered(answer, truth):
    return np.mean((answer.lower <= truth) & (truth <= answer.upper))


@pytest.mark.parametrize("form", ["repeats", "single values", "runs", "runs without an id"])
def test_intervals_hold_the_truth_and_new_observations(train, curve, form):
    rng, shares, truth = np.random.default_rng(1), [], curve.truth(QUERIES)
    count, offset = 1 if form == "single values" else 8, 0.05 * form.startswith("runs")
    for _ in range(8):
        y = curve.truth(curve.x) + rng.normal(0, 0.05, (count, 30))
        y += offset * rng.normal(size=(count, 1))
        table = {"x": np.tile(curve.x, count), "y": y.ravel(), "run": np.arange(y.size) // 30}
        trained = train(table, {"members": 32, "nodes": 5}, id="run" if form == "runs" else None)
        answer = romflame.predict(trained, {"x": QUERIES})
        new = rng.normal(truth, np.hypot(0.05, offset), (20, 50))
        inside = (answer.observation_lower <= new) & (new <= answer.observation_upper)
        width = np.mean(answer.upper) - np.mean(answer.lower)
        shares.append((covered(answer, truth), inside.mean(), width))
    mean, observation, width = np.mean(shares, axis=0)
    assert mean >= 0.9
    assert 0.9 <= observation <= 0.99
    # Not much wider than the interval that one point's own repeats would give it.
    assert width < 1.3 * 2 * 1.96 * np.hypot(0.05, offset) / np.sqrt(count)


def test_a_network_that_cannot_fit_gets_wider_intervals(train, curve):
    trained = train(curve.rows, {"nodes": 1})
    (scores,) = trained.targets
    assert scores.coverage.uncalibrated < 0.6 < 0.85 < scores.coverage.mean
    assert covered(romflame.predict(trained, {"x": QUERIES}), curve.truth(QUERIES)) > 0.85
    assert "misses 'y' by" in trained.warnings[0]


def test_intervals_hold_between_the_levels_of_an_input(train):
    def truth(p, x):
        return np.sqrt(0.05 + p) * (1 + x)

    p, x = (each.ravel() for each in np.meshgrid([0, 0.5, 1], np.linspace(0, 1, 10)))
    table = {"p": p, "x": x, "y": truth(p, x), "s": 0.002}
    trained = train(table, inputs=["p", "x"], std="s", repeats=1)
    at, between = (romflame.predict(trained, {"p": p, "x": QUERIES}) for p in (0.5, 0.25))
    assert covered(between, truth(0.25, QUERIES)) > 0.9
    assert np.mean(at.upper) - np.mean(at.lower) < 0.02


def test_a_mistyped_value_is_pointed_out(train, curve):
    y = curve.repeats[0] + 3 * (np.arange(30) == 12)
    assert f"at x = {curve.x[12]:g}," in train({"x": curve.x, "y": y}).warnings[-1]


def test_exact_values_are_fitted_closely_and_without_complaint(train, curve):
    trained = train({"x": curve.x, "y": curve.truth(curve.x)}, {"members": 16})
    answer = romflame.predict(trained, {"x": QUERIES})
    np.testing.assert_allclose(answer.mean, curve.truth(QUERIES), atol=2e-3)
    assert not trained.warnings


class Line(TableTrainer):
    """A straight line, and as its error of training a random offset of known size."""

    jitter: float = 0.0

    def fit(self, batch, rng):
        pairs = zip(batch.targets, np.sqrt(batch.weights), strict=True)
        lines = np.array([np.polyfit(batch.inputs[:, 0], y, 1, w=w) for y, w in pairs], np.float32)
        lines[:, 1] += rng.normal(0, self.jitter, len(lines))
        return helper.make_graph(
            [helper.make_node("Gemm", ["inputs", "slope", "offset"], ["outputs"])],
            "line",
            [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, ["batch", 1])],
            [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, ["batch", len(lines)])],
            [
                numpy_helper.from_array(lines.T[:1], "slope"),
                numpy_helper.from_array(lines[:, 1], "offset"),
            ],
        )


class Plugin:
    @romflame.hookimpl
    def romflame_table_trainers(self):
        return {"line": Line}


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_the_split_of_the_spread_is_that_of_linear_regression(jitter):
    registry = romflame.Registry()
    registry.add("test", Plugin())
    x = np.linspace(-1, 1, 20)
    table = {"data": {"x": x, "y": x, "s": 0.6}, "inputs": "x", "target": "y", "std": "s"}
    model = {"members": 600, "jitter": jitter}
    keys = {"trainer": "line", "table": table | {"repeats": 4}, "model": model}
    spread = romflame.train(keys, registry=registry).targets[0].spread
    assert spread.measurement == pytest.approx(0.6 / np.sqrt(4) * np.sqrt(2 / 20), rel=0.1)
    assert spread.training == pytest.approx(jitter, rel=0.25)


def test_the_papers_preset_reports_one_standard_deviation(train, curve, trained):
    paper = train(curve.rows, {"preset": "paper"})
    answer = romflame.predict(paper, {"x": QUERIES})
    np.testing.assert_allclose(np.subtract(answer.upper, answer.mean), answer.std)
    assert answer.interval == "±1 standard deviation"
    assert "not calibrated" in answer.warnings[0]
    ratio = paper.targets[0].spread.measurement / trained.targets[0].spread.measurement
    assert ratio == pytest.approx(np.sqrt(8), rel=0.3)


def test_a_narrow_family_that_misses_the_data_is_excluded():
    data = SimpleNamespace(mean=np.zeros(30), count=np.full(30, 8))
    figures = [(0.1, 3.0), (0.5, 0.9), (0.2, 1.1), (0.7, 0.2)]
    families = [SimpleNamespace(half_width=np.full(30, w), misfit=m) for w, m in figures]
    ranked = ranking(data, np.ones(30), [{"k": k} for k in range(4)], families)
    order = [(row.choice["k"], row.excluded) for row, _ in ranked]
    assert order == [(1, False), (3, False), (2, True), (0, True)]


def test_the_narrowest_family_that_fits_is_kept(train, curve):
    trained = train(curve.rows, {"preset": "paper", "epochs": 60}, {"nodes": [1, 4, 16]})
    first, second, last = trained.targets[0].families
    assert (last.choice, last.excluded) == ({"nodes": 1}, True)
    assert first.width < second.width
    std = romflame.predict(trained, {"x": curve.x}).std
    assert 2 * np.mean(std) == pytest.approx(first.width, rel=1e-3)


def test_a_region_weights_the_width(train, curve):
    selection = {"epochs": [15], "region": {"X": [0, 0.2]}, "elsewhere": 0.25}
    trained = train(curve.rows, {"preset": "paper"}, selection)
    std = romflame.predict(trained, {"x": curve.x}).std
    expected = 2 * np.average(std, weights=np.where(curve.x <= 0.2, 1, 0.25))
    assert trained.targets[0].families[0].width == pytest.approx(expected, rel=1e-3)


def test_it_is_a_failed_check_if_no_family_fits(train, curve):
    trained = train(curve.rows, {"preset": "paper", "nodes": 1}, {"epochs": [1, 30]})
    assert trained.targets[0].families[0].choice == {"epochs": 30}
    assert "Even the closest family" in trained.failures[0]


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        ({"node": [2]}, "selection.node: unknown key"),
        ({"nodes": [2, 0]}, "selection.nodes: expected greater"),
        ({"nodes": 2}, "a list of values"),
        ({}, "expected values to try"),
        ({"members": [2, 4]}, "same for all families"),
        ({"nodes": [2], "region": {"t": [0, 1]}}, "no input is named 't'"),
        ({"nodes": [2], "region": {"x": [2, 3]}}, "holds no point"),
    ],
)
def test_bad_selections_are_refused(train, curve, selection, words):
    with pytest.raises(InputError, match=words):
        train(curve.rows, None, selection)
