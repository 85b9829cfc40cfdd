"""Files that a released version wrote open, whole, in every later one.

Nothing in tests/formats is ever written again. A new format gets a new folder.
"""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import romflame

FIRST = Path(__file__).with_name("formats") / "1"


def holds(found, stored):
    """Later versions may add keys, but lose none and change no value."""
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.mark.parametrize("path", sorted(FIRST.glob("*.h5")), ids=lambda path: path.stem)
def test_a_result_opens_whole(path):
    result = romflame.load_result(path)
    assert result.kind == path.stem
    assert result.headline()
    with h5py.File(path) as file:
        assert holds(json.loads(result.model_dump_json()), json.loads(file.attrs["summary"]))
        for name, data in file.items():
            if "axes" in data.attrs:
                stored = data.asstr()[()] if data.dtype.kind == "O" else data[()]
                np.testing.assert_array_equal(result.arrays[name].values, stored)


def test_every_kind_of_result_has_a_file():
    kinds = (getattr(romflame, name) for name in romflame.__all__ if name.endswith("Result"))
    expected = {kind.kind for kind in kinds if kind is not romflame.Result}
    assert {path.stem for path in FIRST.glob("*.h5")} == expected


@pytest.mark.parametrize("name", ["flame.onnx", "response.csv", "response.h5"])
def test_a_flame_gives_the_response_that_was_stored_with_it(name):
    stored = romflame.load_result(FIRST / "response.h5")
    grid = (stored.arrays[axis].values for axis in ("frequency", "amplitude"))
    keys = {"type": "onnx" if name.endswith("onnx") else "fdf", "path": FIRST / name}
    found = romflame.response(keys, *grid).describing_function
    assert found == pytest.approx(
        stored.describing_function, abs=1e-5 if keys["type"] == "onnx" else 0.01
    )


def test_a_table_model_gives_the_prediction_that_was_stored_with_it():
    stored = romflame.load_result(FIRST / "predict.h5")
    found = romflame.predict(FIRST / "table.onnx", {"x": [0.25, 0.5, 1.5]})
    for name in ("mean", "lower", "upper"):
        assert getattr(found, name) == pytest.approx(getattr(stored, name), rel=1e-5)
