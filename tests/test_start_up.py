"""What a command imports, since that is most of what a short one takes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

RIG = str(Path(__file__).parents[1] / "examples" / "burner.toml")
PROGRAM = """
import atexit, sys
from romflame.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def imported_by(*arguments):
    """The names of the modules, and what the command printed."""
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split()), done.stdout


def test_the_help_imports_nothing_numerical():
    modules, _ = imported_by("--help")
    assert not modules & {"numpy", "numba", "matplotlib"}


def test_a_second_run_imports_neither_onnx_nor_the_compiler(tmp_path):
    command = "run", RIG, "--no-report", "--json", "--out", str(tmp_path)
    (_, first), (modules, second) = imported_by(*command), imported_by(*command)
    assert not modules & {"onnx", "onnxruntime", "numba.np.linalg", "matplotlib", "pandas", "torch"}
    assert json.loads(second)["amplitude"] == pytest.approx(json.loads(first)["amplitude"], 1e-9)
