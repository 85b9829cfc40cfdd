"""The model file, `predict`, the reports and the example."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from matplotlib.figure import Figure

import romflame
from romflame import InputError
from romflame.cli import main
from romflame.io import ModelInfo, csv_text, model_bytes
from romflame.settings import read_toml
from romflame.tabular.training import train_table

EXAMPLE = Path(__file__).parents[2] / "examples" / "spray"


@pytest.fixture(scope="module")
def spray():
    return train_table(read_toml(EXAMPLE / "train.toml"), EXAMPLE / "train.toml")


@pytest.fixture(scope="module")
def folder(spray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spray")
    spray.save(folder)
    return folder


def test_the_example_finds_the_spray_that_made_it(spray):
    made = runpy.run_path(EXAMPLE / "make_data.py")
    assert csv_text(made["injections"]()) == (EXAMPLE / "injections.csv").read_text()
    answer = romflame.predict(spray, EXAMPLE / "queries.csv")
    pressure, time = answer.arrays["inputs"].values.T
    assert set(pressure) == {85, 125}
    for each in answer.predictions:
        truth, inside = made[each.target.name](pressure, time), time <= 1.5
        assert each.outside == tuple(~inside)
        np.testing.assert_allclose(np.array(each.mean)[inside], truth[inside], rtol=0.04)
        assert ((each.lower <= truth) & (truth <= each.upper))[inside].mean() > 0.9
    assert "In 2 of 16 rows, time [ms] is outside" in answer.warnings[0]


def test_the_selection_example():
    trained = train_table(read_toml(EXAMPLE / "select.toml"), EXAMPLE / "select.toml")
    families = trained.targets[0].families
    assert [each.choice["nodes"] for each in families if each.excluded] == [1, 1, 1]
    assert trained.plot("families", Figure().add_subplot()).axes[0].has_data()


def test_onnxruntime_runs_the_file_alone(folder):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    info = json.loads(session.get_modelmeta().custom_metadata_map["romflame"])
    assert (info["inputs"], info["targets"]) == (["pressure", "time"], ["vapour", "liquid"])
    (outputs,) = session.run(None, {"inputs": np.array([[100, 0.5]], np.float32)})
    assert outputs.shape == (1, 100, 2)
    answer = romflame.predict(folder / "model.onnx", {"time": 0.5, "pressure": 100}, "Liquid")
    assert answer.mean == pytest.approx([outputs[0, :, 1].mean()])
    assert answer.std == pytest.approx([outputs[0, :, 1].std(ddof=1)], rel=1e-4)


def test_the_file_names_its_table_but_no_folder(tmp_path, curve):
    (tmp_path / "curve.csv").write_text(csv_text(curve.rows))
    table = {"path": tmp_path / "curve.csv", "inputs": "x", "target": "y"}
    model = romflame.train({"table": table, "model": {"members": 4}}).model
    assert b"curve.csv" in model
    assert tmp_path.name.encode() not in model


def test_results_load_back_whole(spray, folder, tmp_path):
    report = json.loads((folder / "report.json").read_text())
    assert report["members"] == 100
    assert report["r2"]["validation"] > 0.99
    assert report["losses"]["test"] is report["leakage"] is None
    assert "Coverage of held-out values" in (folder / "report.html").read_text()
    loaded = romflame.load_result(folder / "train_table.h5")
    assert (loaded.to_dict(), loaded.model) == (report, (folder / "model.onnx").read_bytes())
    answer = romflame.predict(loaded, EXAMPLE / "queries.csv")
    answer.save(tmp_path, report=False)
    assert (
        romflame.load_result(tmp_path / "predict.h5").to_dataframe().equals(answer.to_dataframe())
    )


def test_the_command_prints_json_and_writes_csv(folder, tmp_path, capsys):
    (tmp_path / "q.csv").write_text("Time [s];Pressure [MPa]\n0,0005;100\n0,0015;200\n")
    files = [str(folder / "model.onnx"), str(tmp_path / "q.csv")]
    with pytest.raises(SystemExit, match="0"):
        main(["predict", *files, "--target", "vapour", "--json", "--out", str(tmp_path / "out")])
    printed, table = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "out/predict.csv")
    assert table["time [ms]"].tolist() == pytest.approx([0.5, 1.5])
    assert printed["outside"] == table["vapour outside"].tolist() == [False, True]
    keys = ["observation_lower", "lower", "mean", "upper", "observation_upper"]
    columns = [table[f"vapour {key.replace('_', ' ')} [mm]"] for key in keys]
    np.testing.assert_allclose(columns, [printed[key] for key in keys])
    assert (np.diff(columns, axis=0) > 0).all()
    assert "<img" in (tmp_path / "out/predict.html").read_text()


def test_the_train_command_takes_a_table(tmp_path, capsys):
    options = ["--set", "model.members=10", "--json", "--no-report", "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(EXAMPLE / "train.toml"), *options])
    assert json.loads(capsys.readouterr().out)["members"] == 10
    assert len(romflame.predict(tmp_path / "model.onnx", EXAMPLE / "queries.csv").mean) == 16


def test_predicting_imports_no_training_library(folder):
    script = f"""
import sys, romflame, romflame_plugins.trainers.tables.bootstrap, romflame.tabular.training
romflame.predict({str(folder / "model.onnx")!r}, {{"pressure": 100, "time": 1}})
assert not {{"torch", "numba", "onnx"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_targets_keep_their_own_rows_and_ranges(train, curve):
    short = np.where(curve.rows["x"] < 0.5, 100 - curve.rows["y"], np.nan)
    trained = train(curve.rows | {"z": short}, {"members": 20}, target=["y", "z"])
    y, z = romflame.predict(trained, pd.DataFrame({"x": [0.25, 0.75]})).predictions
    assert (y.outside, z.outside) == ((False, False), (False, True))
    assert z.mean[0] == pytest.approx(100 - np.sin(1), abs=0.03)
    assert "'z' is blank in 120 of the rows" in trained.warnings[0]


def test_a_logarithmic_input_is_scaled_inside_the_graph(train, curve):
    trained = train({"x": 10 ** (4 * curve.rows["x"]), "y": curve.rows["y"]}, {"members": 20})
    answer = romflame.predict(trained, {"x": [10**0.4, 1000, -1]})
    assert answer.mean[:2] == pytest.approx(curve.truth([0.1, 0.75]), abs=0.03)
    assert answer.outside[2]
    assert np.isfinite(answer.upper[2])


def test_training_is_reproducible(train, curve, trained):
    assert train(curve.rows).model == trained.model
    assert train(curve.rows, {"seed": 1}).losses != trained.losses


def test_every_figure_is_labelled(spray):
    scattered = romflame.predict(spray, {"pressure": [80, 90, 500], "time": [0.2, 0.9, 0.5]})
    for result in (spray, scattered, romflame.predict(spray, EXAMPLE / "queries.csv")):
        for name in result.drawings():
            (ax,) = result.plot(name, Figure().add_subplot()).axes
            assert ax.has_data()
            assert ax.get_xlabel()
            assert ax.get_ylabel().endswith("[mm]")


@pytest.mark.parametrize(
    ("table", "target", "words"),
    [
        ({"pressure": 100}, None, "nothing named 'time'"),
        ({"pressure": 100, "time": [1, None]}, None, "'time': row 2"),
        ({"pressure": [1, 2, 3], "time": [1, 2]}, None, "a column of 3 real numbers"),
        ({"pressure": 100, "time [Hz]": 1}, None, "expected a unit of time"),
        ({"pressure": [], "time": []}, None, "no rows"),
        ({"pressure": 1e200, "time": 1}, None, "expected at most"),
        ({"pressure": 100, "time": 1}, "vapor", "did you mean 'vapour'"),
        (np.ones((2, 2)), None, "a DataFrame or a dict"),
    ],
)
def test_bad_queries_are_refused(spray, table, target, words):
    with pytest.raises(InputError, match=words):
        romflame.predict(spray, table, target)


def test_one_column_does_not_stand_for_two_inputs(train, curve):
    table = {"t": curve.x, "T": np.cos(40 * curve.x), "y": curve.repeats[0]}
    trained = train(table, {"preset": "paper", "members": 2}, inputs=["t", "T"])
    with pytest.raises(InputError, match="a column for each of"):
        romflame.predict(trained, {"T": 0.5})


def test_other_files_are_refused_as_models(trained, tmp_path):
    graph, path = onnx.load_from_string(trained.model).graph, tmp_path / "m.onnx"
    with pytest.raises(InputError, match=r"m\.onnx: cannot be read"):
        romflame.predict(path, {"x": 1})
    for content, words in (
        (trained.model[:1000], "cannot be read as ONNX"),
        (model_bytes(graph, ModelInfo(kind="flame")), "found a flame model"),
        (model_bytes(graph, ModelInfo(kind="table")), "metadata 'romflame': details"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=words):
            romflame.predict(path, {"x": 1})


@pytest.mark.parametrize("first", [1, 3])
def test_held_out_rows_of_spray_a(public_data, train, first):
    table = pd.read_csv(public_data / "spray" / "vapour_3pressures_subset.csv")
    table["count"] = ((2 * table.iloc[:, 3] / table.iloc[:, 4]) ** 2).round()
    held = table.index % 21 % 4 == first
    keys = {"target": "mean", "std": "std", "repeats": "count"}
    trained = train(table[~held], inputs=["injection_pressure", "time"], **keys)
    answer, measured = romflame.predict(trained, table[held]), table["mean_mm"].to_numpy()[held]
    assert np.sqrt(np.mean((answer.mean - measured) ** 2)) < 0.3
    assert ((answer.lower <= measured) & (measured <= answer.upper)).mean() > 0.9
    assert np.mean(answer.upper) - np.mean(answer.lower) < 2
