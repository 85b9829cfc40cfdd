"""Several kernels in one `Runner`, against each of them alone."""

import numpy as np
import pytest

import romflame
from romflame.flame import DenseNetwork, HistoryFlame, Layer, MeanFlame
from romflame.flame.kernel import Runner, advance_all, output_all
from romflame.flame.network import ACTIVATIONS

DT = 1e-4


def network(seed, taps=50):
    random = np.random.default_rng(seed)
    weights = [random.normal(0, b**-0.5, (a, b)) for a, b in ((21, taps), (70, 21), (1, 70))]
    biases = [random.normal(0, 0.3, len(matrix)) for matrix in weights]
    return HistoryFlame(DenseNetwork.stack(weights, biases), DT, taps)


@romflame.jit
def drive_all(batches, u):
    q = np.empty(u.shape)
    for step in range(len(u)):
        output_all(batches, u[step] + 0.1, q[step])
        output_all(batches, u[step], q[step])
        advance_all(batches, u[step])
    return q


def test_kernels_give_together_what_they_give_alone():
    models = [
        network(0),
        MeanFlame((network(1), network(2, 9)), (0.25, 0.75)),
        romflame.load_flame({"type": "n_tau", "n": 1, "tau": 0.001}),
        HistoryFlame(lambda u: np.tanh(u[3]), DT, 4),
    ]
    kernels = [model.stepped(DT) for model in models]
    random = np.random.default_rng(0)
    chosen = random.permutation([0] * 9 + [1] * 5 + [2] * 4 + [3] * 4)
    u = random.normal(0, 0.5, (200, len(chosen)))
    runner = Runner([kernels[i] for i in chosen])
    alone = [models[i].drive(signal, DT) for i, signal in zip(chosen, u.T, strict=True)]
    assert drive_all(runner.batches, u) == pytest.approx(np.transpose(alone), abs=2e-6)


def test_the_weights_of_an_ensemble_hold_in_time_and_in_frequency():
    first, second = network(1), network(2)
    mean, u = MeanFlame((first, second), (0.25, 0.75)), np.sin(np.arange(100) / 5)
    assert mean.drive(u, DT) == pytest.approx(
        0.25 * first.drive(u, DT) + 0.75 * second.drive(u, DT)
    )
    f, tone = np.array([130.0]), np.array([[0, 0.5 + 0j]])
    for answer in (lambda m: m.transfer(2j * np.pi * f), lambda m: m.periodic(f, tone)):
        assert answer(mean) == pytest.approx(0.25 * answer(first) + 0.75 * answer(second))


@pytest.mark.parametrize("name", sorted(ACTIVATIONS.keys() - {"linear", "product", "square"}))
def test_every_activation_is_as_accurate_as_float32(name):
    x = np.float32(np.r_[np.linspace(-12, 12, 20001), -1e4, 1e4]).astype(float)
    unit = DenseNetwork(np.eye(2, 1), np.eye(2, 1, -1), np.zeros(2), (Layer(name, 1, 0.5),))
    exact = ACTIVATIONS[name](x, 0.5) - ACTIVATIONS[name](np.zeros(1), 0.5)
    runner = Runner([HistoryFlame(unit, DT, 1).kernel(DT)])
    error = abs(np.array(list(map(runner.output, x))) - exact)
    assert (error < 3e-7 * np.maximum(abs(x).clip(1, 6), abs(exact))).all()
