import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import romflame
from records import DELAY, DT, delayed, linear_fit
from romflame import InputError
from romflame.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), "--json"])
        output = capsys.readouterr()
        return ended.value.code, json.loads(output.out) if output.out else output.err

    return call


def test_the_example_trains_saves_and_validates(command, tmp_path):
    shutil.copy(EXAMPLES / "training" / "slit.toml", tmp_path)
    shutil.copy(EXAMPLES / "flames.toml", tmp_path)
    forcing = "--amplitude 0.15,0.6,1.2 --band 700 --duration 0.3"
    command(f"force flames.toml {forcing} --out records --no-report")
    status, report = command("train slit.toml --set trainer=fir")
    assert status == 0
    assert report == json.loads(Path("slit/report.json").read_text())
    assert (
        list(report["losses"]) == list(report["r2"]) == ["train", "validation", "test", "reference"]
    )
    assert Path("slit/report.html").read_text().count("<figure") == 10
    model = Path("slit/model.onnx").read_bytes()
    assert romflame.load_result("slit/train.h5").model == model
    assert str(tmp_path).encode() not in model

    status, again = command("validate slit/model.onnx slit.toml --out again --no-report")
    assert status == 0
    assert again["losses"]["train"] == pytest.approx(report["losses"]["train"], rel=0.1)
    assert sum("was trained on all of" in text for text in again["warnings"]) == 3
    _, unsplit = command("validate slit/model.onnx records/records.toml --out unsplit --no-report")
    assert sum("was trained on" in text for text in unsplit["warnings"]) == 3

    status, leaky = command(
        "train slit.toml --set trainer=fir --set split.policy=shuffled --no-report"
    )
    assert (status, leaky["leakage"]["passed"]) == (3, False)
    assert command("train slit.toml --set split.train=0.9")[0] == 2


def test_a_file_with_a_table_goes_to_the_table_trainer(command):
    status, report = command(f"train {EXAMPLES}/spray/train.toml --set model.members=5 --no-report")
    assert (status, report["members"]) == (0, 5)
    assert Path("train/model.onnx").exists()


def test_the_training_file_for_the_public_records_reads_their_layout(tmp_path):
    folder = tmp_path / "CYPHER_MLSchool" / "Flame_Data"
    folder.mkdir(parents=True)
    for number in (1, 2, 3):
        coarse = delayed(number, duration=0.13, dt=2e-5)
        fine = {
            name: np.interp(np.arange(125_000) / 20, range(6500), coarse[name]) for name in "uq"
        }
        fine["q"][:10_000] = 3
        for name, file in (("u", "input"), ("q", "output")):
            text = "\n".join(map(repr, fine[name].round(6).tolist()))
            (folder / f"{file}_data_{number}.csv").write_text(text)
    shutil.copy(EXAMPLES / "training" / "kornilov.toml", tmp_path)
    result = romflame.train(tmp_path / "kornilov.toml", {"trainer": "fir"})
    assert [record.duration for record in result.records] == pytest.approx([0.115] * 3, rel=0.01)
    assert result.r2["test"] > 0.999


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(EXAMPLES / "training" / name))


def test_the_papers_tables_show_the_leak(monkeypatch, capsys):
    results = run_example("paper_tables.py", monkeypatch, "--duration", 0.15, "--epochs", 1)[
        "results"
    ]
    assert results["shuffled"].leakage.similarity["test"] > 0.99
    assert results["blocks"].leakage.similarity["test"] < 0.85
    assert "shuffled: the leakage check fails" in capsys.readouterr().out


def test_the_recipe_of_the_example_network_runs(monkeypatch, tmp_path):
    path = tmp_path / "flame.onnx"
    run_example("make_flame.py", monkeypatch, path, "--duration", 0.2, "--effort", 0.02)
    assert romflame.load_flame(path).traits.band == pytest.approx(700, rel=0.1)


def test_the_example_network_holds_in_the_example_burner():
    got, true = (romflame.run(EXAMPLES / "burner.toml", flame) for flame in ("network", "truth"))
    assert got.amplitude == pytest.approx(true.amplitude, rel=0.03)


def test_any_flame_is_validated_on_any_records():
    record = delayed(duration=0.1)
    result = romflame.validate({"type": "n_tau", "n": 0.6, "tau": DELAY}, [record])
    missed = record["q"][result.taps - 1 :] / 4
    assert result.losses == {"test": pytest.approx(np.mean(missed**2), rel=1e-3)}
    assert result.leakage.passed
    assert "times larger than that of a linear filter" in result.headline()
    assert len(result.plot().axes) == 9


def test_harmonic_records_are_measured_and_compared():
    time = np.arange(470) * DT
    sines = []
    for frequency in (87.0, 243.0):
        u, lagged = (0.3 * np.cos(2 * np.pi * frequency * t + 1) for t in (time, time - DELAY))
        sines.append({"u": u, "q": 0.4 * lagged + lagged**2, "dt": DT})
    describing = linear_fit(delayed(), compare={"records": sines}).describing
    for point, frequency in zip(describing.comparison, (87, 243), strict=True):
        assert (point.frequency, point.amplitude) == pytest.approx((frequency, 0.3), rel=1e-4)
        assert point.reference_harmonics == pytest.approx((0.12, 0.045, 0), abs=1e-4)
        assert point.reference_phase == pytest.approx(point.phase, abs=0.01)
    assert describing.comparison_error == pytest.approx(1, rel=0.02)
    with pytest.raises(InputError, match=r"compare\.records\.0: expected u to be one sine"):
        linear_fit(delayed(), compare={"records": [delayed(1)]})


def test_a_reference_table_is_compared_where_it_has_values():
    table = {"type": "fdf", "path": EXAMPLES / "slit_fdf.csv"}
    result = romflame.validate(
        EXAMPLES / "flame.onnx",
        {
            "records": romflame.force(
                {"type": "g_equation"}, None, [0.3, 0.9], duration=0.2, seed=7
            ),
            "compare": {"flame": table},
        },
    )
    assert result.r2["test"] > 0.99
    assert max(point.frequency for point in result.describing.comparison) <= 600
    assert result.describing.comparison_error < 0.06
