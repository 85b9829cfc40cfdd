"""The trainer's numerics, against plain numpy and scipy."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import expit

from romflame.tabular import Batch
from romflame.tabular.graphs import evaluated
from romflame_plugins.trainers.tables.bootstrap import TableBootstrap


def network(weights, x, nodes):
    inner = weights[: -nodes - 1].reshape(nodes, -1)
    return expit(x @ inner[:, :-1].T + inner[:, -1]) @ weights[-nodes - 1 : -1] + weights[-1]


def problem(columns, members=3):
    rng = np.random.default_rng(columns)
    x = rng.uniform(-1, 1, (37, columns))
    targets = np.tanh(2 * x.sum(axis=1)) + rng.normal(0, 0.05, (members, len(x)))
    return Batch(x, targets, rng.uniform(0.5, 2, targets.shape))


def marquardt(residual, weights, epochs, damping):
    for _ in range(epochs):
        steps = 1e-6 * np.eye(len(weights))
        jacobian = np.array([residual(weights + h) - residual(weights - h) for h in steps]) / 2e-6
        while True:
            normal = jacobian @ jacobian.T + damping * np.eye(len(weights))
            trial = weights - np.linalg.solve(normal, jacobian @ residual(weights))
            if np.sum(residual(trial) ** 2) < np.sum(residual(weights) ** 2):
                break
            damping *= 10
        weights, damping = trial, damping / 10
    return weights


@pytest.mark.parametrize(("columns", "nodes"), [(1, 1), (2, 8), (3, 2), (4, 3), (1, 5)])
def test_steps_are_those_of_the_textbook(columns, nodes):
    trainer, batch = TableBootstrap(preset="paper", nodes=nodes, epochs=4), problem(columns)
    first = trainer.first_weights(batch, np.random.default_rng(0))
    fitted = trainer.fitted(batch, first)
    for start, found, y, weight in zip(first, fitted, batch.targets, batch.weights, strict=True):

        def residual(weights, y=y, weight=weight):
            return np.sqrt(weight) * (network(weights, batch.inputs, nodes) - y)

        np.testing.assert_allclose(found, marquardt(residual, start, 4, 1e-3), atol=1e-3)


def test_converges_to_the_minimum_that_scipy_finds():
    trainer, batch = TableBootstrap(nodes=1, epochs=500, regularised=False), problem(2, members=1)
    (found,) = trainer.fitted(batch, np.array([[1.0, 1, 0, 1, 0]]))
    root, y = np.sqrt(batch.weights[0]), batch.targets[0]
    best = least_squares(lambda w: root * (network(w, batch.inputs, 1) - y), [1, 1, 0, 1, 0])
    np.testing.assert_allclose(found, best.x, atol=1e-4)


def test_the_graph_is_the_network():
    trainer, batch = TableBootstrap(nodes=3), problem(2)
    weights = trainer.fitted(batch, trainer.first_weights(batch, np.random.default_rng(0)))
    found = evaluated(trainer.fit(batch, np.random.default_rng(0)), batch.inputs)
    np.testing.assert_allclose(found, [network(w, batch.inputs, 3) for w in weights], atol=1e-5)


def test_a_point_without_weight_has_no_effect():
    trainer, batch = TableBootstrap(), problem(2)
    batch.weights[:, 5] = 0
    first = trainer.first_weights(batch, np.random.default_rng(0))
    before = trainer.fitted(batch, first)
    batch.targets[:, 5] = 100
    np.testing.assert_array_equal(trainer.fitted(batch, first), before)


def test_an_exact_fit_with_too_many_weights_stays_finite():
    x = np.linspace(-1, 1, 5)[:, None]
    batch = Batch(x, np.tile(x.T, (10, 1)), np.ones((10, 5)))
    graph = TableBootstrap(preset="paper", nodes=16, epochs=300).fit(
        batch, np.random.default_rng(0)
    )
    np.testing.assert_allclose(evaluated(graph, x), batch.targets, atol=1e-4)


def test_the_preset_is_the_papers_and_gives_way_to_other_keys():
    paper = TableBootstrap(preset="paper")
    assert (paper.members, paper.nodes, paper.epochs, paper.damping) == (100, 8, 15, 0.001)
    assert (paper.resample, paper.regularised) == ("repeat", False)
    first = paper.first_weights(problem(2, members=100), np.random.default_rng(0))
    assert first.mean() == pytest.approx(0.5, abs=0.05)
    assert TableBootstrap(preset="paper", nodes=4).nodes == 4
