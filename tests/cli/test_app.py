"""The command line, case files, plugins and result files, as a user meets them."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import romflame
from romflame.cli import main

CASE = """
[inlet]
temperature = 300.0
velocity = 2.0
reflection = 0.95

[outlet]
reflection = { numerator = [-9000.0], denominator = [1.0, 10000.0] }

[[elements]]
type = "duct"
name = "plenum"
length = 0.3
radius = 0.05

[[elements]]
type = "flame"
name = "burner"
temperature = 600.0
model = "strong"

[[elements]]
type = "duct"
length = 0.7
radius = 0.05

[[probes]]
name = "mic"
x = 0.1

[flames.strong]
type = "n_tau"
n = 1.0
tau = 0.003
cutoff = 75.0
saturation = 0.2

[flames.weak]
type = "fir"
path = "taps.csv"
dt = 1e-3

[flames.unused]
type = "onnx"
path = "missing.onnx"
"""
COMMAND = Path(sys.executable).with_name("romflame")


@pytest.fixture
def case(tmp_path, monkeypatch):
    (tmp_path / "rig").mkdir()
    (tmp_path / "rig" / "taps.csv").write_text("0\n0\n0.02\n0.05\n0.02\n")
    (tmp_path / "rig" / "tube.toml").write_text(CASE)
    monkeypatch.chdir(tmp_path)
    return "rig/tube.toml"


@pytest.fixture
def cli(capsys):
    def call(*words, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        if status == 2:
            return printed.err
        return json.loads(printed.out) if "--json" in words else printed.out

    return call


def test_run_prints_what_python_returns_and_writes_beside_the_user(case, cli):
    printed = cli("run", case, "--json")
    assert printed == romflame.run(case).to_dict()
    assert list(printed["harmonics"]) == ["u", "q", "mic"]
    assert sorted(path.name for path in Path("tube").glob("[!.]*")) == ["run.h5", "run.html"]
    assert cli("run", case, "--no-report").startswith("Limit cycle at 1")


def test_typed_objects_are_the_same_case(case):
    from romflame_plugins.flames.laws import NTau

    typed = romflame.Case(
        inlet=romflame.Inlet(temperature=300, velocity=2, reflection=0.95),
        outlet=romflame.Outlet(
            reflection=romflame.Rational(numerator=[-9000], denominator=[1, 1e4])
        ),
        elements=[
            romflame.Duct(name="plenum", length=0.5, radius=0.05),
            romflame.Flame(name="burner", temperature=600, model="mine"),
            romflame.Duct(length=0.7, radius=0.05),
        ],
        probes=[romflame.Probe(name="mic", x=0.1)],
        flames={"mine": NTau(n=1, tau=0.003, cutoff=75, saturation=0.1)},
    )
    changed = typed.updated({"elements.plenum.length": 0.3, "flames.mine.saturation": 0.2})
    assert romflame.run(changed).amplitude == romflame.run(case).amplitude
    assert typed.elements[0].length == 0.5


def test_set_and_flame(case, cli):
    assert cli("run", case, "--flame", "weak", "--json", "--no-report")["state"] == "stable"
    assert cli("modes", case, "--flame", "burner=weak", "--no-report").startswith("None of")
    Path("here.csv").write_text("0\n0\n0.2\n")
    words = [
        "--flame",
        "weak",
        "--frequency",
        "10:30:3",
        "--amplitude",
        "0.1,0.2",
        "--json",
        "--no-report",
    ]
    points = cli("response", case, "--set", "flames.weak.path=here.csv", *words)["points"]
    assert [p["frequency"] for p in points] == [10, 20, 30] * 2
    assert [p["gain"] for p in points] == pytest.approx([0.2] * 6)
    assert points[0]["phase"] == pytest.approx(-2 * np.pi * 10 * 0.002)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("elements.plenum.length=-0.1", ["elements.plenum.length", "greater than 0", "-0.1"]),
        ("elements.plenum.lenght=1", ["elements.plenum.lenght", "did you mean 'length'"]),
        ("elements.plenun.length=1", ["did you mean 'plenum'"]),
        ("elements.plenum.type=pipe", ["elements.plenum", "'pipe'", "one of: duct"]),
        ("elements.plenum.area=1", ["elements.plenum", "found both"]),
        ("elements.burner.model=strng", ["did you mean 'strong'"]),
        ("elements.burner.temperature=200", ["elements.burner", "heat the gas"]),
        ("inlet.reflection=shut", ["inlet.reflection", "'closed'", "'shut'"]),
        ("inlet.reflection=nan", ["inlet.reflection", "finite"]),
        ("inlet.velocity=400", ["velocity", "speed of sound", "400"]),
        ("inlet.velocity=200", ["elements.burner", "choke"]),
        ("outlet.reflection.denominator=[1, -5]", ["outlet.reflection", "stable", "5"]),
        ("flames.strng.n=2", ["did you mean 'strong'"]),
        ("flames.strong.type=ntau", ["flames.strong.type", "did you mean 'n_tau'"]),
        ("flames.strong.tau=3.4", ["flames.strong.tau", "in s, not ms", "3.4"]),
        ("elements.plenum.length=1e6", ["at most 1e+06 steps", "lengths are in m"]),
        ("plenum.length=1", ["plenum.length", "elements.NAME"]),
        ("flames.strong.n=big", ["flames.strong.n", "'big'"]),
        ("probes.mic.x=5", ["probes.mic.x", "at most 1 m", "5"]),
        ("run.duration=1e12", ["run.duration", "1e+12"]),
        ("run.dt=0.01", ["run.dt", "0.01"]),
        ("reference.amplitud=1", ["reference.amplitud", "unknown key"]),
    ],
)
def test_bad_input_names_the_file_the_key_and_the_values(case, cli, change, words):
    message = cli("run", case, "--set", change, status=2)
    assert message.count("\n") == 1
    assert all(word in message for word in ["tube.toml", *words]), message
    assert not Path("tube").exists()


def test_files_that_are_no_case(case, cli):
    assert "nothing.toml: cannot be read" in cli("run", "nothing.toml", status=2)
    Path("broken.toml").write_text("[inlet]\ntemperature = \n")
    assert "line 2" in cli("run", "broken.toml", status=2)
    assert "missing.onnx does not exist" in cli("run", case, "--flame", "unused", status=2)
    Path("windows.toml").write_bytes(b"\xef\xbb\xbf" + CASE.replace("\n", "\r\n").encode())
    assert romflame.run("windows.toml").amplitude == romflame.run(case).amplitude


def test_a_missed_reference_is_status_3_with_the_result_saved(case, cli):
    printed = cli(
        "run", case, "--set", "reference.frequency=200", "--json", "--no-report", status=3
    )
    assert "the reference has 200" in printed["warnings"][0]
    assert romflame.load_result("tube/run.h5").failures


def test_the_result_file_is_whole_and_opens_in_xarray(case):
    import xarray

    result = romflame.run(case, "weak")
    result.save("out", report=False)
    loaded = romflame.load_result("out/run.h5")
    assert loaded.to_dict() == result.to_dict()
    assert all(np.array_equal(loaded.arrays[k].values, v.values) for k, v in result.arrays.items())
    assert {Path(name).name for name in loaded.provenance.files} == {"tube.toml", "taps.csv"}
    settings = loaded.provenance.settings
    assert (list(settings["flames"]), settings["gas"]["gamma"]) == (["weak"], "air")
    with xarray.open_dataset("out/run.h5") as data:
        assert (data["mic"].dims, data["mic"].units, data["time"].units) == (("time",), "Pa", "s")
    with h5py.File("out/run.h5", "a") as file:
        file.attrs["romflame_format"] = 99
    with pytest.raises(romflame.InputError, match="format 99"):
        romflame.load_result("out/run.h5")


def test_only_romflames_own_files_are_replaced(case, cli):
    cli("modes", case, "--out", "out", "--no-report")
    Path("out/notes.txt").write_text("mine")
    cli("modes", case, "--out", "out", "--no-report", "--flame", "weak")
    Path("out/run.h5").write_text("mine")
    assert "left alone" in cli("run", case, "--out", "out", status=2)
    assert Path("out/notes.txt").read_text() == Path("out/run.h5").read_text() == "mine"
    assert "expected a folder" in cli("run", case, "--out", "out/notes.txt", status=2)


def test_a_full_disk_leaves_the_earlier_result_whole(case, cli, monkeypatch):
    cli("response", case, "--no-report")
    before = {path: path.read_bytes() for path in Path("tube").rglob("*") if path.is_file()}
    written, fsync = [], os.fsync

    def full_at_the_second_file(descriptor):
        written.append(fsync(descriptor))
        if len(written) == 2:
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(os, "fsync", full_at_the_second_file)
    assert "No space left" in cli("response", case, "--flame", "weak", "--no-report", status=2)
    assert {path: path.read_bytes() for path in Path("tube").rglob("*") if path.is_file()} == before


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_a_run_and_leaves_the_earlier_result(case, cli):
    cli("run", case, "--no-report")
    before = Path("tube/run.h5").read_bytes()
    with subprocess.Popen(
        [COMMAND, "run", case, "--set", "run.duration=1e5"], stderr=subprocess.PIPE
    ) as running:
        time.sleep(3)
        running.send_signal(signal.SIGINT)
        assert running.wait(30) == 130
        assert b"Traceback" not in running.stderr.read()
    assert Path("tube/run.h5").read_bytes() == before


def test_help_imports_nothing_heavy():
    script = "import sys, romflame.cli; print(*sorted(sys.modules))"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "typer" in modules.split()
    assert not {"numpy", "numba", "pydantic", "torch"} & set(modules.split())


def test_a_broken_plugin_is_named_and_the_rest_work(case, tmp_path):
    site = tmp_path / "site"
    (site / "faulty-1.dist-info").mkdir(parents=True)
    (site / "faulty-1.dist-info" / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (site / "faulty-1.dist-info" / "entry_points.txt").write_text(
        "[romflame]\na = crashes\nb = shadows\n"
    )
    (site / "crashes.py").write_text("print('noise'); import not_installed")
    (site / "shadows.py").write_text(
        "import romflame\n@romflame.hookimpl\n"
        "def romflame_flame_types(): return {'n_tau': int, 'late': 'nowhere:Flame'}"
    )

    def call(*words):
        done = subprocess.run(
            [COMMAND, *words, "--json"],
            capture_output=True,
            env=os.environ | {"PYTHONPATH": str(site)},
        )
        return json.loads(done.stdout)

    listed = call("plugins")
    assert {"onnx", "n_tau", "mlp"} <= {offer["name"] for offer in listed["offers"]}
    for problem, words in zip(
        listed["problems"], ("not_installed", "'n_tau'", "'late'"), strict=True
    ):
        assert "faulty:" in problem
        assert words in problem
    result = call("run", case, "--no-report")
    assert result["state"] == "limit_cycle"
    assert "faulty:a" in result["warnings"][0]


def test_sweep_compare_and_uncertainty(case, cli):
    vary = ["--vary", "elements.burner.model=strong,weak", "--vary", "inlet.reflection=0.9:1:3"]
    swept = cli(
        "sweep",
        case,
        *vary,
        "--over",
        "modes",
        "--option",
        "max_frequency=400",
        "--json",
        "--no-report",
    )
    assert [point["state"] for point in swept["points"]] == ["growing"] * 3 + ["stable"] * 3
    assert not list(Path("tube").rglob("*.checkpoint"))
    states = {
        k: v["state"] for k, v in cli("compare", case, "--json", "--no-report")["flames"].items()
    }
    assert states == {"strong": "limit_cycle", "weak": "stable", "unused": "failed"}
    uncertain = 'uncertain=[{key="flames.strong.saturation", low=0.1, high=0.3}]'
    spread = cli("uncertainty", case, "--set", uncertain, "--samples", 8, "--json", "--no-report")
    levels = [sample["flames.strong.saturation"] for sample in spread["samples"]]
    assert np.histogram(levels, 8, (0.1, 0.3))[0].tolist() == [1] * 8
    in_proportion = romflame.run(case).amplitude * np.mean(levels) / 0.2
    assert spread["amplitude"]["mean"] == pytest.approx(in_proportion, rel=2e-3)


def test_init_writes_a_case_that_runs_and_never_replaces_an_edited_one(case, cli):
    assert cli("init", "--json") == {"path": "case.toml"}
    for flame in ("slit", "delay"):
        assert romflame.run("case.toml", flame).state == "limit_cycle"
    Path("case.toml").write_text("# mine")
    assert "left alone" in cli("init", status=2)


def test_an_edited_result_is_kept_and_a_copied_one_is_replaced(case):
    result = romflame.run(case, overrides={"run.duration": 3})
    result.save("out", report=False)
    shutil.copytree("out", "copy", copy_function=shutil.copy)
    result.save("copy", report=False)
    with h5py.File("out/run.h5", "a") as file:
        file["mic"][-10:] = 0
    with pytest.raises(romflame.InputError, match="left alone"):
        result.save("out", report=False)
