"""Nothing is lost, and nothing leaves the machine or comes in from elsewhere."""

import os
import shutil
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import pytest

import romflame
from romflame.cli import main
from romflame.io import write_files
from romflame.studies.checkpoint import Checkpoint

EXAMPLES = Path(__file__).parents[2] / "examples"


def status(*words):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, words), "--no-report"])
    return stop.value.code


@pytest.mark.parametrize(("given", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_unless_the_user_chose(given, expected):
    name = "ORT_DISABLE_TELEMETRY"
    environment = {key: value for key, value in os.environ.items() if key != name}
    program = f"import os, romflame.studies.parallel; print(os.environ[{name!r}])"
    environment |= {name: given} if given else {}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == expected


def test_a_command_never_replaces_its_own_input(tmp_path):
    table = tmp_path / "response.csv"
    assert status("response", EXAMPLES / "flames.toml", "--flame", "table", "--out", tmp_path) == 0
    before, again = table.read_bytes(), ("--flame", "table", "--set", f"flames.table.path={table}")
    assert status("response", EXAMPLES / "flames.toml", *again, "--out", tmp_path) == 0
    assert (tmp_path / "response-2" / "response.csv").exists()
    with pytest.raises(romflame.InputError, match="is an input"):
        romflame.response({"type": "fdf", "path": table}, 100, 0.3).save(tmp_path)
    assert table.read_bytes() == before


def test_a_sweep_leaves_another_ones_checkpoint_and_survives_a_damaged_one(tmp_path, monkeypatch):
    def sweep(values):
        options = "--over", "modes", "--workers", 1, "--out", tmp_path
        return status("sweep", EXAMPLES / "rig.toml", "--vary", f"run.seed={values}", *options)

    def add_and_stop(journal, key, outcome, add=Checkpoint.add):
        add(journal, key, outcome)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "add", add_and_stop)
        assert sweep("0,1") != 0
    [checkpoint] = tmp_path.rglob("*.checkpoint")
    assert sweep("2,3") == 0
    assert list(tmp_path.rglob("*.checkpoint")) == [checkpoint]
    checkpoint.write_bytes(b"\xff\x00" + checkpoint.read_bytes().replace(b"state", b"st\xe9"))
    assert sweep("0,1") == 0
    assert {point.state for point in romflame.load_result(tmp_path / "sweep.h5").points} == {
        "growing"
    }


def test_writers_in_one_folder_leave_it_whole_and_usable(tmp_path):
    def write(number):
        write_files(tmp_path, dict.fromkeys("abc", str(number)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(60)))
    assert len({(tmp_path / name).read_text() for name in "abc"}) == 1
    write(60)


def test_an_interrupt_that_a_library_swallows_still_stops_the_save(tmp_path, monkeypatch):
    def write(path):
        path.write_text("new")
        weakref.finalize(set(), signal.raise_signal, signal.SIGINT)  # as h5py cleans up

    monkeypatch.setattr(sys, "unraisablehook", lambda error: None)
    write_files(tmp_path, {"a": "old"})
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, {"a": write})
    assert (tmp_path / "a").read_text() == "old"


@pytest.mark.parametrize("note", ["", "[[]]", "7", "{}"])
def test_a_damaged_fingerprint_leaves_the_file_alone(tmp_path, note):
    write_files(tmp_path, {"a": "old"})
    (tmp_path / ".romflame" / "a").write_text(note)
    with pytest.raises(romflame.InputError, match="left alone"):
        write_files(tmp_path, {"a": "new"})


def test_a_folder_that_is_a_loop_of_links_is_refused(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(romflame.InputError, match="loop"):
        write_files(tmp_path / "loop" / "out", {"a": "new"})


def test_what_a_user_adds_to_a_result_is_passed_over(tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "1" / "modes.h5"
    with h5py.File(shutil.copy(stored, tmp_path), "a") as file:
        file.attrs.update(note="rig A", run=3, gains=[1.0, 2.0])
        file["mine/p"] = [1, 2]
    assert romflame.load_result(tmp_path / "modes.h5").modes == romflame.load_result(stored).modes


def test_a_result_that_declares_more_than_it_holds_is_refused(tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "1" / "modes.h5"
    with h5py.File(shutil.copy(stored, tmp_path), "a") as file:
        file.create_dataset("more", (10**9,), "f8").attrs.update(axes='["more"]', units="1")
    with pytest.raises(romflame.InputError, match="'more': it declares 1,000,000,000 values"):
        romflame.load_result(tmp_path / "modes.h5")


@pytest.mark.parametrize("way", ["link", "storage"])
def test_a_result_that_refers_to_another_file_is_refused(way, tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "1" / "modes.h5"
    (tmp_path / "raw").write_bytes(bytes(8))
    with h5py.File(shutil.copy(stored, tmp_path), "a") as file:
        if way == "link":
            file["more"] = h5py.ExternalLink(str(stored), "frequency")
        else:
            file.create_dataset("more", (1,), "f8", external=[(tmp_path / "raw", 0, 8)])
    with pytest.raises(romflame.InputError, match="'more' refers to data elsewhere"):
        romflame.load_result(tmp_path / "modes.h5")
