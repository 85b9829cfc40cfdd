import numpy as np
import pytest

from romflame.tabular.training import train_table


@pytest.fixture(scope="session")
def curve():
    """8 independent repeats with a deviation of 0.05, at 30 points of a known curve."""

    class Curve:
        truth = staticmethod(lambda x: np.sin(4 * np.asarray(x)))
        x = np.linspace(0, 1, 30)
        repeats = truth(x) + np.random.default_rng(0).normal(0, 0.05, (8, 30))
        rows = {"x": np.tile(x, 8), "y": repeats.ravel()}  # noqa: RUF012

    return Curve


@pytest.fixture(scope="session")
def train():
    def train(data, model=None, selection=None, **keys):
        table = {"data": data, "inputs": "x", "target": "y"} | keys
        return train_table({"table": table, "model": model or {}, "selection": selection})

    return train


@pytest.fixture(scope="session")
def trained(train, curve):
    return train(curve.rows)
