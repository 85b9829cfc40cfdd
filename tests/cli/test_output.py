"""Streams and paths that are not what a terminal gives."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import romflame
from romflame.cli import main

COMMAND = Path(sys.executable).with_name("romflame")


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return str(romflame.init(tmp_path / "τ.toml"))


@pytest.mark.parametrize("option", ["--json", "--no-report"])
def test_a_reader_that_leaves_changes_neither_status_nor_files(case, option):
    reader, writer = os.pipe()
    os.close(reader)
    command = [COMMAND, "modes", case, option, "--no-report"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")
    assert romflame.load_result("τ/modes.h5").modes


def test_output_in_an_encoding_that_lacks_a_letter(case):
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([COMMAND, "modes", case, "--no-report"], capture_output=True, env=windows)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"Wrote \\u03c4" in done.stdout


SLIPS = {
    "cannot be followed": ["--set", "outlet.reflection={path='~nobody-here/x.csv'}"],
    "Symlink loop|symbolic links|does not exist": ["--set", "outlet.reflection={path='loop'}"],
    "does not exist": ["--set", f"outlet.reflection={{path='{'x' * 5000}'}}"],
    "at most 50 parts": ["--set", "gas." * 3000 + "b=1"],
    "gas: expected a table": ["--set", "gas=" + "[" * 5000 + "]" * 5000],
    "loop": ["--out", "loop"],
}


@pytest.mark.parametrize("message", SLIPS)
def test_a_slip_in_an_argument_is_refused(case, message, capsys):
    Path("loop").symlink_to("loop")
    with pytest.raises(SystemExit, match="2"):
        main(["modes", case, *SLIPS[message]])
    said = capsys.readouterr().err
    assert any(part in said for part in message.split("|"))


@pytest.mark.parametrize("depth", [100, 5000])
@pytest.mark.parametrize("opening", ["[", "{a=", None])
def test_a_case_that_is_nested_too_deep_is_refused(tmp_path, depth, opening):
    closing = {"[": "]", "{a=": "}"}.get(opening)
    text = f"gas = {opening * depth}1{closing * depth}" if opening else f"[gas{'.a' * depth}]"
    (tmp_path / "deep.toml").write_text(text)
    with pytest.raises(romflame.InputError, match=r"deep\.toml.*nested more than 50 deep"):
        romflame.load_case(tmp_path / "deep.toml")
